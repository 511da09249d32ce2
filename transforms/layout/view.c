#include "transforms/layout/view.h"

#include <stdlib.h>
#include <string.h>

TableEntry view_resolve(const View *view, Counters at) {
    TableEntry entry = view->table ? view->table[at.index] : (TableEntry){0};
    return (TableEntry){entry.offset + at.offset, (int32_t)(entry.channel + at.channel), entry.pad};
}

void view_settle(View *view, const int *places) {
    int batch = shape_find(&view->shape, 'N'), keys[MAX_RANK];
    if (batch < 0)
        return;
    view->restore_shape = view->shape;
    for (int axis = 0; axis < view->shape.rank; axis++)
        keys[axis] = axis == batch ? -1 : (places ? places[axis] : 0) * MAX_RANK + axis;
    for (int axis = 0; axis < view->shape.rank; axis++) {
        view->original_place[axis] = 0;
        for (int other = 0; other < view->shape.rank; other++)
            view->original_place[axis] += keys[other] < keys[axis];
    }
    view->row_stride = shape_elements(&view->shape, batch + 1);
    view->mixes_rows |= view->shape.sizes[batch] % view->rows != 0;
}

void view_init(View *view, DType dtype, const Shape *sample, int64_t rows, int64_t memory_limit) {
    *view = (View){.input_dtype = dtype,
                   .dtype = dtype,
                   .shape = shape_with_axis(sample, 'N', rows),
                   .rows = rows,
                   .channel_radix = 1,
                   .memory_limit = memory_limit};
    view->input_elements = shape_elements(&view->shape, 0);
    view->dims[view->dim_count++] = (StridedDim){view->input_elements, {.offset = 1}};
    view_settle(view, NULL);
}

void view_destroy(View *view) {
    free(view->table);
    view->table = NULL;
}

static void replace_dims(View *view, int first, int end, const StridedDim *dims, int count) {
    assert(view->dim_count + count - (end - first) <= MAX_DIMS);
    memmove(view->dims + first + count, view->dims + end, (view->dim_count - end) * sizeof(StridedDim));
    memcpy(view->dims + first, dims, count * sizeof(StridedDim));
    view->dim_count += count - (end - first);
}

// Where each element of a new axis comes from: `first + i * step`, or else by a padding.
typedef struct {
    int64_t count, first, step;
    const Padding *padding;
} AxisMap;

// -1 for an element that a constant fills.
static int64_t map_source(const AxisMap *map, int64_t old_size, int64_t i) {
    const Padding *padding = map->padding;
    if (!padding)
        return map->first + i * map->step;
    int64_t at = i - padding->before, spacing = padding->interior + 1, last = (old_size - 1) * spacing;
    int64_t repeats_edge = padding->mode == PAD_SYMMETRIC;
    if (padding->mode == PAD_CONSTANT)
        return at >= 0 && at <= last && at % spacing == 0 ? at / spacing : -1;
    if (at < 0)
        return -at - repeats_edge;
    return at > last ? 2 * last - at + repeats_edge : at;
}

// Replaces some dims with one that runs along the innermost axis of a new table. The other dims that
// use the table become its outer axes.
static bool tabulate(View *view, int first, int end, const AxisMap *map, Error *error) {
    StridedDim others[MAX_DIMS];
    int other_count = 0;
    int64_t size = map->count;
    for (int i = 0; i < view->dim_count; i++) {
        if ((i < first || i >= end) && view->dims[i].stride.index) {
            others[other_count++] = (StridedDim){view->dims[i].size, {.index = view->dims[i].stride.index}};
            size = size_multiply(size, view->dims[i].size);
        }
    }
    int64_t bytes = size_multiply(size, sizeof(TableEntry)),
            old_size = dims_product(view->dims + first, end - first);
    if (bytes > view->memory_limit)
        return REFUSE(error, "planning it takes %s, and memory_limit is %s", text_size(bytes).chars,
                      text_size(view->memory_limit).chars);
    TableEntry *table = malloc(bytes);
    if (!table)
        return FAIL_NO_MEMORY(error);
    bool has_channels = false;
    Odometer outer, inner;
    odometer_start(&outer, others, other_count, (Counters){.index = view->origin.index}, 0);
    for (int64_t row = 0; row < size; row += map->count, odometer_advance(&outer)) {
        for (int64_t i = 0; i < map->count; i++) {
            int64_t source = map_source(map, old_size, i);
            // A padded element reads a real one too, so that no kernel needs to know about padding.
            odometer_start(&inner, view->dims + first, end - first, outer.at, max64(source, 0));
            table[row + i] = view_resolve(view, inner.at);
            if (source < 0)
                table[row + i].pad = view->step_count;
            has_channels |= table[row + i].channel != table[0].channel;
        }
    }
    int64_t stride = map->count;
    for (int i = view->dim_count - 1; i >= 0; i--) {
        if ((i < first || i >= end) && view->dims[i].stride.index) {
            view->dims[i].stride.index = stride;
            stride *= view->dims[i].size;
        }
    }
    replace_dims(view, first, end, &(StridedDim){map->count, {.index = 1}}, 1);
    free(view->table);
    view->table = table;
    view->table_size = size;
    view->table_has_channels = has_channels;
    view->origin.index = 0;
    return true;
}

