// big_vision's NaFlex: an image as a list of patches, and where each of them lies.
#include "transforms/ops/geometry/patchify.h"

#include <math.h>
#include <string.h>

#include "transforms/ops/geometry/resizing.h"

typedef struct {
    Resizing resizing;
    int64_t patch, max_patches;
    Numbers value;
    bool flatten;
} Params;

static const Arg args[] = {
    ARG(Params, patch, ARG_INT, "the side of a patch, in pixels", .min = 1, .max = 4096),
    ARG(Params, max_patches, ARG_INT, "the length of the list; the image is resized to fill most of it",
        .min = 1, .max = OP_MAX_SIZE),
    METHOD_ARGS(true),
    ARG(Params, value, ARG_NUMBERS, "the value of the patches that pad the list, or one for each channel",
        .fallback = "0", .moves_nothing = true),
    ARG(Params, flatten, ARG_BOOL, "false keeps a patch's rows, columns and channels as axes",
        .fallback = "true", .moves_nothing = true),
    {0},
};

int64_t patchify_side(const void *params) {
    return ((const Params *)params)->patch;
}

static float count_patches(int64_t pixels, float scale, int64_t side) {
    return fmaxf(ceilf((float)pixels * scale / (float)side), 1);
}

// The bounds, the tolerance and float32 are big_vision's. Any other search gives a few sizes another grid.
static bool find_grid(const Params *params, const int64_t *size, PatchGrid *grid, Error *error) {
    float low = 1e-6F, high = 100;
    while (high - low >= 1e-5F) {
        float middle = (low + high) / 2;
        double count = (double)count_patches(size[0], middle, params->patch) *
                       (double)count_patches(size[1], middle, params->patch);
        *(count <= (double)params->max_patches ? &low : &high) = middle;
    }
    *grid = (PatchGrid){(int64_t)count_patches(size[0], low, params->patch),
                        (int64_t)count_patches(size[1], low, params->patch)};
    return size_multiply(grid->rows, grid->columns) <= params->max_patches ||
           FAIL_SAMPLE(error, "patchify finds no scale at which %" PRId64 "x%" PRId64 " pixels fit", size[1],
                       size[0]);
}

static Shape list_shape(const Params *params, int64_t count, int64_t channels) {
    int64_t side = params->patch, flat = channels == SIZE_VARIES ? channels : side * side * channels;
    return params->flatten ? shape_of_list(count, 1, &flat)
                           : shape_of_list(count, 3, (int64_t[]){side, side, channels});
}

static bool infer(const void *untyped, SampleSpec *spec, Error *error) {
    const Params *params = untyped;
    if (spec->shape.names[0] != 'H')
        return REFUSE(error, "this takes an image, HWC or HW");
    if (!resizing_infer(params, spec, error) || !op_check_padding(spec, params->value, "value", error))
        return false;
    spec->shape = list_shape(params, params->max_patches, spec->shape.rank > 2 ? spec->shape.sizes[2] : 1);
    spec->traits |= TRAIT_IN_PATCHES;
    return true;
}

static bool apply(const void *untyped, Sample *sample, SampleContext *context, Error *error) {
    const Params *params = untyped;
    int64_t side = params->patch, channels = shape_elements(&sample->shape, 2);
    PatchGrid grid;
    if (!find_grid(params, sample->shape.sizes, &grid, error) ||
        !resizing_apply(&params->resizing, (int64_t[]){grid.rows * side, grid.columns * side}, sample,
                        context, error) ||
        !sample_realize(sample, context, error))
        return false;
    context->trace->patch_side = side;
    // SpaceToDepth: the same elements, read patch by patch.
    int64_t line = sample->strides[0], width = dtype_size(sample->dtype);
    Sample patches = {.dtype = sample->dtype,
                      .shape = {4, {grid.rows, grid.columns, side, side * channels}},
                      .data = sample->data,
                      .strides = {side * line, side * channels * width, line, width}};
    if (!sample_realize(&patches, context, error))
        return false;
    Shape real = list_shape(params, grid.rows * grid.columns, channels),
          padded = list_shape(params, params->max_patches, channels);
    *sample = sample_dense(patches.dtype, &real, patches.data);
    return padding_add(sample, &padded, (int64_t[MAX_RANK]){0}, params->value, context, error);
}

