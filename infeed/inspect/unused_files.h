// The listed files that no source of a starter reads, in few enough lines to be read.
#pragma once

#include "infeed/inspect/discover.h"
#include "infeed/inspect/survey.h"

// Takes out of `files` those that a split's open source reads.
void unused_files_subtract(Files *files, const Split *split, const Source *source, const Survey *survey);

// A line for each file, or for many that share a folder and an extension. Names start after `root_length`.
Paths unused_files_describe(const Files *files, size_t root_length, Arena *arena);
