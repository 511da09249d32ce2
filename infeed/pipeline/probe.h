// Learns from a source's own samples what its features are like.
#pragma once

#include "infeed/pipeline/field.h"

typedef struct {
    const Source *source;
    Scratch *scratch;
    Record record;
} Probe;

// Reads the first sample that shows every field's type, or else the first that can be read at all.
bool probe_read(Probe *probe, const Fields *fields, Error *error);

// Sets the field's `feature`, and what a decoder without a shape rule makes of it.
bool probe_learn_feature(const Probe *probe, Field *field, Error *error);

// Whether the lists that the field's transforms name exist.
bool probe_check_lists(const Probe *probe, const Field *field, Error *error);

// Sets the field's `one_size`, if most images have the same. The probe's record is lost. Fails only if
// storage or memory does.
bool probe_learn_size(Probe *probe, Field *field, Error *error);
