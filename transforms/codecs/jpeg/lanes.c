#include "transforms/codecs/jpeg/lanes.h"

enum {
    // All lanes together stay in the second-level cache.
    CAPACITY_SLOTS = 768,
    // A burst can end a block with every second symbol.
    OVERRUN_BLOCKS = HUFFMAN_BURST / 2 + 1,
    // Real DC values have 11 bits. A damaged block's is far beyond this.
    DC_LIMIT = 1 << 12,
};

int64_t lanes_capacity(const Lanes *lanes) {
    const Scan *scan = lanes->scan;
    return min64((int64_t)CAPACITY_SLOTS * BLOCK_AREA / scan->mcu_step, scan->mcus[0] * scan->mcus[1]);
}

static int64_t overrun_mcus(const Scan *scan) {
    return ceil_div(OVERRUN_BLOCKS, scan->block_count) + 1;
}

// A lane is between two MCUs when it has written the first one's last coefficient.
static int16_t *place_before(const Scan *scan, const Lane *lane, int64_t mcu) {
    return lane->blocks + (mcu - 1) * scan->mcu_step + (ptrdiff_t)scan->block_count * BLOCK_AREA - 1;
}

static int64_t mcus_before(const Scan *scan, const Lane *lane, const int16_t *place) {
    return (place - place_before(scan, lane, 0)) >> __builtin_ctzll(scan->mcu_step);
}

static bool allocate(Lanes *lanes, Lane *lane) {
    const Scan *scan = lanes->scan;
    int64_t capacity = lanes_capacity(lanes),
            points = capacity * scan->block_count * BLOCK_AREA / HUFFMAN_BURST + 3,
            bytes = (capacity + overrun_mcus(scan)) * scan->mcu_step * (int64_t)sizeof(int16_t);
    // The first place lies before the first MCU.
    uint8_t *memory = scratch_alloc(lanes->scratch, bytes + 2 * (int64_t)MCU_ALIGNMENT, lanes->error);
    lane->log =
        memory ? scratch_alloc(lanes->scratch, points * (int64_t)sizeof *lane->log, lanes->error) : NULL;
    if (!lane->log)
        return false;
    lane->blocks = (int16_t *)(memory + -(uintptr_t)memory % MCU_ALIGNMENT + MCU_ALIGNMENT);
    lane->state.last_log = lane->log + points - 1;
    return true;
}

static void zero_mcus(const Scan *scan, const Lane *lane, int64_t first, int64_t end) {
    if (first < end)
        memset(lane->blocks + first * scan->mcu_step, 0, (end - first) * scan->mcu_step * sizeof(int16_t));
}

bool lane_start(Lanes *lanes, Lane *lane, uint64_t position, uint64_t end_position, int64_t mcu_count) {
    const Scan *scan = lanes->scan;
    if (lane->blocks)
        zero_mcus(scan, lane, 0, lane_mcus(lanes, lane) + 1);
    else if (!allocate(lanes, lane))
        return false;
    mcu_count = min64(mcu_count, lanes_capacity(lanes));
    zero_mcus(scan, lane, lane->zeroed, mcu_count + overrun_mcus(scan));
    lane->zeroed = max64(lane->zeroed, mcu_count + overrun_mcus(scan));
    *lane->log = (HuffmanPoint){position, place_before(scan, lane, 0)};
    lane->state =
        (HuffmanLane){lane->log, lane->state.last_log, end_position, place_before(scan, lane, mcu_count)};
    return true;
}

bool lanes_run(const Lanes *lanes, Lane *first, int count) {
    HuffmanLane *running[HUFFMAN_LANES];
    int running_count = 0;
    for (Lane *lane = first; lane < first + count; lane++)
        if (!huffman_has_stopped(&lane->state))
            running[running_count++] = &lane->state;
    if (running_count > 0)
        kernels.jpeg.huffman_lanes(lanes->scan->codes, running, running_count);
    return running_count > 0;
}

int64_t lane_mcus(const Lanes *lanes, const Lane *lane) {
    return mcus_before(lanes->scan, lane, lane->state.log->place);
}

// The last point of the log that is past neither of these.
static HuffmanPoint last_point(const Lane *lane, uint64_t position, const int16_t *place) {
    const HuffmanPoint *low = lane->log;
    for (ptrdiff_t count = lane->state.log - low + 1; count > 1; count -= count / 2)
        low += ((low[count / 2].position <= position) & (low[count / 2].place <= place)) ? count / 2 : 0;
    return *low;
}

