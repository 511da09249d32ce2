// Which files are images, for the formats that go by their names.
#pragma once

#include "base/args.h"
#include "infeed/store/files.h"

#define IMAGE_EXTENSIONS_ARG(owner)   \
    ARG(owner, extensions, ARG_TEXTS, \
        "more kinds of file to take, such as avif, for a `python` step to decode", .optional = true)

// Whether a file of that name is a sample by default. The samples' ids depend on it, so it never changes.
bool image_folder_takes(const char *path);

// Whether it is another kind of image, such as AVIF.
bool image_folder_skips(const char *path);

// Whether it is a sample, with the extensions that a source adds.
bool image_folder_takes_with(const char *path, Texts extensions);

// For all the files under `root`, before any is left out. Checks the extensions, and warns of images that
// they do not cover. It fails if there are no images at all.
bool image_folder_check_files(const Files *files, const char *root, Texts extensions, Error *error);
