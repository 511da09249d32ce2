#include "base/progress.h"

#include <jansson.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

const char *const progress_style_names[] = {"auto", "json", "off", NULL};

enum { SHORT_WAIT_MS = 500, REDRAW_MS = 100, LOG_MS = 2000, BAR_WIDTH = 20 };

static ProgressStyle style;
static bool is_terminal;

void progress_configure(ProgressStyle chosen) {
    style = chosen;
    is_terminal = isatty(STDERR_FILENO);
}

static bool is_logged(void) {
    return style == PROGRESS_AUTO && !is_terminal;
}

void progress_begin(ProgressBar *bar, const char *doing, uint64_t total) {
    int64_t now = clock_now();
    *bar = (ProgressBar){doing, total, 0, now, now + (is_logged() ? LOG_MS : SHORT_WAIT_MS) * NS_PER_MS};
}

static void append_amount(Text *line, const ProgressBar *bar, uint64_t amount) {
    if (bar->counts_bytes)
        text_append(line, "%s", text_size((int64_t)amount).chars);
    else
        text_append(line, "%" PRIu64, amount);
}

static Text describe(const ProgressBar *bar, uint64_t done, int64_t now) {
    Text line = {0};
    double share = bar->total ? (double)done / (double)bar->total : 0;
    text_append(&line, "%s: ", bar->doing);
    for (int i = 0; !is_logged() && bar->total && i < BAR_WIDTH; i++)
        text_append(&line, "%s%c%s", i ? "" : "[", i < share * BAR_WIDTH ? '#' : '.',
                    i == BAR_WIDTH - 1 ? "] " : "");
    append_amount(&line, bar, done);
    if (bar->total) {
        text_append(&line, " of ");
        append_amount(&line, bar, bar->total);
    }
    if (share > 0 && share < 1)
        text_append(&line, ", %s left",
                    text_duration(clock_seconds(now - bar->started_ns) * (1 / share - 1)).chars);
    return line;
}

static void show_json(const ProgressBar *bar, uint64_t done, uint64_t total, const char *text) {
    json_t *object = json_pack("{ss sI so? ss}", "progress", bar->doing, "done", (json_int_t)done, "total",
                               total ? json_integer((json_int_t)total) : NULL, "text", text);
    Text line = {0};
    json_dumpb(object, line.chars, sizeof line.chars - 1, 0);
    log_bare_line(line.chars);
    json_decref(object);
}

void progress_add(ProgressBar *bar, uint64_t count) {
    bar->done += count;
    int64_t due = bar->due_ns, now = clock_now();
    if (style == PROGRESS_OFF || now < due ||
        !atomic_compare_exchange_strong(&bar->due_ns, &due,
                                        now + (is_logged() ? LOG_MS : REDRAW_MS) * NS_PER_MS))
        return;
    bar->was_shown = true;
    uint64_t done = bar->done;
    Text line = describe(bar, done, now);
    if (style == PROGRESS_JSON)
        show_json(bar, done, bar->total, line.chars);
    else if (is_terminal)
        log_status_line(line.chars);
    else
        log_info("%s", line.chars);
}

void progress_end(ProgressBar *bar) {
    // A reader knows the end by `done` being the total.
    if (bar->was_shown && style == PROGRESS_JSON)
        show_json(bar, bar->done, bar->done, "");
    else if (bar->was_shown && is_terminal)
        log_status_line("");
}
