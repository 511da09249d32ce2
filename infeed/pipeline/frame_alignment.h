// Fields with the same sample_frames are meant to get the same frames, as a video and its actions do.
#pragma once

#include "infeed/pipeline/field.h"

// The number of the field's step that chooses its frames: sample_frames, or a one_of around it. It is -1 if
// there is none, or if the field starts from one that has chosen them.
int frame_alignment_step(const Field *field);

// Once the types are known: refuses values for each frame that draw other frames than their video.
void frame_alignment_check(Fields *fields, Problems *problems);

// For one sample. `lengths` has that of each field's list as it enters its step, or 0 where there is none
// yet.
bool frame_alignment_check_length(const Fields *fields, const Field *field, const int64_t *lengths,
                                  Error *error);
