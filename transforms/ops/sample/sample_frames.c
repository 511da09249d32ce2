#include <string.h>

#include "transforms/ops/op.h"
#include "transforms/sample/clip.h"

typedef struct {
    int64_t count, stride;
    int start;
} Params;

enum { START_RANDOM, START_CENTER };
static const char *const starts[] = {"random", "center", NULL};

static const Arg args[] = {
    ARG(Params, count, ARG_INT, "how many frames the clip has", .bare = true, .min = 1, .max = 10000),
    ARG(Params, stride, ARG_INT, "the distance between the frames that are taken; 2 takes every second frame",
        .fallback = "1", .min = 1, .max = OP_MAX_SIZE),
    ARG(Params, start, ARG_CHOICE, "where the clip lies in the video", .fallback = "random",
        .choices = starts),
    {0},
};

static bool draws(const void *params) {
    return ((const Params *)params)->start == START_RANDOM;
}

static bool infer(const void *untyped, SampleSpec *spec, Error *error) {
    const Params *params = untyped;
    if (spec->dtype == DTYPE_BYTES)
        return REFUSE(error, "this takes a list of frames; decode a video file first, with a `python` step");
    if (spec->shape.rank == 0 || strcmp(spec->shape.names, "HWC") == 0)
        return REFUSE(error, "this takes a list of frames, or an array such as [time, height, width, "
                             "channels]; it goes before decode_image, and a tensor of three axes needs "
                             "`decode_tensor: THW`");
    if (shape_find(&spec->shape, AXIS_TIME) > 0)
        return REFUSE(error, "this takes frames along the first axis, so T must come first in the layout");
    clip_spec_to_frame(spec);
    return clip_spec_from_frame(spec, params->count, error);
}

// The starts are those of DeepMind's video reader, DMVR, which Scenic uses. Its centre counts a stride after
// the last frame too.
static bool apply(const void *untyped, Sample *sample, SampleContext *context, Error *error) {
    const Params *params = untyped;
    int64_t spare = sample->shape.sizes[0] - params->count * params->stride;
    int64_t start = draws(params) ? random_below(&context->random, max64(spare + params->stride, 1))
                                  : max64(spare / 2, 0);
    observe_draw(context, "start", (double)start);
    const Sample *frames = clip_take_frames(sample, start, params->count, params->stride, context, error);
    return frames && clip_from_frames(sample, frames, params->count, context->scratch, error);
}

const Op op_sample_frames = {
    .name = "sample_frames",
    .help = "Takes a clip from a list of frames or an array. What follows runs on each frame, with one draw.",
    .args = args,
    .params_size = sizeof(Params),
    .infer = infer,
    .apply = apply,
    .takes_list = op_always,
    .takes_clip = true,
    .picks_frames = true,
    .decodes_late = true,
    .draws = draws,
    .is_geometric = true,
};
