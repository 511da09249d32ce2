#include "base/buffer.h"

#include <stdlib.h>
#include <string.h>

bool buffer_append(Buffer *buffer, const void *bytes, size_t size, Error *error) {
    if (buffer->size + size >= buffer->capacity) {
        size_t capacity = (buffer->size + size) * 3 / 2 + 256;
        uint8_t *larger = realloc(buffer->data, capacity);
        if (!larger)
            return FAIL_NO_MEMORY(error);
        *buffer = (Buffer){larger, buffer->size, capacity};
    }
    if (size > 0)
        memcpy(buffer->data + buffer->size, bytes, size);
    buffer->size += size;
    return true;
}
