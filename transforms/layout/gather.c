#include "transforms/layout/gather.h"

#include <stdlib.h>
#include <string.h>

enum {
    SHORTEST_STRIDED_LINE = 8, // a shorter one is listed element by element
    TILE_BYTES = 4096,
    INTERLEAVED_LINE_BYTES = 12288,
    FEWEST_INTERLEAVED_RUNS = 16, // of a row
    PERIOD_TILES = 4,
    TRANSPOSE_TILE_BYTES = 384 * 1024,
    TRANSPOSE_TILE_LINES = 1536,
    LONGEST_TRANSPOSED_LINE = 65536,
    TILE_ALIGNMENT = 32, // lines; keeps the output aligned for stores that bypass the cache
};

// Splits the last dim so that its inner part is the largest divisor up to `limit`.
static int split_last(StridedDim *dims, int count, int64_t limit) {
    StridedDim *last = &dims[count - 1];
    int64_t inner = min64(limit, last->size);
    while (last->size % inner != 0)
        inner--;
    last[1] = (StridedDim){inner, last->stride};
    *last = (StridedDim){last->size / inner, {last->stride.offset * inner, 0, last->stride.index * inner}};
    return count + 1;
}

static int64_t lines_per_tile(const Gather *gather) {
    int64_t line_bytes = gather->line_length * gather->width;
    int64_t lines = gather->kind == GATHER_TRANSPOSE
                        ? clamp64(TRANSPOSE_TILE_BYTES / line_bytes, WINDOW_BYTES, TRANSPOSE_TILE_LINES)
                        : max64(TILE_BYTES / line_bytes, 1);
    return lines > TILE_ALIGNMENT ? lines - lines % TILE_ALIGNMENT : lines;
}

// Takes the line off the end of the dims.
static int choose_line(Gather *gather, StridedDim *dims, int count, bool may_transpose) {
    StridedDim last = count ? dims[count - 1] : (StridedDim){1, {.offset = 1}};
    int64_t stride = last.stride.offset;
    gather->kind = GATHER_RUNS;
    gather->line_length = gather->line_stride = 1;
    if (count == 0 || last.stride.index || (stride != 1 && last.size < SHORTEST_STRIDED_LINE))
        return count;
    if (stride != 1)
        gather->kind = may_transpose && llabs(stride) > PICK_MAX_STRIDE ? GATHER_TRANSPOSE : GATHER_PICK;
    count = split_last(
        dims, count, gather->kind == GATHER_TRANSPOSE ? LONGEST_TRANSPOSED_LINE : TILE_BYTES / gather->width);
    gather->line_length = dims[count - 1].size;
    gather->line_stride = stride;
    return count - 1;
}

// Makes one line of many short runs, if a dim further out goes on where each of them ends.
static int choose_interleave(Gather *gather, StridedDim *dims, int count) {
    int64_t run = gather->line_length, size = run * gather->width, rows = 1, reach = 0;
    if (gather->kind != GATHER_RUNS || size < 2 || size > KERNEL_SLACK)
        return count;
    int along = count - 1;
    for (; along >= 0 && !dims[along].stride.index && dims[along].stride.offset != run; along--) {
        rows *= dims[along].size;
        reach += llabs(dims[along].stride.offset) * (dims[along].size - 1) * gather->width;
    }
    if (along < 0 || dims[along].stride.index || rows < 2 || rows > INTERLEAVE_MAX_ROWS ||
        reach > INT32_MAX / 2)
        return count;
    StridedDim parts[2];
    parts[0] = dims[along];
    split_last(parts, 1, INTERLEAVED_LINE_BYTES / (rows * size));
    if (parts[1].size < FEWEST_INTERLEAVED_RUNS)
        return count;
    Odometer odometer;
    odometer_start(&odometer, dims + along + 1, count - along - 1, (Counters){0}, 0);
    for (int64_t row = 0; row < rows; row++, odometer_advance(&odometer))
        gather->rows[row] = (int32_t)(odometer.at.offset * gather->width);
    gather->kind = GATHER_INTERLEAVE;
    gather->row_count = rows;
    gather->run_length = run;
    gather->line_length = parts[1].size * rows * run;
    dims[along] = parts[0];
    return along + 1;
}

