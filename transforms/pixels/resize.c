#include "transforms/pixels/resize.h"

#include <math.h>
#include <string.h>

// TensorFlow looks its cubic weights up in a table of this many steps.
enum { TENSORFLOW_CUBIC_STEPS = 1024 };
// Beyond this, the lanes' tables would push the rows out of the cache.
enum { MAX_LANE_COLUMNS = 2048 };
enum { ROWS_AHEAD = 4 };

enum { LANCZOS_LOBES = 3 };

// sinc(x) * sinc(x / 3), from one sine by the formula for a triple angle. That sine is a series, since libm's
// differs between machines.
static double lanczos(double x) {
    if (x == 0 || x >= LANCZOS_LOBES)
        return x == 0;
    double third = x * (M_PI / 3), angle = fmin(x, 3 - x) * (M_PI / 3), sine = 1;
    for (int term = 22; term > 0; term -= 2)
        sine = 1 - sine * (angle * angle / (term * (term + 1)));
    sine *= angle;
    return (3 - 4 * sine * sine) * sine * sine / (3 * third * third);
}

static double kernel_weight(ResizeMethod method, double distance) {
    const double a = -0.5;
    double x = fabs(distance);
    if (method == RESIZE_LANCZOS)
        return lanczos(x);
    if (method == RESIZE_BILINEAR)
        return x < 1 ? 1 - x : 0;
    if (x < 1)
        return ((a + 2) * x - (a + 3)) * x * x + 1;
    return x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
}

typedef struct {
    double center;
    int64_t first, end;
} Taps;

static double axis_scale(const ResizeAxis *axis) {
    return (double)axis->in_size / (double)axis->out_size;
}

static double axis_blur(const Resize *resize, const ResizeAxis *axis) {
    return resize->antialias && axis_scale(axis) > 1 ? axis_scale(axis) : 1;
}

static Taps taps_of(const Resize *resize, const ResizeAxis *axis, int64_t index) {
    int64_t output = axis->first + index * axis->direction;
    double center = ((double)output + 0.5) * axis_scale(axis);
    if (resize->method == RESIZE_AREA)
        return (Taps){center, output * axis->in_size / axis->out_size,
                      ceil_div((output + 1) * axis->in_size, axis->out_size)};
    int radius = resize->method == RESIZE_LANCZOS ? LANCZOS_LOBES : resize->method == RESIZE_BICUBIC ? 2 : 1;
    double support = radius * axis_blur(resize, axis);
    if (!resize->antialias && resize->method == RESIZE_BICUBIC)
        center = rint(center * TENSORFLOW_CUBIC_STEPS) / TENSORFLOW_CUBIC_STEPS;
    return (Taps){center, max64((int64_t)(center - support + 0.5), 0),
                  min64((int64_t)(center + support + 0.5), axis->in_size)};
}

// Where an element of the input lies in memory.
static int64_t stored_index(const ResizeAxis *axis, int64_t index) {
    return axis->is_mirrored ? axis->in_size - 1 - index : index;
}

// Pillow adds the step up instead of multiplying, and that decides the ties.
static void plan_nearest(int32_t *first, const ResizeAxis *axis) {
    double step = axis_scale(axis), position = step / 2;
    for (int64_t output = 0; output < axis->out_size; output++) {
        int64_t index = (output - axis->first) * axis->direction;
        if (index >= 0 && index < axis->count)
            first[index] = (int32_t)stored_index(axis, min64((int64_t)position, axis->in_size - 1));
        position += step;
    }
}

// How much of the input `at` lies under the output.
static double overlap(const ResizeAxis *axis, Taps taps, int64_t at) {
    double half = axis_scale(axis) / 2;
    return fmin((double)at + 1, taps.center + half) - fmax((double)at, taps.center - half);
}

// They add up to one.
static void weigh(const Resize *resize, const ResizeAxis *axis, Taps taps, double *weights) {
    double sharpness = 1 / axis_blur(resize, axis), total = 0;
    for (int64_t at = taps.first; at < taps.end; at++)
        total += weights[at - taps.first] =
            resize->method == RESIZE_AREA
                ? overlap(axis, taps, at)
                : kernel_weight(resize->method, ((double)at - taps.center + 0.5) * sharpness);
    for (int64_t i = 0; i < taps.end - taps.first; i++)
        weights[i] /= total;
}

ResizeTaps resize_taps(const Resize *resize, const ResizePlan *plan, int axis, int64_t output,
                       double *weights) {
    const ResizeAxis *along = &resize->axes[axis];
    Taps taps = taps_of(resize, along, output);
    // Even without weight, a neighbour would pass its NaN on.
    if (along->in_size == along->out_size)
        taps = (Taps){taps.center, (int64_t)taps.center, (int64_t)taps.center + 1};
    weigh(resize, along, taps, weights);
    return (ResizeTaps){stored_index(along, taps.first) - plan->in_first[axis], taps.end - taps.first,
                        along->is_mirrored ? -1 : 1};
}

