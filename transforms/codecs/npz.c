#include "transforms/codecs/npz.h"

#include <archive.h>
#include <archive_entry.h>
#include <string.h>

#include "base/text.h"

#define LARGEST_ARRAY (8 * GIB)

static struct archive *open_zip(Bytes npz, Error *error) {
    struct archive *zip = archive_read_new();
    if (!zip) {
        error_no_memory(error);
        return NULL;
    }
    archive_read_support_format_zip_seekable(zip);
    if (archive_read_open_memory(zip, npz.data, npz.size) == ARCHIVE_OK)
        return zip;
    archive_read_free(zip);
    error_format(error, ERROR_BAD_SAMPLE, "the .npz file is damaged or cut off");
    return NULL;
}

static bool find_array(struct archive *zip, const char *wanted, Bytes *array, Scratch *scratch,
                       Error *error) {
    Text names = {0};
    int found = 0, result;
    for (struct archive_entry *entry;
         (result = archive_read_next_header(zip, &entry)) == ARCHIVE_OK || result == ARCHIVE_WARN;) {
        const char *path = archive_entry_pathname(entry) ? archive_entry_pathname(entry) : "",
                   *dot = strrchr(path, '.');
        Text name = {0};
        text_append(&name, "%.*s", (int)(dot ? (size_t)(dot - path) : strlen(path)), path);
        text_list(&names, name.chars);
        if ((wanted && strcmp(name.chars, wanted) != 0) || found++ > 0)
            continue;
        int64_t size = archive_entry_size(entry);
        if (size < 0 || size > LARGEST_ARRAY)
            return FAIL_SAMPLE(error, "the .npz file declares %s; the limit is %s", text_size(size).chars,
                               text_size(LARGEST_ARRAY).chars);
        uint8_t *bytes = scratch_alloc(scratch, size, error);
        // Asking for a byte more reaches the end, where the checksum is compared.
        if (!bytes || archive_read_data(zip, bytes, size + 1) != size)
            return bytes && FAIL_SAMPLE(error, "the .npz file is damaged or cut off");
        *array = (Bytes){bytes, size};
    }
    if (result != ARCHIVE_EOF)
        return FAIL_SAMPLE(error, "the .npz file is damaged or cut off");
    return found == 1 ||
           FAIL_SAMPLE(error, "the .npz file holds %s; name one of them with decode_npy's `array`",
                       names.chars);
}

bool npz_extract(Bytes npz, const char *wanted, Bytes *array, Scratch *scratch, Error *error) {
    struct archive *zip = open_zip(npz, error);
    bool ok = zip && find_array(zip, wanted, array, scratch, error);
    archive_read_free(zip);
    return ok;
}

int npz_list(Bytes npz, const char **names, int most, Arena *arena) {
    struct archive *zip = open_zip(npz, &(Error){0});
    int count = 0;
    for (struct archive_entry *entry;
         zip && count < most && archive_read_next_header(zip, &entry) == ARCHIVE_OK;) {
        const char *path = archive_entry_pathname(entry), *dot = path ? strrchr(path, '.') : NULL;
        if (dot)
            names[count++] = arena_strndup(arena, path, dot - path);
    }
    archive_read_free(zip);
    return count;
}