// Moves dims into the period until it fills some tiles and no other dim uses the table.
static int choose_period(Gather *gather, StridedDim *dims, int count, StridedDim *period) {
    int first_tabled = 0, taken = 0;
    while (first_tabled < count && !dims[first_tabled].stride.index)
        first_tabled++;
    int64_t wanted = lines_per_tile(gather) * PERIOD_TILES;
    gather->line_count = 1;
    while (count > first_tabled || (count > 0 && gather->line_count < wanted)) {
        bool is_enough =
            count <= first_tabled && gather->line_count * dims[count - 1].size > PERIOD_TILES * wanted;
        if (is_enough)
            count = split_last(dims, count, PERIOD_TILES * wanted / gather->line_count);
        memmove(period + 1, period, taken++ * sizeof *period);
        period[0] = dims[--count];
        gather->line_count *= period[0].size;
        if (is_enough)
            break;
    }
    memcpy(gather->outer, dims, count * sizeof *dims);
    gather->outer_count = count;
    return taken;
}

static bool list_lines(Gather *gather, const View *view, const StridedDim *period, int dim_count,
                       Error *error) {
    Odometer odometer;
    int64_t capacity = 0;
    odometer_start(&odometer, period, dim_count, (Counters){.index = view->origin.index}, 0);
    for (int64_t line = 0; line < gather->line_count; line++, odometer_advance(&odometer)) {
        TableEntry entry = view_resolve(view, odometer.at);
        int64_t offset = entry.offset * gather->width, first = line * gather->line_length;
        if (llabs(offset) > INT32_MAX - KERNEL_SLACK)
            return REFUSE(error, "this layout needs blocks of less than 2 GiB; use more blocks");
        gather->offsets[line] = (int32_t)offset;
        if (!entry.pad)
            continue;
        PadSpan *last = gather->span_count ? &gather->spans[gather->span_count - 1] : NULL;
        if (last && last->end == first && last->step == entry.pad - 1) {
            last->end += gather->line_length;
            continue;
        }
        if (!gather->spans || gather->span_count == capacity) {
            capacity = 2 * capacity + 64;
            PadSpan *larger = realloc(gather->spans, capacity * sizeof *larger);
            if (!larger)
                return FAIL_NO_MEMORY(error);
            gather->spans = larger;
        }
        gather->spans[gather->span_count++] = (PadSpan){first, first + gather->line_length, entry.pad - 1};
    }
    gather->memory += capacity * (int64_t)sizeof(PadSpan);
    return true;
}

static void cut_tiles(Gather *gather, int64_t tile_lines) {
    int64_t span = 0, line_bytes = gather->line_length * gather->width;
    for (int64_t i = 0; i <= gather->tile_count; i++) {
        int64_t first = min64(i * tile_lines, gather->line_count),
                end = min64(first + tile_lines, gather->line_count);
        while (span < gather->span_count && gather->spans[span].end <= first * gather->line_length)
            span++;
        bool has_pads = span < gather->span_count && gather->spans[span].first < end * gather->line_length;
        bool is_contiguous = gather->kind == GATHER_RUNS && !has_pads;
        for (int64_t line = first + 1; line < end && is_contiguous; line++)
            is_contiguous = gather->offsets[line] == gather->offsets[line - 1] + line_bytes;
        gather->tiles[i] = (Tile){.first_line = first, .first_span = span, .is_contiguous = is_contiguous};
    }
}

typedef struct {
    int32_t source, target;
} Move;

static int compare_moves(const void *left, const void *right) {
    const Move *a = left, *b = right;
    if (a->source != b->source)
        return a->source < b->source ? -1 : 1;
    return a->target - b->target;
}

