// The order of a mixture. A schedule gives each position to one source, and each source counts the positions
// that it gets through an order of its own.
//
// The schedule halves the list of sources again and again. Of the first n positions that reach a split, the
// first half gets n times its share, rounded. So each split is off by less than one row in any run of
// positions. With partitions, each of them runs the schedule by itself, and they round at different times.
#pragma once

#include "infeed/order/order.h"

// One source's own order, whose ids start at 0.
Order mixture_order_of(const Order *order, int source);

// The position in that order of the source's first row from `position` on, within the same partition.
uint64_t mixture_next_position(const Order *order, int source, uint64_t position);

// The position that holds the one in the source's own order, or SIZE_SATURATED if it lies beyond that.
uint64_t mixture_find_position(const Order *order, int source, uint64_t own_position);
