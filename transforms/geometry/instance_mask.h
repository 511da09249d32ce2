// Draws one object's mask from the form in which it is stored. That is a PNG, or the JSON of a COCO
// `segmentation`: a list of polygons, or {"size": [height, width], "counts": run lengths}. A YOLO source
// gives
// {"fractions": a list of polygons}. The pixels equal those of pycocotools.
#pragma once

#include "transforms/codecs/image.h"

// Writes 1 or 0 for each pixel of `window`, which lies in an image of `size` (height, width).
bool instance_mask_draw(Bytes stored, const int64_t size[2], const Region *window, uint8_t *out,
                        Scratch *scratch, Error *error);