static bool plan_weights(Filter *filter, int32_t *first, const Resize *resize, const ResizeAxis *axis,
                         int64_t *in_end, Scratch *scratch, Error *error) {
    int64_t widest = 1;
    for (int i = 0; i < filter->count; i++) {
        Taps taps = taps_of(resize, axis, i);
        widest = max64(widest, taps.end - taps.first);
        *in_end = max64(*in_end, axis->is_mirrored ? axis->in_size - taps.first : taps.end);
    }
    filter->pairs = (int)ceil_div(widest, 2);
    int64_t entries = (int64_t)filter->pairs * filter->pitch * 2;
    int16_t *high = scratch_alloc(scratch, 2 * entries * (int64_t)sizeof *high, error);
    double *weights = high ? scratch_alloc(scratch, widest * (int64_t)sizeof *weights, error) : NULL;
    if (!weights)
        return false;
    int16_t *low = (int16_t *)memset(high, 0, 2 * entries * sizeof *high) + entries;
    for (int i = 0; i < filter->count; i++) {
        Taps taps = taps_of(resize, axis, i);
        weigh(resize, axis, taps, weights);
        // Near the end the taps start early, with no weight, so that they all stay inside the input.
        first[i] =
            (int32_t)min64(axis->is_mirrored ? axis->in_size - taps.end : taps.first, *in_end - widest);
        double carried = 0;
        for (int64_t at = taps.first; at < taps.end; at++) {
            double scaled = weights[at - taps.first] * (1 << FILTER_BITS) + carried;
            int32_t weight = (int32_t)(scaled + copysign(0.5, scaled));
            int64_t tap = stored_index(axis, at) - first[i],
                    index = (tap / 2 * filter->pitch + i) * 2 + tap % 2;
            high[index] = (int16_t)((weight + (1 << (FILTER_LOW_BITS - 1))) >> FILTER_LOW_BITS);
            low[index] = (int16_t)(weight - high[index] * (1 << FILTER_LOW_BITS));
            // An area has many equal weights, whose errors would add up and change the brightness.
            if (resize->method == RESIZE_AREA)
                carried = scaled - high[index] * (1 << FILTER_LOW_BITS);
        }
    }
    filter->high = high;
    filter->low = resize->antialias ? low : NULL;
    return true;
}

bool resize_plan(ResizePlan *plan, const Resize *resize, Scratch *scratch, Error *error) {
    plan->method = resize->method;
    for (int i = 0; i < 2; i++) {
        const ResizeAxis *axis = &resize->axes[i];
        Filter *filter = &plan->filters[i];
        *filter = (Filter){.count = (int)axis->count, .pitch = (int)round_up(axis->count, FILTER_GROUP)};
        int32_t *first = scratch_alloc(scratch, filter->pitch * (int64_t)sizeof *first, error);
        if (!first)
            return false;
        filter->first = memset(first, 0, filter->pitch * sizeof *first);
        int64_t in_end = 0;
        if (resize->method == RESIZE_NEAREST) {
            plan_nearest(first, axis);
            in_end = max64(first[0], first[filter->count - 1]) + 1;
        } else if (!plan_weights(filter, first, resize, axis, &in_end, scratch, error)) {
            return false;
        }
        plan->in_first[i] = min64(first[0], first[filter->count - 1]);
        plan->in_count[i] = in_end - plan->in_first[i];
        for (int output = 0; output < filter->count; output++)
            first[output] -= (int32_t)plan->in_first[i];
    }
    return true;
}

static ALWAYS_INLINE void run_nearest(const ResizePlan *plan, uint8_t *out, const uint8_t *in,
                                      ptrdiff_t in_stride, ptrdiff_t pixel_bytes) {
    const Filter *rows = &plan->filters[0], *columns = &plan->filters[1];
    for (int y = 0; y < rows->count; y++)
        for (int x = 0; x < columns->count; x++, out += pixel_bytes)
            memcpy(out, in + rows->first[y] * in_stride + columns->first[x] * pixel_bytes, pixel_bytes);
}

// Returns false if some lane's taps lie too far apart.
static ALWAYS_INLINE bool place_lanes(int32_t *first, uint8_t *picks, const Filter *columns, int channels,
                                      int pitch) {
    int last = columns->count * channels - 1, widest = 0;
    for (int x = 0; x < pitch; x += LANE_ELEMENTS) {
        int32_t taps[LANE_ELEMENTS], least = INT32_MAX;
        for (int i = 0; i < LANE_ELEMENTS; i++) {
            unsigned element = min64(x + i, last);
            taps[i] = (int32_t)(columns->first[element / channels] * channels + element % channels);
            least = (int32_t)min64(least, taps[i]);
        }
        *first++ = least;
        for (int i = 0; i < LANE_ELEMENTS; i++, picks += 4) {
            int tap = taps[i] - least;
            memcpy(picks, (uint8_t[]){tap, LANE_SKIP, tap + channels, LANE_SKIP}, 4);
            widest |= tap + channels;
        }
    }
    return widest < LANE_BYTES;
}

