// Every source format, in the order of `infeedd help sources`.
#pragma once

#include "infeed/dataset.h"

#define EACH_FORMAT(X) \
    X(tfrecord)        \
    X(array_record)    \
    X(tfds)            \
    X(webdataset)      \
    X(image_folder)    \
    X(files)           \
    X(npy)             \
    X(synthetic)

#define DECLARE_FORMAT(name) extern const Format format_##name;
EACH_FORMAT(DECLARE_FORMAT)

// Ends with NULL.
extern const Format *const formats[];
