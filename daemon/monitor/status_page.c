#include "daemon/monitor/status_page.h"

#include <math.h>
#include <string.h>

#include "daemon/monitor/bottleneck.h"
#include "daemon/monitor/report.h"
#include "daemon/service/session.h"

static const char head[] =
    "<!doctype html><html lang=en><meta charset=utf-8><meta http-equiv=refresh content=5>\n"
    "<meta name=viewport content='width=device-width'><title>infeedd</title><style>\n"
    ":root{color-scheme:light dark}body{font:15px/1.5 system-ui,sans-serif;max-width:46em;margin:2em "
    "auto;padding:0 1em}\n"
    "section{border:1px solid #8886;border-left:6px solid var(--c);border-radius:6px;padding:.4em "
    "1em;margin:1em 0;--c:#d97706}\n"
    ".trainer{--c:#16a34a}.starting{--c:#888}h2{font-size:1.1em;margin:.4em 0}p{margin:.4em "
    "0}h2,p{overflow-wrap:anywhere}\n"
    "small{font-weight:400;opacity:.7}svg{width:100%}polyline{fill:none;stroke:var(--c);stroke-width:2}\n"
    "line{stroke:#8886}text{font-size:11px;fill:currentColor;opacity:.7}</style>\n";

static void write_escaped(FILE *out, const char *raw) {
    char plain[2048];
    text_escape(plain, sizeof plain, raw);
    for (const char *c = plain; *c; c++)
        fprintf(out, strchr("&<>\"'", *c) ? "&#%d;" : "%c", *c);
}

static void write_plot(FILE *out, const History *history) {
    enum { LEFT = 60, RIGHT = 655, TOP = 10, BOTTOM = 100 };
    double peak = 1;
    for (int age = 0; age < history_length(history); age++)
        peak = fmax(peak, history_rate(history, age));
    double unit = pow(10, floor(log10(peak))), top = ceil(peak / unit) * unit;
    fputs("<svg viewBox='0 0 660 120' role=img aria-label='Samples a second'>", out);
    for (int y = TOP; y <= BOTTOM; y += BOTTOM - TOP)
        fprintf(out, "<line x1=%d x2=%d y1=%d y2='%d'/><text x=%d y=%d text-anchor=end>%.0f/s</text>", LEFT,
                RIGHT, y, y, LEFT - 6, y + 4, y == TOP ? top : 0);
    fprintf(out,
            "<text x=%d y=116>%d s ago</text><text x=%d y=116 text-anchor=end>now</text><polyline points='",
            LEFT, HISTORY_SECONDS, RIGHT);
    for (int age = 0; age < history_length(history); age++)
        fprintf(out, "%.1f,%.1f ", RIGHT - (double)age * (RIGHT - LEFT) / HISTORY_SECONDS,
                BOTTOM - history_rate(history, age) / top * (BOTTOM - TOP));
    fputs("'/></svg>", out);
}

static void write_stream(FILE *out, const Infeedd__V1__StreamStatus *stream, const History *history) {
    fprintf(out, "<section class=%s><h2>", stream->bound_by);
    write_escaped(out, stream->pipeline);
    fprintf(out, " <small>stream %" PRIu64 " for ", stream->id);
    write_escaped(out, stream->client);
    fprintf(out, ", over %s</small></h2>\n<p><b>%s.</b> ", stream->shared_memory ? "shared memory" : "gRPC",
            bottleneck_text(stream->bound_by, stream->stage).chars);
    write_escaped(out, stream->advice);
    fprintf(out,
            "\n<p>%.0f samples a second, %" PRIu64
            " batches. The client waits %.0f%% of the time, the daemon %.0f%%.</p>\n",
            stream->samples_per_second, stream->batches, 100 * stream->client_wait_share,
            100 * stream->daemon_wait_share);
    write_plot(out, history);
    fputs("</section>\n", out);
}

void page_write(ServiceState *service, FILE *out) {
    Arena arena = {0};
    Infeedd__V1__StatusReply status = report_build(service, &arena);
    fprintf(out,
            "%s<h1>infeedd <small>%s</small></h1>\n<p>%s %s, with %" PRIu32
            " threads and %s of %s in use. <a href=metrics>Metrics</a>\n<p>Pipelines: ",
            head, status.version, status.draining ? "Draining after" : "Up for",
            text_duration(status.uptime_seconds).chars, status.threads,
            text_size((int64_t)status.memory_used_bytes).chars,
            text_size((int64_t)status.memory_limit_bytes).chars);
    for (size_t i = 0; i < status.n_pipelines; i++) {
        fputs(i ? ", " : "", out);
        write_escaped(out, status.pipelines[i]);
    }
    fputs("</p>\n", out);
    if (status.python)
        fprintf(out, "<p>%s</p>\n", report_python(status.python).chars);
    for (size_t i = 0; i < status.n_waiting_pipelines; i++) {
        fputs("<section><h2>", out);
        write_escaped(out, status.waiting_pipelines[i]->name);
        fputs(" is waiting for its data</h2>\n<p>", out);
        write_escaped(out, status.waiting_pipelines[i]->reason);
        fputs("</p></section>\n", out);
    }
    fputs(status.n_streams ? "" : "<p>No streams.\n", out);
    const List *node = service->sessions.next;
    for (size_t i = 0; i < status.n_streams; i++, node = node->next)
        write_stream(out, status.streams[i], &CONTAINER_OF(node, Session, in_sessions)->history);
    arena_destroy(&arena);
}
