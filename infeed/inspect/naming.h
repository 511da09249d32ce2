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
bool naming_is_test(const char *name);
bool naming_is_image_folder(const char *name); // by its last word
bool naming_is_mask(const char *name);
bool naming_is_caption(const char *name);
bool naming_is_class(const char *name);       // by its last word
bool naming_mentions_class(const char *name); // in any word
bool naming_is_identifier(const char *name);  // by its last word, such as "id" or "path"
bool naming_is_shard(const char *name);

// What follows the last slash or dot of a feature's name.
const char *naming_last_part(const char *name);

// What a COCO file holds, unless that is instances.
Word naming_task(const char *name);
