// A window onto a file that is read from front to back, mostly in small pieces.
#pragma once

#include "infeed/store/draft.h"
#include "infeed/store/files.h"

typedef struct {
    DataFile *file;
    int descriptor;
    uint8_t *buffer;
    int64_t offset, size;
} Scanner;

enum { SCANNER_WINDOW = 256 * 1024, SCANNER_HEAD = 512 };

// Needs `scanner_close` also after a failure.
bool scanner_open(Scanner *scanner, DataFile *file, Error *error);
void scanner_close(Scanner *scanner);

// `size` bytes, at most SCANNER_WINDOW, that lie inside the file. Valid until the next call.
const uint8_t *scanner_at(Scanner *scanner, int64_t offset, int64_t size, Error *error);

// The file's first SCANNER_HEAD bytes, or all of it.
bool scanner_head(Scanner *scanner, Bytes *head, Error *error);

// Whether it starts as gzip or zlib data does. A zlib header is weak evidence, so rule other formats out
// first.
bool scanner_looks_deflated(Bytes head);

// The start of what the head inflates to.
Bytes scanner_inflate_head(Scanner *scanner, uint8_t out[SCANNER_HEAD]);

bool scanner_inflate(Scanner *scanner, Draft *draft, Error *error);
