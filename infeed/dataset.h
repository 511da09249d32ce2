// A dataset maps a sample's id to byte ranges, and those bytes to named features. Once open, any thread
// may use it.
#pragma once

#include "base/args.h"
#include "infeed/store/reader.h"
#include "infeed/store/remote/remote.h"
#include "infeed/store/scanner.h"
#include "transforms/sample.h"

// Far above any real record, and checked before anything is allocated.
#define RECORD_MAX_BYTES (2 * GIB)

enum { RECORD_MAX_PARTS = 16, MOST_FORMATS = 31 };

#define TFDS_INFO_NAME "dataset_info.json"

// What scanning one file found. What the words mean is up to the format.
typedef struct {
    uint64_t sample_count;
    uint64_t damaged_count, first_damaged; // samples that are known to be bad
    uint64_t *words;
    size_t word_count;
    uint64_t first_id;
    DataFile *content; // the file, or its unpacked copy
    bool is_copy;
} FileIndex;

// One sample as it is stored.
typedef struct {
    uint64_t id;
    const DataFile *file; // for messages; may be NULL
    int64_t number;       // within that file, or -1 if the file is the record
    Bytes key;            // in formats whose samples have names
    FileIndex *index;
    Read parts[RECORD_MAX_PARTS];
    int part_count;
    Bytes content; // what `unpack` left
} Record;

typedef struct Format Format;

// What a dataset may use of the machine.
typedef struct {
    int64_t memory_limit;
    CacheOptions cache;
} Environment;

typedef enum { INDEX_CACHE, INDEX_BESIDE, INDEX_OFF } IndexPlace;

// The keys that every format has.
typedef struct {
    const Value *range;
    int index;
    RemoteSettings remote;
} SourceSettings;

extern const Arg source_args[];

typedef struct {
    const Format *declared, *format; // `open` may hand over to another
    Environment environment;
    SourceSettings settings;
    Paths wanted; // the features that will be asked for; empty for all
    const void *params;
    void *state; // the format's
    Arena *arena;
    Remote *remote;
    Files files, copies;
    CacheEntry cache;
    FileIndex *indexes;    // one for each file, in formats with many samples in a file
    const char *own_range; // one that `open` found, which comes before the source's
    uint64_t first_id;     // where the range starts among the format's samples
    uint64_t sample_count, damaged_count;
    int64_t sample_bytes; // as stored, on average
    size_t skipped_count; // files that hold no sample
    const char *skipped_example;
    Paths classes;
    uint64_t fingerprint;
    uint64_t labels_hash; // what decides features beyond the files' names and sizes
} Dataset;

// A format's whole description. To add one, write its file in formats/ and give it a row in formats.h.
struct Format {
    const char *name, *help;
    const Arg *args;
    size_t params_size;
    bool has_lists;  // a feature of numbers is a list without a shape of its own
    bool hands_over; // to a format with `scan`, so that it takes URLs as those do

    // Optional: whether a file that starts so is one of this format's.
    bool (*recognises)(Bytes head);
    // Finds the files and counts the samples.
    bool (*open)(Dataset *dataset, Error *error);
    // For `index_build`. ERROR_BAD_SAMPLE says that the file is at fault, and gets its name put in front.
    bool (*scan)(Scanner *scanner, FileIndex *index, Error *error);
    // With `scan`: whether it could have made this index. A kept one may come from anywhere.
    bool (*accepts_index)(const FileIndex *index);
    // Optional: rewrites a file that is dear to enter at random. The copy is then scanned and read in its
    // place.
    bool (*needs_repacking)(Scanner *scanner);
    bool (*repack)(Scanner *scanner, Draft *draft, Error *error);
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

// Reads the `source` mapping. The dataset lives in the problems' arena.
Dataset *dataset_parse(const Value *source, const Environment *environment, Problems *problems);
bool dataset_open(Dataset *dataset, Error *error);
void dataset_close(Dataset *dataset);

// So that a format need not read the parts that no field uses.
bool dataset_wants(const Dataset *dataset, const char *feature);

// Says that these samples will soon be read, which matters to remote files. Never waits for the network.
void dataset_expect(const Dataset *dataset, uint64_t first, uint64_t count);

void dataset_locate(const Dataset *dataset, uint64_t id, Record *record);

// Starts a located record's reads. A failure, now or when a read ends, is written to `error`, whose
// kind must start as ERROR_NONE. With a NULL reader the reads have ended on return.
void dataset_start_reads(const Dataset *dataset, Record *record, Reader *reader, Scratch *scratch,
                         Error *error);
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
