#include "infeed/formats/table/line_reader.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

bool line_reader_open(LineReader *reader, const char *path, Error *error) {
    *reader = (LineReader){fopen(path, "rbe")};
    if (!reader->file)
        return REFUSE(error, "cannot read it: %m");
    char head[16 * 1024] = {0};
    size_t size = fread(head, 1, sizeof head - 1, reader->file);
    if (strlen(head) < size)
        return REFUSE(error, "it is not UTF-8 text; unpack it, or save it as \"CSV UTF-8\"");
    const char *end = head + strcspn(head, "\r\n"), *after = end + strspn(end, "\r");
    reader->line_end = *end == '\r' && *after && *after != '\n' ? '\r' : '\n';
    line_reader_rewind(reader);
    return true;
}

void line_reader_close(LineReader *reader) {
    if (reader->file)
        fclose(reader->file);
    free(reader->text);
}

void line_reader_rewind(LineReader *reader) {
    fseek(reader->file, 0, SEEK_SET);
    reader->number = 0;
}

bool line_reader_next(LineReader *reader, Error *error) {
    ssize_t size = getdelim(&reader->text, &reader->capacity, reader->line_end, reader->file);
    error->kind = ERROR_NONE;
    if (size < 0)
        return !feof(reader->file) && FAIL(error, ERROR_IO, "cannot read it: %m");
    reader->number++;
    char *text = reader->text;
    if (text_starts_with(text, BYTE_ORDER_MARK)) {
        size -= (ssize_t)strlen(BYTE_ORDER_MARK);
        memmove(text, text + strlen(BYTE_ORDER_MARK), size);
    }
    size -= size > 0 && text[size - 1] == reader->line_end;
    text[size] = '\n';
    reader->size = size + 1;
    return (!memchr(text, '\0', size) && bytes_are_utf8((Bytes){(const uint8_t *)text, size})) ||
           REFUSE(error, "line %" PRId64 " is not UTF-8 text; save the file as that", reader->number);
}
