// The lines of a UTF-8 text file of any size, one at a time.
#pragma once

#include <stdio.h>

#include "base/error.h"

typedef struct {
    FILE *file;
    char line_end;
    char *text; // without a byte-order mark; it always ends with \n, perhaps after \r
    size_t size, capacity;
    int64_t number; // from 1
} LineReader;

// Needs `line_reader_close` also after a failure.
bool line_reader_open(LineReader *reader, const char *path, Error *error);
void line_reader_close(LineReader *reader);
void line_reader_rewind(LineReader *reader);

// At the end, fails with ERROR_NONE.
bool line_reader_next(LineReader *reader, Error *error);
