// Every source format, in the order of `infeedd help sources`.
#pragma once

#include "infeed/dataset/dataset.h"

enum { MAX_FORMATS = 31 };

#define TFDS_INFO_NAME "dataset_info.json"

#define EACH_FORMAT(X) \
    X(tfrecord)        \
    X(array_record)    \
    X(tfds)            \
    X(webdataset)      \
    X(parquet)         \
    X(arrow)           \
    X(image_folder)    \
    X(files)           \
    X(table)           \
    X(coco)            \
    X(yolo)            \
    X(npy)             \
    X(synthetic)

#define DECLARE_FORMAT(name) extern const Format format_##name;
EACH_FORMAT(DECLARE_FORMAT)

// Ends with NULL.
extern const Format *const formats[];
