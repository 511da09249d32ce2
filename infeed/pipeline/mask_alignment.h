// Keeps masks, and whatever else follows an image, aligned with it.
#pragma once

#include "infeed/pipeline/field.h"

// Once the types are known: sets each such field's `image`, and checks that both are moved alike.
void mask_alignment_check(Fields *fields, Problems *problems);

// Whether it says `mask_of: none`.
bool mask_alignment_is_apart(const Field *field);

// Whether the mask belongs to that image, directly or through another mask.
bool mask_alignment_fits(const Field *mask, const Field *image);
