// The layout planner: a block as the tensor transforms have left it, described without moving an element.
//
// The output is described as nested loops, outermost first. Each loop, or dim, has a count and moves three
// counters: the offset into the input, the channel that per-channel steps use, and an index into one table.
// Reshapes, transposes, slices and tiles only rearrange dims. What is not linear, such as padding, goes into
// the table. Arithmetic is a list of steps that run on the elements wherever they end up. So any chain is one
// pass.
#pragma once

#include "base/error.h"
#include "transforms/layout/strided_dims.h"
#include "transforms/tensor.h"

typedef struct {
    int64_t offset;
    int32_t channel;
    int32_t pad; // 1 + the number of the step that fills this element in, or 0
} TableEntry;

typedef enum {
    STEP_CAST,
    STEP_PAD,       // a: the value
    STEP_NORMALIZE, // a: what mean and std are multiplied by
    STEP_ADD,       // a
    STEP_MULTIPLY,  // a
    STEP_CLIP,      // a to b
    STEP_QUANTIZE,  // a: scale, b: zero point
    STEP_ONE_HOT,   // a: on, b: off
} StepKind;

typedef struct {
    StepKind kind;
    DType from, to;
    double a, b;
    // A step's own channel is `channel / radix % channels`.
    int64_t radix, channels;
    const double *mean, *std;
    int mean_count, std_count; // 1, or `channels`
} Step;

enum { VIEW_MAX_STEPS = 96 };

typedef struct {
    DType input_dtype, dtype;
    int64_t input_elements;
    Shape shape;

    // The shape before a reshape merged the batch axis into others, and each of its axes' place before
    // any transpose.
    Shape restore_shape;
    int original_place[MAX_RANK];

    // Element `i` of the output belongs to row `i / row_stride % rows`, unless rows were mixed.
    int64_t rows, row_stride;
    bool mixes_rows;

    StridedDim dims[MAX_DIMS];
    int dim_count;
    Counters origin;
    TableEntry *table;
    int64_t table_size;
    bool table_has_channels;
    int64_t channel_radix;
    int64_t memory_limit; // for the table

    Step steps[VIEW_MAX_STEPS];
    int step_count;
} View;

void view_init(View *view, DType dtype, const Shape *sample, int64_t rows, int64_t memory_limit);
void view_destroy(View *view);

// The primitives that the ops are made of. They know nothing of the batch axis, so an op that moves axes
// calls `view_settle`.

// Axis `i` of the result is axis `order[i]` of the `rank` axes with these sizes. The result has `shape`.
bool view_rearrange(View *view, int rank, const int64_t *sizes, const int *order, const Shape *shape,
                    Error *error);

// Undoes `view_rearrange` with the same sizes and order.
bool view_rearrange_back(View *view, int rank, const int64_t *sizes, const int *order, const Shape *shape,
                         Error *error);

// Adds an axis of size 1. A last axis becomes the channels if there are none.
bool view_insert_axis(View *view, int axis, Error *error);

// Keeps `count` elements of an axis, `step` apart.
bool view_slice(View *view, int axis, int64_t first, int64_t step, int64_t count, Error *error);

// Repeats a whole axis.
bool view_tile(View *view, int axis, int64_t times, Error *error);

typedef enum { PAD_CONSTANT, PAD_REFLECT, PAD_SYMMETRIC } PadMode;

typedef struct {
    int64_t before, after, interior;
    PadMode mode;
    double value;
} Padding;

bool view_pad(View *view, int axis, const Padding *padding, Error *error);

bool view_cast(View *view, DType dtype, Error *error);

// Adds a step from the view's type to `step.to`. With `channel_axis` other than -1, it is per channel.
bool view_add_step(View *view, Step step, int channel_axis, Error *error);

// Notes where the batch axis is now. `places` sort the axes into their original order; NULL keeps the present
// one. The batch axis always sorts first.
void view_settle(View *view, const int *places);

// The counters, with the table's entry added in.
TableEntry view_resolve(const View *view, Counters at);
