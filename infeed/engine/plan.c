#include "infeed/engine/plan.h"

#include <stdlib.h>

#define LAST_POSITION ((uint64_t)SIZE_SATURATED)
#define PIECE_BYTES MIB

enum { FIELD_ALIGNMENT = 64 };

PlanRequest plan_default_request(const Pipeline *pipeline) {
    return (PlanRequest){.batch_size = pipeline->batch_size,
                         .seed = pipeline->seed,
                         .epochs = pipeline->epochs,
                         .block_count = 1};
}

static uint64_t count_steps(const Plan *plan, uint64_t positions) {
    return positions / plan->batch_size +
           (plan->pipeline->remainder == REMAINDER_PAD && positions % plan->batch_size);
}

// Smaller partitions end first and are padded, so `remainder: drop` ends with them.
static uint64_t epoch_positions(const Plan *plan) {
    const Order *order = &plan->order;
    return plan->pipeline->remainder == REMAINDER_PAD
               ? order_epoch_size(order)
               : (order->sample_count - order->sample_count % max64(order->partitions.count, 1)) *
                     order->repeats;
}

uint64_t plan_steps_per_epoch(const Plan *plan) {
    return count_steps(plan, epoch_positions(plan));
}

int64_t plan_global_row(const Plan *plan, int64_t row) {
    return plan->blocks[row / plan->block_rows] * plan->block_rows + row % plan->block_rows;
}

uint64_t plan_position(const Plan *plan, uint64_t step, int64_t row) {
    uint64_t first = plan->first_position + step * plan->batch_size, global = plan_global_row(plan, row),
             count = plan->order.partitions.count;
    if (count == 0)
        return first + global;
    // Partitions take the positions in turn, but each has its rows side by side.
    uint64_t share = plan->batch_size / count;
    return first + (global / share + count - first % count) % count + global % share * count;
}

bool plan_sample_key(const Plan *plan, uint64_t position, SampleKey *sample_key) {
    *sample_key = order_at(&plan->order, position);
    // In a mixture that is the source's epoch, which has no end.
    return position < plan->end_position &&
           (plan->epochs == 0 || plan->order.mixture.count > 0 || sample_key->epoch < plan->epochs);
}

Random plan_group_random(const Plan *plan, uint64_t step, int64_t first_row) {
    return (Random){{plan->order.seed, .id = plan_position(plan, step, first_row)},
                    .key = text_hash(plan->pipeline->batch_transform.op->name, 0)};
}

static bool plan_rows(Plan *plan, const PlanRequest *request, Error *error) {
    int64_t count = request->block_count;
    if (request->batch_size < 1 || request->batch_size > PIPELINE_MAX_BATCH)
        return REFUSE(error, "batch_size must be from 1 to %d, not %" PRId64, PIPELINE_MAX_BATCH,
                      request->batch_size);
    if (count < 1 || request->batch_size % count != 0)
        return REFUSE(error, "a batch of %" PRId64 " rows does not divide among %" PRId64 " shards",
                      request->batch_size, count);
    if (request->batch_size % max64(plan->order.partitions.count, 1) != 0)
        return REFUSE(error, "a batch of %" PRId64 " rows does not divide among %" PRId64 " partitions",
                      request->batch_size, plan->order.partitions.count);
    if (request->first_position > LAST_POSITION)
        return REFUSE(error, "position %" PRIu64 " is out of range", request->first_position);
    plan->wanted_count = request->blocks ? request->wanted_count : count;
    if (plan->wanted_count > count)
        return REFUSE(error, "%" PRId64 " shards are asked for, out of %" PRId64, plan->wanted_count, count);
    plan->blocks = calloc(plan->wanted_count, sizeof *plan->blocks);
    if (!plan->blocks)
        return FAIL_NO_MEMORY(error);
    for (int64_t i = 0; i < plan->wanted_count; i++) {
        plan->blocks[i] = request->blocks ? request->blocks[i] : i;
        if (plan->blocks[i] >= count)
            return REFUSE(error, "there is no shard %" PRIu32 " among %" PRId64 "; they count from 0",
                          plan->blocks[i], count);
    }
    plan->batch_size = request->batch_size;
    plan->block_rows = request->batch_size / count;
    const BatchTransform *transform = &plan->pipeline->batch_transform;
    if (!batch_transform_divides(transform, plan->block_rows, "the number of rows in a block", error))
        return false;
    plan->rows = plan->block_rows * plan->wanted_count;
    plan->group_rows = transform->op ? transform->op->group_rows : 0;
    plan->group_count = transform->op ? plan->rows / plan->group_rows : 0;
    plan->epochs = request->epochs;
    plan->first_position = request->first_position;
    bool has_end = request->epochs > 0 && request->epochs < LAST_POSITION / order_epoch_size(&plan->order);
    plan->end_position = has_end ? request->epochs * epoch_positions(plan) : LAST_POSITION;
    if (plan->first_position < plan->end_position)
        plan->step_count = count_steps(plan, plan->end_position - plan->first_position);
    return true;
}