// The lines of a tile that padding does not overwrite, in the input's order.
static int sorted_moves(const Gather *gather, const Tile *tile, Move *moves) {
    int count = 0;
    int64_t span = tile->first_span;
    for (int64_t line = tile->first_line; line < tile[1].first_line; line++) {
        int64_t element = line * gather->line_length;
        while (span < gather->span_count && gather->spans[span].end <= element)
            span++;
        if (span == gather->span_count || gather->spans[span].first > element)
            moves[count++] = (Move){gather->offsets[line], (int32_t)((line - tile->first_line) *
                                                                     gather->line_length * gather->width)};
    }
    qsort(moves, count, sizeof *moves, compare_moves);
    return count;
}

// Returns how many windows there are, and writes them if there is room.
static int64_t group_windows(Gather *gather, int32_t discard) {
    Move moves[TRANSPOSE_TILE_LINES];
    int64_t count = 0;
    for (Tile *tile = gather->tiles; tile < gather->tiles + gather->tile_count; tile++) {
        tile->first_window = count;
        int move_count = sorted_moves(gather, tile, moves);
        for (int i = 0; i < move_count; count++) {
            Window window = {.source = moves[i].source};
            for (int lane = 0; lane < WINDOW_BYTES / gather->width; lane++) {
                bool is_wanted = i < move_count && moves[i].source == window.source + lane * gather->width;
                window.targets[lane] = is_wanted ? moves[i++].target : discard;
            }
            if (gather->windows)
                gather->windows[count] = window;
        }
    }
    gather->tiles[gather->tile_count].first_window = count;
    return count;
}

static bool plan(Gather *gather, const View *view, bool may_transpose, Error *error) {
    *gather = (Gather){.width = dtype_size(view->input_dtype), .origin = view->origin.offset};
    StridedDim dims[MAX_DIMS], period[MAX_DIMS];
    for (int i = 0; i < view->dim_count; i++) {
        dims[i] = view->dims[i];
        dims[i].stride.channel = 0;
    }
    int count = choose_line(gather, dims, dims_simplify(dims, view->dim_count), may_transpose);
    count = choose_interleave(gather, dims, dims_simplify(dims, count));
    int period_count = choose_period(gather, dims, dims_simplify(dims, count), period);

    int64_t tile_lines = min64(lines_per_tile(gather), gather->line_count),
            line_bytes = gather->line_length * gather->width;
    gather->tile_count = ceil_div(gather->line_count, tile_lines);
    // One more line takes the parts of a window that nothing wants.
    gather->buffer_bytes = round_up((tile_lines + 1) * line_bytes + KERNEL_SLACK, 64);
    gather->memory =
        size_multiply(gather->line_count, sizeof(int32_t)) + gather->tile_count * (int64_t)sizeof(Tile);
    if (gather->memory > view->memory_limit)
        return FAIL(error, ERROR_MEMORY, "the layout's plan takes %s, more than memory_limit",
                    text_size(gather->memory).chars);
    gather->offsets = calloc(gather->line_count, sizeof(int32_t));
    gather->tiles = calloc(gather->tile_count + 1, sizeof(Tile));
    if (!gather->offsets || !gather->tiles)
        return FAIL_NO_MEMORY(error);
    if (!list_lines(gather, view, period, period_count, error))
        return false;
    cut_tiles(gather, tile_lines);
    if (gather->kind != GATHER_TRANSPOSE)
        return true;

    int32_t discard = (int32_t)(tile_lines * line_bytes);
    int64_t window_count = group_windows(gather, discard);
    if (window_count * 2 > gather->line_count) { // too few lines are neighbours for a transpose to pay
        gather_destroy(gather);
        return plan(gather, view, false, error);
    }
    gather->memory += window_count * (int64_t)sizeof(Window);
    gather->windows = calloc(window_count + 1, sizeof(Window));
    if (!gather->windows)
        return FAIL_NO_MEMORY(error);
    group_windows(gather, discard);
    return true;
}

bool gather_plan(Gather *gather, const View *view, Error *error) {
    return plan(gather, view, true, error);
}

void gather_destroy(Gather *gather) {
    free(gather->offsets);
    free(gather->windows);
    free(gather->spans);
    free(gather->tiles);
    *gather = (Gather){0};
}

