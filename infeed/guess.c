#include "infeed/guess.h"

#include <string.h>

enum { MOST_FILES_TRIED = 64 };

static const Format *guess_head(Bytes head) {
    const Format *const *format = formats;
    while (*format && !((*format)->recognises && (*format)->recognises(head)))
        format++;
    return *format;
}

const Format *guess_file(DataFile *file) {
    Scanner scanner;
    Error ignored;
    Bytes head;
    uint8_t inflated[SCANNER_HEAD];
    const Format *format = NULL;
    if (scanner_open(&scanner, file, &ignored) && scanner_head(&scanner, &head, &ignored)) {
        format = guess_head(head);
        if (!format && scanner_looks_deflated(head))
            format = guess_head(scanner_inflate_head(&scanner, inflated));
    }
    scanner_close(&scanner);
    return format;
}

const Format *guess_files(const Files *files) {
    for (size_t i = 0; i < files->count; i++)
        if (strcmp(basename(files->at[i].path), TFDS_INFO_NAME) == 0)
            return &format_tfds;
    int64_t bytes[MOST_FORMATS] = {0};
    int best = 0;
    for (size_t i = 0; i < files->count; i += files->count / MOST_FILES_TRIED + 1) {
        const Format *format = guess_file(&files->at[i]);
        for (int kind = 0; formats[kind]; kind++) {
            bytes[kind] += formats[kind] == format ? files->at[i].size : 0;
            best = bytes[kind] > bytes[best] ? kind : best;
        }
    }
    return bytes[best] > 0 ? formats[best] : NULL;
}

void guess_advise(DataFile *file, const Format *given, Error *error) {
    const Format *format = guess_file(file);
    Error cause = *error;
    if (strcmp(basename(file->path), TFDS_INFO_NAME) == 0)
        format = &format_tfds;
    if (format && format != given)
        error_format(error, cause.kind, "%s; it looks like `format: %s`", cause.message, format->name);
}
