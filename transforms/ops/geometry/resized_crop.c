// A crop and a resize in one.
#include <math.h>

#include "transforms/ops/geometry/resizing.h"
#include "transforms/ops/geometry/tensorflow_crop.h"

typedef enum { SAMPLER_TORCHVISION, SAMPLER_TENSORFLOW } Sampler;

static const char *const samplers[] = {"torchvision", "tensorflow", NULL};

typedef struct {
    Resizing resizing;
    double fraction;
    Numbers area, aspect;
    int sampler;
    double min_covered;
    const char *boxes;
    int64_t tries;
} Params;

static const Arg center_args[] = {
    SIZE_ARG(),
    ARG(Params, fraction, ARG_NUMBER, "the square's share of the shorter side", .fallback = "0.875",
        .min = 0.001, .max = 1),
    METHOD_ARGS(true),
    {0},
};

static bool apply_center(const void *untyped, Sample *sample, SampleContext *context, Error *error) {
    const Params *params = untyped;
    const int64_t *sizes = sample->shape.sizes;
    int64_t side = max64((int64_t)(params->fraction * (double)min64(sizes[0], sizes[1])), 1);
    Region square = {{(sizes[0] - side + 1) / 2, (sizes[1] - side + 1) / 2}, {side, side}};
    return resizing_apply_to_region(&params->resizing, &square, sample, context, error);
}

const Op op_center_resized_crop = {
    .name = "center_resized_crop",
    .help = "Resizes the central square, as TPU ResNet's evaluation does.",
    .args = center_args,
    .params_size = sizeof(Params),
    .infer = resizing_infer,
    .apply = apply_center,
    .is_geometric = true,
};

static const char *unless_tensorflow(const void *params) {
    return ((const Params *)params)->sampler == SAMPLER_TENSORFLOW ? NULL : "without `sampler: tensorflow`";
}

static const char *why_no_boxes(const void *params) {
    return ((const Params *)params)->min_covered == 0 ? "with `min_covered: 0`" : unless_tensorflow(params);
}

static const Arg random_args[] = {
    SIZE_ARG(),
    ARG(Params, area, ARG_NUMBERS, "the range of the crop's share of the image", .fallback = "[0.08, 1]",
        .min = 0, .max = 1),
    ARG(Params, aspect, ARG_NUMBERS, "the range of its width over its height",
        .fallback = "[0.75, 1.3333333333333333]", .min = 0.001, .max = 1000),
    METHOD_ARGS(true),
    ARG(Params, sampler, ARG_CHOICE, "whose distribution the crop has; TensorFlow's favours small crops",
        .fallback = "torchvision", .choices = samplers),
    ARG(Params, min_covered, ARG_NUMBER,
        "with sampler tensorflow: the share of some box, or without boxes of the image, that the crop must "
        "hold",
        .fallback = "0.1", .min = 0, .max = 1, .why_unused = unless_tensorflow),
    ARG(Params, boxes, ARG_TEXT, "with sampler tensorflow: the field of boxes that follows this image",
        .optional = true, .why_unused = why_no_boxes),
    ARG(Params, tries, ARG_INT,
        "with sampler tensorflow: the crops that are tried before it takes the whole image",
        .fallback = "100", .min = 1, .max = 1000, .why_unused = unless_tensorflow),
    {0},
};

static bool infer_random(const void *untyped, SampleSpec *spec, Error *error) {
    const Params *params = untyped;
    return op_check_range(params->area, "area", error) && op_check_range(params->aspect, "aspect", error) &&
           resizing_infer(params, spec, error);
}

static Region draw_as_torchvision(const Params *params, const int64_t *sizes, Random *random) {
    enum { TRIES = 10 };
    double height = (double)sizes[0], width = (double)sizes[1];
    const double *aspects = params->aspect.at;
    for (int attempt = 0; attempt < TRIES; attempt++) {
        double area = height * width * random_uniform(random, params->area.at[0], params->area.at[1]);
        double aspect = random_exp(random_uniform(random, random_log(aspects[0]), random_log(aspects[1])));
        Region region = {.count = {llrint(sqrt(area / aspect)), llrint(sqrt(area * aspect))}};
        if (region.count[0] < 1 || region.count[0] > sizes[0] || region.count[1] < 1 ||
            region.count[1] > sizes[1])
            continue;
        for (int axis = 0; axis < 2; axis++)
            region.first[axis] = random_below(random, sizes[axis] - region.count[axis] + 1);
        return region;
    }
    int64_t rows = clamp64(llrint(width / aspects[0]), 1, sizes[0]),
            columns = clamp64(llrint(height * aspects[1]), 1, sizes[1]);
    return (Region){{(sizes[0] - rows) / 2, (sizes[1] - columns) / 2}, {rows, columns}};
}

static bool apply_random(const void *untyped, Sample *sample, SampleContext *context, Error *error) {
    const Params *params = untyped;
    Guide guide = {0};
    if (params->boxes && !context->load_guide(context, sample, &guide, error))
        return false;
    TensorflowCrop settings = {params->area.at, params->aspect.at, params->min_covered, params->tries};
    Region region =
        params->sampler == SAMPLER_TENSORFLOW
            ? tensorflow_crop_draw(&settings, sample->shape.sizes, guide.objects, &context->random)
            : draw_as_torchvision(params, sample->shape.sizes, &context->random);
    return resizing_apply_to_region(&params->resizing, &region, sample, context, error);
}

static const char *guide_name(const void *params) {
    return ((const Params *)params)->boxes;
}

const Op op_random_resized_crop = {
    .name = "random_resized_crop",
    .help = "Resizes a crop of random area and shape, drawn as torchvision or TensorFlow draws it.",
    .args = random_args,
    .params_size = sizeof(Params),
    .infer = infer_random,
    .apply = apply_random,
    .is_random = true,
    .is_geometric = true,
    .guide_name = guide_name,
    .guide_has_boxes = true,
};
