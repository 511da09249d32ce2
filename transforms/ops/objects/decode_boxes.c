#include <math.h>

#include "transforms/geometry/box_format.h"
#include "transforms/geometry/objects.h"
#include "transforms/ops/op.h"

typedef struct {
    int format, unit;
} Params;

static const Arg args[] = {
    ARG(Params, format, ARG_CHOICE, "the order of a box's four numbers in the file",
        .choices = box_format_names),
    ARG(Params, unit, ARG_CHOICE, "pixels, or fractions of the image's sides",
        .choices = coordinate_unit_names),
    {0},
};

static Shape shape_of_boxes(int64_t count) {
    return shape_of_list(count, 1, (int64_t[]){BOX_NUMBERS});
}

static bool infer(const void *untyped, SampleSpec *spec, Error *error) {
    const Params *params = untyped;
    if (spec->traits & TRAIT_FOLLOWS_OBJECTS)
        return REFUSE(error,
                      "boxes follow an image, not other objects; to send them in two forms, use from_field");
    if (params->unit == UNIT_FRACTION && !(spec->traits & TRAIT_FOLLOWS_IMAGE))
        return REFUSE(error, "fractions need the image's size, so give the field `follows: IMAGE`");
    if (spec->shape.rank == 0 || (spec->shape.rank > 1 && shape_elements(&spec->shape, 1) != BOX_NUMBERS))
        return REFUSE(error, "boxes are a list with four numbers for each");
    *spec = (SampleSpec){DTYPE_FLOAT32, shape_of_boxes(SIZE_VARIES), .objects = OBJECTS_BOXES,
                         .traits = TRAIT_HAS_BOXES};
    return true;
}

static const char *find_fault(Box box, const ImagePath *path) {
    if (!(isfinite((float)box.low.x) && isfinite((float)box.low.y) && isfinite((float)box.high.x) &&
          isfinite((float)box.high.y)))
        return "is not finite";
    if (box.high.x < box.low.x || box.high.y < box.low.y)
        return box.high.x < box.low.x ? "has a negative width" : "has a negative height";
    // One that only touches an edge from outside has rounding to blame, and is dropped.
    bool is_outside = path && (box.high.x < 0 || box.high.y < 0 || box.low.x > path->start_size.x ||
                               box.low.y > path->start_size.y);
    return is_outside ? "lies wholly outside the image" : NULL;
}

static bool read_box(const Params *params, const double *numbers, int64_t number, const ImagePath *path,
                     Box *box, Error *error) {
    Point scale = path && params->unit == UNIT_FRACTION ? path->start_size : (Point){1, 1};
    Box given = box_read(params->format, numbers);
    *box = (Box){{given.low.x * scale.x, given.low.y * scale.y},
                 {given.high.x * scale.x, given.high.y * scale.y}};
    const char *fault = find_fault(*box, path);
    if (!fault)
        return true;
    Text size = {0};
    if (path)
        text_append(&size, " and the image %.0fx%.0f", path->start_size.x, path->start_size.y);
    return FAIL_SAMPLE(error,
                       "box %" PRId64
                       ", [%g, %g, %g, %g], %s; decode_boxes has `format: %s` and `unit: %s`%s, so check "
                       "those",
                       number, numbers[0], numbers[1], numbers[2], numbers[3], fault,
                       box_format_names[params->format], coordinate_unit_names[params->unit], size.chars);
}

static bool apply(const void *untyped, Sample *sample, SampleContext *context, Error *error) {
    const Params *params = untyped;
    int64_t total = shape_elements(&sample->shape, 0), count = total / BOX_NUMBERS;
    if (total % BOX_NUMBERS != 0)
        return FAIL_SAMPLE(error, "its %" PRId64 " numbers are not four for each box", total);
    Scratch *scratch = context->scratch;
    const double *numbers = objects_read_numbers(sample, context, error);
    Box *stored = numbers ? scratch_alloc(scratch, count * (int64_t)sizeof *stored, error) : NULL;
    KeptObject *kept = stored ? scratch_alloc(scratch, count * (int64_t)sizeof *kept, error) : NULL;
    float *out = kept ? scratch_alloc(scratch, total * (int64_t)sizeof *out, error) : NULL;
    Objects objects = {.image = context->leader,
                       .at = kept,
                       .stored_count = count,
                       .stored_boxes = stored,
                       .format = params->format,
                       .unit = params->unit};
    if (!out || (objects.image && !image_path_from_trace(&objects.path, objects.image, scratch, error)))
        return false;
    const ImagePath *path = objects.image ? &objects.path : NULL;
    for (int64_t i = 0; i < count; i++) {
        if (!read_box(params, numbers + i * BOX_NUMBERS, i, path, &stored[i], error))
            return false;
        KeptObject object = {i, stored[i]};
        object.visible_share = path ? image_path_move_box(path, &object.box) : box_area(object.box) > 0;
        if (object.visible_share > 0) {
            box_write(BOX_XYXY, object.box, out + objects.count * BOX_NUMBERS);
            kept[objects.count++] = object;
        }
    }
    Shape shape = shape_of_boxes(objects.count);
    *sample = sample_dense(DTYPE_FLOAT32, &shape, out);
    return objects_set(&objects, context, error);
}

const Op op_decode_boxes = {
    .name = "decode_boxes",
    .help = "Reads boxes, and moves them with the image that the field follows. Gives float32 [n, 4], as "
            "xyxy in that image's pixels.",
    .args = args,
    .params_size = sizeof(Params),
    .infer = infer,
    .apply = apply,
    .decodes = OBJECTS_BOXES,
};
