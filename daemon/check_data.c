#include "daemon/check_data.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "daemon/command.h"
#include "infeed/batch.h"
#include "transforms/cast.h"

enum { SAMPLES_PER_CLAIM = 16, BAR_WIDTH = 30, REDRAW_MS = 100 };

typedef struct {
    double low, high;
} Range;

typedef struct Audit Audit;

typedef struct {
    Audit *audit;
    pthread_t thread;
    uint64_t first, end; // the ids that it has claimed; under the lock
    Range ranges[PIPELINE_MAX_FIELDS];
} Checker;

struct Audit {
    const Plan *plan;
    Budget budget;
    Checker *checkers;
    int checker_count;
    bool has_bar;
    int64_t started_ns;

    pthread_mutex_t lock;
    pthread_cond_t claim_finished;
    uint64_t next, done, bad;
    int64_t drawn_ns;
    Error failure; // what is not a sample's fault, and ends the audit
};

static bool is_label(const Field *field) {
    return field->sample.shape.rank <= 1;
}

static void widen(Range *range, Range other) {
    *range = (Range){fmin(range->low, other.low), fmax(range->high, other.high)};
}

static bool check_field(Checker *checker, int index, uint64_t id, const Record *record, Scratch *scratch,
                        Error *error) {
    const Plan *plan = checker->audit->plan;
    const Field *field = &plan->pipeline->fields[index];
    SampleContext context = {
        .scratch = scratch, .occasion = {.seed = plan->order.seed, .id = id}, .decodes_whole_images = true};
    Sample sample;
    if (!field_load(field, plan->pipeline->dataset, record, &sample, &context, error) ||
        !sample_realize(&sample, &context, error))
        return false;
    for (int64_t i = 0; is_label(field) && i < shape_elements(&sample.shape, 0); i++) {
        double value;
        cast_elements(&value, DTYPE_FLOAT64, sample.data + i * dtype_size(sample.dtype), sample.dtype, 1);
        widen(&checker->ranges[index], (Range){value, value});
    }
    for (int i = 0; i < plan->fields[index].inspection_count; i++)
        if (!batch_inspect(&plan->fields[index].inspections[i], &sample, &context, error))
            return FAIL_AT(error, "field \"%s\"", field->name);
    return true;
}

static bool check_sample(Checker *checker, uint64_t id, Scratch *scratch, Error *error) {
    const Pipeline *pipeline = checker->audit->plan->pipeline;
    Record record;
    *error = (Error){0};
    bool ok = dataset_read(pipeline->dataset, id, &record, scratch, error);
    for (int i = 0; ok && i < pipeline->field_count; i++)
        ok = check_field(checker, i, id, &record, scratch, error);
    if (!ok && error->kind != ERROR_IO)
        record_blame(&record, error);
    scratch_reset(scratch);
    return ok;
}

static void erase_bar(const Audit *audit) {
    if (audit->has_bar)
        fputs("\r\033[K", stderr);
}

static void draw_bar(Audit *audit) {
    int64_t now = clock_now();
    if (!audit->has_bar || audit->done == 0 || now - audit->drawn_ns < REDRAW_MS * NS_PER_MS)
        return;
    audit->drawn_ns = now;
    uint64_t total = audit->plan->order.sample_count;
    double share = (double)audit->done / (double)total;
    Text bar = {0};
    for (int i = 0; i < BAR_WIDTH; i++)
        text_append(&bar, "%c", i < share * BAR_WIDTH ? '#' : '.');
    fprintf(stderr, "\r[%s] %" PRIu64 " of %" PRIu64 ", %s left\033[K", bar.chars, audit->done, total,
            text_duration(clock_seconds(now - audit->started_ns) * (1 / share - 1)).chars);
}

static bool is_earliest(const Checker *checker) {
    const Audit *audit = checker->audit;
    for (const Checker *other = audit->checkers; other < audit->checkers + audit->checker_count; other++)
        if (other->first < other->end && other->first < checker->first)
            return false;
    return true;
}

// Waits for the samples before it, so the list is in the dataset's order and none of it has to be kept.
static void report(Checker *checker, const Error *error) {
    Audit *audit = checker->audit;
    pthread_mutex_lock(&audit->lock);
    while (!is_earliest(checker))
        pthread_cond_wait(&audit->claim_finished, &audit->lock);
    if (error->kind == ERROR_BAD_SAMPLE) {
        char line[4 * sizeof error->message];
        text_escape(line, sizeof line, error->message);
        erase_bar(audit);
        printf("  bad sample: %s\n", line);
        audit->bad++;
    } else if (!audit->failure.kind) {
        audit->failure = *error;
    }
    pthread_mutex_unlock(&audit->lock);
}

