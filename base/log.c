#include "base/log.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/text.h"

const char *const log_level_names[] = {"error", "warning", "info", "debug", NULL};

static _Atomic LogLevel most_verbose = LEVEL_INFO;

void log_set_level(LogLevel level) {
    most_verbose = level;
}

void log_message(LogLevel level, const char *format, ...) {
    if (level > most_verbose)
        return;
    char raw[2048], line[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    text_escape(line, sizeof line, raw);
    fprintf(stderr, "infeedd: %s: %s\n", log_level_names[level], line);
}
