// A field's transforms: first those that see one sample, then those that see a block.
#pragma once

#include "transforms/op.h"

enum { CHAIN_MAX_TRANSFORMS = 64 };

typedef struct {
    const Op *op;
    const void *params;
    Place place;
    uint64_t random_key;
    SampleSpec learned; // for a decoder without a shape rule: what it made of the first sample
    bool mirrors;       // what its op says of the block that it gets
} Transform;

typedef struct {
    Transform items[CHAIN_MAX_TRANSFORMS];
    int count, sample_count;
} Chain;

// `list` may be NULL. The chain lives in the problems' arena.
bool chain_parse(Chain *chain, const Value *list, Problems *problems);

// Applies the shape rule of one sample transform.
bool chain_infer(const Transform *transform, SampleSpec *spec, Error *error);

bool chain_apply(const Transform *transform, Sample *sample, SampleContext *context, Error *error);

// The number of the transform with that key, or -1.
int chain_find(const Chain *chain, uint64_t random_key);

// Adds one tensor transform to the view.
bool chain_plan(const Transform *transform, View *view, Error *error);

// Adds the tensor transforms before number `end`.
bool chain_plan_until(const Chain *chain, int end, View *view, Error *error);

uint64_t chain_hash(const Chain *chain, uint64_t hash);
