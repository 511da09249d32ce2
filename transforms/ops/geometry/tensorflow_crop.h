// Crops with the distribution of tf.image.sample_distorted_bounding_box.
#pragma once

#include "transforms/geometry/objects.h"

typedef struct {
    const double *area, *aspect; // each [low, high]
    double min_covered;
    int64_t tries;
} TensorflowCrop;

// The crop holds `min_covered` of one of the objects, or of the image if there are none. It is the whole
// image if no try gives such a crop. `objects` may be NULL.
Region tensorflow_crop_draw(const TensorflowCrop *settings, const int64_t sizes[2], const Objects *objects,
                            Random *random);
