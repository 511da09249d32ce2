// Finding the files that say where the objects in some images are.
#pragma once

#include "infeed/dataset/dataset.h"

// Whether this .json file holds COCO's annotations. If so, `images` is the folder of its images, or NULL if
// that is in none of the usual places and not among `listed`.
bool annotations_are_coco(DataFile *file, const Files *listed, Remote *remote, Arena *arena,
                          const char **images);

// Whether some of these images have a label file where YOLO keeps it.
bool annotations_are_yolo(const Files *images, Remote *remote, Arena *arena);
