// One line per message on standard error, from any thread.
#pragma once

#include "base/common.h"

typedef enum { LEVEL_ERROR, LEVEL_WARNING, LEVEL_INFO, LEVEL_DEBUG } LogLevel;

extern const char *const log_level_names[];

void log_set_level(LogLevel level);
void log_message(LogLevel level, const char *format, ...) PRINTF_LIKE(2);

#define log_error(...) log_message(LEVEL_ERROR, __VA_ARGS__)
#define log_warning(...) log_message(LEVEL_WARNING, __VA_ARGS__)
#define log_info(...) log_message(LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) log_message(LEVEL_DEBUG, __VA_ARGS__)
