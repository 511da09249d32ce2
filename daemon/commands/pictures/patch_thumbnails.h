// Thumbnails of a field of patches, which are put together again.
#pragma once

#include "daemon/commands/object_watch.h"
#include "daemon/commands/pictures/thumbnails.h"

// Instead of `thumbnails_plan`. False unless the field ends with patchify. `thumbnails_read` then takes each
// sample as a strip, one patch wide.
bool patch_thumbnails_plan(Thumbnails *strips, const Field *field);

// Makes square tiles for the strips that have been read. They are empty until `patch_thumbnails_fill`.
bool patch_thumbnails_create(Thumbnails *tiles, const Thumbnails *strips, Error *error);

// `watch` has seen that sample being made.
void patch_thumbnails_fill(Thumbnails *tiles, const Thumbnails *strips, int sample, const ObjectWatch *watch);
