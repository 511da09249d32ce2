// The features of a tf.Example, or the context and feature lists of a tf.SequenceExample, which is the
// record's content. These fit a Format's slots.
#pragma once

#include "infeed/dataset/dataset.h"

// The record's bytes as they are, unless it is a tf.Example with a key of this name.
#define EXAMPLE_WHOLE_RECORD "record"

bool example_feature(const Dataset *dataset, const Record *record, const char *name, Sample *sample,
                     Scratch *scratch, Error *error);
bool example_feature_name(const Dataset *dataset, const Record *record, int index, Text *name);
