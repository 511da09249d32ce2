#include "transforms/ops/chain.h"

#include <string.h>

#include "transforms/sample/clip.h"

bool chain_is_random(const Chain *chain) {
    for (int i = 0; i < chain->sample_count; i++)
        if (transform_is_random(&chain->items[i]))
            return true;
    return false;
}

int chain_count_decoders(const Chain *chain) {
    return chain->sample_count > 0 && chain->items[0].op->takes_bytes ? 1 : chain->function_decoders;
}

Text transform_title(const Transform *transform) {
    const Op *op = transform->op;
    Text title = {0}, plain;
    text_append(&title, "%s", op->name);
    if (op->function_name)
        text_append(&title, " %s", op->function_name(transform->params));
    text_escape(plain.chars, sizeof plain.chars, title.chars);
    return plain;
}

static bool blame(const Transform *transform, DType dtype, const Shape *shape, Error *error) {
    return FAIL_AT(error, "%s on %s", transform->op->name, shape_describe(dtype, shape).chars);
}

static bool infer_branches(const Transform *transform, SampleSpec *spec, Error *error) {
    const SampleSpec before = *spec;
    const Transform *step = transform + 1;
    for (int branch = 0; branch < transform->branch_count; branch++) {
        SampleSpec after = before;
        for (; step < transform + transform->span && step->branch == branch; step += step->span)
            if (!chain_infer(step, &after, error))
                return false;
        if (branch == 0)
            *spec = after;
        else if (!sample_spec_cover(spec, &after))
            return REFUSE(error, "branch %d gives %s, but the first gives %s", branch + 1,
                          shape_describe(after.dtype, &after.shape).chars,
                          shape_describe(spec->dtype, &spec->shape).chars);
    }
    return true;
}

static bool infer(const Transform *transform, SampleSpec *spec, Error *error) {
    const Op *op = transform->op;
    if (spec->dtype == DTYPE_BYTES_LIST && !op->takes_anything && !transform_takes_list(transform))
        return REFUSE(error, "this does not take a list of bytes; random_item draws one of them, "
                             "sample_frames makes a clip of them, and "
                             "`pad_to: [count, length]` passes all on");
    if (spec->traits & TRAIT_IN_PATCHES && !op->only_measures)
        return REFUSE(error, "the patches must stay as patchify lists them, so put this before patchify");
    if (spec->objects && !op->takes_objects && !op->takes_anything && !op->branches)
        return REFUSE(error, "this does not take a list of objects, which only follows its image");
    if (op->decodes && (transform->depth > 0 || transform->probability < 1))
        return REFUSE(error, "every sample is decoded alike, so it takes no probability and no one_of");
    if (op->takes_bytes != (spec->dtype == DTYPE_BYTES) && !op->takes_anything &&
        !transform_takes_list(transform))
        return REFUSE(error, op->takes_bytes ? "this is already decoded"
                                             : "decode the bytes first, with decode_image for example");
    if (op->takes_bytes && transform->depth > 0)
        return REFUSE(error, "every sample is decoded alike, so put this before one_of");
    if (op->branches)
        return infer_branches(transform, spec, error);
    if (op->infer)
        return op->infer(transform->params, spec, error);
    // Boxes that a function gives back in the same form are still boxes.
    bool is_alike = spec->dtype == transform->learned.dtype &&
                    spec->shape.rank == transform->learned.shape.rank && spec->objects == OBJECTS_BOXES &&
                    spec->shape.sizes[1] == transform->learned.shape.sizes[1];
    ObjectKind objects = !spec->objects || is_alike ? spec->objects : OBJECTS_OTHER;
    *spec = transform->learned;
    spec->objects = objects;
    if (dtype_is_encoded(spec->dtype))
        spec->shape.sizes[0] = SIZE_VARIES;
    return transform->is_learned || FAIL(error, ERROR_NONE, "what it gives is not known yet");
}

static bool runs_on_frames(const Op *op, const Shape *shape) {
    return shape_is_clip(shape) && !op->takes_clip && !op->function_name && !op->branches;
}

static bool infer_frames(const Transform *transform, SampleSpec *spec, Error *error) {
    const Op *op = transform->op;
    if (op->decodes || op->reads_trace || (op->guide_name && op->guide_name(transform->params)))
        return REFUSE(error, "a step that uses objects, another field or the image's geometry takes no clip");
    int64_t count = spec->shape.sizes[0];
    clip_spec_to_frame(spec);
    // What a trial has learned is already the whole clip.
    return infer(transform, spec, error) && (!op->infer || clip_spec_from_frame(spec, count, error));
}

bool chain_infer(const Transform *transform, SampleSpec *spec, Error *error) {
    SampleSpec before = *spec;
    bool ok = (runs_on_frames(transform->op, &spec->shape) ? infer_frames : infer)(transform, spec, error) &&
              (transform->probability == 1 || sample_spec_cover(spec, &before) ||
               REFUSE(error, "it cannot have a probability, since skipping it would not leave %s",
                      shape_describe(spec->dtype, &spec->shape).chars));
    spec->is_mask |= before.is_mask;
    spec->traits |= before.traits;
    memcpy(spec->image_size, before.image_size, sizeof spec->image_size);
    return ok || blame(transform, before.dtype, &before.shape, error);
}

