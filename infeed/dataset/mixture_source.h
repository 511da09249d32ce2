// The kind of source that a mixture is.
#pragma once

#include "infeed/dataset/mixture.h"

// It opens and closes the members' stored sources.
Source *mixture_new(MixtureMember *members, int count, MixedLabels labels, Arena *arena);
