#include "infeed/probe.h"

// How many samples may be bad before the features' types are found.
enum { MOST_PROBES = 100 };

static bool shows_every_type(const Pipeline *pipeline, const bool *parsed, const Probe *probe) {
    for (int i = 0; i < pipeline->field_count; i++)
        if (parsed[i] && !field_can_learn(&pipeline->fields[i], probe))
            return false;
    return true;
}

// Reads the first sample that shows every field's type, or else the first that can be read at all.
static bool read_probe(const Pipeline *pipeline, const bool *parsed, Record *record, Scratch *scratch,
                       Error *error) {
    const Dataset *dataset = pipeline->dataset;
    uint64_t readable = UINT64_MAX;
    for (uint64_t id = 0; id < dataset->sample_count && id < MOST_PROBES; id++) {
        if (dataset_read(dataset, id, record, scratch, error)) {
            if (shows_every_type(pipeline, parsed, &(Probe){dataset, record, scratch}))
                return true;
            readable = readable < id ? readable : id;
        } else if (error->kind != ERROR_BAD_SAMPLE) {
            return false;
        }
        scratch_reset(scratch);
    }
    return dataset_read(dataset, readable == UINT64_MAX ? 0 : readable, record, scratch, error) ||
           record_blame(record, error);
}

bool probe_bind_fields(Pipeline *pipeline, const bool *parsed, int64_t memory_limit, Problems *problems) {
    Budget budget = {.limit = memory_limit};
    Scratch scratch = {.budget = &budget};
    Record record;
    Error error;
    bool has_data = pipeline->dataset && dataset_open(pipeline->dataset, &error) &&
                    read_probe(pipeline, parsed, &record, &scratch, &error);
    if (pipeline->dataset && !has_data) {
        const Value *path = value_get(pipeline->source, "path");
        problems_add(problems, (path ? path : pipeline->source)->place, "%s", error.message);
        problems->may_pass |= error.kind == ERROR_IO || error.kind == ERROR_MEMORY;
    }
    Probe probe = {pipeline->dataset, &record, &scratch};
    for (int i = 0; i < pipeline->field_count; i++)
        if (parsed[i])
            field_bind(&pipeline->fields[i], has_data ? &probe : NULL, max64(pipeline->batch_size, 1),
                       memory_limit, problems);
    scratch_destroy(&scratch);
    return has_data;
}
