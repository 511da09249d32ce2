#include "transforms/layout/pass.h"

#include "transforms/kernels/cast.h"

enum { PREFETCH_INTERVAL = 1024 };                            // bytes of input; longer bursts stall
enum { INTERLEAVE_PREFETCH_INTERVAL = 16 * NORMALIZE_CYCLE }; // whole cycles, and whole cache lines
enum { CHUNK_BYTES = CHUNK_ELEMENTS * sizeof(int64_t) };

// A larger output would only push the input out of the cache, and its reader is usually a DMA engine.
#define LARGEST_CACHED_OUTPUT (8 * MIB)

bool pass_plan(Pass *pass, const View *view, Error *error) {
    *pass = (Pass){.dtype = view->dtype,
                   .elements = shape_elements(&view->shape, 0),
                   .rows = view->rows,
                   .row_stride = view->row_stride,
                   .mixes_rows = view->mixes_rows};
    if (!gather_plan(&pass->gather, view, error) || !arithmetic_plan(&pass->arithmetic, view, error))
        return false;
    StridedDim dims[MAX_DIMS];
    memcpy(dims, view->dims, sizeof dims);
    int count = dims_simplify(dims, view->dim_count);
    pass->is_identity = view->step_count == 0 && !view->table && pass->elements == view->input_elements &&
                        (count == 0 || (count == 1 && dims[0].stride.offset == 1));
    pass->bypass_cache = pass->elements * dtype_size(pass->dtype) > LARGEST_CACHED_OUTPUT;
    pass->tile_count = dims_product(pass->gather.outer, pass->gather.outer_count) * pass->gather.tile_count;
    pass->scratch_bytes = pass->gather.buffer_bytes + 2 * CHUNK_BYTES;
    pass->memory = pass->gather.memory + pass->arithmetic.memory;
    return true;
}

void pass_destroy(Pass *pass) {
    gather_destroy(&pass->gather);
    arithmetic_destroy(&pass->arithmetic);
}

// A portion of a tile.
typedef struct {
    uint8_t *out;
    const uint8_t *in;
    int64_t first;       // within the period
    const PadSpan *span; // the first that does not end before it
} Portion;

static void fill_pads(const Gather *gather, const Stage *stage, uint8_t *elements, const Portion *portion,
                      int64_t count) {
    int64_t end = portion->first + count;
    for (const PadSpan *span = portion->span;
         span && span < gather->spans + gather->span_count && span->first < end; span++) {
        int64_t first = max64(span->first, portion->first);
        if (span->step == stage->number)
            cast_fill(elements + (first - portion->first) * dtype_size(stage->step.to), stage->step.to,
                      stage->step.a, min64(span->end, end) - first);
    }
}

static void copy_out(uint8_t *out, const uint8_t *in, int64_t size, bool bypass_cache) {
    if (bypass_cache)
        kernels.copy_out(out, in, size);
    else
        memcpy(out, in, size);
}

static void run_chunk(const Pass *pass, const Portion *portion, Chunk chunk, bool bypass_cache,
                      uint8_t *spare) {
    const Gather *gather = &pass->gather;
    const Stage *stages = pass->arithmetic.stages;
    const PadSpan *span = portion->span;
    bool has_pads =
        span && span < gather->spans + gather->span_count && span->first < portion->first + chunk.count;
    int count = pass->arithmetic.stage_count;
    while (count > 0 && stages[count - 1].step.kind == STEP_PAD && !has_pads)
        count--;
    // A tile with padding is never the input itself, so a pad may write to it.
    uint8_t *current = (uint8_t *)portion->in;
    for (int i = 0; i < count; i++) {
        if (stages[i].step.kind == STEP_PAD) {
            fill_pads(gather, &stages[i], current, portion, chunk.count);
            continue;
        }
        // Only the kernel that normalizes bytes can bypass the cache by itself.
        bool can_bypass = stages[i].step.kind == STEP_NORMALIZE && stages[i].step.from == DTYPE_UINT8;
        if (i == count - 1 && (can_bypass || !bypass_cache)) {
            chunk.bypass_cache = bypass_cache;
            arithmetic_run(&stages[i], portion->out, current, &chunk);
            return;
        }
        uint8_t *next = current == spare ? spare + CHUNK_BYTES : spare;
        arithmetic_run(&stages[i], next, current, &chunk);
        current = next;
    }
    copy_out(portion->out, current, chunk.count * dtype_size(pass->dtype), bypass_cache);
}

