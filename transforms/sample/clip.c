#include "transforms/sample/clip.h"

#include <string.h>

// It lives in scratch and never changes, since samples are copied.
typedef struct {
    Deferred deferred;
    const Sample *frames;
} Clip;

static const Sample *frames_of(const Sample *sample) {
    return CONTAINER_OF(sample->deferred, const Clip, deferred)->frames;
}

// With a NULL `out`, it only decodes. The frames share their working memory, which so stays in the CPU's
// cache.
static bool write_frames(const Sample *sample, uint8_t *out, SampleContext *context, Error *error) {
    int64_t frame_bytes = shape_elements(&sample->shape, 1) * dtype_size(sample->dtype);
    for (int64_t i = 0; i < sample->shape.sizes[0]; i++) {
        Sample frame = frames_of(sample)[i];
        ScratchMark mark = scratch_mark(context->scratch);
        if (!(out ? sample_write(&frame, out + i * frame_bytes, context, error)
                  : sample_finish_decoding(&frame, context, error)))
            return FAIL_AT(error, "frame %" PRId64 " of the clip", i);
        scratch_rewind(context->scratch, mark);
    }
    return true;
}

static bool has_frames(const Sample *sample) {
    return sample->deferred && sample->deferred->write == write_frames;
}

static Shape frame_shape(const Shape *clip) {
    Shape frame = shape_of_sample(clip->rank - 1, clip->sizes + 1);
    // Axes that were named as those of an image were not meant to start with time.
    if (clip->names[0] != 'H')
        memcpy(frame.names, clip->names + 1, frame.rank);
    return frame;
}

void clip_spec_to_frame(SampleSpec *spec) {
    bool is_encoded = dtype_is_encoded(spec->dtype);
    spec->shape = is_encoded ? (Shape){1, {SIZE_VARIES}} : frame_shape(&spec->shape);
    spec->dtype = is_encoded ? DTYPE_BYTES : spec->dtype;
}

bool clip_spec_from_frame(SampleSpec *spec, int64_t count, Error *error) {
    if (spec->dtype == DTYPE_BYTES_LIST || spec->shape.rank + 1 >= MAX_RANK)
        return REFUSE(error, "a frame cannot be %s", shape_describe(spec->dtype, &spec->shape).chars);
    bool is_encoded = spec->dtype == DTYPE_BYTES;
    spec->shape = shape_with_axis(is_encoded ? &(Shape){0} : &spec->shape, AXIS_TIME, count);
    spec->dtype = is_encoded ? DTYPE_BYTES_LIST : spec->dtype;
    return true;
}

static Sample frame_at(const Sample *sample, int64_t index) {
    if (has_frames(sample))
        return frames_of(sample)[index];
    if (sample->dtype == DTYPE_BYTES_LIST)
        return sample_from_bytes(sample_items(sample)[index]);
    Sample frame = {sample->dtype, frame_shape(&sample->shape), sample->data + index * sample->strides[0]};
    memcpy(frame.strides, sample->strides + 1, frame.shape.rank * sizeof(int64_t));
    return frame;
}

Sample *clip_take_frames(Sample *sample, int64_t first, int64_t count, int64_t stride, SampleContext *context,
                         Error *error) {
    bool is_pending = sample->image.codec || sample->resize.method || sample->deferred;
    if (is_pending && !has_frames(sample) && !sample_realize(sample, context, error))
        return NULL;
    Sample *frames = scratch_alloc(context->scratch, size_multiply(count, sizeof *frames), error);
    for (int64_t i = 0; frames && i < count; i++)
        frames[i] = frame_at(sample, (first + i * stride) % sample->shape.sizes[0]);
    return frames;
}

static bool check_alike(const Sample *frames, int64_t index, Error *error) {
    const Sample *frame = &frames[index];
    return (frame->dtype == frames->dtype &&
            (frame->dtype == DTYPE_BYTES || shape_equal(&frame->shape, &frames->shape))) ||
           FAIL_SAMPLE(error, "frame %" PRId64 " of the clip is %s, but its first is %s", index,
                       shape_describe(frame->dtype, &frame->shape).chars,
                       shape_describe(frames->dtype, &frames->shape).chars);
}

bool clip_from_frames(Sample *clip, const Sample *frames, int64_t count, Scratch *scratch, Error *error) {
    SampleSpec spec = {frames->dtype, frames->shape};
    for (int64_t i = 1; i < count; i++)
        if (!check_alike(frames, i, error))
            return false;
    if (!clip_spec_from_frame(&spec, count, error)) {
        error->kind = ERROR_BAD_SAMPLE;
        return false;
    }
    if (spec.dtype == DTYPE_BYTES_LIST) {
        Bytes *items = scratch_alloc(scratch, count * (int64_t)sizeof *items, error);
        for (int64_t i = 0; items && i < count; i++)
            items[i] = sample_bytes(&frames[i]);
        *clip = sample_dense(spec.dtype, &spec.shape, items);
        return items != NULL;
    }
    Clip *kept = scratch_alloc(scratch, sizeof *kept, error);
    if (!kept)
        return false;
    *kept = (Clip){{write_frames}, frames};
    *clip = (Sample){.dtype = spec.dtype, .shape = spec.shape, .deferred = &kept->deferred};
    return true;
}

bool clip_check_frames(const Sample *clip, SampleContext *context, Error *error) {
    return !has_frames(clip) || write_frames(clip, NULL, context, error);
}
