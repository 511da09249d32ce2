// YAML to a value tree, with anchors and `<<` merges resolved.
#pragma once

#include "base/error.h"
#include "base/value.h"

// `origin` gives the file's name and folder, and has line 1 for a file or 0 for a flag. NULL on a syntax
// error.
Value *yaml_read(Bytes text, ConfigLocation origin, Problems *problems);

Value *yaml_read_file(ConfigLocation origin, Problems *problems);
