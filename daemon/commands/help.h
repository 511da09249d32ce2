// `infeedd help TOPIC`: the keys of the YAML file, for people or as JSON.
#pragma once

#include <stdbool.h>

// The topic is config, sources, transforms, or --json for all of them. Returns false for any other.
bool help_print(const char *topic);
