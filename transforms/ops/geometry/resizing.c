#include "transforms/ops/geometry/resizing.h"

const char *const resizing_methods[] = {"auto", "bilinear", "nearest", "bicubic", "lanczos", "area", NULL};

const char *resizing_why_no_antialias(const void *params) {
    return ((const Resizing *)params)->method == RESIZE_AREA ? "with `method: area`, which always averages"
                                                             : NULL;
}

bool resizing_infer(const void *params, SampleSpec *spec, Error *error) {
    const Resizing *resizing = params;
    if (!op_check_image(spec, error))
        return false;
    if (spec->is_mask && resizing->method != RESIZE_AUTO && resizing->method != RESIZE_NEAREST)
        return REFUSE(error, "a mask takes only `method: nearest`; any other would invent classes");
    if (spec->dtype == DTYPE_BOOL && resizing->method != RESIZE_NEAREST && !spec->is_mask)
        return REFUSE(error, "only `method: nearest` takes bool");
    bool is_picture =
        spec->dtype == DTYPE_UINT8 || dtype_is_float(spec->dtype) || spec->traits & TRAIT_HAS_BANDS;
    if (resizing->method == RESIZE_AUTO && !is_picture && !spec->is_mask)
        return REFUSE(error,
                      "give `method: nearest` if these numbers are classes, or `method: bilinear` if not");
    spec->shape.sizes[0] = spec->shape.sizes[1] = SIZE_VARIES;
    return resizing->size.count == 0 || op_take_sizes(resizing->size, &spec->shape, error);
}

bool resizing_apply(const Resizing *resizing, const int64_t size[2], Sample *sample, SampleContext *context,
                    Error *error) {
    if (max64(size[0], size[1]) > (int64_t)OP_MAX_SIZE)
        return FAIL_SAMPLE(error, "resizing gives %" PRId64 "x%" PRId64 " pixels; a side's limit is %.0f",
                           size[1], size[0], OP_MAX_SIZE);
    ResizeMethod usual = context->is_mask ? RESIZE_NEAREST : RESIZE_BILINEAR;
    return trace_resize(sample, size, resizing->method ? (ResizeMethod)resizing->method : usual,
                        resizing->antialias && resizing->method != RESIZE_AREA, context, error);
}

bool resizing_apply_to_region(const Resizing *resizing, const Region *region, Sample *sample,
                              SampleContext *context, Error *error) {
    for (int axis = 0; axis < 2; axis++)
        if (!trace_crop(sample, axis, region->first[axis], region->count[axis], context, error))
            return false;
    return resizing_apply(resizing, (int64_t[]){op_size_at(resizing->size, 0), op_size_at(resizing->size, 1)},
                          sample, context, error);
}
