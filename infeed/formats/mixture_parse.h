// Reads the keys of `format: mixture`.
#pragma once

#include "infeed/dataset/dataset.h"
#include "infeed/dataset/source.h"

extern const char mixture_help[];
extern const Arg mixture_args[];

// The keys that a source has only within a mixture.
extern const Arg mixture_member_args[];

typedef Source *SourceParser(const Value *given, const Environment *environment, Problems *problems);

// As `source_parse`, which reads each of the sources. `keys` lacks the format.
Source *mixture_parse(const Value *keys, SourceParser *parse, const Environment *environment,
                      Problems *problems);
