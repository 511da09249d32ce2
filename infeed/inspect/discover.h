// From a path to the sources that read what is there, one for each split.
#pragma once

#include "infeed/inspect/split.h"

bool discover(Discovery *discovery, const Value *path, Remote *remote, Arena *arena, Error *error);