// Where a tile lies.
typedef struct {
    const Tile *tile;
    const uint8_t *period;
    int64_t base; // the output element where its period starts
} Spot;

static void run_tile(const Pass *pass, const Spot *spot, uint8_t *out, Prefetch *next, uint8_t *scratch) {
    const Gather *gather = &pass->gather;
    const Tile *tile = spot->tile;
    int width = dtype_size(pass->dtype);
    int64_t first = tile->first_line * gather->line_length, end = tile[1].first_line * gather->line_length;
    if (pass->arithmetic.stage_count == 0 && !pass->bypass_cache && gather_is_exact(gather)) {
        gather_tile(gather, tile, spot->period, out + (spot->base + first) * width);
        return;
    }
    int interval = gather->kind == GATHER_INTERLEAVE ? INTERLEAVE_PREFETCH_INTERVAL : PREFETCH_INTERVAL;
    int64_t most = next->rows_left ? interval / gather->width : end - first;
    Portion portion = {out + (spot->base + first) * width,
                       gather_tile(gather, tile, spot->period, scratch + 2 * CHUNK_BYTES), first,
                       gather->spans ? gather->spans + tile->first_span : NULL};
    while (portion.first < end) {
        Chunk chunk =
            arithmetic_chunk(&pass->arithmetic, spot->base + portion.first, min64(end - portion.first, most));
        gather_prefetch(next, chunk.count);
        run_chunk(pass, &portion, chunk, pass->bypass_cache, scratch);
        portion.out += chunk.count * width;
        portion.in += chunk.count * gather->width;
        portion.first += chunk.count;
        while (portion.span && portion.span < gather->spans + gather->span_count &&
               portion.span->end <= portion.first)
            portion.span++;
    }
}

static int64_t first_element(const Pass *pass, int64_t tile) {
    const Gather *gather = &pass->gather;
    return (tile / gather->tile_count * gather->line_count +
            gather->tiles[tile % gather->tile_count].first_line) *
           gather->line_length;
}

static void fill_invalid_rows(const Pass *pass, const PassData *data, int64_t first, int64_t end) {
    int64_t row = first / pass->row_stride % pass->rows, next = first - first % pass->row_stride;
    while (first < end) {
        bool valid = data->valid[row];
        do {
            next += pass->row_stride;
            row = row + 1 == pass->rows ? 0 : row + 1;
        } while (next < end && data->valid[row] == valid);
        if (!valid)
            cast_fill(data->out + first * dtype_size(pass->dtype), pass->dtype, data->fill,
                      min64(next, end) - first);
        first = next;
    }
}

void pass_run(const Pass *pass, const PassData *data, int64_t first_tile, int64_t end_tile,
              uint8_t *scratch) {
    const Gather *gather = &pass->gather;
    int64_t period = first_tile / gather->tile_count,
            period_elements = gather->line_count * gather->line_length;
    Odometer odometer;
    odometer_start(&odometer, gather->outer, gather->outer_count, (Counters){.offset = gather->origin},
                   period);
    Spot next = {&gather->tiles[first_tile % gather->tile_count],
                 data->in + odometer.at.offset * gather->width, period * period_elements};
    for (int64_t done = first_tile; done < end_tile; done++) {
        Spot spot = next;
        if (++next.tile == gather->tiles + gather->tile_count) {
            odometer_advance(&odometer);
            next = (Spot){gather->tiles, data->in + odometer.at.offset * gather->width,
                          next.base + period_elements};
        }
        Prefetch prefetch;
        gather_prefetch_start(&prefetch, gather, next.tile, next.period, pass->bypass_cache);
        run_tile(pass, &spot, data->out, &prefetch, scratch);
    }
    kernels.fence();
    if (data->valid && !pass->mixes_rows)
        fill_invalid_rows(pass, data, first_element(pass, first_tile), first_element(pass, end_tile));
}

Text pass_describe(const Pass *pass) {
    Text text = {0};
    if (pass->is_identity)
        text_append(&text, "0 passes: samples are written in place");
    else
        text_append(&text, "1 pass: %s%s; %s kernels", gather_describe(&pass->gather).chars,
                    arithmetic_describe(&pass->arithmetic).chars, cpu_level_names[kernels_level()]);
    return text;
}
