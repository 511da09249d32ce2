#include "transforms/codecs/jpeg/segments.h"

typedef struct {
    Progress progress;
    int64_t end_mcu;
    uint64_t end_position; // that it must not pass
    bool meets_marker;     // so it must also reach the last byte before that
} Segment;

typedef struct {
    const Scan *scan;
    int64_t count;
    int64_t mcu_count;     // with restarts
    const SeekMark *marks; // or else
    const Region *mcus;
} Segments;

static Segment segment_at(const Segments *all, int64_t number) {
    const Scan *scan = all->scan;
    if (!all->marks) {
        int64_t first = number * scan->restart_interval;
        return (Segment){{scan->starts[number], first},
                         min64(first + scan->restart_interval, all->mcu_count),
                         scan->starts[number + 1],
                         number + 1 < all->count};
    }
    int64_t row = all->mcus->first[0] + number, width = scan_mcus_per_strip(scan),
            strip = all->mcus->first[1] / width;
    return (Segment){
        mark_unpack(all->marks[row * scan_strips(scan) + strip], row * scan->mcus[1] + strip * width),
        row * scan->mcus[1] + all->mcus->first[1] + all->mcus->count[1], scan->starts[1]};
}

static bool is_done(const Segment *segment) {
    return segment->progress.mcu == segment->end_mcu;
}

// Of a lane that has stopped.
static bool deliver(const Lanes *lanes, const Lane *lane, Segment *segment) {
    Progress *progress = &segment->progress;
    int64_t count = min64(lane_mcus(lanes, lane), segment->end_mcu - progress->mcu);
    progress->position = lane_position_of(lanes, lane, count);
    return count > 0 && progress->position <= segment->end_position &&
           lane_deliver(lanes, lane, 0, count, progress) &&
           !(is_done(segment) && segment->meets_marker && progress->position + 8 <= segment->end_position);
}

static bool decode(Lanes *lanes, const Segments *all) {
    Segment segments[HUFFMAN_LANES] = {0};
    int count = (int)min64(all->count, HUFFMAN_LANES);
    for (int64_t next = 0, busy = 1; busy > 0; lanes_run(lanes, lanes->at, count)) {
        busy = 0;
        for (int i = 0; i < count; i++) {
            Segment *segment = &segments[i];
            Lane *lane = &lanes->at[i];
            bool is_running = !is_done(segment) && !huffman_has_stopped(&lane->state);
            if (!is_running && !is_done(segment) && !deliver(lanes, lane, segment))
                return false;
            if (is_done(segment) && next < all->count)
                *segment = segment_at(all, next++);
            if (!is_running && !is_done(segment) &&
                !lane_start(lanes, lane, segment->progress.position, segment->end_position,
                            segment->end_mcu - segment->progress.mcu))
                return false;
            busy += !is_done(segment);
        }
    }
    return true;
}

bool segments_decode_restarts(Lanes *lanes, int64_t mcu_count) {
    Segments all = {lanes->scan, ceil_div(mcu_count, lanes->scan->restart_interval), .mcu_count = mcu_count};
    return all.count <= lanes->scan->interval_count && decode(lanes, &all);
}

bool segments_decode_marked(Lanes *lanes, const SeekMark *marks, const Region *mcus) {
    return decode(lanes, &(Segments){lanes->scan, mcus->count[0], .marks = marks, .mcus = mcus});
}
