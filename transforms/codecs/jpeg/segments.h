// Decodes runs of MCUs whose starts are known, from restart markers or from the seek cache's marks. Each lane
// takes the next run when it has finished one.
#pragma once

#include "transforms/codecs/jpeg/lanes.h"

// Both are false if the MCUs are damaged, or memory is short.

// The image's first `mcu_count`.
bool segments_decode_restarts(Lanes *lanes, int64_t mcu_count);

// Just the strips that hold these.
bool segments_decode_marked(Lanes *lanes, const SeekMark *marks, const Region *mcus);
