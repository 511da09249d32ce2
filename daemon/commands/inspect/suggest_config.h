// The configuration that `infeedd inspect` suggests.
#pragma once

#include <stdio.h>

#include "daemon/commands/inspect/suggestion.h"
#include "infeed/inspect/discover.h"

// Prints one entry of `pipelines`.
void suggest_config_print(FILE *out, const Split *split, const Suggestion *suggestion);
