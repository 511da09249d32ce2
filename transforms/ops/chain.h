// A field's transforms: first those that see one sample, then those that see a block.
//
// The list is flat. The transforms in the branches of a `one_of` come right after it.
#pragma once

#include "transforms/ops/op.h"

enum { CHAIN_MAX_TRANSFORMS = 64 };

typedef struct {
    const Op *op;
    void *params;
    const Value *given; // its arguments, as they were written
    ConfigLocation place;
    double probability; // of its being applied
    int span;           // how many items it takes up, with those in its branches
    int depth, branch;  // inside how many `one_of`s it lies, and in which branch of the innermost
    int branch_count;
    uint64_t random_key;
    uint64_t content_hash; // what `prepare` reported
    bool mirrors;          // what its op says of the block that it gets

    // For a step without a shape rule.
    bool is_learned;
    SampleSpec learned; // what it made of the first sample
    // For a user's function, whose `learned` leaves the sizes open until a batch needs them.
    Shape usual_shape;        // the sizes that the first few results have in common
    bool has_resized;         // one of those had another size than its argument
    const char *aligned_with; // a field that could not keep up with a change of size
} Transform;

// Makes `chain_run` take the way to one step, whatever is drawn, and stop after it.
typedef struct StepTrial {
    const Transform *step;
    bool has_resized;
} StepTrial;

typedef struct {
    Transform items[CHAIN_MAX_TRANSFORMS];
    int count, sample_count;
    int function_decoders; // if a function gets its bytes: how many steps it takes to decode them
} Chain;

// Adds the transforms of `list`, which may be NULL, and prepares them. The chain lives in the problems'
// arena, and needs `chain_destroy` also after a failure.
bool chain_parse(Chain *chain, const Value *list, Problems *problems);
void chain_destroy(Chain *chain);

// Keys the draws as if the chain came after `earlier[0]` to `earlier[count - 1]` in one list.
void chain_set_keys(Chain *chain, const Chain *const *earlier, int count);

static inline bool transform_is_random(const Transform *transform) {
    const Op *op = transform->op;
    return op->is_random || (op->draws && op->draws(transform->params)) || transform->probability < 1;
}

static inline bool transform_takes_list(const Transform *transform) {
    return transform->op->takes_list && transform->op->takes_list(transform->params);
}

bool chain_is_random(const Chain *chain);

static inline bool transform_needs_trial(const Transform *transform) {
    return !transform->op->infer && !transform->op->branches && !transform->is_learned;
}

// Its name, and its function's, as plain text.
Text transform_title(const Transform *transform);

// Returns false.
bool chain_refuse_resizing(const Transform *transform, Error *error);

// How many steps at the chain's start turn bytes into an array.
int chain_count_decoders(const Chain *chain);

// Applies the shape rule of one sample transform, with its branches. At a step that needs a trial, it
// fails with ERROR_NONE.
bool chain_infer(const Transform *transform, SampleSpec *spec, Error *error);

// Runs the sample transforms from number `first` up to `end`.
bool chain_run(const Chain *chain, int first, int end, Sample *sample, SampleContext *context, Error *error);

// The number of the transform with that key, or -1.
int chain_find(const Chain *chain, uint64_t random_key);

// Adds one tensor transform to the view.
bool chain_plan(const Transform *transform, View *view, Error *error);

// Adds the tensor transforms before number `end`.
bool chain_plan_until(const Chain *chain, int end, View *view, Error *error);

// Goes on from `hash` with all that decides the output of the transforms before number `end`.
uint64_t chain_hash(const Chain *chain, int end, uint64_t hash);

// Equal for two transforms that move the pixels alike. 0 if it moves none.
uint64_t transform_hash_geometry(const Transform *transform);
