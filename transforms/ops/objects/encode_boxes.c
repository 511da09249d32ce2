#include "transforms/geometry/box_format.h"
#include "transforms/geometry/objects.h"
#include "transforms/ops/objects/object_ops.h"

typedef struct {
    int format, unit;
    bool unpadded;
} Params;

static const Arg args[] = {
    ARG(Params, format, ARG_CHOICE, "the order of a box's four numbers", .fallback = "xyxy", .bare = true,
        .choices = box_format_names),
    ARG(Params, unit, ARG_CHOICE, "pixels, or fractions of the final image's sides", .fallback = "pixels",
        .choices = coordinate_unit_names),
    ARG(Params, unpadded, ARG_BOOL, "makes them fractions of the part that is not padding, as DETR has them",
        .fallback = "false"),
    {0},
};

static bool infer(const void *untyped, SampleSpec *spec, Error *error) {
    const Params *params = untyped;
    if (!op_check_boxes(spec, error))
        return false;
    if (params->unpadded && params->unit != UNIT_FRACTION)
        return REFUSE(error, "unpadded is for `unit: fraction`");
    if (params->unit == UNIT_FRACTION && !(spec->traits & TRAIT_FOLLOWS_IMAGE))
        return REFUSE(error, "fractions need the image's size, so give the field `follows: IMAGE`");
    spec->objects = OBJECTS_OTHER;
    return true;
}

static Point share_of(Box whole, Point point) {
    return (Point){(point.x - whole.low.x) / (whole.high.x - whole.low.x),
                   (point.y - whole.low.y) / (whole.high.y - whole.low.y)};
}

// What the numbers count in.
static Box whole_of(const Params *params, const ImagePath *path) {
    return params->unit == UNIT_PIXELS ? (Box){.high = {1, 1}}
           : params->unpadded          ? image_path_unpadded(path)
                                       : (Box){.high = path->size};
}

Box encode_boxes_undo(const void *params, const ImagePath *path, const double *numbers) {
    Box whole = whole_of(params, path), box = box_read(((const Params *)params)->format, numbers);
    Affine map = {.xx = whole.high.x - whole.low.x,
                  .x0 = whole.low.x,
                  .yy = whole.high.y - whole.low.y,
                  .y0 = whole.low.y};
    return (Box){affine_apply(map, box.low), affine_apply(map, box.high)};
}

static bool apply(const void *untyped, Sample *sample, SampleContext *context, Error *error) {
    const Params *params = untyped;
    Box whole = whole_of(params, &context->trace->objects->path);
    float *boxes = (float *)sample_realize(sample, context, error);
    for (float *at = boxes; boxes && at < boxes + shape_elements(&sample->shape, 0); at += BOX_NUMBERS)
        box_write(params->format,
                  (Box){share_of(whole, (Point){at[0], at[1]}), share_of(whole, (Point){at[2], at[3]})}, at);
    return boxes != NULL;
}

const Op op_encode_boxes = {
    .name = "encode_boxes",
    .help = "Writes boxes in the form that the model wants.",
    .args = args,
    .params_size = sizeof(Params),
    .infer = infer,
    .apply = apply,
    .takes_objects = true,
};
