// The transforms that end in a resize.
#include <math.h>

#include "transforms/op.h"

typedef struct {
    Ints size;
    int method;
    bool antialias;
    int64_t shorter;
    double fraction;
    Numbers area, aspect, range;
    double step;
} Params;

static const char *const methods[] = {"auto", "bilinear", "nearest", "bicubic", NULL};

#define SIZE_ARG(...)                                                                              \
    ARG(Params, size, ARG_INTS, "[height, width], or one number for both", .bare = true, .min = 1, \
        .max = OP_MAX_SIZE, __VA_ARGS__)
#define METHOD_ARGS                                                                            \
    ARG(Params, method, ARG_CHOICE, "the filter; auto is bilinear, or nearest for a mask",     \
        .fallback = "auto", .moves_nothing = true, .choices = methods),                        \
        ARG(Params, antialias, ARG_BOOL, "true follows Pillow, false follows tf.image.resize", \
            .fallback = "true", .moves_nothing = true)

static bool infer(const void *untyped, SampleSpec *spec, Error *error) {
    const Params *params = untyped;
    if (op_spatial_rank(&spec->shape) != 2)
        return REFUSE(error, "this takes an image, HWC or HW");
    if (spec->is_mask && params->method != RESIZE_AUTO && params->method != RESIZE_NEAREST)
        return REFUSE(error, "a mask takes only `method: nearest`; any other would invent classes");
    if (spec->dtype != DTYPE_UINT8 && params->method != RESIZE_NEAREST && !spec->is_mask)
        return REFUSE(error, "only `method: nearest` takes types other than uint8");
    spec->shape.sizes[0] = spec->shape.sizes[1] = SIZE_VARIES;
    return params->size.count == 0 || op_take_sizes(params->size, &spec->shape, error);
}

static bool resize_to(const Params *params, const int64_t size[2], Sample *sample, SampleContext *context,
                      Error *error) {
    if (max64(size[0], size[1]) > (int64_t)OP_MAX_SIZE)
        return FAIL_SAMPLE(error, "resizing gives %" PRId64 "x%" PRId64 " pixels; a side's limit is %.0f",
                           size[1], size[0], OP_MAX_SIZE);
    ResizeMethod usual = context->is_mask ? RESIZE_NEAREST : RESIZE_BILINEAR;
    return sample_resize(sample, size, params->method ? (ResizeMethod)params->method : usual,
                         params->antialias, context, error);
}

static bool resize_region(const Params *params, const Region *region, Sample *sample, SampleContext *context,
                          Error *error) {
    for (int axis = 0; axis < 2; axis++)
        if (!sample_crop(sample, axis, region->first[axis], region->count[axis], context, error))
            return false;
    return resize_to(params, (int64_t[]){op_size_at(params->size, 0), op_size_at(params->size, 1)}, sample,
                     context, error);
}

static const Arg resize_args[] = {
    SIZE_ARG(.optional = true),
    ARG(Params, shorter, ARG_INT, "instead of size: the length of the shorter side", .optional = true,
        .min = 1, .max = OP_MAX_SIZE),
    METHOD_ARGS,
    {0},
};

static void scale_shorter_side(int64_t *sizes, int64_t shorter) {
    int64_t old = min64(sizes[0], sizes[1]);
    for (int axis = 0; axis < 2; axis++)
        sizes[axis] = size_multiply(sizes[axis], shorter) / old;
}

static bool infer_resize(const void *untyped, SampleSpec *spec, Error *error) {
    const Params *params = untyped;
    Shape before = spec->shape;
    if ((params->size.count > 0) == (params->shorter > 0))
        return REFUSE(error, "give either size or shorter");
    if (!infer(params, spec, error))
        return false;
    if (params->shorter && shape_is_fixed(&before)) {
        spec->shape = before;
        scale_shorter_side(spec->shape.sizes, params->shorter);
    }
    return true;
}

static bool apply_resize(const void *untyped, Sample *sample, SampleContext *context, Error *error) {
    const Params *params = untyped;
    Region whole = {.count = {sample->shape.sizes[0], sample->shape.sizes[1]}};
    if (!params->shorter)
        return resize_region(params, &whole, sample, context, error);
    scale_shorter_side(whole.count, params->shorter);
    return resize_to(params, whole.count, sample, context, error);
}

