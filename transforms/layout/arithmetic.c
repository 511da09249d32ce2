#include "transforms/layout/arithmetic.h"

#include <math.h>
#include <stdlib.h>

#include "transforms/kernels/cast.h"
#include "transforms/kernels/kernels.h"

static float mean_of(const Step *step, int64_t channel) {
    return (float)(step->mean[channel % step->mean_count] * step->a);
}

static float scale_of(const Step *step, int64_t channel) {
    return 1 / (float)(step->std[channel % step->std_count] * step->a);
}

// With only 256 inputs a channel, the cheaper rounding can be checked on every one.
static bool rounds_without_ties(const Step *step) {
    for (int64_t channel = 0; channel < max64(step->mean_count, step->std_count); channel++) {
        for (int pixel = 0; pixel < 256; pixel++) {
            float value = ((float)pixel - mean_of(step, channel)) * scale_of(step, channel);
            if (cast_to_bfloat16(value) != (cast_float_bits(value) + 0x8000) >> 16)
                return false;
        }
    }
    return true;
}

static bool is_cast(const Step *step, DType from, DType to) {
    return step->kind == STEP_CAST && step->from == from && step->to == to;
}

// Normalizing bytes is one kernel, with the casts on both sides.
static void list_stages(Arithmetic *arithmetic, const View *view) {
    for (int i = 0; i < view->step_count; i++) {
        const Step *step = &view->steps[i];
        Stage *last = arithmetic->stage_count ? &arithmetic->stages[arithmetic->stage_count - 1] : NULL;
        if (last && step->kind == STEP_NORMALIZE && is_cast(&last->step, DTYPE_UINT8, DTYPE_FLOAT32)) {
            last->step = *step;
            last->step.from = DTYPE_UINT8;
        } else if (last && last->step.kind == STEP_NORMALIZE && last->step.from == DTYPE_UINT8 &&
                   is_cast(step, DTYPE_FLOAT32, DTYPE_BFLOAT16) && rounds_without_ties(&last->step)) {
            last->step.to = DTYPE_BFLOAT16;
        } else {
            arithmetic->stages[arithmetic->stage_count++] = (Stage){.step = *step, .number = i};
        }
    }
}

static void *allocate(Arithmetic *arithmetic, const View *view, int64_t count, Error *error) {
    arithmetic->memory = size_add(arithmetic->memory, size_multiply(count, sizeof(int32_t)));
    if (arithmetic->memory > view->memory_limit) {
        error_format(error, ERROR_MEMORY, "the per-channel constants take %s, more than memory_limit",
                     text_size(arithmetic->memory).chars);
        return NULL;
    }
    void *memory = aligned_alloc(64, round_up(count * (int64_t)sizeof(int32_t), 64));
    if (!memory)
        error_no_memory(error);
    return memory;
}

static bool list_channels(Arithmetic *arithmetic, const View *view, Error *error) {
    int first = view->dim_count, end = view->dim_count;
    for (int i = view->dim_count - 1; i >= 0; i--) {
        const StridedDim *dim = &view->dims[i];
        if (dim->size > 1 && (dim->stride.channel || (dim->stride.index && view->table_has_channels))) {
            end = first == view->dim_count ? i + 1 : end;
            first = i;
        }
    }
    arithmetic->period = dims_product(view->dims + first, end - first);
    arithmetic->repeat = dims_product(view->dims + end, view->dim_count - end);
    arithmetic->channels = allocate(arithmetic, view, arithmetic->period, error);
    if (!arithmetic->channels)
        return false;
    Odometer odometer;
    odometer_start(&odometer, view->dims + first, end - first, view->origin, 0);
    for (int64_t i = 0; i < arithmetic->period; i++, odometer_advance(&odometer))
        arithmetic->channels[i] = view_resolve(view, odometer.at).channel;
    return true;
}

// Long stretches of one channel share a chunk's worth of constants.
static bool has_long_stretches(const Arithmetic *arithmetic) {
    return arithmetic->repeat >= CHUNK_ELEMENTS;
}

static bool spell_out(Arithmetic *arithmetic, Stage *stage, const View *view, Error *error) {
    const Step *step = &stage->step;
    int64_t count = arithmetic->constant_count;
    if (step->kind == STEP_NORMALIZE) {
        stage->mean = allocate(arithmetic, view, count, error);
        stage->scale = stage->mean ? allocate(arithmetic, view, count, error) : NULL;
    } else {
        stage->hot = allocate(arithmetic, view, count, error);
    }
    if (!stage->scale && !stage->hot)
        return false;
    for (int64_t i = 0; i < count; i++) {
        int64_t place = i / min64(arithmetic->repeat, CHUNK_ELEMENTS) % arithmetic->period;
        int64_t channel = arithmetic->channels[place] / step->radix % step->channels;
        if (stage->hot) {
            stage->hot[i] = (int32_t)channel;
        } else {
            stage->mean[i] = mean_of(step, channel);
            stage->scale[i] = scale_of(step, channel);
        }
    }
    return true;
}

