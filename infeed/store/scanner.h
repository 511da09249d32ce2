// A window onto a file that is read from front to back, mostly in small pieces.
#pragma once

#include "base/progress.h"
#include "infeed/store/atomic_file.h"
#include "infeed/store/files.h"

typedef struct {
    DataFile *file;
    int descriptor;
    uint8_t *buffer;
    int64_t offset, size;
    uint64_t digest;  // of what was given to `scanner_digest`
    ProgressBar *bar; // may be set once it is open, to count how far into the file it has come
    int64_t counted;
    int64_t read_ahead_end;   // if not 0, what lies past this is not wanted
    const void *format_state; // of the dataset that it is scanned for
} Scanner;

enum { SCANNER_WINDOW = 256 * 1024, SCANNER_HEAD = 512 };

// Needs `scanner_close` also after a failure.
bool scanner_open(Scanner *scanner, DataFile *file, Error *error);
void scanner_close(Scanner *scanner);

// `size` bytes, at most SCANNER_WINDOW, that lie inside the file. Valid until the next call.
const uint8_t *scanner_at(Scanner *scanner, int64_t offset, int64_t size, Error *error);

// The same for any size.
bool scanner_copy(Scanner *scanner, int64_t offset, int64_t size, uint8_t *out, Error *error);

// Adds to the digest. Saved states hold it, so what a format adds never changes.
void scanner_digest(Scanner *scanner, const void *bytes, size_t size);

// The same for the bytes that `scanner_at` gives.
bool scanner_digest_at(Scanner *scanner, int64_t offset, int64_t size, Error *error);

// The file's first SCANNER_HEAD bytes, or all of it.
bool scanner_head(Scanner *scanner, Bytes *head, Error *error);

// Whether it starts as gzip or zlib data does. A zlib header is weak evidence, so rule other formats out
// first.
bool scanner_looks_deflated(Bytes head);

// The start of what the head inflates to.
Bytes scanner_inflate_head(Scanner *scanner, uint8_t out[SCANNER_HEAD]);

bool scanner_inflate(Scanner *scanner, AtomicFile *atomic_file, Error *error);
