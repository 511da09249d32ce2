#include "base/log.h"

#include <jansson.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

const char *const log_level_names[] = {"error", "warning", "info", "debug", NULL};
const char *const log_format_names[] = {"text", "json", NULL};

enum { BURST = 50, PERIOD_SECONDS = 10, MOST_KINDS = 64 };

typedef struct {
    const char *format;
    LogLevel level;
    int64_t since_ns, count;
    Text latest;
} Kind;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LogLevel most_verbose = LEVEL_INFO;
static LogFormat line_format;
static bool is_journal;
static Kind kinds[MOST_KINDS];

// The variable is inherited, so it counts only if it names this very standard error.
static bool writes_to_journal(void) {
    const char *journal = getenv("JOURNAL_STREAM");
    struct stat status;
    Text ours = {0};
    if (journal && fstat(STDERR_FILENO, &status) == 0)
        text_append(&ours, "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return journal && strcmp(journal, ours.chars) == 0;
}

void log_configure(LogLevel level, LogFormat format) {
    pthread_mutex_lock(&lock);
    most_verbose = level;
    line_format = format;
    is_journal = writes_to_journal();
    pthread_mutex_unlock(&lock);
}

static void format_json(char *out, size_t size, LogLevel level, const char *message) {
    struct timespec now;
    struct tm parts;
    char seconds[32];
    Text time = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(seconds, sizeof seconds, "%FT%T", gmtime_r(&now.tv_sec, &parts));
    text_append(&time, "%s.%03ldZ", seconds, now.tv_nsec / NS_PER_MS);
    json_t *line =
        json_pack("{ss ss ss}", "time", time.chars, "level", log_level_names[level], "message", message);
    out[json_dumpb(line, out, size - 1, JSON_COMPACT)] = '\0';
    json_decref(line);
}

static void write_line(LogLevel level, const char *raw) {
    static const int priorities[] = {LOG_ERR, LOG_WARNING, LOG_INFO, LOG_DEBUG};
    static char message[4096], json[2 * sizeof message + 128];
    text_escape(message, sizeof message, raw);
    if (line_format == LOG_AS_JSON)
        format_json(json, sizeof json, level, message);
    if (is_journal)
        fprintf(stderr, "<%d>%s\n", priorities[level], line_format == LOG_AS_JSON ? json : message);
    else if (line_format == LOG_AS_JSON)
        fprintf(stderr, "%s\n", json);
    else
        fprintf(stderr, "infeedd: %s: %s\n", log_level_names[level], message);
}

static void end_period_if_due(Kind *kind, int64_t now) {
    if (now - kind->since_ns < PERIOD_SECONDS * NS_PER_SECOND)
        return;
    char summary[2 * sizeof kind->latest];
    if (kind->count > BURST) {
        snprintf(summary, sizeof summary, "dropped %" PRId64 " messages like: %s", kind->count - BURST,
                 kind->latest.chars);
        write_line(kind->level, summary);
    }
    kind->since_ns = now;
    kind->count = 0;
}

void log_message(LogLevel level, const char *format, ...) {
    char raw[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    pthread_mutex_lock(&lock);
    Kind *kind = kinds;
    while (kind < kinds + MOST_KINDS - 1 && kind->format && kind->format != format)
        kind++;
    kind->format = format;
    end_period_if_due(kind, clock_now());
    if (level <= most_verbose && ++kind->count <= BURST) {
        write_line(level, raw);
    } else if (level <= most_verbose) {
        kind->level = level;
        kind->latest.chars[0] = '\0';
        text_append(&kind->latest, "%s", raw);
    }
    pthread_mutex_unlock(&lock);
}

void log_report_dropped(void) {
    pthread_mutex_lock(&lock);
    for (Kind *kind = kinds; kind < kinds + MOST_KINDS && kind->format; kind++)
        end_period_if_due(kind, clock_now());
    pthread_mutex_unlock(&lock);
}
