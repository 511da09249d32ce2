#include "transforms/ops/op.h"

static Shape item_shape(const Shape *list) {
    return shape_of_sample(list->rank - 1, list->sizes + 1);
}

static bool infer(const void *params, SampleSpec *spec, Error *error) {
    (void)params;
    if (spec->dtype == DTYPE_BYTES)
        return REFUSE(error, "this takes a list, not one text; take a list out of JSON with parse_json");
    if (!shape_is_list(&spec->shape) && spec->shape.rank != 1)
        return REFUSE(error, "this takes a list of texts or of numbers");
    *spec = spec->dtype == DTYPE_BYTES_LIST ? (SampleSpec){DTYPE_BYTES, {.rank = 1, .sizes = {SIZE_VARIES}}}
                                            : (SampleSpec){spec->dtype, item_shape(&spec->shape)};
    return true;
}

static bool apply(const void *params, Sample *sample, SampleContext *context, Error *error) {
    (void)params;
    if (!sample_is_dense(sample) && !sample_realize(sample, context, error))
        return false;
    int64_t item = random_below(&context->random, sample->shape.sizes[0]);
    observe_draw(context, "item", (double)item);
    Shape shape = item_shape(&sample->shape);
    *sample = sample->dtype == DTYPE_BYTES_LIST
                  ? sample_from_bytes(sample_items(sample)[item])
                  : sample_dense(sample->dtype, &shape, sample->data + item * sample->strides[0]);
    *context->trace = trace_start(sample);
    return true;
}

const Op op_random_item = {
    .name = "random_item",
    .help = "Draws one item of a list, such as one of an image's captions.",
    .args = (const Arg[]){{0}},
    .infer = infer,
    .apply = apply,
    .takes_list = op_always,
    .is_random = true,
};
