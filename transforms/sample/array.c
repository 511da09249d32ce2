#include "transforms/sample/array.h"

#include "transforms/codecs/npy.h"

static void move_channels_last(Sample *sample) {
    Sample old = *sample;
    int channels = shape_find(&old.shape, 'C'), last = old.shape.rank - 1;
    for (int axis = channels; channels >= 0 && axis <= last; axis++) {
        int from = axis == last ? channels : axis + 1;
        sample->shape.sizes[axis] = old.shape.sizes[from];
        sample->shape.names[axis] = old.shape.names[from];
        sample->strides[axis] = old.strides[from];
    }
}

bool sample_take_layout(Sample *sample, const char *layout, Error *error) {
    if (layout && !shape_name_axes(&sample->shape, layout, error)) {
        error->kind = ERROR_BAD_SAMPLE;
        return false;
    }
    move_channels_last(sample);
    return true;
}

bool sample_from_npy(Bytes bytes, const char *given_layout, Sample *sample, Error *error) {
    NpyHeader header;
    if (!npy_read_header(&header, bytes, (int64_t)bytes.size, error))
        return false;
    *sample = sample_dense(header.dtype, &header.shape, bytes.data + header.data_offset);
    for (int axis = 0; header.is_fortran_order && axis < header.shape.rank; axis++)
        sample->strides[axis] = axis ? size_multiply(sample->strides[axis - 1], header.shape.sizes[axis - 1])
                                     : dtype_size(header.dtype);
    return sample_take_layout(sample, given_layout ? given_layout : (header.shape.rank == 3 ? "DHW" : NULL),
                              error);
}
