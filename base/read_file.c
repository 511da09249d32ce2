#include "base/read_file.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

static bool copy_up_to(int64_t limit, FILE *from, FILE *to) {
    char piece[BUFSIZ];
    while (ftell(to) <= limit && !feof(from)) {
        size_t count = fread(piece, 1, sizeof piece, from);
        if (ferror(from) || fwrite(piece, 1, count, to) != count)
            return false;
    }
    return true;
}

bool read_file(const char *path, int64_t limit, Arena *arena, Bytes *content, Error *error) {
    FILE *file = fopen(path, "rbe");
    if (!file)
        return REFUSE(error, "cannot read it: %m");
    // The size is not asked for first, since a pipe has none.
    char *buffer = NULL;
    size_t size = 0;
    FILE *copy = open_memstream(&buffer, &size);
    bool ok =
        (copy && copy_up_to(limit, file, copy) && fflush(copy) == 0) || REFUSE(error, "cannot read it: %m");
    ok = ok && ((int64_t)size <= limit || REFUSE(error, "it may be at most %s", text_size(limit).chars));
    if (ok)
        *content = (Bytes){(const uint8_t *)arena_strndup(arena, buffer, size), size};
    if (copy)
        fclose(copy);
    fclose(file);
    free(buffer);
    return ok;
}