const Op op_patchify = {
    .name = "patchify",
    .help =
        "Resizes an image to the largest grid of patches that fits, and lists the patches, as NaFlex does.",
    .args = args,
    .params_size = sizeof(Params),
    .infer = infer,
    .apply = apply,
    .takes_clip = true, // to refuse it
    .is_geometric = true,
    .only_scales = true,
};

static bool infer_per_patch(DType dtype, SampleSpec *spec, Error *error) {
    if (!(spec->traits & TRAIT_IN_PATCHES) || spec->shape.rank < 2)
        return REFUSE(error, "this takes patches, so start with `from_field` from a field that has patchify");
    *spec = (SampleSpec){dtype, shape_of_list(spec->shape.sizes[0], 0, NULL)};
    return true;
}

static bool infer_index(const void *params, SampleSpec *spec, Error *error) {
    (void)params;
    return infer_per_patch(DTYPE_INT32, spec, error);
}

static bool infer_mask(const void *params, SampleSpec *spec, Error *error) {
    (void)params;
    return infer_per_patch(DTYPE_BOOL, spec, error);
}

// Replaces the patches with a zero for each.
static void *start_per_patch(DType dtype, Sample *sample, PatchGrid *grid, SampleContext *context,
                             Error *error) {
    Shape shape = shape_of_list(sample->shape.sizes[0], 0, NULL);
    int64_t bytes = shape.sizes[0] * dtype_size(dtype);
    void *zeros = scratch_alloc(context->scratch, bytes, error);
    if (zeros)
        *sample = sample_dense(dtype, &shape, memset(zeros, 0, bytes));
    *grid = patch_grid(context->trace->last, context->trace->patch_side);
    return zeros;
}

static bool list_indices(bool of_rows, Sample *sample, SampleContext *context, Error *error) {
    PatchGrid grid;
    int32_t *indices = start_per_patch(DTYPE_INT32, sample, &grid, context, error);
    for (int64_t i = 0; indices && i < grid.rows * grid.columns; i++)
        indices[i] = (int32_t)(of_rows ? i / grid.columns : i % grid.columns);
    return indices != NULL;
}

static bool apply_rows(const void *params, Sample *sample, SampleContext *context, Error *error) {
    (void)params;
    return list_indices(true, sample, context, error);
}

static bool apply_columns(const void *params, Sample *sample, SampleContext *context, Error *error) {
    (void)params;
    return list_indices(false, sample, context, error);
}

static bool apply_mask(const void *params, Sample *sample, SampleContext *context, Error *error) {
    (void)params;
    PatchGrid grid;
    uint8_t *is_real = start_per_patch(DTYPE_BOOL, sample, &grid, context, error);
    if (is_real)
        memset(is_real, true, grid.rows * grid.columns);
    return is_real != NULL;
}

const Op op_patch_rows = {
    .name = "patch_rows",
    .help = "Gives int32 [max_patches] with the row of each of patchify's patches in its grid, and 0 for "
            "padding.",
    .args = (const Arg[]){{0}},
    .infer = infer_index,
    .apply = apply_rows,
    .only_measures = true,
};

const Op op_patch_columns = {
    .name = "patch_columns",
    .help = "Gives int32 [max_patches] with the column of each of patchify's patches in its grid, and 0 for "
            "padding.",
    .args = (const Arg[]){{0}},
    .infer = infer_index,
    .apply = apply_columns,
    .only_measures = true,
};

const Op op_patch_mask = {
    .name = "patch_mask",
    .help = "Gives bool [max_patches], which is true for patchify's real patches, and false for padding.",
    .args = (const Arg[]){{0}},
    .infer = infer_mask,
    .apply = apply_mask,
    .only_measures = true,
};
