#include "transforms/op.h"

// In the order of `infeedd help transforms`.
#define EACH_OP(X)         \
    X(decode_image)        \
    X(resize)              \
    X(center_crop)         \
    X(center_resized_crop) \
    X(random_resized_crop) \
    X(random_flip)         \
    X(space_to_depth)      \
    X(transpose)           \
    X(normalize)           \
    X(add)                 \
    X(cast)

#define DECLARE(name) extern const Op op_##name;
#define LIST(name) &op_##name,

EACH_OP(DECLARE)

const Op *const ops[] = {EACH_OP(LIST) NULL};
