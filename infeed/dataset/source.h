// A source gives samples by id, from 0. It names the bytes of a sample, which its caller reads, and turns
// those into named features. A format over files is one kind of source, and a range and a mixture are sources
// over others. Once open it does not change, and any thread may use it.
#pragma once

#include "infeed/dataset/contents.h"
#include "infeed/dataset/record.h"
#include "transforms/sample/sample.h"

typedef struct SourceKind SourceKind;

// Each kind starts its own structure with this. Opening fills in all but the kind.
typedef struct {
    const SourceKind *kind;
    uint64_t sample_count;
    int64_t sample_bytes; // as stored, on average
    bool is_remote;       // reading a sample takes a request to a store
    Paths classes;        // the name of each `label`
    // The `category_id` of each class, ascending; NULL if there is no such feature.
    const int64_t *class_ids;

    // As its Format has them.
    bool has_lists, has_columns;
    const struct BoxConvention *boxes;

    // NULL unless it is one. Each of its sources then has its own `has_lists`, and `sample_bytes` is the
    // largest.
    const struct Mixture *mixture;

    // Saved states and pipelines' hashes depend on these three.
    const char *stored_format; // the one that reads the bytes
    uint64_t fingerprint;      // of which sample has which id; it survives a copy of the files
    uint64_t labels_hash;      // of what decides features beyond the files' names and sizes

    Contents contents;
    // If a release chose other samples for the same keys: their number and fingerprint, and how to get them.
    struct {
        uint64_t sample_count, fingerprint;
        const char *advice; // otherwise NULL
    } former;

    // For reports. But for `first_damaged`, they describe all the files, whatever the range.
    const char *format; // as the user gave it
    size_t file_count;
    int64_t file_bytes;
    Files files, attached;  // as in a Dataset
    uint64_t damaged_count; // samples that are known to be bad
    uint64_t first_damaged; // SOURCE_NO_SAMPLE if the first of them is not in this source
} Source;

#define SOURCE_NO_SAMPLE UINT64_MAX

// What a kind of source implements. The functions below say what each must do.
struct SourceKind {
    bool (*open)(Source *source, Paths wanted, Error *error);
    void (*close)(Source *source);
    uint64_t (*hash_settings)(const Source *source, uint64_t hash);
    uint64_t (*identity)(const Source *source);
    void (*expect)(const Source *source, uint64_t first, uint64_t count);
    void (*locate)(const Source *source, uint64_t id, Record *record);
    bool (*unpack)(const Source *source, Record *record, Scratch *scratch, Error *error);
    // A missing feature is a failure that leaves `error` alone.
    bool (*feature)(const Source *source, const Record *record, const char *name, Sample *sample,
                    Scratch *scratch, Error *error);
    bool (*feature_name)(const Source *source, const Record *record, int index, Text *name);
    const Source *(*whole)(const Source *source, Paths wanted, Arena *arena);
};

// `wanted` lists the features that will be asked for, and is empty for all. Its names must outlive the
// source.
bool source_open(Source *source, Paths wanted, Error *error);

// Also if it was never opened, or failed to. What the members of `Source` point to goes with it.
void source_close(Source *source);

// An open source's samples without any range, reading only some of the features that it was opened for. The
// result is valid while both the source and the arena are, and is not closed.
const Source *source_whole(const Source *source, Paths wanted, Arena *arena);

// Of the data, and the same for a copy of it. A pipeline's hash starts from this.
uint64_t source_hash_data(const Source *source);

// Adds the keys that decide what the features hold.
uint64_t source_hash_settings(const Source *source, uint64_t hash);

// In two sources of one identity, records with the same `record_key` have the same features. Unlike the
// fingerprint, this tells a file from its copy and from its later versions, and ignores a range.
uint64_t source_identity(const Source *source);

// Says that these samples will soon be read, which matters to remote files. Never waits for the network.
void source_expect(const Source *source, uint64_t first, uint64_t count);

// Says where a sample lies, without reading anything. `record_start_reads` comes next.
void source_locate(const Source *source, uint64_t id, Record *record);

// Checks or decompresses a record whose reads have ended.
bool source_unpack(const Source *source, Record *record, Scratch *scratch, Error *error);

// Locates, reads and unpacks, blocking.
bool source_read(const Source *source, uint64_t id, Record *record, Scratch *scratch, Error *error);

// Of an unpacked record. A missing feature makes a bad sample.
bool source_feature(const Source *source, const Record *record, const char *name, Sample *sample,
                    Scratch *scratch, Error *error);

// The same, but a missing feature is a failure whose error has the kind ERROR_NONE.
bool source_try_feature(const Source *source, const Record *record, const char *name, Sample *sample,
                        Scratch *scratch, Error *error);

// False if the record has no feature of that number.
bool source_feature_name(const Source *source, const Record *record, int index, Text *name);
