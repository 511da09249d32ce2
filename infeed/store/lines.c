#include "infeed/store/lines.h"

#include <string.h>

#include "base/text.h"

bool lines_split(Bytes text, const char *path, Arena *arena, Paths *lines, Error *error) {
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    size_t filled = lines->count;
    if (strlen((const char *)text.data) != text.size)
        return REFUSE(error, "%s is not UTF-8 text; save it as that", path);
    for (const char *line = (const char *)text.data, *end; *line; line = end + (*end != '\0')) {
        line += text_starts_with(line, byte_order_mark) ? strlen(byte_order_mark) : 0;
        line += strspn(line, " \t");
        end = strchrnul(line, '\n');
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
