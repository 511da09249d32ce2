#include "transforms/codecs/tensor_proto.h"
#include "transforms/ops/op.h"
#include "transforms/sample/array.h"

typedef struct {
    const char *layout;
} Params;

static const Arg args[] = {
    ARG(Params, layout, ARG_TEXT,
        "a letter for each stored axis, by default HW, HWC or DHWC; a C is moved to the end",
        .optional = true, .bare = true),
    {0},
};

static bool apply(const void *untyped, Sample *sample, SampleContext *context, Error *error) {
    const Params *params = untyped;
    TensorProto tensor;
    if (!tensor_proto_read(&tensor, sample_bytes(sample), error))
        return false;
    bool is_text = tensor.dtype == DTYPE_BYTES_LIST;
    if (is_text && (tensor.shape.rank > 1 || params->layout))
        return FAIL_SAMPLE(error, "a tensor of strings may have one axis at most, and takes no layout");
    const void *elements = tensor_proto_elements(&tensor, context->scratch, error);
    if (!elements)
        return false;
    if (is_text)
        *sample = tensor.shape.rank ? sample_from_list(elements, tensor.shape.sizes[0])
                                    : sample_from_bytes(*(const Bytes *)elements);
    else
        *sample = sample_dense(tensor.dtype, &tensor.shape, elements);
    return is_text || sample_take_layout(sample, params->layout, error);
}

const Op op_decode_tensor = {
    .name = "decode_tensor",
    .help = "Reads a serialized tensor of numbers, of one string or of a list of strings, like "
            "tf.io.parse_tensor. Every sample must have the first one's type and rank.",
    .args = args,
    .params_size = sizeof(Params),
    .apply = apply,
    .takes_bytes = true,
};
