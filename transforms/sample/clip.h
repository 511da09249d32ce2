// A clip is a sample whose first axis is T: a list of encoded frames, an array, or frames that each have
// their own pending work.
#pragma once

#include "transforms/sample/sample.h"

// Turns the description of a clip, or of anything else with a first axis, into that of one frame.
void clip_spec_to_frame(SampleSpec *spec);

// And back.
bool clip_spec_from_frame(SampleSpec *spec, int64_t count, Error *error);

// Gives `count` entries of the sample's first axis, `stride` apart, going round at its end. They lie in
// scratch, and the caller may change them. NULL after a failure.
Sample *clip_take_frames(Sample *sample, int64_t first, int64_t count, int64_t stride, SampleContext *context,
                         Error *error);

// Keeps `frames`, which must not change afterwards. Frames that differ in shape make a bad sample.
bool clip_from_frames(Sample *clip, const Sample *frames, int64_t count, Scratch *scratch, Error *error);

// Decodes one frame after another, only to find damage.
bool clip_check_frames(const Sample *clip, SampleContext *context, Error *error);
