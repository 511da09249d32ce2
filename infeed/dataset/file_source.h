// The source that a format makes of a dataset's files.
#pragma once

#include "infeed/dataset/dataset.h"
#include "infeed/dataset/source.h"

// It opens and closes the dataset, which is from `shared_dataset_new` if its environment has a `load`.
Source *file_source_new(Dataset *dataset, Arena *arena);

// Only for a source that `file_source_new` made.
Dataset *file_source_dataset(const Source *source);