bool arithmetic_plan(Arithmetic *arithmetic, const View *view, Error *error) {
    *arithmetic = (Arithmetic){0};
    list_stages(arithmetic, view);
    if (!list_channels(arithmetic, view, error))
        return false;
    // Short periods are repeated, in whole vectors, so that a chunk is worth a call.
    int64_t cycle = arithmetic->period * min64(arithmetic->repeat, CHUNK_ELEMENTS);
    while (cycle < CHUNK_ELEMENTS && cycle % 32 != 0)
        cycle *= 2;
    arithmetic->constant_count = cycle * max64(CHUNK_ELEMENTS / cycle, 1);
    const Step *first = &arithmetic->stages[0].step;
    arithmetic->has_cycles = arithmetic->stage_count == 1 && first->kind == STEP_NORMALIZE &&
                             first->from == DTYPE_UINT8 && first->to == DTYPE_BFLOAT16 &&
                             NORMALIZE_CYCLE % (arithmetic->period * arithmetic->repeat) == 0;
    for (Stage *stage = arithmetic->stages; stage < arithmetic->stages + arithmetic->stage_count; stage++)
        if ((stage->step.kind == STEP_NORMALIZE || stage->step.kind == STEP_ONE_HOT) &&
            !spell_out(arithmetic, stage, view, error))
            return false;
    return true;
}

void arithmetic_destroy(Arithmetic *arithmetic) {
    for (int i = 0; i < arithmetic->stage_count; i++) {
        free(arithmetic->stages[i].mean);
        free(arithmetic->stages[i].scale);
        free(arithmetic->stages[i].hot);
    }
    free(arithmetic->channels);
    *arithmetic = (Arithmetic){0};
}

Chunk arithmetic_chunk(const Arithmetic *arithmetic, int64_t element, int64_t count) {
    if (arithmetic->has_cycles)
        return (Chunk){.count = count, .constants = element % NORMALIZE_CYCLE, .has_cycles = true};
    count = min64(count, CHUNK_ELEMENTS);
    if (has_long_stretches(arithmetic))
        return (Chunk){.count = min64(count, arithmetic->repeat - element % arithmetic->repeat),
                       .constants = element / arithmetic->repeat % arithmetic->period * CHUNK_ELEMENTS};
    int64_t constants = element % arithmetic->constant_count;
    return (Chunk){.count = min64(count, arithmetic->constant_count - constants), .constants = constants};
}

#define EACH(expression)                \
    for (int64_t i = 0; i < count; i++) \
        out[i] = (expression);          \
    break

static void run_float32(const Stage *stage, float *restrict out, const float *restrict in,
                        const Chunk *chunk) {
    float a = (float)stage->step.a, b = (float)stage->step.b;
    int64_t count = chunk->count, at = chunk->constants;
    switch (stage->step.kind) {
    case STEP_NORMALIZE:
        EACH((in[i] - stage->mean[at + i]) * stage->scale[at + i]);
    case STEP_ADD:
        EACH(in[i] + a);
    case STEP_MULTIPLY:
        EACH(in[i] * a);
    case STEP_CLIP:
        EACH(in[i] < a ? a : (in[i] > b ? b : in[i]));
    default:
        EACH(rintf(in[i] / a + b));
    }
}

static void run_int64(const Step *step, int64_t *restrict out, const int64_t *restrict in, int64_t count) {
    int64_t a, b;
    cast_elements(&a, DTYPE_INT64, &step->a, DTYPE_FLOAT64, 1);
    cast_elements(&b, DTYPE_INT64, &step->b, DTYPE_FLOAT64, 1);
    switch (step->kind) {
    case STEP_ADD:
        EACH((int64_t)((uint64_t)in[i] + (uint64_t)a));
    case STEP_MULTIPLY:
        EACH((int64_t)((uint64_t)in[i] * (uint64_t)a));
    default:
        EACH(clamp64(in[i], a, b));
    }
}

static void run_one_hot(const Stage *stage, float *restrict out, const int64_t *restrict in,
                        const Chunk *chunk) {
    for (int64_t i = 0; i < chunk->count; i++)
        out[i] = (float)(in[i] == stage->hot[chunk->constants + i] ? stage->step.a : stage->step.b);
}

void arithmetic_run(const Stage *stage, void *out, const void *in, const Chunk *chunk) {
    const Step *step = &stage->step;
    if (step->kind == STEP_CAST) {
        cast_elements(out, step->to, in, step->from, chunk->count);
    } else if (step->kind == STEP_ONE_HOT) {
        run_one_hot(stage, out, in, chunk);
    } else if (step->from == DTYPE_UINT8) {
        Normalize job = {out,
                         in,
                         stage->mean + chunk->constants,
                         stage->scale + chunk->constants,
                         chunk->count,
                         chunk->bypass_cache};
        if (chunk->has_cycles)
            kernels.normalize_cycles(&job);
        else
            (step->to == DTYPE_BFLOAT16 ? kernels.normalize_to_bfloat16 : kernels.normalize_to_float32)(&job);
    } else if (step->from == DTYPE_FLOAT32) {
        run_float32(stage, out, in, chunk);
    } else {
        run_int64(step, out, in, chunk->count);
    }
}

Text arithmetic_describe(const Arithmetic *arithmetic) {
    static const char *const names[] = {"cast",     "pad",  "normalize", "add",
                                        "multiply", "clip", "quantize",  "one_hot"};
    Text text = {0};
    for (int i = 0; i < arithmetic->stage_count; i++) {
        const Step *step = &arithmetic->stages[i].step;
        text_append(&text, ", %s", names[step->kind]);
        if (step->from != step->to)
            text_append(&text, " %s to %s", dtype_name(step->from), dtype_name(step->to));
    }
    return text;
}
