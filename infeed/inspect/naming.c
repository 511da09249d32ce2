#include "infeed/inspect/naming.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "infeed/store/path.h"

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

static bool ends_with(const char *name, const char *const *words) {
    const char *last = name;
    for (size_t length; *name; name += length ? length : 1)
        if ((length = word_length(name)) > 0)
            last = name;
    return find(last, words).meaning;
}

const char *naming_last_part(const char *name) {
    const char *extension = path_extension(name);
    return *extension ? extension + 1 : basename(name);
}

bool naming_is_caption(const char *name) {
    static const char *const words[] = {"caption", "captions", "text",     "txt",    "prompt", "description",
                                        "title",   "sentence", "question", "answer", NULL};
    return ends_with(name, words);
}

static const char *const class_words[] = {"label",      "labels", "class", "classes", "cls", "category",
                                          "categories", "target", "tag",   "tags",    NULL};

bool naming_is_class(const char *name) {
    return ends_with(name, class_words);
}

bool naming_mentions_class(const char *name) {
    return find(name, class_words).meaning;
}

bool naming_is_identifier(const char *name) {
    static const char *const words[] = {"id",       "uid",      "uuid", "key", "path", "file",
                                        "filename", "filepath", "name", "url", NULL};
    return ends_with(name, words);
}

Word naming_split(const char *name) {
    static const char *const words[] = {"train", "training", "trainval", EVALUATION_WORDS, NULL};
    return find(name, words);
}

bool naming_is_evaluation(const char *name) {
    static const char *const words[] = {EVALUATION_WORDS, NULL};
    return find(name, words).meaning;
}

bool naming_is_test(const char *name) {
    static const char *const words[] = {"test", "testing", NULL};
    return find(name, words).meaning;
}

bool naming_is_image_folder(const char *name) {
    static const char *const words[] = {"image", "images", "img", "imgs", "photos",
                                        "jpg",   "jpeg",   "png", NULL};
    return ends_with(name, words);
}

bool naming_is_mask(const char *name) {
    static const char *const words[] = {
        "mask",         "masks",         "label", "labels", "annotation", "annotations", "ann", "seg",
        "segmentation", "segmentations", "gt",    "trimap", "trimaps",    "y",           NULL};
    return find(name, words).meaning;
}

Word naming_task(const char *name) {
    static const char *const words[] = {"keypoints", "captions", "panoptic", "stuff", "info", NULL};
    return find(name, words);
}

bool naming_is_shard(const char *name) {
    static const char *const words[] = {"shard", "part", "chunk", "batch", "of", NULL};
    return find(name, words).meaning;
}
