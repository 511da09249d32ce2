// The Huffman lanes of one image, each with a buffer for the coefficients of a few hundred blocks. A lane
// numbers its MCUs from where it started.
#pragma once

#include "transforms/codecs/jpeg/planes.h"

typedef struct {
    HuffmanLane state;
    HuffmanPoint *log; // its first point
    int16_t *blocks;   // of its MCU 0
    int64_t zeroed;    // MCUs that are zero unless it has written there
} Lane;

typedef struct {
    const Scan *scan;
    const Planes *planes; // that take the MCUs, or NULL
    SeekMark *marks;      // to be found, or NULL
    Scratch *scratch;
    Error *error; // only for a lack of memory
    Lane at[HUFFMAN_LANES];
} Lanes;

// Where decoding stands, between two MCUs.
typedef struct {
    uint64_t position;
    int64_t mcu; // the next one's number in the image
    int32_t predictors[SCAN_MAX_COMPONENTS];
} Progress;

// How many MCUs a lane can hold.
int64_t lanes_capacity(const Lanes *lanes);

// Takes `position` for the start of an MCU. The lane will stop once it has `mcu_count` of them, or is full,
// or has reached `end_position`.
bool lane_start(Lanes *lanes, Lane *lane, uint64_t position, uint64_t end_position, int64_t mcu_count);

// Until one of these lanes has stopped. Those that already have take no part. False if they all have.
bool lanes_run(const Lanes *lanes, Lane *first, int count);

// How many MCUs it has whole.
int64_t lane_mcus(const Lanes *lanes, const Lane *lane);

// Where one of those, or the next, starts.
uint64_t lane_position_of(const Lanes *lanes, const Lane *lane, int64_t mcu);

// The MCU that the lane began at this position, or -1.
int64_t lane_mcu_at(const Lanes *lanes, const Lane *lane, uint64_t position);

// Hands on `count` of its MCUs as the image's next, and moves `progress` past them, all but its position.
// False if they are damaged.
bool lane_deliver(const Lanes *lanes, const Lane *lane, int64_t first, int64_t count, Progress *progress);

// False if the predictors do not fit.
bool mark_pack(SeekMark *mark, const Progress *progress);
Progress mark_unpack(SeekMark mark, int64_t mcu);
