// One line per message on standard error, from any thread.
#pragma once

#include "base/common.h"

typedef enum { LEVEL_ERROR, LEVEL_WARNING, LEVEL_INFO, LEVEL_DEBUG } LogLevel;
typedef enum { LOG_AS_TEXT, LOG_AS_JSON } LogFormat;

extern const char *const log_level_names[], *const log_format_names[];

// Under journald, each line starts with its priority, which the journal takes off.
void log_configure(LogLevel level, LogFormat format);

// From here on a thread does the writing, so that a standard error that nobody reads stops nobody else.
// Lines are then kept up to a limit, and past it dropped and counted.
void log_start_writer(void);

// Messages with the same format are repeats, and only so many of them are written in a while.
void log_message(LogLevel level, const char *format, ...) PRINTF_LIKE(2);

// A line for a program to read, whatever the level and the format.
void log_bare_line(const char *line);

// For a terminal: a line that the next one, or the next message, overwrites. "" erases it.
void log_status_line(const char *line);

// Says how many repeats were dropped, where that is due.
void log_report_dropped(void);

#define log_error(...) log_message(LEVEL_ERROR, __VA_ARGS__)
#define log_warning(...) log_message(LEVEL_WARNING, __VA_ARGS__)
#define log_info(...) log_message(LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) log_message(LEVEL_DEBUG, __VA_ARGS__)
