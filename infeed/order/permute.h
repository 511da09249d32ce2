// Keyed bijections. The sample order depends on them, so they never change.
#pragma once

#include "base/common.h"

uint64_t permute_key(uint64_t seed, uint64_t number);
uint64_t permute(uint64_t index, uint64_t count, uint64_t key);
