#include <math.h>

#include "transforms/ops/op.h"
#include "transforms/pixels/color.h"

typedef struct {
    Numbers brightness, contrast, saturation, hue;
} Params;

#define FACTOR_ARG(member)                                                                          \
    ARG(Params, member, ARG_NUMBERS, "the factor's range; x means [1 - x, 1 + x]", .fallback = "0", \
        .min = 0, .max = 1000)

static const Arg args[] = {
    FACTOR_ARG(brightness),
    FACTOR_ARG(contrast),
    FACTOR_ARG(saturation),
    ARG(Params, hue, ARG_NUMBERS, "the range of the turn, in circles; x means [-x, x]", .fallback = "0",
        .min = -0.5, .max = 0.5),
    {0},
};

typedef struct {
    const char *name;
    void (*change)(const Rgb *image, double amount);
    Numbers range;
    double neutral, least;
} Jitter;

static bool check_range(Numbers range, const char *name, Error *error) {
    if (range.count > 1)
        return op_check_range(range, name, error);
    return range.at[0] >= 0 ||
           REFUSE(error, "%s must be [low, high], or one number that is at least 0", name);
}

static bool infer(const void *untyped, SampleSpec *spec, Error *error) {
    const Params *params = untyped;
    return check_range(params->brightness, "brightness", error) &&
           check_range(params->contrast, "contrast", error) &&
           check_range(params->saturation, "saturation", error) && check_range(params->hue, "hue", error) &&
           op_check_rgb(spec, error);
}

static void apply_jitter(const Jitter *jitter, const Rgb *image, SampleContext *context) {
    const double *given = jitter->range.at;
    bool is_spread = jitter->range.count == 1;
    double low = is_spread ? fmax(jitter->neutral - given[0], jitter->least) : given[0],
           high = is_spread ? jitter->neutral + given[0] : given[1];
    // Even a turn of 0 would round the colours through HSV.
    if (low == jitter->neutral && high == jitter->neutral)
        return;
    double amount = random_uniform(&context->random, low, high);
    observe_draw(context, jitter->name, amount);
    jitter->change(image, amount);
}

static bool apply(const void *untyped, Sample *sample, SampleContext *context, Error *error) {
    const Params *params = untyped;
    Jitter waiting[] = {{"brightness", color_brightness, params->brightness, 1, 0},
                        {"contrast", color_contrast, params->contrast, 1, 0},
                        {"saturation", color_saturation, params->saturation, 1, 0},
                        {"hue", color_hue, params->hue, 0, -0.5}};
    Rgb image;
    if (!op_take_rgb(&image, sample, context, error))
        return false;
    for (int64_t left = COUNT_OF(waiting); left > 0; left--) {
        Jitter *next = &waiting[random_below(&context->random, left)];
        apply_jitter(next, &image, context);
        *next = waiting[left - 1];
    }
    return true;
}

const Op op_color_jitter = {
    .name = "color_jitter",
    .help = "Changes the colours by random amounts in a random order, as torchvision does.",
    .args = args,
    .params_size = sizeof(Params),
    .infer = infer,
    .apply = apply,
    .is_random = true,
};
