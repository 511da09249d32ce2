// How Hugging Face lays out a dataset's files, and where it keeps the names of its classes.
#pragma once

#include "infeed/dataset/dataset.h"

typedef struct {
    const char *name;  // NULL if the path shows none
    const char *group; // what comes before it, which tells configurations and versions apart
} FileSplit;

// Leaves the files with that extension, if there are any.
void hugging_face_keep_data(Files *files, const char *extension);

// One for each file. With `folder_counts`, the files' own folder may name the split if nothing below it does.
FileSplit *hugging_face_splits(const Files *files, bool folder_counts, Arena *arena, Error *error);

// Leaves the data of that split, if there is one. Without one, a folder that holds several splits is refused.
bool hugging_face_choose_files(Files *files, const Value *path, const char *split, const char *extension,
                               Error *error);

// Those of the feature `label`, or else of the first that has any.
Paths hugging_face_classes(Bytes features, Arena *arena);