const Op op_resize = {"resize",
                      "Resizes an image.",
                      resize_args,
                      sizeof(Params),
                      .infer = infer_resize,
                      .only_scales = true,
                      .apply = apply_resize,
                      .is_geometric = true};

static const Arg center_args[] = {
    SIZE_ARG(),
    ARG(Params, fraction, ARG_NUMBER, "the square's share of the shorter side", .fallback = "0.875",
        .min = 0.001, .max = 1),
    METHOD_ARGS,
    {0},
};

static bool apply_center(const void *untyped, Sample *sample, SampleContext *context, Error *error) {
    const Params *params = untyped;
    const int64_t *sizes = sample->shape.sizes;
    int64_t side = max64((int64_t)(params->fraction * (double)min64(sizes[0], sizes[1])), 1);
    Region square = {{(sizes[0] - side + 1) / 2, (sizes[1] - side + 1) / 2}, {side, side}};
    return resize_region(params, &square, sample, context, error);
}

const Op op_center_resized_crop = {
    "center_resized_crop", "Resizes the central square, as TPU ResNet's evaluation does.",
    center_args,           sizeof(Params),
    .infer = infer,        .apply = apply_center,
    .is_geometric = true};

static const Arg random_args[] = {
    SIZE_ARG(),
    ARG(Params, area, ARG_NUMBERS, "the range of the crop's share of the image", .fallback = "[0.08, 1]",
        .min = 0, .max = 1),
    ARG(Params, aspect, ARG_NUMBERS, "the range of its width over its height",
        .fallback = "[0.75, 1.3333333333333333]", .min = 0.001, .max = 1000),
    METHOD_ARGS,
    {0},
};

static bool infer_random(const void *untyped, SampleSpec *spec, Error *error) {
    const Params *params = untyped;
    return op_check_range(params->area, "area", error) && op_check_range(params->aspect, "aspect", error) &&
           infer(params, spec, error);
}

// torchvision's distribution.
static Region draw_region(const Params *params, const int64_t *sizes, Random *random) {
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

static bool apply_random(const void *params, Sample *sample, SampleContext *context, Error *error) {
    Region region = draw_region(params, sample->shape.sizes, &context->random);
    return resize_region(params, &region, sample, context, error);
}

const Op op_random_resized_crop = {
    "random_resized_crop", "Resizes a crop of random area and shape, drawn as torchvision draws it.",
    random_args,           sizeof(Params),
    .infer = infer_random, .apply = apply_random,
    .is_geometric = true};

static const Arg scale_args[] = {
    ARG(Params, range, ARG_NUMBERS, "of the factor, which is drawn uniformly", .fallback = "[0.5, 2]",
        .bare = true, .min = 0.001, .max = 100),
    ARG(Params, step, ARG_NUMBER, "if not 0, only factors this far apart are drawn", .fallback = "0",
        .min = 0, .max = 100),
    METHOD_ARGS,
    {0},
};

static bool infer_scale(const void *untyped, SampleSpec *spec, Error *error) {
    const Params *params = untyped;
    return op_check_range(params->range, "range", error) && infer(params, spec, error);
}

static bool apply_scale(const void *untyped, Sample *sample, SampleContext *context, Error *error) {
    const Params *params = untyped;
    double low = params->range.at[0], width = params->range.at[1] - low,
           draw = random_uniform(&context->random, 0, 1);
    // The margin keeps the last factor, as 0.3 / 0.1 is just under 3.
    double factor =
        low + (params->step > 1e-9 ? floor(draw * floor(width / params->step + 1 + 1e-9)) * params->step
                                   : draw * width);
    int64_t size[2];
    for (int axis = 0; axis < 2; axis++)
        size[axis] = max64((int64_t)((double)sample->shape.sizes[axis] * factor), 1);
    return resize_to(params, size, sample, context, error);
}

const Op op_random_scale = {"random_scale",       "Resizes both sides by one random factor.",
                            scale_args,           sizeof(Params),
                            .infer = infer_scale, .apply = apply_scale,
                            .is_geometric = true};
