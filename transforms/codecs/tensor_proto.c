#include "transforms/codecs/tensor_proto.h"

#include <string.h>

#include "base/wire.h"

enum { TENSOR_DTYPE = 1, TENSOR_SHAPE = 2, TENSOR_CONTENT = 4, SHAPE_DIM = 2, DIM_SIZE = 1 };

// One listed value can fill any shape, so the message's size is no limit.
#define MAX_TENSOR_BYTES (2 * GIB)

// TensorFlow's number for each type, and the field that lists its values.
static const struct {
    uint64_t code, field;
} types[] = {
    [DTYPE_BOOL] = {10, 11},  [DTYPE_UINT8] = {4, 7},     [DTYPE_INT8] = {6, 7},
    [DTYPE_UINT16] = {17, 7}, [DTYPE_INT16] = {5, 7},     [DTYPE_INT32] = {3, 7},
    [DTYPE_INT64] = {9, 10},  [DTYPE_FLOAT16] = {19, 13}, [DTYPE_BFLOAT16] = {14, 13},
    [DTYPE_FLOAT32] = {1, 5}, [DTYPE_FLOAT64] = {2, 6},   [DTYPE_BYTES_LIST] = {7, 8},
};

static bool fail_damaged(Error *error) {
    return FAIL_SAMPLE(error, "it is not a tensor from tf.io.serialize_tensor, or is cut off");
}

static bool is_whole(Bytes message) {
    for (WireField field; wire_field(&message, &field);)
        continue;
    return message.size == 0;
}

static bool read_shape(TensorProto *tensor, Bytes dims, Error *error) {
    int64_t sizes[MAX_RANK], extent = dtype_size(tensor->dtype);
    int rank = 0;
    for (WireField dim; wire_field(&dims, &dim);) {
        if (dim.number != SHAPE_DIM || dim.type != WIRE_BYTES || !is_whole(dim.bytes))
            return fail_damaged(error);
        if (rank == MAX_RANK - 1)
            return FAIL_SAMPLE(error, "the tensor has more than %d axes", MAX_RANK - 1);
        uint64_t size = wire_find(dim.bytes, DIM_SIZE).value;
        // An empty axis must not hide the others.
        if (size > MAX_TENSOR_BYTES || (extent *= max64((int64_t)size, 1)) > MAX_TENSOR_BYTES)
            return FAIL_SAMPLE(error, "the tensor's shape is unknown, or takes more than %s",
                               text_size(MAX_TENSOR_BYTES).chars);
        sizes[rank++] = (int64_t)size;
    }
    tensor->shape = shape_of_sample(rank, sizes);
    return dims.size == 0 || fail_damaged(error);
}

bool tensor_proto_read(TensorProto *tensor, Bytes message, Error *error) {
    uint64_t code = wire_find(message, TENSOR_DTYPE).value;
    WireField shape = wire_find(message, TENSOR_SHAPE);
    if (code == 0 || shape.type != WIRE_BYTES || !is_whole(message))
        return fail_damaged(error);
    *tensor = (TensorProto){.message = message};
    while (tensor->dtype < COUNT_OF(types) && types[tensor->dtype].code != code)
        tensor->dtype++;
    if (tensor->dtype == COUNT_OF(types))
        return FAIL_SAMPLE(error,
                           "the tensor's type, number %" PRIu64
                           " of TensorFlow's, is not supported; store it as int64 or float32, for example",
                           code);
    return read_shape(tensor, shape.bytes, error);
}

// Takes one value from the front of a field's bytes.
static bool take_value(DType dtype, Bytes *values, uint8_t *out) {
    size_t width = dtype_size(dtype);
    uint64_t number;
    if (dtype == DTYPE_BYTES_LIST) {
        memcpy(out, values, width);
        values->size = 0;
    } else if (dtype == DTYPE_FLOAT32 || dtype == DTYPE_FLOAT64) {
        if (values->size < width)
            return false;
        memcpy(out, values->data, width);
        *values = (Bytes){values->data + width, values->size - width};
    } else if (wire_varint(values, &number)) {
        number = dtype == DTYPE_BOOL ? number != 0 : number;
        memcpy(out, &number, width);
    } else {
        return false;
    }
    return true;
}

// As in TensorFlow, the last value fills the rest, and none at all means zeros.
static bool read_values(const TensorProto *tensor, uint8_t *out, int64_t size) {
    int64_t width = dtype_size(tensor->dtype), done = 0;
    Bytes unread = tensor->message;
    for (WireField field; wire_field(&unread, &field);) {
        if (field.number != types[tensor->dtype].field)
            continue;
        for (bool is_string = tensor->dtype == DTYPE_BYTES_LIST; is_string || field.bytes.size > 0;
             is_string = false, done += width)
            if (done == size || !take_value(tensor->dtype, &field.bytes, out + done))
                return false;
    }
    if (done == 0 && tensor->dtype == DTYPE_BYTES_LIST)
        return size == 0;
    if (done == 0)
        memset(out, 0, size);
    for (; done > 0 && done < size; done += width)
        memcpy(out + done, out + done - width, width);
    return true;
}

const uint8_t *tensor_proto_elements(const TensorProto *tensor, Scratch *scratch, Error *error) {
    int64_t size = shape_elements(&tensor->shape, 0) * dtype_size(tensor->dtype);
    Bytes content = wire_find(tensor->message, TENSOR_CONTENT).bytes;
    if (content.size == 0) {
        uint8_t *out = scratch_alloc(scratch, size, error);
        return out && (read_values(tensor, out, size) || fail_damaged(error)) ? out : NULL;
    }
    if (tensor->dtype != DTYPE_BYTES_LIST && (int64_t)content.size == size)
        return content.data;
    error_format(error, ERROR_BAD_SAMPLE, "the tensor is %s, but holds %zu bytes",
                 shape_describe(tensor->dtype, &tensor->shape).chars, content.size);
    return NULL;
}
