// Random access into files that hold many samples.
#pragma once

#include "infeed/dataset/dataset.h"

bool index_add_word(FileIndex *index, uint64_t word, Error *error);

// Whether `count` words, `stride` apart, never fall and never pass `most`.
bool index_ascends(const uint64_t *words, size_t count, size_t stride, uint64_t most);

// Unpacks the dataset's files where they need it, loads their index or scans them, and numbers their samples.
bool index_build(Dataset *dataset, Error *error);

// The `open` of a format whose only key is `path`.
extern const Arg index_path_args[];
typedef struct {
    const Value *path;
} PathParams;
bool index_open_paths(Dataset *dataset, Error *error);

// Sets the record's file and number. Returns that file's index.
FileIndex *index_locate(const Dataset *dataset, Record *record);
