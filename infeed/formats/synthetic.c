// Samples that cost almost nothing, to tell a slow trainer from a slow input.
#include <string.h>

#include "infeed/dataset/dataset.h"

typedef struct {
    int64_t count, classes;
    Ints size;
} Params;

static const Arg args[] = {
    ARG(Params, count, ARG_INT, "how many samples", .fallback = "1281167", .min = 1, .max = 1e12),
    ARG(Params, size, ARG_INTS, "[height, width], or one number for both", .fallback = "224", .min = 1,
        .max = 16384),
    ARG(Params, classes, ARG_INT, "the number of classes; labels count up to it and start again",
        .fallback = "1000", .min = 1, .max = 1e12),
    {0},
};

static bool open_nothing(Dataset *dataset, Error *error) {
    const Params *params = dataset->params;
    dataset->sample_count = params->count;
    return params->size.count <= 2 || REFUSE(error, "size must be [height, width], or one number");
}

static void locate(const Dataset *dataset, Record *record) {
    (void)dataset;
    (void)record;
}

static bool feature(const Dataset *dataset, const Record *record, const char *name, Sample *sample,
                    Scratch *scratch, Error *error) {
    const Params *params = dataset->params;
    if (strcmp(name, "label") == 0)
        return sample_from_int(sample, (int64_t)record->id % params->classes, scratch, error);
    if (strcmp(name, "image") != 0)
        return false;
    // The rows are overlapping stretches of one line of noise, each a pixel further along.
    int64_t height = params->size.at[0], width = params->size.at[params->size.count - 1];
    int64_t words = ceil_div((height + width) * 3, sizeof(uint64_t));
    uint64_t *noise = scratch_alloc(scratch, words * (int64_t)sizeof *noise, error);
    if (!noise)
        return false;
    for (int64_t i = 0; i < words; i++)
        noise[i] = mix64(mix64(record->id + 1) + (uint64_t)i);
    Shape shape = shape_of_sample(3, (int64_t[]){height, width, 3});
    *sample = sample_dense(DTYPE_UINT8, &shape, noise);
    sample->strides[0] = 3;
    return true;
}

static const char *const features[] = {"image", "label", NULL};

const Format format_synthetic = {
    .name = "synthetic",
    .help = "Generated samples. The features are image, already decoded, and label.",
    .args = args,
    .params_size = sizeof(Params),
    .open = open_nothing,
    .locate = locate,
    .feature = feature,
    .features = features,
};
