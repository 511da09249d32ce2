#include "transforms/ops/op.h"

// In the order of `infeedd help transforms`.
#define EACH_OP(X)         \
    X(decode_image)        \
    X(decode_bands)        \
    X(decode_mask)         \
    X(decode_npy)          \
    X(decode_raw)          \
    X(decode_tensor)       \
    X(parse_int)           \
    X(class_index)         \
    X(multi_hot)           \
    X(parse_json)          \
    X(sample_frames)       \
    X(random_item)         \
    X(tokenize)            \
    X(size_of)             \
    X(pad_to)              \
    X(random_crop)         \
    X(random_scale)        \
    X(resize)              \
    X(center_crop)         \
    X(center_resized_crop) \
    X(random_resized_crop) \
    X(scale_jitter)        \
    X(random_iou_crop)     \
    X(random_zoom_out)     \
    X(random_flip)         \
    X(color_jitter)        \
    X(grayscale)           \
    X(gaussian_blur)       \
    X(solarize)            \
    X(rand_augment)        \
    X(random_erase)        \
    X(one_of)              \
    X(decode_boxes)        \
    X(keep_boxes)          \
    X(encode_boxes)        \
    X(decode_points)       \
    X(decode_instances)    \
    X(crop_to_boxes)       \
    X(image_info)          \
    X(padding_mask)        \
    X(patchify)            \
    X(patch_rows)          \
    X(patch_columns)       \
    X(patch_mask)          \
    X(python)              \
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
