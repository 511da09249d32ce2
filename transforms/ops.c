#include "transforms/op.h"

// In the order of `infeedd help transforms`.
#define EACH_OP(X)         \
    X(decode_image)        \
    X(decode_mask)         \
    X(decode_npy)          \
    X(decode_raw)          \
    X(parse_int)           \
    X(size_of)             \
    X(pad_to)              \
    X(random_crop)         \
    X(random_scale)        \
    X(resize)              \
    X(center_crop)         \
    X(center_resized_crop) \
    X(random_resized_crop) \
    X(random_flip)         \
    X(color_jitter)        \
    X(rand_augment)        \
    X(random_erase)        \
    X(space_to_depth)      \
    X(depth_to_space)      \
    X(space_to_batch)      \
    X(batch_to_space)      \
    X(transpose)           \
    X(reshape)             \
    X(squeeze)             \
    X(expand_dims)         \
    X(flatten)             \
    X(pad)                 \
    X(slice)               \
    X(reverse)             \
    X(tile)                \
    X(normalize)           \
    X(add)                 \
    X(multiply)            \
    X(clip)                \
    X(cast)                \
    X(quantize)            \
    X(one_hot)

#define DECLARE(name) extern const Op op_##name;
#define LIST(name) &op_##name,

EACH_OP(DECLARE)

const Op *const ops[] = {EACH_OP(LIST) NULL};
