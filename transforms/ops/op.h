// A transform's whole description. To add one, write its file in ops/ and give it a row in ops.c.
#pragma once

#include "base/args.h"
#include "transforms/geometry/trace.h"
#include "transforms/layout/view.h"
#include "transforms/sample/observer.h"

typedef struct {
    const char *name, *help;
    const Arg *args;
    size_t params_size;

    // Optional. Runs once, when the configuration loads: checks the arguments, and works out from them what
    // every sample needs. It keeps that in `params`, beside the arguments. If more than the arguments decides
    // the output, such as a file's content, it sets `content_hash`, which joins the pipeline's hash.
    bool (*prepare)(void *params, uint64_t *content_hash, Error *error);
    // Optional. Also runs if `prepare` failed or never ran.
    void (*destroy)(void *params);

    // A sample transform has these two. `infer` applies the shape rule. A decoder without one is tried on the
    // dataset's first sample instead.
    bool (*infer)(const void *params, SampleSpec *spec, Error *error);
    bool (*apply)(const void *params, Sample *sample, SampleContext *context, Error *error);
    // Instead of `infer`: the lists of transforms that `apply` picks from, by setting the context's `branch`.
    const Value *(*branches)(const void *params);
    bool takes_bytes, takes_anything;
    // Optional: whether it takes a list of bytes. In a tf.Example, one string is then a list of one.
    bool (*takes_list)(const void *params);
    bool takes_objects; // a list with an entry for each object; most transforms would misalign it
    bool takes_clip;    // as a whole; other transforms get one frame at a time
    bool picks_frames;  // so fields with the same step must have as many frames
    ObjectKind decodes; // what it makes of a stored list. It then follows the field's leader by itself.
    bool guesses_type;  // it gives int64 for numbers that happen to be whole, and otherwise float32
    bool reads_trace;   // so a function before it must not change the size
    bool decodes_late;  // see SampleContext
    bool is_random;
    bool (*draws)(const void *params); // instead of `is_random`, if that depends on the arguments
    bool is_geometric;                 // it moves pixels, which it does through trace.h
    bool may_uncover;                  // it can add pixels that were not in the image
    bool only_scales;                  // so at the very end it keeps a mask aligned whatever its arguments
    bool only_measures;                // it does not look at the elements
    bool opens_image;                  // the caches may then have opened or decoded it already
    ImageUse image_use;                // with `opens_image`: what they decode it to
    const char *shape_hint;            // for when a field with it comes out in another shape
    // Optional, with `opens_image`: whether its pixels depend on their being decoded late.
    bool (*downscales)(const void *params);
    // Optional: the name of a field that it wants to look at, or NULL.
    const char *(*guide_name)(const void *params);
    bool guide_has_boxes; // that field holds boxes, not a mask
    // Optional: the name of a feature with a number for each object that it wants to look at, or NULL.
    const char *(*list_name)(const void *params);
    // Optional: a warning about a field that ends as `spec`, or NULL.
    const char *(*warning)(const void *params, const SampleSpec *spec);

    // The name of the Python function that it calls. Without `infer`, that is tried on a few samples.
    // Its parameters start with a PythonStep (sample/python.h), which `prepare` may fill in.
    const char *(*function_name)(const void *params);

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

// What every sample transform takes beside its own arguments.
extern const Arg op_common_args[];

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

// What padding holds: one number, or one for each channel.
bool op_check_padding(const SampleSpec *spec, Numbers value, const char *name, Error *error);

// Whether the sample is boxes, as `decode_boxes` gives them.
bool op_check_boxes(const SampleSpec *spec, Error *error);

// Whether the field follows an image, or objects that do.
bool op_check_following(const SampleSpec *spec, Error *error);

// For `takes_list`.
bool op_always(const void *params);

// A size for each of `count` axes; one number serves for all.
static inline int64_t op_size_at(Ints size, int axis) {
    return size.at[size.count == 1 ? 0 : axis];
}

// Gives these sizes to the axes before the channels.
bool op_take_sizes(Ints size, Shape *shape, Error *error);
bool op_check_range(Numbers range, const char *name, Error *error);

// Whether a decoded image has the size that its dataset stated, if it did. `advice` is for one that is
// turned.
bool op_check_stated_size(const int64_t stated[2], const Sample *image, const char *advice, Error *error);

bool op_check_image(const SampleSpec *spec, Error *error);
bool op_check_rgb(const SampleSpec *spec, Error *error);

// The `infer` of a transform that takes an RGB image and keeps its shape.
bool op_infer_rgb(const void *params, SampleSpec *spec, Error *error);

// A colour is one number for all channels, or one for each.
bool op_check_color(int count, const char *name, Error *error);

// Makes the sample's pixels writable.
bool op_take_rgb(Rgb *image, Sample *sample, SampleContext *context, Error *error);
