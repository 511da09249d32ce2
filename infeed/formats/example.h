// The features of a tf.Example, which is the record's content. These fit a Format's slots.
#pragma once

#include "infeed/dataset.h"

bool example_feature(const Dataset *dataset, const Record *record, const char *name, Sample *sample,
                     Scratch *scratch, Error *error);
bool example_feature_name(const Dataset *dataset, const Record *record, int index, Text *name);
