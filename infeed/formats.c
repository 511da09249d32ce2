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

#define DECLARE(name) extern const Format format_##name;
#define LIST(name) &format_##name,

EACH_FORMAT(DECLARE) // NOLINT(readability-redundant-declaration): dataset.h has those that others use

const Format *const formats[] = {EACH_FORMAT(LIST) NULL};
