// One open dataset serves all the pipelines that describe it alike, also those of later reloads. For any
// thread.
#pragma once

#include "infeed/dataset/dataset.h"

// Takes `arena`, which is from the heap and holds all that the dataset points to. Datasets with the same
// `key` have the same settings. The result has one user, who releases it.
Dataset *shared_dataset_new(const Dataset *dataset, uint64_t key, Arena *arena);

// Opens the dataset, or releases it and puts an equal one that is open in its place. Within one load of the
// configuration that touches no file. A later load lists the files again, and shares if none has changed.
bool shared_dataset_open(Dataset **dataset, Error *error);

// The last user closes and frees it.
void shared_dataset_release(Dataset *dataset);
