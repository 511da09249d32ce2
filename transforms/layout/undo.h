// The tensor transforms backwards, for people to look at a batch. Slow, and only as exact as the casts allow.
#pragma once

#include "transforms/layout/view.h"

// Takes one element of the block as it was before the transforms.
typedef void UndoSink(void *context, int64_t offset, double value);

// Gives `sink` what `output` shows of the input's elements before number `end`. What was sliced away never
// comes, and what was repeated comes again.
void undo_view(const View *view, const uint8_t *output, int64_t end, UndoSink *sink, void *context);
