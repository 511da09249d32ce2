#include "infeed/batch.h"

#include <string.h>

#include "base/clock.h"
#include "transforms/cast.h"

enum { MOST_SUBSTITUTES = 100 };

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

static uint8_t *output_block(const BatchTarget *target, int field, int64_t block) {
    const Output *output = &target->plan->outputs[field];
    return target->out + output->offset + block * output->block_bytes;
}

static uint8_t *place_of_sample(const BatchTarget *target, int field, int64_t row) {
    const Plan *plan = target->plan;
    uint8_t *block = (plan->fields[field].pass.is_identity ? output_block : staged_block)(
        target, field, row / plan->block_rows);
    return block + row % plan->block_rows * field_sample_bytes(&plan->pipeline->fields[field]);
}

bool batch_inspect(const Inspection *inspection, Sample *sample, SampleContext *context, Error *error) {
    const Pass *pass = &inspection->pass;
    const uint8_t *in = sample_realize(sample, context, error);
    uint8_t *work = in ? scratch_alloc(context->scratch, pass->scratch_bytes, error) : NULL;
    int64_t *elements =
        work ? scratch_alloc(context->scratch, pass->elements * (int64_t)sizeof *elements, error) : NULL;
    if (!elements)
        return false;
    pass_run(pass, &(PassData){.out = (uint8_t *)elements, .in = in}, 0, pass->tile_count, work);
    return inspection->transform->op->accepts(inspection->transform->params, elements, pass->elements, error);
}

static bool write_sample(const BatchTarget *target, RowTask *task, SampleContext *context, Error *error) {
    const Pipeline *pipeline = target->plan->pipeline;
    for (int i = 0; i < pipeline->field_count; i++) {
        const FieldPlan *plan = &target->plan->fields[i];
        Sample sample;
        if (!field_load(&pipeline->fields[i], pipeline->dataset, &task->record, &sample, context, error))
            return false;
        for (int j = 0; j < plan->inspection_count; j++)
            if (!batch_inspect(&plan->inspections[j], &sample, context, error))
                return FAIL_AT(error, "field \"%s\"", pipeline->fields[i].name);
        if (!sample_write(&sample, place_of_sample(target, i, task->row), context, error))
            return false;
    }
    return true;
}

static void mark_row(const BatchTarget *target, int64_t row, int64_t id, bool valid) {
    const Pipeline *pipeline = target->plan->pipeline;
    memcpy(output_block(target, pipeline->field_count, 0) + row * sizeof id, &id, sizeof id);
    output_block(target, pipeline->field_count + 1, 0)[row] = target->valid[row] = valid;
    for (int i = 0; i < pipeline->field_count && !valid; i++) {
        const Field *field = &pipeline->fields[i];
        // A pass writes the fill itself, in the output's type.
        cast_fill(place_of_sample(target, i, row), field->sample.dtype,
                  target->plan->fields[i].pass.is_identity ? field->fill : 0,
                  shape_elements(&field->sample.shape, 0));
    }
}

// A record is not read if the decoded cache has all that the fields want of it.
static void start_record(const Pipeline *pipeline, RowTask *task, uint64_t id, Reader *reader,
                         Outcome *outcome) {
    bool is_marked = false;
    dataset_locate(pipeline->dataset, id, &task->record);
    task->is_cached = true;
    for (const Field *field = pipeline->fields; field < pipeline->fields + pipeline->field_count; field++) {
        task->is_cached = task->is_cached && shelving_has(&field->source, CACHE_DECODED, &task->record);
        is_marked = is_marked || shelving_has(&field->source, CACHE_SEEK, &task->record);
    }
    outcome->stats.cache_hits[CACHE_DECODED] += task->is_cached;
    outcome->stats.cache_hits[CACHE_SEEK] += is_marked && !task->is_cached;
    if (task->is_cached)
        task->record.part_count = 0;
    else
        dataset_start_reads(pipeline->dataset, &task->record, reader, &task->record_memory, &outcome->error);
}

void batch_start_row(const BatchTarget *target, RowTask *task, Reader *reader, Outcome *outcome) {
    const Plan *plan = target->plan;
    uint64_t position = plan_position(plan, target->step, task->row);
    task->record.part_count = 0;
    task->is_padding = !plan_occasion(plan, position, &task->occasion);
    if (!task->is_padding)
        start_record(plan->pipeline, task, task->occasion.id, reader, outcome);
}

