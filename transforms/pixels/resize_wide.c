#include "transforms/pixels/resize_wide.h"

#include <math.h>

#include "transforms/kernels/cast.h"

typedef struct {
    DType dtype;
    int channels;
    int64_t in_length, out_length;               // of a row, in elements
    int64_t column_count, column_room, row_room; // the rooms are for one output's weights
    ResizeTaps *columns;
    double *column_weights, *row_weights;
    void *stored;           // a row in the sample's type, aligned
    double *input, *output; // a row each
    double *ring;           // `row_room` rows whose columns are resized
    int64_t *held;          // which those are
} Work;

static void *allocate(int64_t count, size_t size, Scratch *scratch, bool *ok, Error *error) {
    void *memory = *ok ? scratch_alloc(scratch, size_multiply(count, (int64_t)size), error) : NULL;
    *ok = memory != NULL;
    return memory;
}

static bool prepare(Work *work, const Resize *resize, const ResizePlan *plan, Scratch *scratch,
                    Error *error) {
    work->column_count = plan->filters[1].count;
    work->in_length = plan->in_count[1] * work->channels;
    work->out_length = work->column_count * work->channels;
    work->row_room = 2 * (int64_t)plan->filters[0].pairs;
    work->column_room = 2 * (int64_t)plan->filters[1].pairs;
    bool ok = true;
    work->columns = allocate(work->column_count, sizeof(ResizeTaps), scratch, &ok, error);
    work->column_weights =
        allocate(work->column_count * work->column_room, sizeof(double), scratch, &ok, error);
    work->row_weights = allocate(work->row_room, sizeof(double), scratch, &ok, error);
    work->stored =
        allocate(max64(work->in_length, work->out_length), dtype_size(work->dtype), scratch, &ok, error);
    work->input = allocate(work->in_length, sizeof(double), scratch, &ok, error);
    work->output = allocate(work->out_length, sizeof(double), scratch, &ok, error);
    work->ring =
        allocate(size_multiply(work->row_room, work->out_length), sizeof(double), scratch, &ok, error);
    work->held = allocate(work->row_room, sizeof(int64_t), scratch, &ok, error);
    if (!ok)
        return false;
    memset(work->held, -1, work->row_room * sizeof *work->held);
    for (int64_t x = 0; x < work->column_count; x++)
        work->columns[x] = resize_taps(resize, plan, 1, x, work->column_weights + x * work->column_room);
    return true;
}

// Into `work->stored`. It spoils `row`.
static void store(const Work *work, double *row) {
    if (dtype_is_float(work->dtype)) {
        // CPUs differ in the NaN that a sum gives.
        for (int64_t i = 0; i < work->out_length; i++)
            row[i] = isnan(row[i]) ? NAN : row[i];
    } else {
        for (int64_t i = 0; i < work->out_length; i++)
            row[i] += copysign(0.5, row[i]);
    }
    cast_elements(work->stored, work->dtype, row, DTYPE_FLOAT64, work->out_length);
}

static void add_weighted(double *restrict sums, const double *restrict in, double weight, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        sums[i] += in[i] * weight;
}

static void resize_row(const Work *work, double *out, const uint8_t *in) {
    memcpy(work->stored, in, work->in_length * dtype_size(work->dtype));
    cast_elements(work->input, DTYPE_FLOAT64, work->stored, work->dtype, work->in_length);
    for (int64_t x = 0; x < work->column_count; x++) {
        ResizeTaps taps = work->columns[x];
        const double *weights = work->column_weights + x * work->column_room;
        const double *first = work->input + taps.first * work->channels;
        int64_t step = (int64_t)taps.step * work->channels;
        for (int channel = 0; channel < work->channels; channel++) {
            double sum = 0;
            for (int64_t tap = 0; tap < taps.count; tap++)
                sum += first[tap * step + channel] * weights[tap];
            *out++ = sum;
        }
    }
}

bool resize_wide(const Resize *resize, const ResizePlan *plan, DType dtype, int channels, uint8_t *out,
                 const uint8_t *in, ptrdiff_t in_stride, Scratch *scratch, Error *error) {
    Work work = {dtype, channels};
    if (!prepare(&work, resize, plan, scratch, error))
        return false;
    size_t out_bytes = work.out_length * dtype_size(dtype);
    for (int y = 0; y < plan->filters[0].count; y++, out += out_bytes) {
        ResizeTaps taps = resize_taps(resize, plan, 0, y, work.row_weights);
        memset(work.output, 0, work.out_length * sizeof *work.output);
        for (int64_t tap = 0; tap < taps.count; tap++) {
            int64_t row = taps.first + tap * taps.step, place = row % work.row_room;
            double *line = work.ring + place * work.out_length;
            if (work.held[place] != row) {
                work.held[place] = row;
                resize_row(&work, line, in + row * in_stride);
                // Pillow rounds to the image's type between its passes, and TensorFlow does not.
                if (resize->antialias) {
                    store(&work, line);
                    cast_elements(line, DTYPE_FLOAT64, work.stored, dtype, work.out_length);
                }
            }
            add_weighted(work.output, line, work.row_weights[tap], work.out_length);
        }
        store(&work, work.output);
        memcpy(out, work.stored, out_bytes);
    }
    return true;
}