static bool claim(Checker *checker) {
    Audit *audit = checker->audit;
    pthread_mutex_lock(&audit->lock);
    audit->done += checker->end - checker->first;
    checker->first = audit->next;
    if (!audit->failure.kind)
        audit->next += min64(SAMPLES_PER_CLAIM, (int64_t)(audit->plan->order.sample_count - audit->next));
    checker->end = audit->next;
    draw_bar(audit);
    pthread_cond_broadcast(&audit->claim_finished);
    pthread_mutex_unlock(&audit->lock);
    return checker->first < checker->end;
}

// Whoever enters a stretch of the dataset asks a remote store for that and the next.
static void expect_ahead(const Checker *checker) {
    const Dataset *dataset = checker->audit->plan->pipeline->dataset;
    int64_t stretch = round_up(64 * MIB / (dataset->sample_bytes + 1) + 1, SAMPLES_PER_CLAIM);
    if (checker->first % stretch == 0)
        dataset_expect(dataset, checker->first,
                       min64(2 * stretch, (int64_t)(dataset->sample_count - checker->first)));
}

static void *run_checker(void *untyped) {
    Checker *checker = untyped;
    Scratch scratch = {.budget = &checker->audit->budget};
    Error error;
    while (claim(checker)) {
        expect_ahead(checker);
        for (uint64_t id = checker->first; id < checker->end; id++)
            if (!check_sample(checker, id, &scratch, &error))
                report(checker, &error);
    }
    scratch_destroy(&scratch);
    return NULL;
}

// This thread is the first checker, so the work gets done even if no other can start.
static void run_checkers(Audit *audit) {
    Checker *checkers = audit->checkers;
    assert(audit->checker_count > 0);
    for (int i = 0; i < audit->checker_count; i++) {
        checkers[i].audit = audit;
        for (int field = 0; field < PIPELINE_MAX_FIELDS; field++)
            checkers[i].ranges[field] = (Range){INFINITY, -INFINITY};
    }
    int started = 1;
    while (started < audit->checker_count &&
           pthread_create(&checkers[started].thread, NULL, run_checker, &checkers[started]) == 0)
        started++;
    run_checker(checkers);
    for (int i = 1; i < started; i++) {
        pthread_join(checkers[i].thread, NULL);
        for (int field = 0; field < PIPELINE_MAX_FIELDS; field++)
            widen(&checkers->ranges[field], checkers[i].ranges[field]);
    }
    erase_bar(audit);
}

static bool conclude(const Audit *audit, Error *error) {
    const Pipeline *pipeline = audit->plan->pipeline;
    if (audit->failure.kind) {
        *error = audit->failure;
        return false;
    }
    printf("  read %s: %" PRIu64 " bad\n", text_count(audit->done, "sample").chars, audit->bad);
    for (int i = 0; i < pipeline->field_count; i++) {
        Range range = audit->checkers->ranges[i];
        int digits = pipeline->fields[i].sample.dtype == DTYPE_INT64 ? 19 : 10;
        if (range.low <= range.high)
            printf("  field %s: from %.*g to %.*g\n", command_plain(pipeline->fields[i].name).chars, digits,
                   range.low, digits, range.high);
    }
    fflush(stdout);
    if (audit->bad > 0 && pipeline->on_error == ON_ERROR_FAIL)
        return FAIL_SAMPLE(error,
                           "it would stop at a bad sample; mend them, or set on_error to mask or replace");
    if ((double)audit->bad / (double)audit->done > pipeline->max_bad)
        return FAIL_SAMPLE(error, "%" PRIu64 " of %" PRIu64 " samples are bad, more than max_bad (%g) allows",
                           audit->bad, audit->done, pipeline->max_bad);
    return true;
}

bool check_data(const Config *config, const Plan *plan, Error *error) {
    Audit audit = {.plan = plan,
                   .budget.limit = config->memory_limit,
                   .checkers = calloc(config->threads, sizeof(Checker)),
                   .checker_count = (int)config->threads,
                   .has_bar = isatty(STDERR_FILENO),
                   .started_ns = clock_now(),
                   .lock = PTHREAD_MUTEX_INITIALIZER,
                   .claim_finished = PTHREAD_COND_INITIALIZER};
    if (!audit.checkers)
        return FAIL_NO_MEMORY(error);
    run_checkers(&audit);
    bool ok = conclude(&audit, error);
    free(audit.checkers);
    return ok;
}
