
#include "transforms/ops/op.h"
#include "transforms/pixels/rgb.h"

typedef struct {
    int preset;
    Numbers mean, std;
    double scale;
} Params;

static const char *const presets[] = {"none", "imagenet", NULL};

static const Arg args[] = {
    ARG(Params, preset, ARG_CHOICE, "a known `mean` and `std`, for pixels from 0 to 255", .fallback = "none",
        .bare = true, .choices = presets),
    ARG(Params, mean, ARG_NUMBERS, "the mean: one for each channel, or one for all", .optional = true,
        .min = -1e30, .max = 1e30),
    ARG(Params, std, ARG_NUMBERS, "the standard deviation: one for each channel, or one for all",
        .optional = true, .min = 1e-30, .max = 1e30),
    ARG(Params, scale, ARG_NUMBER, "multiplies `mean` and `std` first; use 255 with torchvision's constants",
        .fallback = "1", .min = 1e-6, .max = 1e6),
    {0},
};

static bool plan(const void *untyped, View *view, Error *error) {
    const Params *params = untyped;
    Numbers mean = params->mean, std = params->std;
    if (params->preset ? mean.count || std.count : !mean.count || !std.count)
        return REFUSE(error, "give both mean and std, or just the word imagenet");
    if (params->preset) {
        mean = (Numbers){rgb_imagenet_mean, RGB_CHANNELS};
        std = (Numbers){rgb_imagenet_std, RGB_CHANNELS};
    }
    int axis = mean.count > 1 || std.count > 1 ? shape_find(&view->shape, 'C') : -1;
    int64_t channels = axis < 0 ? 1 : view->shape.sizes[axis];
    if ((mean.count != 1 && mean.count != channels) || (std.count != 1 && std.count != channels))
        return REFUSE(error, "mean has %s and std has %d, but %s %s", text_count(mean.count, "value").chars,
                      std.count, axis < 0 ? "without a C axis there is" : "the C axis has",
                      text_count(channels, "channel").chars);
    for (int i = 0; i < std.count; i++)
        if (view->dtype == DTYPE_UINT8 && std.at[i] * params->scale < 1)
            return REFUSE(error,
                          "std %g is meant for pixels from 0 to 1, but these run to 255; add `scale: 255`",
                          std.at[i]);
    Step step = {STEP_NORMALIZE, .to = DTYPE_FLOAT32,      .a = params->scale,    .mean = mean.at,
                 .std = std.at,  .mean_count = mean.count, .std_count = std.count};
    return view_cast(view, DTYPE_FLOAT32, error) && view_add_step(view, step, axis, error);
}

const Op op_normalize = {
    .name = "normalize",
    .help = "Computes `(float32(x) - mean) * (1 / std)` for each channel, in float32.",
    .args = args,
    .params_size = sizeof(Params),
    .plan = plan,
};
