// Keyed bijections. The sample order depends on them, so they never change.
#pragma once

#include "base/common.h"

#define GOLDEN_RATIO 0x9E3779B97F4A7C15

uint64_t permute_key(uint64_t seed, uint64_t number);
uint64_t permute(uint64_t index, uint64_t count, uint64_t key);
