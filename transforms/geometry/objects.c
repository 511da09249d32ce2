#include "transforms/geometry/objects.h"

#include "transforms/kernels/cast.h"

bool objects_set(const Objects *objects, SampleContext *context, Error *error) {
    Objects *kept = scratch_alloc(context->scratch, sizeof *kept, error);
    if (kept)
        *kept = *objects;
    context->trace->objects = kept;
    return kept != NULL;
}

static int64_t entry_bytes(const Sample *list) {
    return shape_elements(&list->shape, 1) * dtype_size(list->dtype);
}

static void shorten(Sample *list, const uint8_t *elements, int64_t count) {
    list->shape.sizes[0] = count;
    list->shape.names[0] = AXIS_LIST;
    *list = sample_dense(list->dtype, &list->shape, elements);
}

static bool take_all(int64_t count, SampleContext *context, Error *error) {
    KeptObject *all = scratch_alloc(context->scratch, count * (int64_t)sizeof *all, error);
    for (int64_t i = 0; all && i < count; i++)
        all[i] = (KeptObject){.number = i};
    Objects objects = {.image = context->leader, .at = all, .count = count, .stored_count = count};
    return all && image_path_from_trace(&objects.path, context->leader, context->scratch, error) &&
           objects_set(&objects, context, error);
}

bool objects_follow(Sample *list, SampleContext *context, Error *error) {
    const Objects *objects = context->trace->objects = context->leader->objects;
    if (!objects)
        return take_all(list->shape.sizes[0], context, error);
    if (list->shape.sizes[0] != objects->stored_count)
        return FAIL_SAMPLE(error, "it has %" PRId64 " entries for %s", list->shape.sizes[0],
                           text_count(objects->stored_count, "object").chars);
    uint8_t *entries = sample_realize(list, context, error);
    int64_t size = entry_bytes(list);
    for (int64_t i = 0; entries && i < objects->count; i++)
        memmove(entries + i * size, entries + objects->at[i].number * size, size);
    shorten(list, entries, objects->count);
    return entries != NULL;
}

bool objects_keep(Sample *list, const bool *flags, SampleContext *context, Error *error) {
    Objects objects = *context->trace->objects;
    KeptObject *kept = scratch_alloc(context->scratch, objects.count * (int64_t)sizeof *kept, error);
    uint8_t *entries = kept ? sample_realize(list, context, error) : NULL;
    if (!entries)
        return false;
    int64_t size = entry_bytes(list), count = 0;
    for (int64_t i = 0; i < objects.count; i++) {
        if (flags[i]) {
            memmove(entries + count * size, entries + i * size, size);
            kept[count++] = objects.at[i];
        }
    }
    shorten(list, entries, count);
    objects.at = kept;
    objects.count = count;
    return objects_set(&objects, context, error);
}

bool objects_truncate(int64_t count, SampleContext *context, Error *error) {
    if (!context->trace->objects || context->trace->objects->count <= count)
        return true;
    Objects objects = *context->trace->objects;
    objects.truncated_count += objects.count - count;
    objects.count = count;
    return objects_set(&objects, context, error);
}

const double *objects_read_numbers(Sample *list, SampleContext *context, Error *error) {
    int64_t count = shape_elements(&list->shape, 0);
    const uint8_t *elements = sample_realize(list, context, error);
    double *numbers =
        elements ? scratch_alloc(context->scratch, count * (int64_t)sizeof *numbers, error) : NULL;
    if (numbers)
        cast_elements(numbers, DTYPE_FLOAT64, elements, list->dtype, count);
    return numbers;
}
