// TensorFlow's TensorProto, as tf.io.serialize_tensor and tf.make_tensor_proto write it.
#pragma once

#include "base/scratch.h"
#include "transforms/tensor.h"

typedef struct {
    DType dtype; // DTYPE_BYTES_LIST for strings
    Shape shape;
    Bytes message;
} TensorProto;

// Reads the type and the shape. Bytes that are not such a message are a bad sample.
bool tensor_proto_read(TensorProto *tensor, Bytes message, Error *error);

// In C order. They lie in the message if they can, and otherwise in the scratch.
const uint8_t *tensor_proto_elements(const TensorProto *tensor, Scratch *scratch, Error *error);
