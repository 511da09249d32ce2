#include <math.h>
#include <string.h>

#include "transforms/geometry/box_format.h"
#include "transforms/geometry/objects.h"
#include "transforms/ops/op.h"

enum { MAX_POINTS = 100000 };

typedef enum { POINT_XYV, POINT_YXV, POINT_XY, POINT_YX } PointFormat;

static const char *const formats[] = {"xyv", "yxv", "xy", "yx", NULL};

typedef struct {
    int unit, format;
    Ints flip_pairs;
    int64_t count;
} Params;

static const Arg args[] = {
    ARG(Params, unit, ARG_CHOICE, "pixels, or fractions of the image's sides", .bare = true,
        .choices = coordinate_unit_names),
    ARG(Params, flip_pairs, ARG_PAIRS,
        "the pairs of points that a flip swaps, such as the left and right eye, counted from 0",
        .optional = true, .min = 0, .max = MAX_POINTS),
    ARG(Params, format, ARG_CHOICE,
        "a point's numbers in the file; v is its visibility, and 0 means unlabelled", .fallback = "xyv",
        .choices = formats),
    ARG(Params, count, ARG_INT,
        "how many points an object has, if the file lists those of all objects together", .optional = true,
        .min = 1, .max = MAX_POINTS),
    {0},
};

static int stored_numbers(const Params *params) {
    return (int)strlen(formats[params->format]);
}

static int64_t count_points(const Params *params, const Shape *stored) {
    return params->count ? params->count : shape_elements(stored, 1) / stored_numbers(params);
}

static bool check_pairs(Ints pairs, int64_t points, Error *error) {
    for (int i = 0; i < pairs.count; i++) {
        if (pairs.at[i] >= points)
            return REFUSE(error,
                          "flip_pairs names point %" PRId64 ", but they are numbered from 0 to %" PRId64,
                          pairs.at[i], points - 1);
        for (int earlier = 0; earlier < i - i % 2; earlier++)
            if (pairs.at[earlier] == pairs.at[i])
                return REFUSE(error, "flip_pairs names point %" PRId64 " twice", pairs.at[i]);
    }
    return true;
}

static bool infer(const void *untyped, SampleSpec *spec, Error *error) {
    const Params *params = untyped;
    if (!op_check_following(spec, error))
        return false;
    int64_t points = count_points(params, &spec->shape), entry = shape_elements(&spec->shape, 1);
    if (spec->shape.rank == 0 || (spec->shape.rank == 1 && !params->count))
        return REFUSE(error, "the list does not show where an object ends, so give `count`");
    if (points == 0 ||
        (params->count ? points * stored_numbers(params) % max64(entry, 1) : entry % stored_numbers(params)))
        return REFUSE(error, "entries of %" PRId64 " numbers do not fit `format: %s`%s", entry,
                      formats[params->format], params->count ? " and that count" : "");
    *spec = (SampleSpec){DTYPE_FLOAT32, shape_of_list(SIZE_VARIES, 2, (int64_t[]){points, KEYPOINT_NUMBERS}),
                         .objects = OBJECTS_POINTS};
    return check_pairs(params->flip_pairs, points, error);
}

// An unlabelled or lost point is 0, 0, 0, as in COCO. False if it is labelled, but not as numbers.
static bool move_point(const Params *params, const double *stored, const ImagePath *path, float *out) {
    bool is_y_first = params->format == POINT_YXV || params->format == POINT_YX;
    Point scale = params->unit == UNIT_FRACTION ? path->start_size : (Point){1, 1};
    Point point = {stored[is_y_first] * scale.x, stored[!is_y_first] * scale.y};
    double visibility = stored_numbers(params) == KEYPOINT_NUMBERS ? stored[2] : 1;
    memset(out, 0, KEYPOINT_NUMBERS * sizeof *out);
    if (visibility == 0)
        return true;
    if (!isfinite(point.x) || !isfinite(point.y) || !isfinite(visibility))
        return false;
    if (image_path_move_point(path, &point))
        memcpy(out, (float[]){(float)point.x, (float)point.y, (float)visibility},
               KEYPOINT_NUMBERS * sizeof *out);
    return true;
}

static void swap_pairs(float *points, Ints pairs) {
    for (int i = 0; i < pairs.count * KEYPOINT_NUMBERS / 2; i++) {
        const int64_t *pair = &pairs.at[i / KEYPOINT_NUMBERS * 2];
        float *a = &points[pair[0] * KEYPOINT_NUMBERS + i % KEYPOINT_NUMBERS], held = *a;
        float *b = &points[pair[1] * KEYPOINT_NUMBERS + i % KEYPOINT_NUMBERS];
        *a = *b;
        *b = held;
    }
}

static bool apply(const void *untyped, Sample *sample, SampleContext *context, Error *error) {
    const Params *params = untyped;
    int64_t points = count_points(params, &sample->shape), entry = points * stored_numbers(params);
    int64_t total = shape_elements(&sample->shape, 0);
    if (entry == 0 || total % entry != 0)
        return FAIL_SAMPLE(error, "its %" PRId64 " numbers are not %" PRId64 " for each object", total,
                           entry);
    const double *stored = objects_read_numbers(sample, context, error);
    Shape shape = shape_of_list(total / entry, 1, &entry);
    *sample = sample_dense(DTYPE_FLOAT64, &shape, stored);
    if (!stored || !objects_follow(sample, context, error))
        return false;
    const Objects *objects = context->trace->objects;
    shape = shape_of_list(objects->count, 2, (int64_t[]){points, KEYPOINT_NUMBERS});
    float *out = scratch_alloc(context->scratch, shape_elements(&shape, 0) * (int64_t)sizeof *out, error);
    *sample = sample_dense(DTYPE_FLOAT32, &shape, out);
    for (int64_t i = 0; out && i < objects->count; i++, out += points * KEYPOINT_NUMBERS) {
        int64_t number = objects->at[i].number;
        for (int64_t point = 0; point < points; point++)
            if (!move_point(params, stored + number * entry + point * stored_numbers(params), &objects->path,
                            out + point * KEYPOINT_NUMBERS))
                return FAIL_SAMPLE(error, "point %" PRId64 " of object %" PRId64 " is not finite", point,
                                   number);
        if (image_path_is_mirrored(&objects->path))
            swap_pairs(out, params->flip_pairs);
    }
    return out != NULL;
}

static const char *warning(const void *untyped, const SampleSpec *spec) {
    const Params *params = untyped;
    return spec->traits & TRAIT_MAY_FLIP && params->flip_pairs.count == 0
               ? "its image is flipped, and without flip_pairs a mirrored left hand stays a left hand; if no "
                 "points have a side, say `flip_pairs: [[0, 0]]`"
               : NULL;
}

const Op op_decode_points = {
    .name = "decode_points",
    .help = "Reads keypoints, and moves them with the image. Gives float32 [n, k, 3], as x and y in its "
            "pixels, and visibility.",
    .args = args,
    .params_size = sizeof(Params),
    .infer = infer,
    .apply = apply,
    .decodes = OBJECTS_POINTS,
    .warning = warning,
};
