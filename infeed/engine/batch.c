#include "infeed/engine/batch.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "infeed/pipeline/row.h"
#include "transforms/kernels/cast.h"

// Adds the thread's CPU time since the last lap to a stage.
static void lap(int64_t *since, Stats *stats, WorkStage stage) {
    int64_t now = clock_thread_cpu();
    stats->stage_ns[stage] += now - *since;
    *since = now;
}

static uint8_t *staged_block(const BatchTarget *target, int field, int64_t block) {
    const FieldPlan *plan = &target->plan->fields[field];
    return target->staging + plan->staging_offset + block * plan->staging_block_bytes;
}

static uint8_t *output_block(const BatchTarget *target, const Output *output, int64_t block) {
    return target->out + output->offset + block * output->block_bytes;
}

// Where a row of each field goes: to be laid out later, or straight into the batch. NULL if it is not sent.
static void find_places(const BatchTarget *target, int64_t row, uint8_t **places) {
    const Plan *plan = target->plan;
    int64_t block = row / plan->block_rows;
    for (int i = 0; i < plan->pipeline->fields.count; i++) {
        const FieldPlan *field = &plan->fields[i];
        places[i] = NULL;
        if (field->output)
            places[i] = (field->pass.is_identity ? output_block(target, field->output, block)
                                                 : staged_block(target, i, block)) +
                        row % plan->block_rows * field_row_bytes(&plan->pipeline->fields.at[i]);
    }
}

static void fill_invalid_row(const BatchTarget *target, int64_t row) {
    const Fields *fields = &target->plan->pipeline->fields;
    uint8_t *places[MAX_FIELDS];
    find_places(target, row, places);
    for (int i = 0; i < fields->count; i++) {
        const Field *field = &fields->at[i];
        // A pass writes the fill itself, in the output's type.
        if (places[i])
            cast_fill(places[i], field->sample.dtype,
                      target->plan->fields[i].pass.is_identity ? field->fill : 0,
                      field_row_bytes(field) / dtype_size(field->sample.dtype));
    }
}

static void mark_row(const BatchTarget *target, int64_t row, int64_t id, bool valid) {
    const Output *ids = &target->plan->outputs[target->plan->output_count - 2];
    memcpy(output_block(target, ids, 0) + row * sizeof id, &id, sizeof id);
    output_block(target, ids + 1, 0)[row] = target->valid[row] = valid;
    if (!valid)
        fill_invalid_row(target, row);
}

// A record is not read if the decoded cache has all that the fields want of it.
static void start_record(const Pipeline *pipeline, RowTask *task, uint64_t id, Reader *reader,
                         Outcome *outcome) {
    bool is_marked = false;
    source_locate(pipeline->source, id, &task->record);
    task->is_cached = pipeline_has_cached(pipeline, &task->record);
    for (EACH_FIELD(field, &pipeline->fields))
        is_marked =
            is_marked || (!field->parent && feature_cache_has(&field->source, CACHE_SEEK, &task->record));
    outcome->stats.cache_hits[CACHE_DECODED] += task->is_cached;
    outcome->stats.cache_hits[CACHE_SEEK] += is_marked && !task->is_cached;
    if (task->is_cached)
        task->record.part_count = 0;
    else
        record_start_reads(&task->record, reader, &task->record_memory, &outcome->error);
}

void batch_start_row(const BatchTarget *target, RowTask *task, Reader *reader, Outcome *outcome) {
    const Plan *plan = target->plan;
    uint64_t position = plan_position(plan, target->step, task->row);
    task->record.part_count = 0;
    task->is_padding = !plan_sample_key(plan, position, &task->sample_key);
    if (!task->is_padding)
        start_record(plan->pipeline, task, task->sample_key.id, reader, outcome);
}

// The record's memory goes back too, and the record is read again.
static bool retry_if_short(RowTask *task, Row *row, Error *error) {
    if (!row_ran_short(row->scratch, error) && !row_ran_short(&task->record_memory, error))
        return false;
    int64_t needed = size_add(scratch_needed(row->scratch), scratch_needed(&task->record_memory));
    scratch_destroy(&task->record_memory);
    return row_read_and_evaluate(row, &task->record, needed, error);
}

