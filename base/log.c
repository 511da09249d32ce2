#include "base/log.h"

#include <errno.h>
#include <jansson.h>
#include <poll.h>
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

enum { BURST = 50, PERIOD_SECONDS = 10, MAX_KINDS = 64 };
enum { QUEUE_BYTES = 64 * 1024, LINE_WAIT_MS = 100, EXIT_WAIT_MS = 1000 };

typedef struct {
    const char *format;
    LogLevel level;
    int64_t since_ns, count;
    Text latest;
} Kind;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LogLevel most_verbose = LEVEL_INFO;
static LogFormat line_format;
static bool is_journal, has_status_line;
static Kind kinds[MAX_KINDS];

// The lines that the writer has yet to write. Others only append, so it reads them without the lock.
static struct {
    pthread_cond_t filled, emptied;
    char bytes[QUEUE_BYTES];
    size_t size;
    int64_t dropped;
    bool has_writer, is_stalled;
} queue = {.filled = PTHREAD_COND_INITIALIZER, .emptied = PTHREAD_COND_INITIALIZER};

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

PRINTF_LIKE(1) static void emit(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (queue.has_writer) {
        size_t room = QUEUE_BYTES - queue.size;
        size_t length = vsnprintf(queue.bytes + queue.size, room, format, arguments);
        queue.size += length < room ? length : 0;
        queue.dropped += length >= room;
        pthread_cond_signal(&queue.filled);
    } else {
        vfprintf(stderr, format, arguments);
    }
    va_end(arguments);
}

static void write_line(LogLevel level, const char *raw) {
    static const int priorities[] = {LOG_ERR, LOG_WARNING, LOG_INFO, LOG_DEBUG};
    static char message[4096], json[2 * sizeof message + 128];
    text_escape(message, sizeof message, raw);
    if (has_status_line)
        emit("\r\033[K");
    has_status_line = false;
    if (line_format == LOG_AS_JSON)
        format_json(json, sizeof json, level, message);
    if (is_journal)
        emit("<%d>%s\n", priorities[level], line_format == LOG_AS_JSON ? json : message);
    else if (line_format == LOG_AS_JSON)
        emit("%s\n", json);
    else
        emit("infeedd: %s: %s\n", log_level_names[level], message);
}

// Returns how many bytes are done with. After an error that is all of them, since there is nobody to tell.
static size_t write_some(size_t size) {
    // A pipe keeps a short write in one piece, so lines do not mix with those of another process.
    const char *end = memchr(queue.bytes, '\n', size);
    ssize_t written = write(STDERR_FILENO, queue.bytes, end ? (size_t)(end + 1 - queue.bytes) : size);
    if (written >= 0)
        return written;
    if (errno != EAGAIN && errno != EINTR)
        return size;
    poll(&(struct pollfd){STDERR_FILENO, POLLOUT}, 1, -1);
    return 0;
}

static void *write_queue(void *unused) {
    pthread_mutex_lock(&lock);
    while (queue.has_writer) {
        size_t size = queue.size;
        if (size > 0) {
            pthread_mutex_unlock(&lock);
            size = write_some(size);
            pthread_mutex_lock(&lock);
            queue.size -= size;
            memmove(queue.bytes, queue.bytes + size, queue.size);
        } else if (queue.dropped > 0) {
            Text notice = {0};
            text_append(&notice, "dropped %s while standard error was not being read",
                        text_count(queue.dropped, "message").chars);
            queue.dropped = 0;
            write_line(LEVEL_WARNING, notice.chars);
        } else {
            queue.is_stalled = false;
            pthread_cond_broadcast(&queue.emptied);
            pthread_cond_wait(&queue.filled, &lock);
        }
    }
    pthread_mutex_unlock(&lock);
    return unused;
}

// With the lock held.
static void wait_until_written(int64_t milliseconds) {
    int64_t until = clock_ns(CLOCK_MONOTONIC) + milliseconds * NS_PER_MS;
    struct timespec deadline = {until / NS_PER_SECOND, until % NS_PER_SECOND};
    while (queue.size > 0 && pthread_cond_clockwait(&queue.emptied, &lock, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    queue.is_stalled = queue.size > 0;
}

static void flush_at_exit(void) {
    pthread_mutex_lock(&lock);
    wait_until_written(EXIT_WAIT_MS);
    pthread_mutex_unlock(&lock);
}

void log_start_writer(void) {
    pthread_t writer;
    pthread_mutex_lock(&lock);
    queue.has_writer = pthread_create(&writer, NULL, write_queue, NULL) == 0;
    if (queue.has_writer) {
        pthread_setname_np(writer, "log");
        pthread_detach(writer);
        atexit(flush_at_exit);
    }
    pthread_mutex_unlock(&lock);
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
    while (kind < kinds + MAX_KINDS - 1 && kind->format && kind->format != format)
        kind++;
    kind->format = format;
    end_period_if_due(kind, clock_now());
    if (level <= most_verbose && ++kind->count <= BURST) {
        write_line(level, raw);
        if (!queue.is_stalled) // so that the line is out before a crash
            wait_until_written(LINE_WAIT_MS);
    } else if (level <= most_verbose) {
        kind->level = level;
        kind->latest.chars[0] = '\0';
        text_append(&kind->latest, "%s", raw);
    }
    pthread_mutex_unlock(&lock);
}

void log_bare_line(const char *line) {
    pthread_mutex_lock(&lock);
    emit("%s\n", line);
    pthread_mutex_unlock(&lock);
}

void log_status_line(const char *line) {
    pthread_mutex_lock(&lock);
    if (line[0] || has_status_line)
        emit("\r%s\033[K", line);
    has_status_line = line[0];
    pthread_mutex_unlock(&lock);
}

void log_report_dropped(void) {
    pthread_mutex_lock(&lock);
    for (Kind *kind = kinds; kind < kinds + MAX_KINDS && kind->format; kind++)
        end_period_if_due(kind, clock_now());
    pthread_mutex_unlock(&lock);
}