static void fill_row(const BatchTarget *target, RowTask *task, Scratch *scratch, Outcome *outcome) {
    const Plan *plan = target->plan;
    const Pipeline *pipeline = plan->pipeline;
    Stats *stats = &outcome->stats;
    Error *error = &outcome->error;
    uint64_t position = plan_position(plan, target->step, task->row);
    Occasion occasion = task->occasion;
    int64_t since = clock_thread_cpu();
    for (int attempt = 0;; attempt++) {
        SampleContext context = {.scratch = scratch, .occasion = occasion};
        bool ok = !error->kind &&
                  (task->is_cached || dataset_unpack(pipeline->dataset, &task->record, scratch, error));
        lap(&since, stats, STAGE_READ);
        ok = ok && write_sample(target, task, &context, error);
        lap(&since, stats, STAGE_TRANSFORM);
        stats->stage_ns[STAGE_TRANSFORM] -= context.decode_ns;
        stats->stage_ns[STAGE_DECODE] += context.decode_ns;
        mark_row(target, task->row, (int64_t)occasion.id, ok);
        stats->samples += ok;
        if (ok || error->kind == ERROR_IO)
            return;
        record_blame(&task->record, error);
        stats->bad_samples += error->kind == ERROR_BAD_SAMPLE;
        if (error->kind != ERROR_BAD_SAMPLE || pipeline->on_error == ON_ERROR_FAIL ||
            attempt == MOST_SUBSTITUTES || !pipeline_tolerate(pipeline, occasion.id, error))
            return;
        outcome->warning = *error;
        error_format_place(&outcome->warning, "%s a bad sample",
                           pipeline->on_error == ON_ERROR_MASK ? "masked" : "replaced");
        error->kind = ERROR_NONE;
        if (pipeline->on_error == ON_ERROR_MASK)
            return;
        scratch_reset(scratch);
        scratch_reset(&task->record_memory);
        occasion = order_substitute(&plan->order, position, attempt);
        start_record(pipeline, task, occasion.id, NULL, outcome);
    }
}

static void mix_if_second(const BatchTarget *target, int64_t row, Stats *stats) {
    const Plan *plan = target->plan;
    const Mixing *mixing = &plan->pipeline->mixing;
    Pair *pair = &target->pairs[row / 2];
    if (!atomic_exchange(&pair->has_one, true))
        return;
    int64_t even = row - row % 2, since = clock_thread_cpu();
    Random random = {{plan->order.seed, .id = plan_position(plan, target->step, even)},
                     .key = text_hash("mix", 0)};
    pair->has_one = false;
    pair->own_share = 1;
    if (target->valid[even] && target->valid[even + 1])
        pair->own_share = mix_images(&mixing->odds, place_of_sample(target, mixing->image_index, even),
                                     place_of_sample(target, mixing->image_index, even + 1),
                                     &plan->pipeline->fields[mixing->image_index].sample.shape, &random);
    lap(&since, stats, STAGE_TRANSFORM);
}

static void mix_block_labels(const BatchTarget *target, int64_t block) {
    const Plan *plan = target->plan;
    int64_t classes = plan->pipeline->mixing.classes;
    float *labels = (float *)output_block(target, plan->pipeline->mixing.label_index, block);
    for (int64_t row = 0; row < plan->block_rows; row += 2) {
        float share = target->pairs[(block * plan->block_rows + row) / 2].own_share;
        if (share < 1)
            mix_labels(labels + row * classes, labels + (row + 1) * classes, classes, share);
    }
}

void batch_finish_row(const BatchTarget *target, RowTask *task, Scratch *scratch, Outcome *outcome) {
    outcome->stats.reads = task->record.part_count > 0;
    outcome->stats.read_bytes = outcome->error.kind ? 0 : record_bytes(&task->record);
    if (task->is_padding)
        mark_row(target, task->row, -1, false);
    else
        fill_row(target, task, scratch, outcome);
    if (target->plan->pipeline->mix)
        mix_if_second(target, task->row, &outcome->stats);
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
    PassData data = {output_block(target, field, block), staged_block(target, field, block),
                     memchr(valid, false, plan->block_rows) ? valid : NULL,
                     plan->pipeline->fields[field].fill};
    int64_t pieces = plan->fields[field].piece_count;
    uint8_t *work = scratch_alloc(scratch, pass->scratch_bytes, &outcome->error);
    if (work)
        pass_run(pass, &data, pass->tile_count * piece / pieces, pass->tile_count * (piece + 1) / pieces,
                 work);
    if (work && plan->pipeline->mix && field == plan->pipeline->mixing.label_index)
        mix_block_labels(target, block);
    scratch_reset(scratch);
    lap(&since, &outcome->stats, STAGE_LAYOUT);
}
