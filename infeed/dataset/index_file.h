// A dataset's index on disk. It only saves time: one that is stale, damaged or of a later version is made
// again.
//
// Version 2 is little-endian 64-bit words: a magic number, the version, and a stamp of the files' names,
// sizes and versions. An index of local files then has a stamp of just their names and sizes, by which it is
// still known after an upload; others have 0. Then, for each file: its numbers of samples and of damaged
// ones, the first of those, whether it is read from an unpacked copy, the number of its format's words, its
// digest, and those words. A hash of it all comes last. Version 1 lacks the digests, and is still used.
#pragma once

#include "infeed/dataset/dataset.h"

typedef struct {
    const char *beside, *in_cache;
    const char *loaded; // one of the two, or NULL
    uint64_t stamp, sizes;
} IndexFile;

// Also opens the dataset's entry in the cache.
IndexFile index_file_find(Dataset *dataset);

bool index_file_load(IndexFile *kept, Dataset *dataset);

// Unless it came from where it belongs. A failure is only logged.
void index_file_save(const IndexFile *kept, Dataset *dataset);
