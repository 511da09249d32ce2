#include "infeed/store/lines.h"

#include <string.h>

#include "base/text.h"

bool lines_split(Bytes text, const char *path, Arena *arena, Paths *lines, Error *error) {
    size_t filled = lines->count;
    if (strlen((const char *)text.data) != text.size)
        return REFUSE(error, "%s is not UTF-8 text; save it as that", path);
    char line_end = memchr(text.data, '\n', text.size) ? '\n' : '\r';
    for (const char *line = (const char *)text.data, *end; *line; line = end + (*end != '\0')) {
        line += text_starts_with(line, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
        line += strspn(line, " \t");
        end = strchrnul(line, line_end);
        size_t size = end - line;
        while (size > 0 && strchr(" \t\r", line[size - 1]))
            size--;
        *ARENA_PUSH(arena, lines->at, lines->count) = arena_strndup(arena, line, size);
        filled = size ? lines->count : filled;
    }
    lines->count = filled;
    return true;
}

bool lines_read(const char *path, Arena *arena, Paths *lines, Error *error) {
    Bytes text;
    return file_load(&(DataFile){path}, arena, &text, error) && lines_split(text, path, arena, lines, error);
}
