// Epochs and repeats, as every order counts them.
#pragma once

#include "infeed/order/order.h"

// For an endless walk through `size` samples. The key's id is the sample's number in its epoch, unshuffled.
SampleKey repeats_at(const Order *order, uint64_t size, uint64_t position);