bool chain_refuse_resizing(const Transform *transform, Error *error) {
    return REFUSE(error,
                  "%s changes the size, so \"%s\" would not stay aligned with it; to move pixels in Python, "
                  "use the pipeline's `map`, which gets both fields",
                  transform->op->function_name(transform->params), transform->aligned_with);
}

// A wrong result is the function's fault and not the sample's, so it is never masked.
static bool check_result(const Transform *transform, const Sample *result, Error *error) {
    const SampleSpec *learned = &transform->learned;
    bool has_type = result->dtype == learned->dtype && result->shape.rank == learned->shape.rank,
         fits = has_type;
    for (int axis = 0; fits && axis < result->shape.rank; axis++)
        fits = learned->shape.sizes[axis] == SIZE_VARIES ||
               learned->shape.sizes[axis] == result->shape.sizes[axis];
    return fits || REFUSE(error, "%s returned %s here, but %s for the first samples%s",
                          transform->op->function_name(transform->params),
                          shape_describe(result->dtype, &result->shape).chars,
                          shape_describe(learned->dtype, &transform->usual_shape).chars,
                          has_type && shape_is_fixed(&learned->shape) ? "; a batch needs one size" : "");
}

static bool apply_function(const Transform *transform, Sample *sample, SampleContext *context, Error *error) {
    const Trace before = trace_start(sample);
    if (!transform->op->apply(transform->params, sample, context, error))
        return false;
    if (before.dtype != DTYPE_BYTES && sample->dtype != DTYPE_BYTES)
        shape_keep_names(&sample->shape, &before.shape);
    const Trace after = trace_start(sample);
    bool has_resized = before.dtype != DTYPE_BYTES && !trace_starts_alike(&before, &after);
    if (has_resized && context->trace->objects)
        return REFUSE(
            error,
            "%s changes the number of objects, so the fields would not stay aligned; use keep_boxes, or "
            "the pipeline's `map`, which gets all the fields",
            transform->op->function_name(transform->params));
    if (has_resized && transform->aligned_with)
        return chain_refuse_resizing(transform, error);
    if (has_resized || before.dtype == DTYPE_BYTES)
        *context->trace = after;
    if (context->trial && context->trial->step == transform)
        context->trial->has_resized |= has_resized;
    return !transform->is_learned || check_result(transform, sample, error);
}

// Every frame gets the same random numbers and has the same size, so all are treated alike. The trace and the
// observer hear of the first.
static bool apply_to_frames(const Transform *transform, Sample *clip, SampleContext *context, Error *error) {
    int64_t count = clip->shape.sizes[0];
    if (count == 0)
        return FAIL_SAMPLE(error, "%s got a clip without frames", transform->op->name);
    Sample *frames = clip_take_frames(clip, 0, count, 1, context, error);
    const SampleContext given = *context;
    const Trace start = *context->trace;
    SampleSpec learned = transform->learned;
    if (transform->is_learned) {
        clip_spec_to_frame(&learned);
        context->learned = &learned;
    }
    bool ok = frames != NULL;
    for (int64_t i = 0; ok && i < count; i++) {
        Trace unused = start;
        context->random = given.random;
        context->trace = i ? &unused : given.trace;
        context->observer = i ? NULL : given.observer;
        ok = transform->op->apply(transform->params, &frames[i], context, error) ||
             FAIL_AT(error, "frame %" PRId64 " of the clip", i);
        context->trace = given.trace;
        context->observer = given.observer;
    }
    context->learned = given.learned;
    return ok && clip_from_frames(clip, frames, count, context->scratch, error);
}

static bool apply(const Transform *transform, Sample *sample, SampleContext *context, Error *error) {
    const Op *op = transform->op;
    if (op->function_name)
        return apply_function(transform, sample, context, error);
    bool is_clip = runs_on_frames(op, &sample->shape);
    if (!(is_clip ? apply_to_frames(transform, sample, context, error)
                  : op->apply(transform->params, sample, context, error)))
        return false;
    if (!op->takes_bytes)
        return true;
    Trace decoded = trace_start(sample);
    // A clip's trace starts at the whole video, since a mask with another length would give other frames.
    if (is_clip)
        decoded.shape.sizes[0] = context->trace->shape.sizes[0];
    *context->trace = decoded;
    return true;
}

static bool leads_to_trial(const Transform *transform, const SampleContext *context) {
    return context->trial && context->trial->step >= transform &&
           context->trial->step < transform + transform->span;
}

static bool observe(const Transform *transform, bool is_skipped, const Sample *sample,
                    const SampleContext *context) {
    return !context->observer ||
           observe_step(context,
                        (ObservedStep){transform_title(transform).chars, transform->depth, is_skipped},
                        sample);
}

