#include "infeed/dataset.h"

#define EACH_FORMAT(X) \
    X(tfrecord)        \
    X(image_folder)    \
    X(npy)             \
    X(synthetic)

#define DECLARE(name) extern const Format format_##name;
#define LIST(name) &format_##name,

EACH_FORMAT(DECLARE)

const Format *const formats[] = {EACH_FORMAT(LIST) NULL};
