#include "transforms/codecs/stb.h"

#include <limits.h>
#include <string.h>

#include <stb/stb_image.h>

// A GIF takes the most: two RGBA canvases, a map of the drawn pixels, and the result.
enum { LIBRARY_BYTES_PER_PIXEL = 12 };

bool image_stb_decode(const char *format, Bytes file, const int64_t size[2], Pixels out, Scratch *scratch,
                      Error *error) {
    if (!scratch_charge(scratch, size[0] * size[1] * LIBRARY_BYTES_PER_PIXEL, error))
        return false;
    int width, height, channels;
    uint8_t *rows = stbi_load_from_memory(file.data, (int)min64((int64_t)file.size, INT_MAX), &width, &height,
                                          &channels, 3);
    if (!rows) {
        const char *reason = stbi_failure_reason();
        if (reason && strcmp(reason, "outofmem") == 0)
            return FAIL_NO_MEMORY(error);
        // The library does not set a reason for every failure, so any other may be left from another file.
        return FAIL_SAMPLE(error, "cannot decode the %s: it is damaged or of a rare kind", format);
    }
    bool ok = height == size[0] && width == size[1];
    for (int64_t y = 0; ok && y < height; y++)
        memcpy(out.data + y * out.stride, rows + y * width * 3, size[1] * 3);
    stbi_image_free(rows);
    return ok || FAIL_SAMPLE(error, "cannot decode the %s: its header is damaged", format);
}
