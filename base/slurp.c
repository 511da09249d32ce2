#include "base/slurp.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

bool slurp(const char *path, int64_t limit, Arena *arena, Bytes *content, Error *error) {
    // The size is not asked for first, since a pipe has none.
    char *buffer = NULL, piece[BUFSIZ];
    size_t size = 0;
    FILE *file = fopen(path, "rbe"), *copy = file ? open_memstream(&buffer, &size) : NULL;
    for (size_t count = 1; copy && count > 0 && ftell(copy) <= limit;)
        count = fwrite(piece, 1, fread(piece, 1, sizeof piece, file), copy);
    bool ok =
        (copy && fclose(copy) == 0 && buffer && !ferror(file) && (feof(file) || (int64_t)size > limit)) ||
        FAIL(error, ERROR_INVALID, "cannot read it: %m");
    ok = ok && ((int64_t)size <= limit ||
                FAIL(error, ERROR_INVALID, "it may be at most %s", text_size(limit).chars));
    if (ok)
        *content = (Bytes){(const uint8_t *)arena_strndup(arena, buffer, size), size};
    if (file)
        fclose(file);
    free(buffer);
    return ok;
}
