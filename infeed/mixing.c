#include "infeed/mixing.h"

#define ODDS(key, member, ...) \
    { key, ARG_NUMBER, offsetof(Mixing, odds.member), .help = __VA_ARGS__ }

const Arg mixing_args[] = {
    ARG(Mixing, image, ARG_TEXT, "the field of uint8 images", .fallback = "image"),
    ARG(Mixing, label, ARG_TEXT, "the field of class numbers; it becomes float32 [rows, classes]",
        .fallback = "label"),
    ARG(Mixing, classes, ARG_INT, "how many there are", .min = 1, .max = 1e8),
    ODDS("mixup", mixup, "the alpha of Mixup's Beta distribution; 0 is off", .fallback = "0", .min = 0,
         .max = 1000),
    ODDS("cutmix", cutmix, "likewise for CutMix", .fallback = "0", .min = 0, .max = 1000),
    ODDS("switch", cutmix_share, "the share of CutMix, when both are on", .fallback = "0.5", .min = 0,
         .max = 1),
    ODDS("probability", probability, "the share of pairs that are mixed", .fallback = "1", .min = 0,
         .max = 1),
    ARG(Mixing, smoothing, ARG_NUMBER, "label smoothing", .fallback = "0", .min = 0, .max = 1),
    {0},
};

static void add_one_hot(const Mixing *mixing, Field *label, Problems *problems) {
    Arena *arena = problems->arena;
    Place place = mixing->place;
    double off = mixing->smoothing / (double)mixing->classes;
    const double values[] = {(double)mixing->classes, 1 - mixing->smoothing + off, off};
    const char *const keys[] = {"depth", "on", "off"};
    Value *transform = value_new(arena, VALUE_MAP, place), *arguments = value_new(arena, VALUE_MAP, place);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        value_append(arena, arguments, value_scalar(arena, keys[i], place),
                     value_scalar(arena, arena_printf(arena, "%.17g", values[i]), place));
    value_append(arena, transform, value_scalar(arena, "one_hot", place), arguments);
    chain_parse(&label->chain, transform, problems);
}

void mixing_parse(Mixing *mixing, const Value *given, Field *fields, int count, Problems *problems) {
    mixing->place = given->place;
    if (!args_parse(mixing_args, given, "mix", mixing, problems))
        return;
    Field *image = field_find(fields, count, mixing->image),
          *label = field_find(fields, count, mixing->label);
    if (!image || !label) {
        problems_add(problems, given->place, "mix: there is no field \"%s\"",
                     image ? mixing->label : mixing->image);
        return;
    }
    mixing->image_index = (int)(image - fields);
    mixing->label_index = (int)(label - fields);
    if (chain_find(&label->chain, text_hash("one_hot", 0)) >= 0)
        problems_add(problems, given->place, "mix makes \"%s\" one-hot itself; remove its one_hot",
                     mixing->label);
    else
        add_one_hot(mixing, label, problems);
}

void mixing_check(const Mixing *mixing, const Field *fields, int64_t batch_size, Problems *problems) {
    const SampleSpec *image = &fields[mixing->image_index].sample,
                     *label = &fields[mixing->label_index].sample;
    if (image->dtype != DTYPE_UINT8 || image->shape.rank != 3 || image->shape.names[2] != 'C' ||
        image->is_mask)
        problems_add(problems, mixing->place, "mix takes uint8 HWC images, and \"%s\" is %s", mixing->image,
                     shape_describe(image->dtype, &image->shape).chars);
    if (label->shape.rank != 0)
        problems_add(problems, mixing->place, "mix takes one class number, and \"%s\" is %s", mixing->label,
                     shape_describe(label->dtype, &label->shape).chars);
    if (batch_size % 2 != 0)
        problems_add(problems, mixing->place, "mix pairs the rows, so batch_size must be even, not %" PRId64,
                     batch_size);
}