const uint8_t *gather_tile(const Gather *gather, const Tile *tile, const uint8_t *period, uint8_t *buffer) {
    const int32_t *offsets = gather->offsets + tile->first_line;
    int64_t count = tile[1].first_line - tile->first_line, line_bytes = gather->line_length * gather->width;
    if (tile->is_contiguous)
        return period + offsets[0];
    if (gather->kind == GATHER_RUNS) {
        kernels.copy_runs(buffer, period, offsets, count, line_bytes);
    } else if (gather->kind == GATHER_PICK) {
        for (int64_t i = 0; i < count; i++)
            kernels.pick(buffer + i * line_bytes, period + offsets[i], gather->line_length,
                         gather->line_stride, gather->width);
    } else if (gather->kind == GATHER_INTERLEAVE) {
        Interleave job = {.rows = gather->rows,
                          .row_count = gather->row_count,
                          .count = gather->line_length / (gather->row_count * gather->run_length),
                          .size = gather->run_length * gather->width};
        for (int64_t i = 0; i < count; i++) {
            job.out = buffer + i * line_bytes;
            job.in = period + offsets[i];
            kernels.interleave(&job);
        }
    } else {
        kernels.transpose[__builtin_ctz(gather->width)](
            &(Transpose){buffer, period, gather->windows + tile->first_window,
                         (int)(tile[1].first_window - tile->first_window), (int)gather->line_length,
                         gather->line_stride * gather->width});
    }
    return buffer;
}

// The pattern of one line, for each line of the tile. Its lines nearly always lie evenly apart.
static void prefetch_interleaved(Prefetch *prefetch, const Gather *gather, const Tile *tile,
                                 const uint8_t *period) {
    const int32_t *offsets = gather->offsets + tile->first_line;
    int64_t lines = tile[1].first_line - tile->first_line,
            row_bytes = gather->line_length * gather->width / gather->row_count;
    int count = 0;
    for (int64_t row = 0; row < gather->row_count; row++)
        for (int32_t at = 0; at < row_bytes && count < PREFETCH_MAX_LINES; at += CACHE_LINE)
            prefetch->lines[count++] = gather->rows[row] + at;
    prefetch->row = period + offsets[0];
    prefetch->row_stride = lines > 1 ? (int64_t)offsets[1] - offsets[0] : 0;
    prefetch->rows_left = lines;
    prefetch->line_count = count;
    prefetch->next_line = 0;
    prefetch->share = ceil_div(count * 1024, gather->line_length);
}

void gather_prefetch_start(Prefetch *prefetch, const Gather *gather, const Tile *tile, const uint8_t *period,
                           bool is_large) {
    if (gather->kind == GATHER_INTERLEAVE && is_large) {
        prefetch_interleaved(prefetch, gather, tile, period);
        return;
    }
    int count = 0;
    for (int64_t i = tile->first_window; i < tile[1].first_window && count + 2 <= PREFETCH_MAX_LINES; i++) {
        for (int byte = 0; byte < WINDOW_BYTES; byte += WINDOW_BYTES - 1) {
            int32_t offset = gather->windows[i].source + byte;
            if (count == 0 || (uintptr_t)(period + offset) / CACHE_LINE >
                                  (uintptr_t)(period + prefetch->lines[count - 1]) / CACHE_LINE)
                prefetch->lines[count++] = offset;
        }
    }
    prefetch->row = period;
    prefetch->row_stride = gather->line_stride * gather->width;
    prefetch->rows_left = count ? gather->line_length : 0;
    prefetch->line_count = count;
    prefetch->next_line = 0;
    prefetch->share = count ? ceil_div(count * 1024, tile[1].first_line - tile->first_line) : 0;
}

Text gather_describe(const Gather *gather) {
    static const char *const names[] = {"runs", "pick", "transpose", "interleave"};
    Text text = {0};
    text_append(&text, "%s x%d ", names[gather->kind], gather->width * 8);
    if (gather->kind == GATHER_INTERLEAVE)
        text_append(&text, "(%" PRId64 " rows, runs of %" PRId64 ")", gather->row_count, gather->run_length);
    else
        text_append(&text, "(lines of %" PRId64 ")", gather->line_length);
    return text;
}
