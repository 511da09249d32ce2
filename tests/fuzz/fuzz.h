// What the fuzz targets share.
#pragma once

#include <stdlib.h>
#include <string.h>

#include "infeed/formats/source_parse.h"
#include "transforms/ops/op.h"

#define FUZZ_MEMORY (16 * MIB)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// Takes a number from the front of the input, or 0 if that is used up.
uint64_t fuzz_take(Bytes *input, size_t width);

// A copy with the slack that the daemon's buffers have.
Bytes fuzz_copy(Bytes bytes, Scratch *scratch);

// Runs a decoder, and makes all the elements of its result.
void fuzz_decoder(const Op *op, const void *params, Bytes content);

// Replaces the one data file, and all that was made from it. Returns its path.
const char *fuzz_write_data(Bytes content);
void fuzz_write(const char *path, Bytes content);

// The data file as a source of that format, not yet open.
Source *fuzz_source(const char *format, Arena *arena);

// Opens it, and takes every feature of its first and last samples. Closes it again.
void fuzz_read(Source *source);

// All three.
void fuzz_format(const char *format, Bytes content);
