#include "transforms/geometry/trace.h"

#include <string.h>

#include "transforms/kernels/cast.h"

Trace trace_start(const Sample *sample) {
    return (Trace){.dtype = sample->dtype, .shape = sample->shape};
}

bool trace_starts_alike(const Trace *a, const Trace *b) {
    int rank = shape_spatial_rank(&a->shape);
    return rank == shape_spatial_rank(&b->shape) &&
           memcmp(a->shape.sizes, b->shape.sizes, rank * sizeof(int64_t)) == 0;
}

static bool record(Move move, const int64_t *sizes, int rank, SampleContext *context, Error *error) {
    Move *kept = scratch_alloc(context->scratch, sizeof *kept, error);
    if (!kept)
        return false;
    *kept = move;
    kept->previous = context->trace->last;
    memcpy(kept->sizes, sizes, rank * sizeof *sizes);
    context->trace->last = kept;
    return true;
}

static bool record_on(const Sample *sample, Move move, SampleContext *context, Error *error) {
    return record(move, sample->shape.sizes, shape_spatial_rank(&sample->shape), context, error);
}

bool trace_crop(Sample *sample, int axis, int64_t first, int64_t count, SampleContext *context,
                Error *error) {
    return sample_crop(sample, axis, first, count, context, error) &&
           record_on(sample, (Move){.kind = MOVE_CROP, .crop = {axis, first}}, context, error);
}

bool trace_crop_centers(Sample *sample, int axis, int64_t first, int64_t count, SampleContext *context,
                        Error *error) {
    return sample_crop(sample, axis, first, count, context, error) &&
           record_on(sample, (Move){.kind = MOVE_CROP, .crop = {axis, first, true}}, context, error);
}

bool trace_flip(Sample *sample, int axis, SampleContext *context, Error *error) {
    // Reversing the channels moves nothing.
    return sample_flip(sample, axis, context, error) &&
           (axis >= shape_spatial_rank(&sample->shape) ||
            record_on(sample, (Move){.kind = MOVE_FLIP, .flipped_axis = axis}, context, error));
}

bool trace_resize(Sample *sample, const int64_t size[2], ResizeMethod method, bool antialias,
                  SampleContext *context, Error *error) {
    return sample_resize(sample, size, method, antialias, context, error) &&
           record_on(sample, (Move){.kind = MOVE_RESIZE, .resize = {method, antialias}}, context, error);
}

bool trace_pad(Sample *sample, const Shape *shape, const int64_t *before, Numbers value,
               SampleContext *context, Error *error) {
    if (shape_equal(shape, &sample->shape))
        return true;
    Move move = {.kind = MOVE_PAD};
    memcpy(move.padding_before, before, shape->rank * sizeof *before);
    return padding_add(sample, shape, before, value, context, error) &&
           record_on(sample, move, context, error);
}

bool trace_warp(const Rgb *image, Affine map, WarpMethod method, const uint8_t fill[RGB_CHANNELS],
                SampleContext *context, Error *error) {
    return warp_affine(image, map, method, fill, context->scratch, error) &&
           record((Move){.kind = MOVE_WARP, .warp = {map, method}}, (int64_t[]){image->height, image->width},
                  2, context, error);
}

static bool replay_warp(const Move *move, Follower follower, Sample *sample, SampleContext *context,
                        Error *error) {
    uint8_t *in = sample_realize(sample, context, error);
    if (!in)
        return false;
    int64_t channels = shape_elements(&sample->shape, 2), count = shape_elements(&sample->shape, 0);
    if (follower.is_photo && sample->dtype == DTYPE_UINT8 && channels == RGB_CHANNELS) {
        uint8_t level = (uint8_t)follower.fill;
        return trace_warp(&(Rgb){in, move->sizes[0], move->sizes[1]}, move->warp.map, move->warp.method,
                          (uint8_t[]){level, level, level}, context, error);
    }
    uint8_t *out = scratch_alloc(context->scratch, count * dtype_size(sample->dtype), error);
    if (!out)
        return false;
    cast_fill(out, sample->dtype, follower.fill, count);
    warp_nearest(out, in, move->sizes, channels * dtype_size(sample->dtype), move->warp.map);
    sample->data = out;
    return record_on(sample, *move, context, error);
}

static bool replay(const Move *move, Follower follower, Sample *sample, SampleContext *context,
                   Error *error) {
    if (move->previous && !replay(move->previous, follower, sample, context, error))
        return false;
    switch (move->kind) {
    case MOVE_CROP:
        return sample_crop(sample, move->crop.axis, move->crop.first, move->sizes[move->crop.axis], context,
                           error) &&
               record_on(sample, *move, context, error);
    case MOVE_FLIP:
        return trace_flip(sample, move->flipped_axis, context, error);
    case MOVE_RESIZE:
        return trace_resize(sample, move->sizes, follower.is_photo ? move->resize.method : RESIZE_NEAREST,
                            move->resize.antialias, context, error);
    case MOVE_PAD: {
        Shape padded = sample->shape;
        memcpy(padded.sizes, move->sizes, shape_spatial_rank(&padded) * sizeof(int64_t));
        return trace_pad(sample, &padded, move->padding_before, (Numbers){&follower.fill, 1}, context, error);
    }
    default:
        return replay_warp(move, follower, sample, context, error);
    }
}

bool trace_replay(const Trace *leader, Follower follower, Sample *sample, SampleContext *context,
                  Error *error) {
    return !leader->last || replay(leader->last, follower, sample, context, error);
}
