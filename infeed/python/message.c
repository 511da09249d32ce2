#include "infeed/python/message.h"

#include "base/clock.h"

#define MAX_CPU_NS (NS_PER_SECOND * 1000000)

static bool read_array(const SharedArray *array, Bytes memory, Sample *result) {
    if (array->dtype < 0 || array->dtype > DTYPE_BYTES || array->rank < 0 || array->rank >= MAX_RANK ||
        (array->dtype == DTYPE_BYTES && array->rank != 1) || array->offset < 0 ||
        array->offset % MESSAGE_ALIGNMENT != 0)
        return false;
    int64_t bytes = dtype_size(array->dtype), bytes_unless_empty = bytes;
    for (int axis = 0; axis < array->rank; axis++) {
        if (array->sizes[axis] < 0)
            return false;
        bytes = size_multiply(bytes, array->sizes[axis]);
        bytes_unless_empty = size_multiply(bytes_unless_empty, max64(array->sizes[axis], 1));
    }
    if (bytes_unless_empty == SIZE_SATURATED || size_add(array->offset, bytes) > (int64_t)memory.size)
        return false;
    Shape shape = shape_of_sample(array->rank, array->sizes);
    *result = array->dtype == DTYPE_BYTES ? sample_from_bytes((Bytes){memory.data + array->offset, bytes})
                                          : sample_dense(array->dtype, &shape, memory.data + array->offset);
    return true;
}

bool message_read_reply(PythonReply *reply, size_t size, int count, Bytes memory, Sample *results) {
    size_t header = offsetof(PythonReply, arrays);
    if (size < header || size > sizeof *reply || reply->status < 0 || reply->status > REPLY_FAILED ||
        reply->cpu_ns < 0 || reply->cpu_ns > MAX_CPU_NS)
        return false;
    if (reply->status != REPLY_DONE) {
        reply->text[min64((int64_t)(size - header), sizeof reply->text - 1)] = 0;
        return true;
    }
    if (reply->count != count || size != header + count * sizeof(SharedArray))
        return false;
    for (int i = 0; i < count; i++)
        if (!read_array(&reply->arrays[i], memory, &results[i]))
            return false;
    return true;
}
