// NumPy's .npz format: a zip file of .npy files.
#pragma once

#include "base/arena.h"
#include "base/scratch.h"

#define NPZ_MAGIC "PK"

// The .npy file of that name, or with NULL the only one.
bool npz_extract(Bytes npz, const char *wanted, Bytes *array, Scratch *scratch, Error *error);

// Writes the names of the first arrays. Returns how many.
int npz_list(Bytes npz, const char **names, int most, Arena *arena);
