// Random access into files that hold many samples.
#pragma once

#include "infeed/dataset.h"

// A window onto a file that is read from front to back, mostly in small pieces.
typedef struct {
    DataFile *file;
    int descriptor;
    uint8_t *buffer;
    int64_t offset, size;
} Scanner;

enum { SCANNER_WINDOW = 256 * 1024 };

// `size` bytes, at most SCANNER_WINDOW, that lie inside the file. Valid until the next call.
const uint8_t *scanner_at(Scanner *scanner, int64_t offset, int64_t size, Error *error);

bool index_add_word(FileIndex *index, uint64_t word, Error *error);

typedef bool (*ScanFile)(const Dataset *dataset, Scanner *scanner, FileIndex *index, Error *error);

// Scans the dataset's files, several at once, and numbers their samples.
bool index_build(Dataset *dataset, ScanFile scan, Error *error);

// Sets the record's file and number. Returns the number of that file.
size_t index_locate(const Dataset *dataset, Record *record);
