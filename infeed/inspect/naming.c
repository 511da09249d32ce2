#include "infeed/inspect/naming.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define EVALUATION_WORDS "val", "valid", "validation", "eval", "evaluation", "dev", "test", "testing"

static size_t word_length(const char *name) {
    const unsigned char *at = (const unsigned char *)name;
    size_t length = 0;
    while (isalpha(at[length]) && !(length > 0 && islower(at[length - 1]) && isupper(at[length])))
        length++;
    return length;
}

static Word find(const char *name, const char *const *words) {
    for (size_t length; *name; name += length ? length : 1) {
        length = word_length(name);
        for (const char *const *word = words; *word; word++)
            if (strlen(*word) == length && strncasecmp(name, *word, length) == 0)
                return (Word){*word, name};
    }
    return (Word){0};
}

Word naming_split(const char *name) {
    static const char *const words[] = {"train", "training", "trainval", EVALUATION_WORDS, NULL};
    return find(name, words);
}

bool naming_is_evaluation(const char *name) {
    static const char *const words[] = {EVALUATION_WORDS, NULL};
    return find(name, words).meaning;
}

bool naming_is_mask(const char *name) {
    static const char *const words[] = {
        "mask",         "masks",         "label", "labels", "annotation", "annotations", "ann", "seg",
        "segmentation", "segmentations", "gt",    "trimap", "trimaps",    "y",           NULL};
    return find(name, words).meaning;
}

bool naming_is_shard(const char *name) {
    static const char *const words[] = {"shard", "part", "chunk", "batch", "of", NULL};
    return find(name, words).meaning;
}
