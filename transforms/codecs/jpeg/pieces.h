// Decodes a scan in which only the first MCU's position is known.
//
// Each round cuts the next bits into a piece for each lane. All lanes but the first start at a guess, and
// read nonsense at first. But a Huffman decoder soon falls into step with the true codes, usually within a
// hundred bytes. So each lane runs a little into the next one's piece. Where both begin an MCU at the same
// bit, they agree from there on, and the next lane takes over.
//
// If they never agree, the round ends early. The first lane is always right and always gets further, so the
// result is exact and the time is linear whatever the data.
#pragma once

#include "transforms/codecs/jpeg/lanes.h"

// The first `mcu_count` MCUs. False if they are damaged, or memory is short.
bool pieces_decode(Lanes *lanes, int64_t mcu_count);
