#include "transforms/rgb.h"

#include "transforms/op.h"

const double rgb_imagenet_mean[] = {123.675, 116.28, 103.53}, rgb_imagenet_std[] = {58.395, 57.12, 57.375};

bool rgb_check_spec(const SampleSpec *spec, Error *error) {
    return (spec->dtype == DTYPE_UINT8 && spec->shape.rank == 3 && spec->shape.sizes[2] == RGB_CHANNELS) ||
           REFUSE(error, "this takes an RGB image: uint8, HWC, with 3 channels");
}

bool rgb_from_sample(Rgb *image, Sample *sample, SampleContext *context, Error *error) {
    uint8_t *data = sample_realize(sample, context, error);
    *image = (Rgb){data, sample->shape.sizes[0], sample->shape.sizes[1]};
    return data != NULL;
}

bool rgb_check_color(int count, const char *name, Error *error) {
    return count == 1 || count == RGB_CHANNELS ||
           REFUSE(error, "%s must be one number or [red, green, blue]", name);
}