static Output *add_output(Plan *plan, const char *name, const View *view) {
    Output *output = &plan->outputs[plan->output_count++];
    *output =
        (Output){name,
                 view->dtype,
                 view->shape,
                 view->restore_shape,
                 .offset = round_up(plan->batch_bytes, FIELD_ALIGNMENT),
                 .block_bytes = size_multiply(shape_elements(&view->shape, 0), dtype_size(view->dtype))};
    output->shape.names[view->shape.rank] = '\0';
    for (int axis = 0; axis < view->restore_shape.rank; axis++)
        output->restore_permutation[view->original_place[axis]] = axis;
    plan->batch_bytes = size_add(output->offset, size_multiply(output->block_bytes, plan->wanted_count));
    return output;
}

static bool plan_field(Plan *plan, const Field *field, FieldPlan *result, int64_t memory_limit,
                       Error *error) {
    View view;
    bool ok =
        field_view(field, field->chain.count, plan->block_rows, memory_limit, &view, error) &&
        (!result->normalization || normalization_take(result->normalization, &view, field->fill, error)) &&
        pass_plan(&result->pass, &view, error);
    view_destroy(&view);
    if (!ok)
        return FAIL_AT(error, "field \"%s\", in blocks of %" PRId64 " rows", field->name, plan->block_rows);
    Output *output = add_output(plan, field->name, &view);
    if (result->normalization && result->normalization->count)
        output->normalization = result->normalization;
    result->output = output;
    plan->memory += result->pass.memory;
    if (result->pass.is_identity)
        return true;
    result->staging_offset = plan->staging_bytes;
    result->staging_block_bytes = round_up(
        size_add(size_multiply(field_row_bytes(field), plan->block_rows), KERNEL_SLACK), FIELD_ALIGNMENT);
    result->piece_count = min64(ceil_div(result->output->block_bytes, PIECE_BYTES), result->pass.tile_count);
    const BatchTransform *transform = &plan->pipeline->batch_transform;
    if (transform->op && result == &plan->fields[transform->finished_field]) {
        result->piece_count = 1; // its groups are finished right after its pass
        if (view.shape.rank != 2 || view.shape.sizes[0] != plan->block_rows)
            return REFUSE(error, "%s needs \"%s\" to stay one class number for each row", transform->op->name,
                          field->name);
    }
    plan->staging_bytes =
        size_add(plan->staging_bytes, size_multiply(result->staging_block_bytes, plan->wanted_count));
    plan->piece_count = size_add(plan->piece_count, size_multiply(result->piece_count, plan->wanted_count));
    return true;
}

bool plan_create(Plan *plan, const Pipeline *pipeline, const PlanRequest *request, int64_t memory_limit,
                 Error *error) {
    *plan = (Plan){.pipeline = pipeline,
                   .order = pipeline_order(pipeline, request->seed),
                   .fields = calloc(pipeline->fields.count, sizeof(FieldPlan)),
                   .outputs = calloc(pipeline->fields.count + 2, sizeof(Output))};
    if (!plan->fields || !plan->outputs)
        return FAIL_NO_MEMORY(error);
    if (!plan_rows(plan, request, error))
        return false;
    for (int i = 0; i < pipeline->fields.count; i++) {
        if (!pipeline->fields.at[i].output)
            continue;
        if (request->normalize_on_device) {
            plan->fields[i].normalization = malloc(sizeof(Normalization));
            if (!plan->fields[i].normalization)
                return FAIL_NO_MEMORY(error);
            plan->memory += sizeof(Normalization);
        }
        if (!plan_field(plan, &pipeline->fields.at[i], &plan->fields[i], memory_limit, error))
            return false;
    }
    if (!inspections_plan(&plan->inspections, &pipeline->fields, memory_limit, error))
        return false;
    plan->memory += plan->inspections.memory;
    View view;
    view_init(&view, DTYPE_INT64, &(Shape){0}, plan->block_rows, 0);
    add_output(plan, "_id", &view);
    view.dtype = DTYPE_BOOL;
    add_output(plan, "_valid", &view);
    return true;
}

void plan_destroy(Plan *plan) {
    for (int i = 0; plan->fields && i < plan->pipeline->fields.count; i++) {
        pass_destroy(&plan->fields[i].pass);
        free(plan->fields[i].normalization);
    }
    inspections_destroy(&plan->inspections);
    free(plan->fields);
    free(plan->outputs);
    free(plan->blocks);
    *plan = (Plan){0};
}
