// Shows one source as its mixture does.
#pragma once

#include "infeed/dataset/mixture.h"

// Opens the stored source for the features that the mixture is asked for, and describes it in `source`.
bool mixture_member_open(MixtureMember *member, Paths wanted, Arena *arena, Error *error);

// Whether a field may ask for the feature of that stored name.
bool mixture_member_reads(const MixtureMember *member, const char *stored);

// As `source_whole`.
MixtureMember mixture_member_whole(const MixtureMember *member, Paths wanted, Arena *arena);

// Adds what makes its features differ from the stored ones.
uint64_t mixture_member_hash(const MixtureMember *member, uint64_t hash);
