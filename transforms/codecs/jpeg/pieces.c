#include "transforms/codecs/jpeg/pieces.h"

enum {
    OVERLAP_BITS = 8 * 96,
    // Below this, the overlap costs more than the lanes gain.
    SHORTEST_PIECE_BITS = 8 * 256,
    // A piece is planned to fill this much of its lane, since the bits of an MCU vary.
    PLANNED_PERCENT = 60,
};

typedef struct {
    Lanes *lanes;
    Progress progress;
    int64_t mcu_count;
    int64_t end_position; // of the data
    double bits_per_mcu;  // lately
} Decoding;

// Returns how many lanes it has started, or 0.
static int start_round(Decoding *decoding) {
    Lanes *lanes = decoding->lanes;
    const Progress *progress = &decoding->progress;
    int64_t first = (int64_t)progress->position, wanted = decoding->mcu_count - progress->mcu,
            in_image = lanes->scan->mcus[0] * lanes->scan->mcus[1] - progress->mcu,
            left = decoding->end_position - first,
            needed = wanted == in_image
                         ? left
                         : min64((int64_t)(decoding->bits_per_mcu * (double)wanted * 1.02), left),
            longest =
                (int64_t)(decoding->bits_per_mcu * (double)lanes_capacity(lanes) * PLANNED_PERCENT / 100);
    int count = (int)clamp64(needed / SHORTEST_PIECE_BITS, 1, HUFFMAN_LANES);
    // Rounds of one size leave no short one at the end.
    int64_t rounds = max64(ceil_div(needed, count * max64(longest, SHORTEST_PIECE_BITS)), 1),
            piece = ceil_div(needed, rounds * count),
            overlap = OVERLAP_BITS + (int64_t)decoding->bits_per_mcu;
    for (int i = 0; i < count; i++) {
        int64_t start = first + i * piece,
                end = count == 1 ? decoding->end_position : start + piece + overlap;
        if (!lane_start(lanes, &lanes->at[i], start, min64(end, decoding->end_position), wanted))
            return 0;
    }
    return count;
}

// Lets a lane run on alone for a little. False if it cannot.
static bool extend(const Decoding *decoding, Lane *lane) {
    lane->state.end_position =
        min64((int64_t)lane->state.log->position + OVERLAP_BITS, decoding->end_position);
    return lanes_run(decoding->lanes, lane, 1);
}

// Delivers a lane that is right from its MCU `*first` on. If the next lane can take over, `*first` becomes
// the MCU from which that one is right, and otherwise -1.
static bool deliver_and_join(Decoding *decoding, Lane *lane, const Lane *next, int64_t *first) {
    const Lanes *lanes = decoding->lanes;
    Progress *progress = &decoding->progress;
    int64_t last = *first + decoding->mcu_count - progress->mcu, end, joined;
    do {
        end = min64(lane_mcus(lanes, lane), last);
        progress->position = lane_position_of(lanes, lane, end);
        joined = next ? lane_mcu_at(lanes, next, progress->position) : -1;
    } while (joined < 0 && end < last &&
             (end == 0 || (next && lane->state.log->position < next->state.log->position)) &&
             extend(decoding, lane));
    bool ok = (int64_t)progress->position <= decoding->end_position &&
              lane_deliver(lanes, lane, *first, end - *first, progress);
    *first = end < last ? joined : -1;
    return ok;
}

bool pieces_decode(Lanes *lanes, int64_t mcu_count) {
    const Scan *scan = lanes->scan;
    Decoding decoding = {.lanes = lanes,
                         .mcu_count = mcu_count,
                         .end_position = scan->starts[1],
                         .bits_per_mcu = (double)scan->starts[1] / (double)(scan->mcus[0] * scan->mcus[1])};
    while (decoding.progress.mcu < mcu_count) {
        Progress before = decoding.progress;
        int count = start_round(&decoding);
        while (lanes_run(lanes, lanes->at, count))
            continue;
        int64_t first = 0;
        for (int i = 0; i < count && first >= 0; i++)
            if (!deliver_and_join(&decoding, &lanes->at[i], i + 1 < count ? &lanes->at[i + 1] : NULL, &first))
                return false;
        if (decoding.progress.mcu == before.mcu)
            return false;
        decoding.bits_per_mcu = (double)(decoding.progress.position - before.position) /
                                (double)(decoding.progress.mcu - before.mcu);
    }
    return true;
}
