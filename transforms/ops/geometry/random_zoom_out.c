#include "transforms/ops/op.h"

typedef struct {
    Numbers range, value;
    double probability;
    const char *boxes;
} Params;

static const Arg args[] = {
    ARG(Params, range, ARG_NUMBERS,
        "the range of the factor by which the canvas's sides are longer than the image's",
        .fallback = "[1, 4]", .bare = true, .min = 1, .max = 100),
    ARG(Params, value, ARG_NUMBERS, "the canvas's colour: one number, or one for each channel",
        .fallback = "0", .moves_nothing = true),
    ARG(Params, probability, ARG_NUMBER, "how often to zoom out", .fallback = "0.5", .min = 0, .max = 1),
    ARG(Params, boxes, ARG_TEXT, "a field of boxes; naming it makes loading check that it follows this image",
        .optional = true),
    {0},
};

static bool infer(const void *untyped, SampleSpec *spec, Error *error) {
    const Params *params = untyped;
    if (!op_check_image(spec, error))
        return false;
    spec->shape.sizes[0] = spec->shape.sizes[1] = SIZE_VARIES;
    return op_check_range(params->range, "range", error) &&
           op_check_padding(spec, params->value, "value", error);
}

static bool apply(const void *untyped, Sample *sample, SampleContext *context, Error *error) {
    const Params *params = untyped;
    if (random_uniform(&context->random, 0, 1) >= params->probability)
        return true;
    double factor = random_uniform(&context->random, params->range.at[0], params->range.at[1]);
    observe_draw(context, "factor", factor);
    Shape canvas = sample->shape;
    int64_t before[MAX_RANK] = {0};
    for (int axis = 0; axis < 2; axis++) {
        double side = (double)canvas.sizes[axis] * factor;
        if (side > OP_MAX_SIZE)
            return FAIL_SAMPLE(error, "zooming out gives a side of %.0f pixels; the limit is %.0f", side,
                               OP_MAX_SIZE);
        canvas.sizes[axis] = (int64_t)side;
        before[axis] = (int64_t)((double)(canvas.sizes[axis] - sample->shape.sizes[axis]) *
                                 random_uniform(&context->random, 0, 1));
    }
    return trace_pad(sample, &canvas, before, params->value, context, error);
}

static const char *guide_name(const void *params) {
    return ((const Params *)params)->boxes;
}

const Op op_random_zoom_out = {
    .name = "random_zoom_out",
    .help = "Puts the image somewhere on a larger canvas, as torchvision's RandomZoomOut does.",
    .args = args,
    .params_size = sizeof(Params),
    .infer = infer,
    .apply = apply,
    .is_random = true,
    .is_geometric = true,
    .may_uncover = true,
    .decodes_late = true,
    .guide_name = guide_name,
    .guide_has_boxes = true,
};
