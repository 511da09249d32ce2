// What a YOLO dataset says of itself, in Ultralytics' YAML file or in a list of class names.
#pragma once

#include "infeed/store/files.h"

#define YOLO_CLASSES_NAME "classes.txt"

typedef struct {
    const char *path; // of the file; NULL if there is none
    Paths classes;
    int64_t point_count, point_numbers; // kpt_shape; 0 if the labels are not poses
} YoloNames;

// `path` is YAML if it ends so, and otherwise has a name on each line.
bool yolo_names_read(const char *path, Arena *arena, YoloNames *names, Error *error);

// Takes the first of the folders that holds a YAML file with `names`, or else a classes.txt.
bool yolo_names_find(Paths folders, Arena *arena, YoloNames *names, Error *error);
