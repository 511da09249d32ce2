#include "base/slurp.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

bool slurp(const char *path, int64_t limit, Arena *arena, Bytes *content, Error *error) {
    // The size is not asked for first, since a pipe has none.
    char *buffer = malloc(limit + 1);
    FILE *file = buffer ? fopen(path, "rbe") : NULL;
    size_t size = file ? fread(buffer, 1, limit + 1, file) : 0;
    bool ok = (file && !ferror(file)) || FAIL(error, ERROR_INVALID, "cannot read it: %m");
    ok = ok && ((int64_t)size <= limit ||
                FAIL(error, ERROR_INVALID, "it may be at most %s", text_size(limit).chars));
    if (ok)
        *content = (Bytes){(const uint8_t *)arena_strndup(arena, buffer, size), size};
    if (file)
        fclose(file);
    free(buffer);
    return ok;
}