static void fill_row(const BatchTarget *target, RowTask *task, Scratch *scratch, Outcome *outcome) {
    const Plan *plan = target->plan;
    const Pipeline *pipeline = plan->pipeline;
    Stats *stats = &outcome->stats;
    Error *error = &outcome->error;
    uint64_t position = plan_position(plan, target->step, task->row);
    SampleKey sample_key = task->sample_key;
    int64_t since = clock_thread_cpu();
    for (int attempt = 0;; attempt++) {
        Row row = {&pipeline->fields, &plan->inspections, pipeline->source,
                   &task->record,     sample_key,         scratch};
        row.is_unwanted = task->is_unwanted;
        find_places(target, task->row, row.out);
        bool ok = !error->kind &&
                  (task->is_cached || source_unpack(pipeline->source, &task->record, scratch, error));
        lap(&since, stats, STAGE_READ);
        ok = (ok && row_evaluate(&row, error)) || retry_if_short(task, &row, error);
        lap(&since, stats, STAGE_TRANSFORM);
        stats->stage_ns[STAGE_TRANSFORM] -= row.decoding.ns;
        stats->stage_ns[STAGE_PYTHON] += row.python_time.cpu_ns;
        stats->python_wait_ns += row.python_time.wait_ns;
        stats->stage_ns[STAGE_DECODE] += row.decoding.ns;
        for (int i = 0; i < JPEG_DECODER_COUNT; i++)
            stats->jpegs[i] += row.decoding.jpegs[i];
        mark_row(target, task->row, (int64_t)sample_key.id, ok);
        stats->samples += ok;
        stats->source_samples[task->record.source_number] += ok;
        if (ok || error->kind == ERROR_IO)
            return;
        record_blame(&task->record, error);
        stats->bad_samples += error->kind == ERROR_BAD_SAMPLE;
        if (error->kind != ERROR_BAD_SAMPLE || pipeline->on_error == ON_ERROR_FAIL ||
            attempt == MAX_SUBSTITUTES || !pipeline_tolerate(pipeline, sample_key.id, error))
            return;
        outcome->warning = *error;
        error_format_place(&outcome->warning, "%s a bad sample",
                           pipeline->on_error == ON_ERROR_MASK ? "masked" : "replaced");
        error->kind = ERROR_NONE;
        if (pipeline->on_error == ON_ERROR_MASK)
            return;
        scratch_reset(scratch);
        scratch_reset(&task->record_memory);
        sample_key = order_substitute(&plan->order, position, attempt);
        start_record(pipeline, task, sample_key.id, NULL, outcome);
    }
}

static void apply_if_last_of_group(const BatchTarget *target, int64_t row, Stats *stats) {
    const Plan *plan = target->plan;
    const BatchTransform *transform = &plan->pipeline->batch_transform;
    Group *group = &target->groups[row / plan->group_rows];
    if (++group->finished < plan->group_rows)
        return;
    int64_t first = row - row % plan->group_rows, since = clock_thread_cpu();
    uint8_t *places[MAX_FIELDS];
    find_places(target, first, places);
    RowGroup rows = {transform->fields, places, plan_group_random(plan, target->step, first)};
    group->finished = 0;
    group->note = memchr(target->valid + first, false, plan->group_rows)
                      ? NAN
                      : transform->op->apply(transform->params, &rows);
    lap(&since, stats, STAGE_TRANSFORM);
}

static void finish_groups(const BatchTarget *target, const Output *output, int64_t block) {
    const Plan *plan = target->plan;
    const BatchTransform *transform = &plan->pipeline->batch_transform;
    for (int64_t row = 0; row < plan->block_rows; row += plan->group_rows) {
        float note = target->groups[(block * plan->block_rows + row) / plan->group_rows].note;
        if (!isnan(note))
            transform->op->finish(
                transform->params,
                output_block(target, output, block) + row * (output->block_bytes / plan->block_rows), note);
    }
}

void batch_finish_row(const BatchTarget *target, RowTask *task, Scratch *scratch, Outcome *outcome) {
    outcome->stats.reads = task->record.part_count > 0;
    outcome->stats.read_bytes = outcome->error.kind ? 0 : record_bytes(&task->record);
    if (task->is_padding)
        mark_row(target, task->row, -1, false);
    else
        fill_row(target, task, scratch, outcome);
    if (target->plan->group_count)
        apply_if_last_of_group(target, task->row, &outcome->stats);
    scratch_reset(scratch);
    scratch_reset(&task->record_memory);
}

void batch_lay_out(const BatchTarget *target, int64_t piece, Scratch *scratch, Outcome *outcome) {
    const Plan *plan = target->plan;
    int64_t since = clock_thread_cpu(), per_block = plan->piece_count / plan->wanted_count,
            block = piece / per_block;
    int field = 0;
    for (piece %= per_block; piece >= plan->fields[field].piece_count; field++)
        piece -= plan->fields[field].piece_count;
    const Pass *pass = &plan->fields[field].pass;
    const bool *valid = target->valid + block * plan->block_rows;
    const Output *output = plan->fields[field].output;
    PassData data = {output_block(target, output, block), staged_block(target, field, block),
                     memchr(valid, false, plan->block_rows) ? valid : NULL,
                     plan->pipeline->fields.at[field].fill};
    int64_t pieces = plan->fields[field].piece_count;
    uint8_t *work = scratch_alloc(scratch, pass->scratch_bytes, &outcome->error);
    if (row_ran_short(scratch, &outcome->error) &&
        scratch_wait(scratch, scratch_needed(scratch), &outcome->error)) {
        outcome->error.kind = ERROR_NONE;
        work = scratch_alloc(scratch, pass->scratch_bytes, &outcome->error);
    }
    if (work)
        pass_run(pass, &data, pass->tile_count * piece / pieces, pass->tile_count * (piece + 1) / pieces,
                 work);
    if (work && plan->group_count && field == plan->pipeline->batch_transform.finished_field)
        finish_groups(target, output, block);
    scratch_reset(scratch);
    lap(&since, &outcome->stats, STAGE_LAYOUT);
}
