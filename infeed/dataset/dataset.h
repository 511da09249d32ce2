// The files of a dataset and what its format has learnt of them: the costly part of a file-backed source. It
// holds nothing of one pipeline, such as a range or the features in use, and does not change once it is open.
#pragma once

#include "base/args.h"
#include "infeed/dataset/contents.h"
#include "infeed/dataset/record.h"
#include "infeed/store/remote/remote.h"
#include "infeed/store/scanner.h"
#include "transforms/sample/sample.h"

// What scanning one file found. What the words mean is up to the format.
typedef struct FileIndex {
    uint64_t sample_count;
    uint64_t damaged_count, first_damaged; // samples that are known to be bad
    uint64_t *words;
    size_t word_count;
    uint64_t digest; // of the content that the scan read; 0 from an index of version 1
    uint64_t first_id;
    DataFile *content; // the file, or its unpacked copy
    bool is_copy;
} FileIndex;

typedef struct Format Format;

// What a dataset may use of the machine.
typedef struct {
    int64_t memory_limit;
    CacheOptions cache;
    int64_t load;          // tells one load of the configuration from another; with 0, no dataset is shared
    struct Python *python; // runs users' functions; may be NULL
} Environment;

typedef enum { INDEX_CACHE, INDEX_BESIDE, INDEX_OFF } IndexPlace;

typedef struct {
    const Format *declared, *format; // `open` may hand over to another
    const void *params;
    Environment environment;
    IndexPlace index_place;
    // Adds to the message about a file that is not of the `given` format what it seems to be.
    void (*advise)(DataFile *file, const Format *given, Error *error);
    Arena *arena;
    Remote *remote;

    void *state; // the format's
    Files files, copies;
    Files
        attached; // one for each sample, such as the image that an annotation file names; some may be missing
    struct {
        size_t count;
        int64_t bytes;
        uint64_t inodes_hash, paths_hash;
    } unlisted; // such files, in a format that keeps no list of them
    CacheEntry cache;
    FileIndex *indexes; // one for each file, in formats with many samples in a file
    uint64_t sample_count, damaged_count;
    Paths classes;
    const int64_t *class_ids;
    uint64_t fingerprint; // unless `open` sets it, of the files' names and sizes
    Contents contents;
    const struct Selection *selection; // in a format that `selects`
    uint64_t labels_hash;              // what decides features beyond the files' names and sizes
} Dataset;

// A format's whole description. To add one, write its file in formats/ and give it a row in formats.h.
struct Format {
    const char *name, *help;
    const Arg *args;
    size_t params_size;
    bool has_lists;   // a feature of numbers is a list without a shape of its own
    bool has_columns; // each feature lies apart from the others, so that one is quick to read for all samples
    bool hands_over;  // to a format with `scan`, so that it takes URLs as those do
    bool selects;     // its own keys choose among the samples, before the source's `range` does
    bool is_local;    // it takes no URLs, although it has `scan`
    bool digests_all; // `scan` digests the file window by window, and a kept index is checked against that

    // Optional: how it writes the features `bbox`, `keypoints` and `segmentation`.
    const struct BoxConvention *boxes;

    // Optional: whether a file that starts so is one of this format's.
    bool (*recognises)(Bytes head);
    // Finds the files and counts the samples.
    bool (*open)(Dataset *dataset, Error *error);
    // Optional, once it is open: prepares the features that a pipeline wants, or all if that is empty. Other
    // threads may be reading other features.
    bool (*use)(Dataset *dataset, Paths wanted, Error *error);
    // Optional, after `use`: a digest of what that read of a wanted feature, or 0 if there is no such
    // feature.
    uint64_t (*digest_column)(const Dataset *dataset, const char *name);
    // Optional. Also runs if `open` failed or never ran.
    void (*close)(Dataset *dataset);
    // For `index_build`. ERROR_BAD_SAMPLE says that the file is at fault, and gets its name put in front.
    bool (*scan)(Scanner *scanner, FileIndex *index, Error *error);
    // With `scan`: whether it could have made this index. A kept one may come from anywhere.
    bool (*accepts_index)(const FileIndex *index);
    // Optional: rewrites a file that is dear to enter at random. The copy is then scanned and read in its
    // place. `needs_repacking` says which files need it, or else `scan`, by failing without an error's kind.
    bool (*needs_repacking)(Scanner *scanner);
    bool (*repack)(Scanner *scanner, AtomicFile *atomic_file, Error *error);
    bool repacks_a_part; // so that a copy may be far smaller than its file
    // Fills in the record's file, number and parts from its id.
    void (*locate)(const Dataset *dataset, Record *record);
    // Optional: checks or decompresses the parts, once they are read.
    bool (*unpack)(const Dataset *dataset, Record *record, Scratch *scratch, Error *error);
    // A missing feature is a failure that leaves `error` alone.
    bool (*feature)(const Dataset *dataset, const Record *record, const char *name, Sample *sample,
                    Scratch *scratch, Error *error);

    // Either the features' names, ending with NULL, or a function that gives the one at `index` if there is
    // one.
    const char *const *features;
    bool (*feature_name)(const Dataset *dataset, const Record *record, int index, Text *name);
};

bool dataset_open(Dataset *dataset, Error *error);

// Also if it was never opened, or failed to.
void dataset_close(Dataset *dataset);

// Only what `index_build` made.
void dataset_close_index(Dataset *dataset);