static int64_t elements_from(const View *view, int dim) {
    return dims_product(view->dims + dim, view->dim_count - dim);
}

// Makes a dim start where `inner` elements remain, if some dim divides there.
static void split_at(View *view, int64_t inner) {
    for (int i = 0; i < view->dim_count; i++) {
        int64_t outside = elements_from(view, i), inside = elements_from(view, i + 1);
        if (inside < inner && inner < outside && inner % inside == 0 && outside % inner == 0) {
            Counters stride = view->dims[i].stride;
            StridedDim halves[] = {{outside / inner, counters_scale(stride, inner / inside)},
                                   {inner / inside, stride}};
            replace_dims(view, i, i + 1, halves, 2);
            return;
        }
    }
}

static bool fits_every_cut(int64_t inner, const int64_t *cuts, int count) {
    for (int i = 0; i < count; i++)
        if (inner % cuts[i] != 0 && cuts[i] % inner != 0)
            return false;
    return true;
}

// Makes axis `a` of these sizes consist of the dims from `starts[a]` to `starts[a + 1]`.
static bool align(View *view, int rank, const int64_t *sizes, int *starts, Error *error) {
    int64_t cuts[2 * MAX_RANK + 1];
    cuts[rank] = 1;
    for (int axis = rank - 1; axis >= 0; axis--)
        cuts[axis] = cuts[axis + 1] * sizes[axis];
    view->dim_count = dims_simplify(view->dims, view->dim_count);
    for (int axis = 0; axis < rank; axis++)
        split_at(view, cuts[axis]);
    // A reshape can cut across dims, as 6x4 does when it becomes 4x6. Those merge through the table.
    for (int first = 0; first < view->dim_count; first++) {
        int end = first + 1;
        while (!fits_every_cut(elements_from(view, end), cuts, rank))
            end++;
        AxisMap same = {.count = dims_product(view->dims + first, end - first), .step = 1};
        if (end > first + 1 && !tabulate(view, first, end, &same, error))
            return false;
    }
    for (int axis = 0; axis < rank; axis++)
        split_at(view, cuts[axis]);
    for (int axis = 0, dim = 0; axis <= rank; axis++) {
        while (elements_from(view, dim) > cuts[axis])
            dim++;
        starts[axis] = dim;
    }
    return true;
}

static bool find_axis(View *view, int axis, int *first, int *end, Error *error) {
    int starts[MAX_RANK + 1];
    if (!align(view, view->shape.rank, view->shape.sizes, starts, error))
        return false;
    *first = starts[axis];
    *end = starts[axis + 1];
    return true;
}

bool view_rearrange(View *view, int rank, const int64_t *sizes, const int *order, const Shape *shape,
                    Error *error) {
    int starts[2 * MAX_RANK + 1], count = 0;
    if (!align(view, rank, sizes, starts, error))
        return false;
    StridedDim moved[MAX_DIMS];
    for (int axis = 0; axis < rank; axis++)
        for (int i = starts[order[axis]]; i < starts[order[axis] + 1]; i++)
            moved[count++] = view->dims[i];
    replace_dims(view, 0, view->dim_count, moved, count);
    view->shape = *shape;
    return true;
}

bool view_rearrange_back(View *view, int rank, const int64_t *sizes, const int *order, const Shape *shape,
                         Error *error) {
    int64_t moved_sizes[2 * MAX_RANK] = {0};
    int inverse[2 * MAX_RANK] = {0};
    for (int i = 0; i < rank; i++) {
        moved_sizes[i] = sizes[order[i]];
        inverse[order[i]] = i;
    }
    return view_rearrange(view, rank, moved_sizes, inverse, shape, error);
}