static ALWAYS_INLINE int16_t *repeat_weights(int16_t *out, const int16_t *weights, const Filter *columns,
                                             int channels) {
    for (ptrdiff_t i = 0; weights && i < (ptrdiff_t)columns->pairs * columns->pitch; i++)
        for (int channel = 0; channel < channels; channel++)
            memcpy(out + 2 * (i * channels + channel), weights + 2 * i, 2 * sizeof *out);
    return weights ? out : NULL;
}

// Leaves `lanes` without picks if the columns do not fit them.
static ALWAYS_INLINE bool plan_lanes(LaneFilter *lanes, const Filter *columns, int channels, Scratch *scratch,
                                     Error *error) {
    *lanes = (LaneFilter){0};
    if (channels > LANE_ELEMENTS || columns->pitch > MAX_LANE_COLUMNS)
        return true;
    int pitch = columns->pitch * channels;
    int32_t *first = scratch_alloc(scratch, pitch / LANE_ELEMENTS * (int64_t)sizeof *first, error);
    uint8_t *picks = first ? scratch_alloc(scratch, 4 * (int64_t)pitch, error) : NULL;
    if (!picks || !place_lanes(first, picks, columns, channels, pitch))
        return picks != NULL;
    int64_t entries = 2 * (int64_t)columns->pairs * pitch;
    int16_t *weights = scratch_alloc(scratch, 2 * entries * (int64_t)sizeof *weights, error);
    if (weights)
        *lanes = (LaneFilter){{columns->count * channels, columns->pairs, pitch, first,
                               repeat_weights(weights, columns->high, columns, channels),
                               repeat_weights(weights + entries, columns->low, columns, channels)},
                              picks,
                              2 * channels};
    return weights != NULL;
}

static void resize_row(int16_t *out, const uint8_t *in, const Filter *columns, const LaneFilter *lanes,
                       int channels) {
    if (lanes->picks)
        kernels.resize_lanes(out, in, lanes);
    else if (channels == 3)
        kernels.resize_row(out, in, columns);
    else
        kernels_resize_row_plain(out, in, columns, channels);
}

static ALWAYS_INLINE void prefetch(const uint8_t *bytes, int64_t size) {
    for (int64_t at = 0; at < size; at += CACHE_LINE)
        __builtin_prefetch(bytes + at);
}

// Keeps only as many horizontally resized rows as one output row needs, so they stay in the cache.
static bool run_filters(const ResizePlan *plan, uint8_t *out, const uint8_t *in, ptrdiff_t in_stride,
                        int channels, Scratch *scratch, Error *error) {
    const Filter *rows = &plan->filters[0], *columns = &plan->filters[1];
    int64_t taps = 2 * (int64_t)rows->pairs, pitch = (int64_t)columns->pitch * channels + KERNEL_SLACK;
    int16_t *ring = scratch_alloc(scratch, taps * pitch * (int64_t)sizeof *ring, error);
    int64_t *held = ring ? scratch_alloc(scratch, taps * (int64_t)sizeof *held, error) : NULL;
    const int16_t **inputs = held ? scratch_alloc(scratch, taps * (int64_t)sizeof *inputs, error) : NULL;
    LaneFilter lanes;
    if (!inputs || !(channels == 3 ? plan_lanes(&lanes, columns, 3, scratch, error)
                                   : plan_lanes(&lanes, columns, channels, scratch, error)))
        return false;
    memset(held, -1, taps * sizeof *held);
    ptrdiff_t out_stride = (ptrdiff_t)columns->count * channels;
    for (int y = 0; y < rows->count; y++, out += out_stride) {
        for (int tap = 0; tap < taps; tap++) {
            int64_t row = min64(rows->first[y] + tap, plan->in_count[0] - 1), place = row % taps;
            int16_t *line = ring + place * pitch;
            if (held[place] != row) {
                // A cached image and the staged row are both far from the CPU, and the rows are short.
                prefetch(in + min64(row + ROWS_AHEAD, plan->in_count[0] - 1) * in_stride,
                         plan->in_count[1] * channels);
                resize_row(line, in + row * in_stride, columns, &lanes, channels);
            }
            held[place] = row;
            inputs[tap] = line;
        }
        if (y + ROWS_AHEAD < rows->count)
            prefetch(out + ROWS_AHEAD * out_stride, out_stride);
        kernels.resize_column(out, inputs, columns->count * channels, rows, y);
    }
    return true;
}

bool resize_run(const ResizePlan *plan, uint8_t *out, const uint8_t *in, ptrdiff_t in_stride, int pixel_bytes,
                Scratch *scratch, Error *error) {
    if (plan->method != RESIZE_NEAREST)
        return run_filters(plan, out, in, in_stride, pixel_bytes, scratch, error);
    if (pixel_bytes == 1)
        run_nearest(plan, out, in, in_stride, 1);
    else if (pixel_bytes == 3)
        run_nearest(plan, out, in, in_stride, 3);
    else
        run_nearest(plan, out, in, in_stride, pixel_bytes);
    return true;
}
