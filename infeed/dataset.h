// A dataset maps a sample's id to byte ranges, and those bytes to named features. Once open, any thread
// may use it.
#pragma once

#include "base/args.h"
#include "infeed/store/reader.h"
#include "transforms/sample.h"

// Far above any real record, and checked before anything is allocated.
#define RECORD_MAX_BYTES (2 * GIB)

enum { RECORD_MAX_PARTS = 8 };

// One sample as it is stored.
typedef struct {
    uint64_t id;
    const DataFile *file; // for messages; may be NULL
    int64_t number;       // within that file, or -1 if the file is the record
    Read parts[RECORD_MAX_PARTS];
    int part_count;
    Bytes content; // what `unpack` left
} Record;

// What scanning one file found. What the words mean is up to the format.
typedef struct {
    uint64_t sample_count;
    uint64_t damaged_count, first_damaged; // samples that are known to be bad
    uint64_t *words;
    size_t word_count;
    uint64_t first_id;
} FileIndex;

typedef struct Format Format;

typedef struct {
    const Format *format;
    const void *params;
    void *state; // the format's
    Arena *arena;
    Files files;
    FileIndex *indexes; // one for each file, in formats with many samples in a file
    uint64_t sample_count, damaged_count;
    Paths classes;
    uint64_t fingerprint;
    uint64_t labels_hash; // what decides features beyond the files' names and sizes
} Dataset;

// A format's whole description. To add one, write its file in formats/ and give it a row in formats.c.
struct Format {
    const char *name, *help;
    const Arg *args;
    size_t params_size;
    bool has_lists; // a feature of numbers is a list without a shape of its own

    // Finds the files and counts the samples.
    bool (*open)(Dataset *dataset, Error *error);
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

// Ends with NULL.
extern const Format *const formats[];

// Reads the `source` mapping. The dataset lives in the problems' arena.
Dataset *dataset_parse(const Value *source, Problems *problems);
bool dataset_open(Dataset *dataset, Error *error);
void dataset_close(Dataset *dataset);

// Locates a record and starts its reads. A failure, now or when a read ends, is written to `error`, whose
// kind must start as ERROR_NONE. With a NULL reader the reads have ended on return.
void dataset_start_reads(const Dataset *dataset, uint64_t id, Record *record, Reader *reader,
                         Scratch *scratch, Error *error);
bool record_is_pending(const Record *record);
int64_t record_bytes(const Record *record);

bool dataset_unpack(const Dataset *dataset, Record *record, Scratch *scratch, Error *error);

// Reads and unpacks, blocking.
bool dataset_read(const Dataset *dataset, uint64_t id, Record *record, Scratch *scratch, Error *error);

bool dataset_feature(const Dataset *dataset, const Record *record, const char *name, Sample *sample,
                     Scratch *scratch, Error *error);
bool dataset_feature_name(const Dataset *dataset, const Record *record, int index, Text *name);

// Puts "FILE, record N: " before the message. Returns false.
bool record_blame(const Record *record, Error *error);

static inline void record_add_part(Record *record, DataFile *file, int64_t offset, int64_t size) {
    assert(record->part_count < RECORD_MAX_PARTS);
    record->parts[record->part_count++] = (Read){.file = file, .offset = offset, .size = size};
}

static inline Bytes record_part(const Record *record, int part) {
    return (Bytes){record->parts[part].buffer, record->parts[part].size};
}
