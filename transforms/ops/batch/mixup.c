// The `mix` key. Rows 2k and 2k+1 of the global batch are partners, so a block's bytes do not depend on
// who holds the other blocks.
#include <math.h>
#include <string.h>

#include "base/log.h"
#include "transforms/ops/batch/batch_op.h"
#include "transforms/pixels/mix.h"

typedef struct {
    const char *image, *label;
    int64_t classes;
    double smoothing;
    MixOdds odds;
    int image_index, label_index;
} Mixup;

#define ODDS(key, member, ...) \
    { key, ARG_NUMBER, offsetof(Mixup, odds.member), .help = __VA_ARGS__ }

static const Arg args[] = {
    ARG(Mixup, image, ARG_TEXT, "the field of uint8 images", .fallback = "image"),
    ARG(Mixup, label, ARG_TEXT, "the field of class numbers; it becomes float32 [rows, classes]",
        .fallback = "label"),
    ARG(Mixup, classes, ARG_INT, "the number of classes", .min = 1, .max = 1e8),
    ODDS("mixup", mixup, "the alpha of Mixup's Beta distribution; 0 is off", .fallback = "0", .min = 0,
         .max = 1000),
    ODDS("cutmix", cutmix, "the alpha of CutMix's Beta distribution; 0 is off", .fallback = "0", .min = 0,
         .max = 1000),
    ODDS("switch", cutmix_share, "the share of CutMix, when both are on", .fallback = "0.5", .min = 0,
         .max = 1),
    ODDS("probability", probability, "the share of pairs that are mixed", .fallback = "1", .min = 0,
         .max = 1),
    ARG(Mixup, smoothing, ARG_NUMBER, "label smoothing", .fallback = "0", .min = 0, .max = 1),
    {0},
};

static void add_one_hot(const Mixup *mixup, Chain *label, ConfigLocation place, Problems *problems) {
    Arena *arena = problems->arena;
    double off = mixup->smoothing / (double)mixup->classes;
    const double values[] = {(double)mixup->classes, 1 - mixup->smoothing + off, off};
    const char *const keys[] = {"depth", "on", "off"};
    Value *transform = value_new(arena, VALUE_MAP, place), *arguments = value_new(arena, VALUE_MAP, place);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        value_append(arena, arguments, value_scalar(arena, keys[i], place),
                     value_scalar(arena, arena_printf(arena, "%.17g", values[i]), place));
    value_append(arena, transform, value_scalar(arena, "one_hot", place), arguments);
    chain_parse(label, transform, problems);
}

static int find_output(const BatchField *fields, int count, const char *name) {
    for (int i = 0; i < count; i++)
        if (fields[i].is_output && strcmp(fields[i].name, name) == 0)
            return i;
    return -1;
}

static int prepare(void *params, BatchField *fields, int count, ConfigLocation place, Problems *problems) {
    Mixup *mixup = params;
    mixup->image_index = find_output(fields, count, mixup->image);
    mixup->label_index = find_output(fields, count, mixup->label);
    if (mixup->image_index < 0 || mixup->label_index < 0) {
        problems_add(problems, place, "mix: there is no field \"%s\" in the batch",
                     mixup->image_index < 0 ? mixup->image : mixup->label);
        return -1;
    }
    Chain *label = fields[mixup->label_index].chain;
    if (chain_find(label, text_hash("one_hot", 0)) >= 0)
        problems_add(problems, place, "mix makes \"%s\" one-hot itself; remove its one_hot", mixup->label);
    else
        add_one_hot(mixup, label, place, problems);
    return mixup->label_index;
}

static bool check(const void *params, const BatchField *fields, int count, Error *error) {
    const Mixup *mixup = params;
    const BatchField *image = &fields[mixup->image_index], *label = &fields[mixup->label_index];
    if (image->dtype != DTYPE_UINT8 || image->shape.rank != 3 || image->shape.names[2] != 'C' ||
        image->shape.names[0] == 'V' || image->is_mask)
        return REFUSE(error, "mix takes uint8 HWC images, and \"%s\" is %s", mixup->image,
                      shape_describe(image->dtype, &image->shape).chars);
    if (label->shape.rank != 0)
        return REFUSE(error, "mix takes one class number, and \"%s\" is %s", mixup->label,
                      shape_describe(label->dtype, &label->shape).chars);
    for (int i = 0; i < count; i++)
        if (fields[i].is_mask && fields[i].image && !(image->masks >> i & 1))
            log_warning("mix changes \"%s\" but not the mask \"%s\", which belongs to \"%s\"; if it should "
                        "match the mixed image, give it `follows: %s`",
                        image->name, fields[i].name, fields[i].image, image->name);
    for (uint64_t masks = image->masks; masks; masks &= masks - 1) {
        const BatchField *mask = &fields[__builtin_ctzll(masks)];
        if (mix_may_blend(&mixup->odds))
            return REFUSE(error,
                          "Mixup blends two images, so the mask \"%s\" would fit neither; use cutmix alone, "
                          "which pastes the mask too",
                          mask->name);
        if (shape_spatial_rank(&mask->shape) != 2 || mask->shape.names[0] == 'V')
            return REFUSE(error, "CutMix pastes masks that are HW or HWC, and \"%s\" is %s", mask->name,
                          shape_describe(mask->dtype, &mask->shape).chars);
    }
    return true;
}

static MixPair pair_of(const RowGroup *group, int index) {
    const BatchField *field = &group->fields[index];
    int64_t pixel_bytes = shape_elements(&field->shape, 2) * dtype_size(field->dtype);
    return (MixPair){group->first_rows[index], {field->shape.sizes[0], field->shape.sizes[1]}, pixel_bytes};
}

static void observe_mix(Observer *observer, const Mix *mix) {
    observer->draw(observer, "own_share", mix->own_share);
    if (mix->blends || mix->own_share == 1)
        return;
    observer->draw(observer, "top", (double)mix->low[0]);
    observer->draw(observer, "left", (double)mix->low[1]);
    observer->draw(observer, "height", (double)(mix->high[0] - mix->low[0]));
    observer->draw(observer, "width", (double)(mix->high[1] - mix->low[1]));
}

// Returns the share of each image that is still its own.
static float apply(const void *params, RowGroup *group) {
    const Mixup *mixup = params;
    MixPair images = pair_of(group, mixup->image_index);
    Mix mix = mix_draw(&mixup->odds, images.size, &group->random);
    if (group->observer)
        observe_mix(group->observer, &mix);
    mix_apply(&mix, &images);
    for (uint64_t masks = group->fields[mixup->image_index].masks; masks; masks &= masks - 1) {
        MixPair pair = pair_of(group, __builtin_ctzll(masks));
        mix_apply(&mix, &pair);
    }
    return mix.own_share < 1 ? mix.own_share : NAN;
}

static void finish(const void *params, uint8_t *first_row, float own_share) {
    int64_t classes = ((const Mixup *)params)->classes;
    mix_labels((float *)first_row, (float *)first_row + classes, classes, own_share);
}

const BatchOp batch_op_mixup = {
    .name = "mix",
    .args = args,
    .params_size = sizeof(Mixup),
    .group_rows = 2,
    .prepare = prepare,
    .check = check,
    .apply = apply,
    .finish = finish,
};
