// A mask for each object. They stay as they are stored until they are written or cut to their boxes.
#include <math.h>
#include <string.h>

#include "transforms/geometry/instance_mask.h"
#include "transforms/geometry/objects.h"
#include "transforms/ops/op.h"

typedef struct {
    Deferred deferred;
    const Objects *objects;
} Instances;

// Makes one object's mask. Its context has scratch that is taken back afterwards.
typedef bool MakeMask(const Instances *instances, int64_t i, const Sample *masks, uint8_t *out,
                      SampleContext *context, Error *error);

static bool make_masks(MakeMask *make, const Instances *instances, const Sample *masks, uint8_t *out,
                       SampleContext *context, Error *error) {
    int64_t size = shape_elements(&masks->shape, 1) * dtype_size(masks->dtype);
    bool ok = true;
    for (int64_t i = 0; ok && i < masks->shape.sizes[0]; i++) {
        ScratchMark mark = scratch_mark(context->scratch);
        ok = make(instances, i, masks, out + i * size, context, error);
        if (ok)
            scratch_rewind(context->scratch, mark);
        else if (error->kind == ERROR_BAD_SAMPLE)
            error_format_place(error, "object %" PRId64, instances->objects->at[i].number);
    }
    return ok;
}

static uint8_t *draw(const Instances *instances, int64_t i, const Region *window, Scratch *scratch,
                     Error *error) {
    uint8_t *pixels = scratch_alloc(scratch, window->count[0] * window->count[1], error);
    const Objects *objects = instances->objects;
    return pixels && instance_mask_draw(objects->stored_masks[objects->at[i].number],
                                        objects->image->shape.sizes, window, pixels, scratch, error)
               ? pixels
               : NULL;
}

static bool make_whole(const Instances *instances, int64_t i, const Sample *masks, uint8_t *out,
                       SampleContext *context, Error *error) {
    (void)masks;
    const Trace *image = instances->objects->image;
    Shape shape = shape_of_sample(2, image->shape.sizes);
    Sample mask = sample_dense(
        DTYPE_UINT8, &shape,
        draw(instances, i, &(Region){.count = {shape.sizes[0], shape.sizes[1]}}, context->scratch, error));
    Trace trace = trace_start(&mask);
    SampleContext own = {.scratch = context->scratch, .trace = &trace};
    return mask.data && trace_replay(image, (Follower){0}, &mask, &own, error) &&
           sample_write(&mask, out, &own, error);
}

static bool write_whole(const Sample *masks, uint8_t *out, SampleContext *context, Error *error) {
    return make_masks(make_whole, CONTAINER_OF(masks->deferred, const Instances, deferred), masks, out,
                      context, error);
}

// Only `pad_to` cuts a list of objects, at its end, and the sample's shape says how many are left.
static bool drop_last(Sample *masks, int axis, int64_t first, int64_t count, SampleContext *context,
                      Error *error) {
    (void)masks, (void)axis, (void)first, (void)count, (void)context, (void)error;
    assert(axis == 0 && first == 0);
    return true;
}

static bool defer(Deferred deferred, DType dtype, Shape shape, Sample *masks, SampleContext *context,
                  Error *error) {
    Instances *instances = scratch_alloc(context->scratch, sizeof *instances, error);
    if (!instances)
        return false;
    *instances = (Instances){deferred, context->trace->objects};
    *masks = (Sample){.dtype = dtype, .shape = shape, .deferred = &instances->deferred};
    return true;
}

static bool infer_decoding(const void *params, SampleSpec *spec, Error *error) {
    (void)params;
    if (spec->dtype != DTYPE_BYTES_LIST)
        return REFUSE(error, "this takes a COCO or YOLO `segmentation`, or a list of PNGs");
    if (!op_check_following(spec, error))
        return false;
    *spec = (SampleSpec){DTYPE_UINT8, shape_of_list(SIZE_VARIES, 2, spec->image_size),
                         .objects = OBJECTS_INSTANCES};
    return true;
}

static bool apply_decoding(const void *params, Sample *sample, SampleContext *context, Error *error) {
    (void)params;
    const Bytes *stored = sample_items(sample);
    if (!objects_follow(sample, context, error))
        return false;
    Objects objects = *context->trace->objects;
    objects.stored_masks = stored;
    const int64_t size[] = {(int64_t)objects.path.size.y, (int64_t)objects.path.size.x};
    return objects_set(&objects, context, error) &&
           defer((Deferred){write_whole, drop_last}, DTYPE_UINT8, shape_of_list(objects.count, 2, size),
                 sample, context, error);
}

const Op op_decode_instances = {
    .name = "decode_instances",
    .help = "Draws each object's mask from polygons, run lengths or PNGs, and moves it with the image. Gives "
            "uint8 [n, H, W].",
    .args = (const Arg[]){{0}},
    .infer = infer_decoding,
    .apply = apply_decoding,
    .decodes = OBJECTS_INSTANCES,
    .takes_list = op_always,
};

typedef struct {
    Ints size;
    int dtype;
} Params;

static const char *const mask_dtypes[] = {"float32", "uint8", NULL};

static const Arg crop_args[] = {
    ARG(Params, size, ARG_INTS, "[height, width], or one number for both", .bare = true, .min = 1,
        .max = 1e4),
    ARG(Params, dtype, ARG_CHOICE, "float32 keeps the shares at a mask's edge; uint8 rounds them to 0 or 1",
        .fallback = "float32", .choices = mask_dtypes),
    {0},
};

static DType dtype_of(const Params *params) {
    return params->dtype ? DTYPE_UINT8 : DTYPE_FLOAT32;
}

