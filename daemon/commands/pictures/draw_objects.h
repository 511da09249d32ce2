// Boxes, class names, points and instance masks on the picture of their image.
#pragma once

#include "daemon/commands/object_watch.h"
#include "daemon/commands/pictures/thumbnails.h"

// Whether `field` is a list of objects that is sent, and that lies in the picture of `image`. That may also
// be a field that starts from the image that they follow, if it has not moved it since.
bool draw_objects_fits(const ObjectWatch *watch, const Field *field, const Field *image, int view);

// Draws what the evaluated row sends in all such fields.
void draw_objects(const OpenTile *tile, const Row *row, const ObjectWatch *watch, const Field *image,
                  int view);

// An object keeps its colour, which its number chooses, in every picture.
void draw_box(const OpenTile *tile, Box box, int64_t number, const char *name);
