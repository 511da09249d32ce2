#include "transforms/kernels/cast.h"
#include "transforms/ops/op.h"

typedef struct {
    Ints size, max_size;
    const char *foreground;
    double foreground_probability, ignore;
} Params;

static const Arg args[] = {
    ARG(Params, size, ARG_INTS, "a size for each axis before the channels, or one for all", .bare = true,
        .min = 1, .max = OP_MAX_SIZE),
    ARG(Params, foreground, ARG_TEXT,
        "a mask field; some crops are then made to hold one of its elements that is not 0", .optional = true),
    ARG(Params, foreground_probability, ARG_NUMBER,
        "with `foreground`: the share of crops that must hold such an element", .fallback = "0.4", .min = 0,
        .max = 1),
    ARG(Params, ignore, ARG_NUMBER, "with `foreground`: a value besides 0 that does not count as foreground",
        .fallback = "255"),
    ARG(Params, max_size, ARG_INTS,
        "draws each side of the crop from `size` up to this, or up to the sample's side if that is less",
        .optional = true, .min = 1, .max = OP_MAX_SIZE),
    {0},
};

static bool infer(const void *untyped, SampleSpec *spec, Error *error) {
    const Params *params = untyped;
    Shape largest = spec->shape;
    if (!op_take_sizes(params->size, &spec->shape, error) ||
        (params->max_size.count && !op_take_sizes(params->max_size, &largest, error)))
        return false;
    for (int axis = 0; params->max_size.count && axis < shape_spatial_rank(&largest); axis++) {
        if (largest.sizes[axis] < spec->shape.sizes[axis])
            return REFUSE(error, "max_size must be at least size");
        spec->shape.sizes[axis] = SIZE_VARIES;
    }
    return true;
}

// Counts the foreground up to its element number `wanted`, whose place it leaves in `place`.
static int64_t count_foreground(const Sample *mask, float ignore, int64_t wanted, int64_t *place) {
    enum { PIECE = 1024 };
    float values[PIECE];
    int64_t total = shape_elements(&mask->shape, 0), count = 0;
    for (int64_t done = 0; done < total; done += PIECE) {
        int size = (int)min64(PIECE, total - done), found = 0;
        cast_elements(values, DTYPE_FLOAT32, mask->data + done * dtype_size(mask->dtype), mask->dtype, size);
        for (int i = 0; i < size; i++)
            found += (values[i] != 0) & (values[i] != ignore);
        for (int i = 0; count + found > wanted && i < size; i++) {
            *place = done + i;
            if (values[i] != 0 && values[i] != ignore && wanted-- == count)
                return count;
        }
        count += found;
    }
    return count;
}

// Leaves -1 in `place` if this crop is not biased, and else the mask's shape in `shape`.
static bool draw_foreground(const Params *params, const Sample *sample, SampleContext *context,
                            int64_t *place, Shape *shape, Error *error) {
    *place = -1;
    if (!params->foreground || random_uniform(&context->random, 0, 1) >= params->foreground_probability)
        return true;
    Guide guide;
    if (!context->load_guide(context, sample, &guide, error) ||
        !sample_realize(&guide.sample, context, error))
        return false;
    const Sample mask = guide.sample;
    *shape = mask.shape;
    int64_t count = count_foreground(&mask, (float)params->ignore, INT64_MAX, place);
    if (count > 0)
        count_foreground(&mask, (float)params->ignore, random_below(&context->random, count), place);
    return true;
}

static bool apply(const void *untyped, Sample *sample, SampleContext *context, Error *error) {
    const Params *params = untyped;
    Shape whole = sample->shape, guide = whole;
    int64_t place;
    if (!draw_foreground(params, sample, context, &place, &guide, error))
        return false;
    if (params->foreground)
        observe_draw(context, "foreground", place >= 0);
    for (int axis = 0; axis < shape_spatial_rank(&whole); axis++) {
        int64_t size = op_size_at(params->size, axis), low = 0, high = whole.sizes[axis] - size;
        if (high < 0)
            return FAIL_SAMPLE(error,
                               "random_crop wants %" PRId64 " along axis %d of %s; put pad_to before it",
                               size, axis, shape_describe(sample->dtype, &whole).chars);
        if (params->max_size.count) {
            size +=
                random_below(&context->random, min64(op_size_at(params->max_size, axis) - size, high) + 1);
            high = whole.sizes[axis] - size;
        }
        if (place >= 0 && axis < guide.rank) {
            int64_t at = place / shape_elements(&guide, axis + 1) % guide.sizes[axis];
            high = min64(high, at);
            low = clamp64(at - size + 1, 0, high);
        }
        if (!trace_crop(sample, axis, low + random_below(&context->random, high - low + 1), size, context,
                        error))
            return false;
    }
    return true;
}

static const char *guide_name(const void *untyped) {
    return ((const Params *)untyped)->foreground;
}

const Op op_random_crop = {
    .name = "random_crop",
    .help = "Takes a part of an image, a mask or a volume, at a uniformly random position.",
    .args = args,
    .params_size = sizeof(Params),
    .infer = infer,
    .apply = apply,
    .is_random = true,
    .is_geometric = true,
    .guide_name = guide_name,
};
