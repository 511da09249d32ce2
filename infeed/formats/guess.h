// What format some data looks like.
#pragma once

#include "infeed/formats/formats.h"

// By its first bytes, also through gzip. NULL if it looks like none.
const Format *guess_file(DataFile *file);

// Empty unless this is TensorFlow Datasets' description: Hugging Face gives its own the same name.
Paths guess_tfds_splits(DataFile *file, Arena *arena);

// By the files that are most of the bytes.
const Format *guess_files(const Files *files);

// Adds to a message that the file has another format than `given`, if it seems to.
void guess_advise(DataFile *file, const Format *given, Error *error);
