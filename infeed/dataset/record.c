#include "infeed/dataset/record.h"

#include <strings.h>

#include "base/text.h"

bool record_wants(const Record *record, const char *feature) {
    for (size_t i = 0; i < record->wanted->count; i++)
        if (strcasecmp(record->wanted->at[i], feature) == 0)
            return true;
    return record->wanted->count == 0;
}

int64_t record_bytes(const Record *record) {
    int64_t total = 0;
    for (int i = 0; i < record->part_count; i++)
        total = size_add(total, record->parts[i].size);
    return total;
}

bool record_is_pending(const Record *record) {
    for (int i = 0; i < record->part_count; i++)
        if (record->parts[i].is_pending)
            return true;
    return false;
}

void record_start_reads(Record *record, Reader *reader, Scratch *scratch, Error *error) {
    if (record->add_parts && !record->add_parts(record, scratch, error))
        return;
    if (record_bytes(record) > RECORD_MAX_BYTES)
        error_format(error, ERROR_BAD_SAMPLE, "the sample takes %s; the limit is %s",
                     text_size(record_bytes(record)).chars, text_size(RECORD_MAX_BYTES).chars);
    for (Read *part = record->parts; part < record->parts + record->part_count && !error->kind; part++) {
        part->error = error;
        part->buffer = scratch_alloc(scratch, part->size, error);
        if (part->buffer)
            reader_start(reader, part, record->index != NULL);
    }
}

const Read *record_find_part(const Record *record, Read range) {
    for (const Read *part = record->parts; part < record->parts + record->part_count; part++)
        if (part->file == range.file && part->offset == range.offset && part->size == range.size)
            return part;
    return NULL;
}

uint8_t *record_load(const Record *record, Read range, Scratch *scratch, Error *error) {
    const Read *part = record_find_part(record, range);
    if (part)
        return part->buffer;
    Record more = {.index = record->index};
    record_add_part(&more, range.file, range.offset, range.size);
    error->kind = ERROR_NONE;
    record_start_reads(&more, NULL, scratch, error);
    return error->kind ? NULL : more.parts[0].buffer;
}

static bool blame_place(const Record *record, Error *error) {
    if (record->key.data)
        error_format_place(error, "sample \"%.*s\"", (int)record->key.size, record->key.data);
    if (!record->file)
        return FAIL_AT(error, "sample %" PRIu64, record->id);
    if (record->line > 0)
        return FAIL_AT(error, "%s, line %" PRId64, record->file->path, record->line);
    if (record->number < 0)
        return FAIL_AT(error, "%s", record->file->path);
    return FAIL_AT(error, "%s, record %" PRId64, record->file->path, record->number);
}

bool record_blame(const Record *record, Error *error) {
    blame_place(record, error);
    return record->is_mixed && FAIL_AT(error, "source %d of the mixture", record->source_number);
}
