#include "transforms/codecs/exif.h"

#include <string.h>

enum { ENTRY_SIZE = 12, TAG_ORIENTATION = 0x112, TYPE_SHORT = 3, TYPE_LONG = 4 };

// 0 past the end.
static size_t load(Bytes tiff, size_t at, size_t width) {
    size_t value = 0;
    for (size_t i = 0; i < width && at + width <= tiff.size; i++)
        value = value << 8 | tiff.data[at + (tiff.data[0] == 'M' ? i : width - 1 - i)];
    return value;
}

int exif_orientation(Bytes exif) {
    while (exif.size >= 6 && memcmp(exif.data, "Exif\0", 6) == 0)
        exif = (Bytes){exif.data + 6, exif.size - 6};
    if (exif.size < 8 || (memcmp(exif.data, "II*", 4) != 0 && memcmp(exif.data, "MM\0*", 4) != 0))
        return 1;
    size_t directory = load(exif, 4, 4), count = load(exif, directory, 2);
    for (size_t at = directory + 2; count > 0 && at + ENTRY_SIZE <= exif.size; count--, at += ENTRY_SIZE) {
        size_t type = load(exif, at + 2, 2), value = load(exif, at + 8, type == TYPE_SHORT ? 2 : 4);
        if (load(exif, at, 2) == TAG_ORIENTATION && (type == TYPE_SHORT || type == TYPE_LONG))
            return value >= 1 && value <= 8 ? (int)value : 1;
    }
    return 1;
}
