// SSD's crop, with torchvision's distribution.
#include "transforms/geometry/objects.h"
#include "transforms/ops/op.h"

// torchvision draws overlaps without end. With its defaults, one sample in five million gets this far.
enum { MAX_ROUNDS = 100 };

typedef struct {
    const char *boxes;
    Numbers scale, aspect, overlaps;
    int64_t tries;
} Params;

static const Arg args[] = {
    ARG(Params, boxes, ARG_TEXT, "the field of boxes that follows this image", .bare = true),
    ARG(Params, scale, ARG_NUMBERS, "the range of each side's share of the image's", .fallback = "[0.3, 1]",
        .min = 0, .max = 1),
    ARG(Params, aspect, ARG_NUMBERS, "the range of the crop's width over its height", .fallback = "[0.5, 2]",
        .min = 0.001, .max = 1000),
    ARG(Params, overlaps, ARG_NUMBERS,
        "one is drawn as the IoU that some box must have with the crop; 1 leaves the image whole",
        .fallback = "[0, 0.1, 0.3, 0.5, 0.7, 0.9, 1]", .min = 0, .max = 1),
    ARG(Params, tries, ARG_INT, "the crops that are tried before another overlap is drawn", .fallback = "40",
        .min = 1, .max = 1000),
    {0},
};

static bool infer(const void *untyped, SampleSpec *spec, Error *error) {
    const Params *params = untyped;
    if (!op_check_image(spec, error))
        return false;
    spec->shape.sizes[0] = spec->shape.sizes[1] = SIZE_VARIES;
    return op_check_range(params->scale, "scale", error) && op_check_range(params->aspect, "aspect", error);
}

// Whether a box has its centre in the crop, and overlaps it that much.
static bool fits(const Region *crop, const Objects *objects, double overlap) {
    Point size = {(double)crop->count[1], (double)crop->count[0]};
    Affine into_crop = {.xx = 1, .x0 = (double)-crop->first[1], .yy = 1, .y0 = (double)-crop->first[0]};
    for (int64_t i = 0; i < objects->count; i++) {
        Box box = {affine_apply(into_crop, objects->at[i].box.low),
                   affine_apply(into_crop, objects->at[i].box.high)};
        double shared = box_area(box_clip(box, size));
        if (box_has_center_in(box, size) && shared >= overlap * (box_area(box) + size.x * size.y - shared))
            return true;
    }
    return false;
}

static bool draw_crop(const Params *params, const int64_t *sizes, Random *random, Region *crop) {
    for (int axis = 0; axis < 2; axis++) {
        crop->count[axis] =
            (int64_t)((double)sizes[axis] * random_uniform(random, params->scale.at[0], params->scale.at[1]));
        crop->first[axis] =
            (int64_t)((double)(sizes[axis] - crop->count[axis]) * random_uniform(random, 0, 1));
    }
    double width = (double)crop->count[1], height = (double)crop->count[0];
    return height > 0 && width >= params->aspect.at[0] * height && width <= params->aspect.at[1] * height;
}

static bool apply(const void *untyped, Sample *sample, SampleContext *context, Error *error) {
    const Params *params = untyped;
    Guide guide;
    if (!context->load_guide(context, sample, &guide, error))
        return false;
    for (int round = 0; round < MAX_ROUNDS && guide.objects->count > 0; round++) {
        double overlap = params->overlaps.at[random_below(&context->random, params->overlaps.count)];
        if (overlap >= 1)
            break;
        for (int64_t attempt = 0; attempt < params->tries; attempt++) {
            Region crop;
            if (!draw_crop(params, sample->shape.sizes, &context->random, &crop) ||
                !fits(&crop, guide.objects, overlap))
                continue;
            observe_draw(context, "overlap", overlap);
            return trace_crop_centers(sample, 0, crop.first[0], crop.count[0], context, error) &&
                   trace_crop_centers(sample, 1, crop.first[1], crop.count[1], context, error);
        }
    }
    return true;
}

static const char *guide_name(const void *params) {
    return ((const Params *)params)->boxes;
}

const Op op_random_iou_crop = {
    .name = "random_iou_crop",
    .help = "Takes a part that overlaps some box enough, and drops the boxes whose centre is outside it, as "
            "torchvision's RandomIoUCrop does. An image stays whole if it has no boxes, or if 100 draws of "
            "an overlap find no crop.",
    .args = args,
    .params_size = sizeof(Params),
    .infer = infer,
    .apply = apply,
    .is_random = true,
    .is_geometric = true,
    .decodes_late = true,
    .guide_name = guide_name,
    .guide_has_boxes = true,
};
