// One sample as it is stored: the byte ranges that a source names for it, and what reading them left.
#pragma once

#include "base/scratch.h"
#include "infeed/store/reader.h"

// Far above any real record, and checked before anything is allocated.
#define RECORD_MAX_BYTES (2 * GIB)

enum { RECORD_MAX_PARTS = 16 };

typedef struct Record {
    uint64_t id;             // among all the samples of its dataset, whatever the range
    bool is_mixed;           // it was located through a mixture
    int source_number;       // the place of its source in that mixture, or 0
    const Paths *wanted;     // the features that will be asked for; empty for all
    const DataFile *file;    // for messages; may be NULL
    int64_t number;          // within that file, or -1 if the file is the record
    int64_t line;            // where it starts in a text file, or 0
    bool keeps_text;         // a number in such a file is wanted as it was written
    Bytes key;               // in formats whose samples have names
    struct FileIndex *index; // in formats with many samples in a file
    Read parts[RECORD_MAX_PARTS];
    int part_count;
    Bytes content; // what unpacking left

    // For a format that keeps no list of its files: adds the parts, in the scratch, just before they are
    // read.
    bool (*add_parts)(struct Record *record, Scratch *scratch, Error *error);
    const void *format_state;
} Record;

// Differs between any two records of a source, also where a mixture's sources have the same ids.
static inline uint64_t record_key(const Record *record) {
    return record->id | (uint64_t)record->source_number << 56;
}

// So that a format need not read the parts that no field uses.
bool record_wants(const Record *record, const char *feature);

// Starts a located record's reads. A failure, now or when a read ends, is written to `error`, whose
// kind must start as ERROR_NONE. With a NULL reader the reads have ended on return.
void record_start_reads(Record *record, Reader *reader, Scratch *scratch, Error *error);
bool record_is_pending(const Record *record);
int64_t record_bytes(const Record *record);

// NULL if that range is not one of the record's parts.
const Read *record_find_part(const Record *record, Read range);

// The bytes of a range. One that is not among the parts, as when a sample has more than those can hold, is
// read now, blocking. NULL after a failure.
uint8_t *record_load(const Record *record, Read range, Scratch *scratch, Error *error);

// Puts "FILE, record N: " before the message. Returns false.
bool record_blame(const Record *record, Error *error);

static inline void record_add_part(Record *record, DataFile *file, int64_t offset, int64_t size) {
    assert(record->part_count < RECORD_MAX_PARTS);
    record->parts[record->part_count++] = (Read){.file = file, .offset = offset, .size = size};
}

static inline Bytes record_part(const Record *record, int part) {
    return (Bytes){record->parts[part].buffer, record->parts[part].size};
}
