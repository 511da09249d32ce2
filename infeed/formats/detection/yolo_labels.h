// A YOLO label file. Each line is a class and then a box, a polygon, or a box and keypoints.
#pragma once

#include "infeed/formats/detection/yolo_names.h"
#include "transforms/sample/sample.h"

typedef enum { YOLO_BBOX, YOLO_LABEL, YOLO_SEGMENTATION, YOLO_KEYPOINTS } YoloList;

// Any faulty line makes a bad sample, whichever list is asked for.
bool yolo_labels_feature(Bytes text, const YoloNames *names, YoloList list, Sample *sample, Scratch *scratch,
                         Error *error);

// Whether some line has as many words as a polygon needs.
bool yolo_labels_have_polygon(Bytes text);