static Shape cropped_shape(const Params *params, int64_t count) {
    return shape_of_list(count, 2, (int64_t[]){op_size_at(params->size, 0), op_size_at(params->size, 1)});
}

static bool infer_cropping(const void *untyped, SampleSpec *spec, Error *error) {
    const Params *params = untyped;
    if (spec->objects != OBJECTS_INSTANCES)
        return REFUSE(error, "this must come right after decode_instances");
    if (!(spec->traits & TRAIT_HAS_BOXES))
        return REFUSE(error, "this needs boxes, so the field must follow them instead of the image");
    if (params->size.count > 2)
        return REFUSE(error, "size must be one number or [height, width]");
    *spec = (SampleSpec){dtype_of(params), cropped_shape(params, SIZE_VARIES), .objects = OBJECTS_OTHER};
    return true;
}

// Number `i` of `count` places from one end of a side to the other.
static double spread(double low, double high, int64_t i, int64_t count) {
    return count == 1 ? (low + high) / 2 : low + (high - low) * (double)i / (double)(count - 1);
}

typedef struct {
    int32_t first, second; // in the window
    float weight;          // of the second
} Tap;

// As in tf.image.crop_and_resize, the image's edges stand for the middles of its outer pixels.
static double pixel_place(double coordinate, double size) {
    return fmin(fmax(coordinate / size, 0), 1) * (size - 1);
}

static Tap tap_at(double coordinate, double size, const Region *window, int axis) {
    int64_t last = window->count[axis] - 1;
    double place = fmin(fmax(pixel_place(coordinate, size) - (double)window->first[axis], 0), (double)last);
    return (Tap){(int32_t)place, (int32_t)min64((int64_t)place + 1, last), (float)(place - floor(place))};
}

// The pixels of the decoded image that the box's mask is made from.
static Region window_of(const ImagePath *path, Box box) {
    Box first = box_move_corners(path->backward, box);
    Region window;
    for (int axis = 0; axis < 2; axis++) {
        double size = axis ? path->start_size.x : path->start_size.y;
        window.first[axis] = (int64_t)pixel_place(axis ? first.low.x : first.low.y, size);
        window.count[axis] =
            (int64_t)ceil(pixel_place(axis ? first.high.x : first.high.y, size)) + 1 - window.first[axis];
    }
    return window;
}

static float interpolate(const uint8_t *pixels, int64_t stride, Tap row, Tap column) {
    const uint8_t *above = pixels + row.first * stride, *below = pixels + row.second * stride;
    float top =
        (float)above[column.first] + (float)(above[column.second] - above[column.first]) * column.weight;
    float bottom =
        (float)below[column.first] + (float)(below[column.second] - below[column.first]) * column.weight;
    return top + (bottom - top) * row.weight;
}

static bool make_cropped(const Instances *instances, int64_t i, const Sample *masks, uint8_t *out,
                         SampleContext *context, Error *error) {
    const ImagePath *path = &instances->objects->path;
    Box box = instances->objects->at[i].box;
    Point size = path->start_size;
    Region window = window_of(path, box);
    int64_t height = masks->shape.sizes[1], width = masks->shape.sizes[2], stride = window.count[1];
    const uint8_t *pixels = draw(instances, i, &window, context->scratch, error);
    Tap *columns = pixels ? scratch_alloc(context->scratch, width * (int64_t)sizeof *columns, error) : NULL;
    float *values = columns ? scratch_alloc(context->scratch, width * (int64_t)sizeof *values, error) : NULL;
    if (!values)
        return false;
    for (int64_t x = 0; x < width; x++)
        columns[x] = tap_at(affine_apply(path->backward, (Point){spread(box.low.x, box.high.x, x, width)}).x,
                            size.x, &window, 1);
    for (int64_t y = 0; y < height; y++, out += width * dtype_size(masks->dtype)) {
        double place = spread(box.low.y, box.high.y, y, height);
        Tap row = tap_at(affine_apply(path->backward, (Point){0, place}).y, size.y, &window, 0);
        for (int64_t x = 0; !path->has_warp && x < width; x++)
            values[x] = interpolate(pixels, stride, row, columns[x]);
        for (int64_t x = 0; path->has_warp && x < width; x++) {
            Point point = {spread(box.low.x, box.high.x, x, width), place};
            values[x] = image_path_move_point_back(path, &point)
                            ? interpolate(pixels, stride, tap_at(point.y, size.y, &window, 0),
                                          tap_at(point.x, size.x, &window, 1))
                            : 0;
        }
        if (masks->dtype == DTYPE_FLOAT32)
            memcpy(out, values, width * sizeof *values);
        for (int64_t x = 0; masks->dtype == DTYPE_UINT8 && x < width; x++)
            out[x] = values[x] >= 0.5F;
    }
    return true;
}

static bool write_cropped(const Sample *masks, uint8_t *out, SampleContext *context, Error *error) {
    return make_masks(make_cropped, CONTAINER_OF(masks->deferred, const Instances, deferred), masks, out,
                      context, error);
}

static bool apply_cropping(const void *params, Sample *sample, SampleContext *context, Error *error) {
    return defer((Deferred){write_cropped, drop_last}, dtype_of(params),
                 cropped_shape(params, sample->shape.sizes[0]), sample, context, error);
}

const Op op_crop_to_boxes = {
    .name = "crop_to_boxes",
    .help = "Samples each object's mask inside its box, as Mask R-CNN wants it.",
    .args = crop_args,
    .params_size = sizeof(Params),
    .infer = infer_cropping,
    .apply = apply_cropping,
    .takes_objects = true,
};
