// What tells apart two versions of a dataset whose files have the same names and sizes.
#pragma once

#include "infeed/store/files.h"

// Every saved state holds a hash for each file, so their number is bounded.
enum { CONTENTS_MAX_FILES = 4096, CONTENTS_HASH_DIGITS = 12 };

typedef struct {
    const char *name;
    uint64_t digest;
} ColumnDigest;

// infeed.proto describes these. A format that is not scanned has none of them.
typedef struct {
    uint64_t digest; // 0 if unknown
    Paths file_names;
    const char *file_hashes;
    ColumnDigest *columns; // those in use, so a source has these and a dataset does not
    size_t column_count;
} Contents;
