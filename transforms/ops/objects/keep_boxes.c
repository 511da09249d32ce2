#include "transforms/geometry/box_format.h"
#include "transforms/geometry/objects.h"
#include "transforms/ops/op.h"

typedef struct {
    double min_side, min_visible;
    const char *drop_if;
} Params;

static const Arg args[] = {
    ARG(Params, min_side, ARG_NUMBER, "the least width and height, in pixels of the final image",
        .fallback = "0", .min = 0, .max = OP_MAX_SIZE),
    ARG(Params, min_visible, ARG_NUMBER, "the least share of a box's area that crops must leave",
        .fallback = "0", .min = 0, .max = 1),
    ARG(Params, drop_if, ARG_TEXT, "a feature such as iscrowd; an object goes if its entry there is not 0",
        .optional = true),
    {0},
};

static bool infer(const void *untyped, SampleSpec *spec, Error *error) {
    const Params *params = untyped;
    if (params->min_side == 0 && params->min_visible == 0 && !params->drop_if)
        return REFUSE(error, "it would keep every box; give min_side, min_visible or drop_if");
    if (params->min_visible > 0 && !(spec->traits & TRAIT_FOLLOWS_IMAGE))
        return REFUSE(error, "min_visible needs the image's crops, so give the field `follows: IMAGE`");
    return op_check_boxes(spec, error);
}

// Leaves NULL if no object is to be dropped.
static bool load_drops(const Params *params, const double **drops, SampleContext *context, Error *error) {
    Sample list;
    if (!params->drop_if)
        return true;
    if (!context->load_list(context, params->drop_if, &list, error))
        return false;
    int64_t count = shape_elements(&list.shape, 0), objects = context->trace->objects->stored_count;
    if (count == 0)
        return true;
    if (dtype_is_encoded(list.dtype) || count != objects)
        return FAIL_SAMPLE(error, "drop_if needs a number for each of %s, but \"%s\" is %s",
                           text_count(objects, "object").chars, params->drop_if,
                           shape_describe(list.dtype, &list.shape).chars);
    return (*drops = objects_read_numbers(&list, context, error)) != NULL;
}

static bool apply(const void *untyped, Sample *sample, SampleContext *context, Error *error) {
    const Params *params = untyped;
    const Objects *objects = context->trace->objects;
    const double *boxes = objects_read_numbers(sample, context, error), *drops = NULL;
    bool *flags = boxes ? scratch_alloc(context->scratch, objects->count, error) : NULL;
    if (!flags || !load_drops(params, &drops, context, error))
        return false;
    for (int64_t i = 0; i < objects->count; i++) {
        Box box = box_read(BOX_XYXY, boxes + i * BOX_NUMBERS);
        // In float32, as the job that gets the boxes would measure them.
        flags[i] = (float)(box.high.x - box.low.x) >= (float)params->min_side &&
                   (float)(box.high.y - box.low.y) >= (float)params->min_side &&
                   (float)objects->at[i].visible_share >= (float)params->min_visible &&
                   !(drops && drops[objects->at[i].number] != 0);
    }
    return objects_keep(sample, flags, context, error);
}

static const char *list_name(const void *params) {
    return ((const Params *)params)->drop_if;
}

const Op op_keep_boxes = {
    .name = "keep_boxes",
    .help = "Drops objects, here and in every field that follows this one.",
    .args = args,
    .params_size = sizeof(Params),
    .infer = infer,
    .apply = apply,
    .takes_objects = true,
    .list_name = list_name,
};
