#include "infeed/dataset/source.h"

enum { MAX_FEATURES_LISTED = 64 };

bool source_open(Source *source, Paths wanted, Error *error) {
    return source->kind->open(source, wanted, error);
}

void source_close(Source *source) {
    source->kind->close(source);
}

const Source *source_whole(const Source *source, Paths wanted, Arena *arena) {
    return source->kind->whole(source, wanted, arena);
}

uint64_t source_hash_data(const Source *source) {
    return text_hash(source->stored_format, source->fingerprint + source->labels_hash);
}

uint64_t source_hash_settings(const Source *source, uint64_t hash) {
    return source->kind->hash_settings(source, hash);
}

uint64_t source_identity(const Source *source) {
    return source->kind->identity(source);
}

void source_expect(const Source *source, uint64_t first, uint64_t count) {
    if (source->is_remote && count > 0)
        source->kind->expect(source, first, count);
}

void source_locate(const Source *source, uint64_t id, Record *record) {
    source->kind->locate(source, id, record);
}

bool source_unpack(const Source *source, Record *record, Scratch *scratch, Error *error) {
    return source->kind->unpack(source, record, scratch, error);
}

bool source_read(const Source *source, uint64_t id, Record *record, Scratch *scratch, Error *error) {
    error->kind = ERROR_NONE;
    source_locate(source, id, record);
    record_start_reads(record, NULL, scratch, error);
    return !error->kind && source_unpack(source, record, scratch, error);
}

bool source_try_feature(const Source *source, const Record *record, const char *name, Sample *sample,
                        Scratch *scratch, Error *error) {
    error->kind = ERROR_NONE;
    return source->kind->feature(source, record, name, sample, scratch, error);
}

bool source_feature(const Source *source, const Record *record, const char *name, Sample *sample,
                    Scratch *scratch, Error *error) {
    if (source_try_feature(source, record, name, sample, scratch, error))
        return true;
    if (error->kind)
        return false;
    Text present = {0}, one;
    for (int i = 0; i < MAX_FEATURES_LISTED && source_feature_name(source, record, i, &one); i++)
        text_list(&present, one.chars);
    return FAIL_SAMPLE(error, "there is no feature \"%s\"; the sample has %s", name,
                       present.chars[0] ? present.chars : "none");
}

bool source_feature_name(const Source *source, const Record *record, int index, Text *name) {
    name->chars[0] = '\0';
    return source->kind->feature_name(source, record, index, name);
}
