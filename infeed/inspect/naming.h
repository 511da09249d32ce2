// What people mean by the names that they give to files, folders and features.
#pragma once

#include "base/common.h"

// A run of letters in a name, which also ends where a capital follows a small letter.
typedef struct {
    const char *meaning; // the word in small letters; NULL if the name has none
    const char *place;
} Word;

// The first word such as "train" or "val".
Word naming_split(const char *name);

bool naming_is_evaluation(const char *name);
bool naming_is_mask(const char *name);
bool naming_is_shard(const char *name);