uint64_t lane_position_of(const Lanes *lanes, const Lane *lane, int64_t mcu) {
    const int16_t *place = place_before(lanes->scan, lane, mcu);
    HuffmanPoint point = last_point(lane, UINT64_MAX, place);
    while (point.place != place)
        huffman_skip(lanes->scan->codes, &point);
    return point.position;
}

int64_t lane_mcu_at(const Lanes *lanes, const Lane *lane, uint64_t position) {
    if (position > lane->state.log->position)
        return -1;
    HuffmanPoint point = last_point(lane, position, lane->state.log->place + BLOCK_AREA);
    while (point.position < position)
        huffman_skip(lanes->scan->codes, &point);
    int64_t mcu = mcus_before(lanes->scan, lane, point.place);
    return point.position == position && point.place == place_before(lanes->scan, lane, mcu) ? mcu : -1;
}

// Turns the DC differences into values.
static ALWAYS_INLINE bool add_up(int16_t *blocks, int64_t count, int luma_blocks, int block_count,
                                 int32_t *predictors) {
    int32_t sums[SCAN_MAX_COMPONENTS] = {predictors[0], predictors[1], predictors[2]};
    uint32_t all = 0;
    for (int64_t mcu = 0; mcu < count; mcu++, blocks += (ptrdiff_t)mcu_slots(block_count) * BLOCK_AREA) {
        for (ptrdiff_t block = 0; block < block_count; block++) {
            int32_t sum = sums[max64(block - luma_blocks + 1, 0)] += blocks[block * BLOCK_AREA];
            blocks[block * BLOCK_AREA] = (int16_t)sum;
            all |= (uint32_t)(sum + DC_LIMIT);
        }
    }
    memcpy(predictors, sums, sizeof sums);
    return all < 2 * DC_LIMIT;
}

static bool deliver(const Lanes *lanes, int16_t *blocks, int64_t count, Progress *progress) {
    int32_t *predictors = progress->predictors;
    int block_count = lanes->scan->block_count;
    bool ok = block_count == 1   ? add_up(blocks, count, 1, 1, predictors)
              : block_count == 3 ? add_up(blocks, count, 1, 3, predictors)
              : block_count == 4 ? add_up(blocks, count, 2, 4, predictors)
                                 : add_up(blocks, count, 4, 6, predictors);
    progress->mcu += count;
    return ok && (!lanes->planes || planes_add(lanes->planes, blocks, progress->mcu - count, count));
}

bool lane_deliver(const Lanes *lanes, const Lane *lane, int64_t first, int64_t count, Progress *progress) {
    const Scan *scan = lanes->scan;
    for (int64_t end = first + count, run = count; first < end; first += run) {
        if (lanes->marks) {
            int64_t width = scan_mcus_per_strip(scan), row = progress->mcu / scan->mcus[1],
                    column = progress->mcu % scan->mcus[1];
            run = min64(min64(end - first, width - column % width), scan->mcus[1] - column);
            Progress here = *progress;
            here.position = column % width == 0 ? lane_position_of(lanes, lane, first) : 0;
            if (column % width == 0 &&
                !mark_pack(&lanes->marks[row * scan_strips(scan) + column / width], &here))
                return false;
        }
        if (!deliver(lanes, lane->blocks + first * scan->mcu_step, run, progress))
            return false;
    }
    return true;
}

bool mark_pack(SeekMark *mark, const Progress *progress) {
    uint32_t all = 0;
    *mark = progress->position;
    for (int i = 0; i < SCAN_MAX_COMPONENTS; i++) {
        uint32_t biased = progress->predictors[i] + SEEK_DC_BIAS;
        all |= biased;
        *mark |= (SeekMark)biased << (SEEK_POSITION_BITS + i * SEEK_DC_BITS);
    }
    return all < 1 << SEEK_DC_BITS;
}

Progress mark_unpack(SeekMark mark, int64_t mcu) {
    Progress progress = {mark & (((SeekMark)1 << SEEK_POSITION_BITS) - 1), mcu};
    for (int i = 0; i < SCAN_MAX_COMPONENTS; i++)
        progress.predictors[i] =
            (int32_t)(mark >> (SEEK_POSITION_BITS + i * SEEK_DC_BITS) & ((1 << SEEK_DC_BITS) - 1)) -
            SEEK_DC_BIAS;
    return progress;
}