bool view_insert_axis(View *view, int axis, Error *error) {
    Shape *shape = &view->shape;
    int places[MAX_RANK];
    if (shape->rank == MAX_RANK)
        return REFUSE(error, "a block may have at most %d axes", MAX_RANK);
    memcpy(places, view->original_place, sizeof places);
    bool is_channels = axis == shape->rank && shape_find(shape, 'C') < 0 && shape_find(shape, 'N') >= 0;
    for (int i = shape->rank; i > axis; i--) {
        shape->sizes[i] = shape->sizes[i - 1];
        shape->names[i] = shape->names[i - 1];
        places[i] = places[i - 1];
    }
    shape->sizes[axis] = 1;
    shape->names[axis] = is_channels ? 'C' : '?';
    if (axis == shape->rank++)
        places[axis] = MAX_RANK;
    view_settle(view, places);
    return true;
}

static bool resize_axis(View *view, int axis, int64_t size, Error *error) {
    Shape shape = view->shape;
    shape.sizes[axis] = size;
    if (size_multiply(shape_elements(&shape, 0), sizeof(int64_t)) >= SIZE_SATURATED)
        return REFUSE(error, "the size of the result overflows");
    view->shape = shape;
    return true;
}

bool view_slice(View *view, int axis, int64_t first, int64_t step, int64_t count, Error *error) {
    int begin, end;
    bool is_whole = count == view->shape.sizes[axis];
    if (is_whole && step == 1)
        return true;
    if (!find_axis(view, axis, &begin, &end, error))
        return false;
    view->shape.sizes[axis] = count;
    if (end - begin > 1 && !is_whole)
        return tabulate(view, begin, end, &(AxisMap){count, first, step, NULL}, error);
    // One dim takes any slice, and several can at least be reversed one by one.
    for (StridedDim *dim = view->dims + begin; dim < view->dims + end; dim++) {
        view->origin = counters_add(view->origin, dim->stride, is_whole ? dim->size - 1 : first);
        *dim = (StridedDim){is_whole ? dim->size : count, counters_scale(dim->stride, count > 1 ? step : 1)};
    }
    return true;
}

bool view_tile(View *view, int axis, int64_t times, Error *error) {
    int first, end;
    if (times == 1)
        return true;
    if (!find_axis(view, axis, &first, &end, error) ||
        !resize_axis(view, axis, size_multiply(view->shape.sizes[axis], times), error))
        return false;
    replace_dims(view, first, first, &(StridedDim){.size = times}, 1);
    return true;
}

bool view_pad(View *view, int axis, const Padding *padding, Error *error) {
    int first, end;
    int64_t size = view->shape.sizes[axis];
    int64_t padded = size_add(size_add(size, size_multiply(size - 1, padding->interior)),
                              size_add(padding->before, padding->after));
    if (padded == size)
        return true;
    const Step *last = view->step_count ? &view->steps[view->step_count - 1] : NULL;
    bool has_step = last && last->kind == STEP_PAD && last->a == padding->value;
    if (padding->mode == PAD_CONSTANT && !has_step &&
        !view_add_step(view, (Step){STEP_PAD, .to = view->dtype, .a = padding->value}, -1, error))
        return false;
    return find_axis(view, axis, &first, &end, error) && resize_axis(view, axis, padded, error) &&
           tabulate(view, first, end, &(AxisMap){.count = padded, .padding = padding}, error);
}

bool view_add_step(View *view, Step step, int channel_axis, Error *error) {
    step.from = view->dtype;
    step.radix = view->channel_radix;
    step.channels = channel_axis < 0 ? 1 : view->shape.sizes[channel_axis];
    if (view->step_count == VIEW_MAX_STEPS || size_multiply(step.radix, step.channels) > INT32_MAX)
        return REFUSE(error, "too much arithmetic comes before it in this field");
    int first = 0, end = 0;
    if (step.channels > 1 && !find_axis(view, channel_axis, &first, &end, error))
        return false;
    for (int i = end - 1; i >= first; i--) {
        view->dims[i].stride.channel += view->channel_radix;
        view->channel_radix *= view->dims[i].size;
    }
    view->steps[view->step_count++] = step;
    view->dtype = step.to;
    return true;
}

bool view_cast(View *view, DType dtype, Error *error) {
    return dtype == view->dtype || view_add_step(view, (Step){STEP_CAST, .to = dtype}, -1, error);
}