// Later steps check an array's sizes, but count on those of a list's entries.
static bool has_learned_form(const SampleSpec *learned, const Sample *sample) {
    bool fits = sample->dtype == learned->dtype && sample->shape.rank == learned->shape.rank;
    for (int axis = 1; fits && shape_is_list(&learned->shape) && axis < learned->shape.rank; axis++)
        fits = learned->shape.sizes[axis] == SIZE_VARIES ||
               learned->shape.sizes[axis] == sample->shape.sizes[axis];
    return fits;
}

static bool run(const Transform *transform, Sample *sample, SampleContext *context, Error *error) {
    const Op *op = transform->op;
    if (context->trial && transform > context->trial->step)
        return true;
    uint64_t key = transform->random_key ^ context->salt;
    // With a key of its own, so that the transform's draws are the same as without a probability.
    if (transform->probability < 1 && !leads_to_trial(transform, context) &&
        random_uniform(&(Random){context->sample_key, .key = mix64(key)}, 0, 1) >= transform->probability)
        return observe(transform, true, sample, context);
    if (!op->takes_bytes && !op->takes_anything && !op->decodes && !context->trace->objects &&
        shape_elements(&sample->shape, 0) == 0)
        return FAIL_SAMPLE(error, "%s got an empty sample, %s", op->name,
                           shape_describe(sample->dtype, &sample->shape).chars);
    context->random = (Random){context->sample_key, .key = key};
    context->learned = transform->is_learned ? &transform->learned : NULL;
    if (!apply(transform, sample, context, error))
        return false;
    observe(transform, false, sample, context);
    int branch = context->branch;
    for (const Transform *step = transform + 1; step < transform + transform->span; step += step->span)
        branch = leads_to_trial(step, context) ? step->branch : branch;
    for (const Transform *step = transform + 1; step < transform + transform->span; step += step->span)
        if (step->branch == branch && !run(step, sample, context, error))
            return false;
    const SampleSpec *learned = &transform->learned;
    if (!transform->is_learned || has_learned_form(learned, sample))
        return true;
    return FAIL_SAMPLE(error, "%s gives %s here, but %s in the first sample", op->name,
                       shape_describe(sample->dtype, &sample->shape).chars,
                       shape_describe(learned->dtype, &learned->shape).chars);
}

bool chain_run(const Chain *chain, int first, int end, Sample *sample, SampleContext *context, Error *error) {
    for (int i = first; i < end; i += chain->items[i].span)
        if (!run(&chain->items[i], sample, context, error))
            return false;
    return true;
}

int chain_find(const Chain *chain, uint64_t random_key) {
    for (int i = 0; i < chain->count; i++)
        if (chain->items[i].random_key == random_key)
            return i;
    return -1;
}

bool chain_plan(const Transform *transform, View *view, Error *error) {
    DType dtype = view->dtype;
    Shape shape = view->shape;
    if (!transform->op->plan(transform->params, view, error))
        return blame(transform, dtype, &shape, error);
    view_settle(view, view->original_place);
    int64_t row_bytes = size_multiply(shape_elements(&view->shape, 0), dtype_size(view->dtype)) / view->rows;
    if (row_bytes <= view->memory_limit)
        return true;
    error_format(error, ERROR_INVALID, "the result, %s, takes %s for each row, and memory_limit is %s",
                 shape_describe(view->dtype, &view->shape).chars, text_size(row_bytes).chars,
                 text_size(view->memory_limit).chars);
    return blame(transform, dtype, &shape, error);
}

bool chain_plan_until(const Chain *chain, int end, View *view, Error *error) {
    for (int i = chain->sample_count; i < end; i++)
        if (!chain_plan(&chain->items[i], view, error))
            return false;
    return true;
}

// Adds nothing for a transform that is always applied, so the hashes in saved states stay valid.
static uint64_t hash_odds(const Transform *transform, uint64_t hash) {
    hash = args_hash(op_common_args, transform, hash);
    return transform->depth ? mix64(mix64(hash + transform->depth) + transform->branch) : hash;
}

uint64_t chain_hash(const Chain *chain, int end, uint64_t hash) {
    for (const Transform *transform = chain->items; transform < chain->items + end; transform++) {
        hash = args_hash(transform->op->args, transform->params, text_hash(transform->op->name, hash));
        hash = hash_odds(transform, transform->content_hash ? mix64(hash) ^ transform->content_hash : hash);
    }
    return hash;
}

uint64_t transform_hash_geometry(const Transform *transform) {
    uint64_t hash = 0;
    for (const Transform *step = transform + 1; step < transform + transform->span; step += step->span) {
        uint64_t inner = transform_hash_geometry(step);
        hash = inner ? mix64(hash) ^ inner : hash;
    }
    if (!hash && !transform->op->is_geometric && !transform->mirrors)
        return 0;
    hash ^= text_hash(transform->op->name, args_hash_geometry(transform->op->args, transform->params));
    hash += transform->content_hash + (transform_is_random(transform) ? transform->random_key : 0);
    return hash_odds(transform, mix64(hash));
}
