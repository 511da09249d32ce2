// One image's annotations, as features. A value is checked only when its feature is asked for.
#pragma once

#include "infeed/formats/detection/coco_index.h"

typedef struct CocoAnnotations CocoAnnotations;

// `list` is the JSON of a list of `count` annotations, and must last as long as the scratch.
const CocoAnnotations *coco_annotations_parse(Bytes list, int64_t count, Scratch *scratch, Error *error);

// The key's value in each annotation. With `as_label`, categories are given by their rank.
bool coco_annotations_feature(const CocoAnnotations *annotations, const CocoIndex *index, CocoKey key,
                              bool as_label, Sample *sample, Scratch *scratch, Error *error);
