// A transform's whole description. To add one, write its file in ops/ and give it a row in ops.c.
#pragma once

#include "base/args.h"
#include "transforms/sample.h"
#include "transforms/view.h"

typedef struct {
    const char *name, *help;
    const Arg *args;
    size_t params_size;

    // A sample transform has these two. `infer` checks the parameters and applies the shape rule. A decoder
    // without one is tried on the dataset's first sample instead.
    bool (*infer)(const void *params, SampleSpec *spec, Error *error);
    bool (*apply)(const void *params, Sample *sample, SampleContext *context, Error *error);
    bool takes_bytes, takes_anything;
    bool is_geometric;      // an image and its mask need it alike
    bool only_scales;       // so at the very end it keeps them aligned whatever its arguments
    bool opens_image;       // the caches may then have opened or decoded it already
    const char *shape_hint; // for when a field with it comes out in another shape
    // Optional, with `opens_image`: whether its pixels depend on their being decoded late.
    bool (*downscales)(const void *params);
    // Optional: the name of a field that it wants to look at, or NULL.
    const char *(*guide_name)(const void *params);

    // A tensor transform has this one.
    bool (*plan)(const void *params, View *view, Error *error);
    // Optional: whether it is geometric too. Other changes of layout are the model's to know of.
    bool (*mirrors)(const void *params, const View *view);
    // Optional: whether it wants to see each sample's elements, as the transforms before leave them, so
    // that a bad sample is found before it joins a block.
    bool (*inspects)(const void *params);
    bool (*accepts)(const void *params, const int64_t *elements, int64_t count, Error *error);
} Op;

// Ends with NULL.
extern const Op *const ops[];

// The largest size of an axis that a transform may ask for.
#define OP_MAX_SIZE 1e6

// Checks that ops share.

// Tensor transforms leave the rows alone, so they must know which axis holds them. Returns it, or -1.
int op_batch_axis(const View *view, Error *error);

// Returns false.
bool op_refuse_batch_axis(int axis, Error *error);

// Whether `name` has one of its `count` entries for each axis.
bool op_check_per_axis(const View *view, int count, const char *name, Error *error);

// Sets a flag for each axis that is named. None may be the batch axis.
bool op_choose_axes(const View *view, Texts axes, bool *chosen, Error *error);

// Resolves a number, negative from the end, or a letter.
bool op_find_axis(const Shape *shape, const char *axis, int *index, Error *error);

bool op_check_value(DType dtype, double value, const char *name, Error *error);

// A size for each of `count` axes; one number serves for all.
static inline int64_t op_size_at(Ints size, int axis) {
    return size.at[size.count == 1 ? 0 : axis];
}

// The axes before the channels.
int op_spatial_rank(const Shape *shape);
// Gives those axes these sizes.
bool op_take_sizes(Ints size, Shape *shape, Error *error);
bool op_check_range(Numbers range, const char *name, Error *error);
