// What one client's batches look like: which positions they hold, and where each field's bytes go.
#pragma once

#include "infeed/engine/normalization.h"
#include "infeed/pipeline/inspection.h"
#include "infeed/pipeline/pipeline.h"

typedef struct {
    int64_t batch_size;
    uint64_t seed;
    uint64_t epochs; // 0 for forever
    uint64_t first_position;
    int64_t block_count;
    const uint32_t *blocks; // NULL for all
    int64_t wanted_count;
    bool normalize_on_device;
} PlanRequest;

// The pipeline's own settings, and the whole batch as one block.
PlanRequest plan_default_request(const Pipeline *pipeline);

enum { PLAN_MAX_OUTPUTS = MAX_FIELDS + 2 };

// A field of the outgoing batch.
typedef struct {
    const char *name;
    DType dtype;
    Shape shape, restore_shape; // of a block
    int restore_permutation[MAX_RANK];
    int64_t offset, block_bytes;
    const Normalization *normalization; // NULL unless that is left to the client
} Output;

typedef struct {
    const Output *output; // NULL, like all else here, if the field is not sent
    Pass pass;
    int64_t staging_offset, staging_block_bytes; // where its samples wait for the pass
    int64_t piece_count;                         // into how many tasks a block's pass is cut
    Normalization *normalization;                // only if the client asked for it
} FieldPlan;

typedef struct {
    const Pipeline *pipeline;
    Order order;
    int64_t batch_size, block_rows;
    uint32_t *blocks;
    int64_t wanted_count, rows; // the client's
    uint64_t epochs, first_position, end_position;
    uint64_t step_count; // just an upper limit when the stream has no end

    FieldPlan *fields;
    Inspections inspections;
    Output *outputs; // the fields that are sent, then _id and _valid
    int output_count;
    int64_t batch_bytes, staging_bytes;
    int64_t group_rows, group_count; // for the batch transform; no groups without one
    int64_t piece_count;             // of all fields and blocks
    int64_t memory;                  // of the plan itself
} Plan;

// Needs `plan_destroy` also after a failure.
bool plan_create(Plan *plan, const Pipeline *pipeline, const PlanRequest *request, int64_t memory_limit,
                 Error *error);
void plan_destroy(Plan *plan);

int64_t plan_global_row(const Plan *plan, int64_t row);
uint64_t plan_position(const Plan *plan, uint64_t step, int64_t row);

// False for padding.
bool plan_sample_key(const Plan *plan, uint64_t position, SampleKey *sample_key);
uint64_t plan_steps_per_epoch(const Plan *plan);

// What the batch transform draws from, for the group that starts at that row.
Random plan_group_random(const Plan *plan, uint64_t step, int64_t first_row);
