// From a pipeline's `source` mapping to the source that it describes.
#pragma once

#include "infeed/dataset/file_source.h"

// The keys that every format has.
extern const Arg source_args[];

// Touches no file. The source lives in the problems' arena, and must be closed. NULL after a problem.
Source *source_parse(const Value *given, const Environment *environment, Problems *problems);
