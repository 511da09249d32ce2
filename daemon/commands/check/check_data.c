#include "daemon/commands/check/check_data.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/interval.h"
#include "base/log.h"
#include "base/progress.h"
#include "daemon/commands/check/check_objects.h"
#include "daemon/commands/command.h"
#include "infeed/pipeline/row.h"
#include "transforms/kernels/cast.h"

enum { SAMPLES_PER_CLAIM = 16 };

typedef struct Audit Audit;

typedef struct {
    Audit *audit;
    pthread_t thread;
    uint64_t first, end; // the ids that it has claimed; under the lock
    Interval ranges[MAX_FIELDS];
    ObjectWatch *watch; // NULL unless there are objects
    ObjectCounts objects[MAX_FIELDS];
} Checker;

struct Audit {
    const Plan *plan;
    Budget budget;
    Checker *checkers;
    int checker_count;
    ProgressBar bar;

    pthread_mutex_t lock;
    pthread_cond_t claim_finished;
    uint64_t next, done, bad, bad_by_source[MIXTURE_MAX_SOURCES];
    Error failure; // what is not a sample's fault, and ends the audit
};

static bool is_label(const Field *field) {
    return field->sample.shape.rank <= 1;
}

// The padding of a list of objects is no label.
static bool is_padding(const Checker *checker, const Field *field, int64_t element) {
    if (!checker->watch || !field->holds_objects || field->sample.shape.rank == 0 ||
        checker->watch->fields->map)
        return false;
    int64_t length = field->sample.shape.sizes[0];
    const Objects *objects = object_watch_at(checker->watch, field, (int)(element / length))->last;
    return objects && element % length >= objects->count;
}

static void widen_by_label(const Checker *checker, Interval *range, const Field *field,
                           const uint8_t *elements) {
    int64_t width = dtype_size(field->sample.dtype);
    for (int64_t at = 0; at < field_row_bytes(field); at += width) {
        if (is_padding(checker, field, at / width))
            continue;
        interval_widen(range, cast_to_double(elements + at, field->sample.dtype));
    }
}

static bool check_sample(Checker *checker, uint64_t id, Scratch *scratch, Error *error) {
    const Plan *plan = checker->audit->plan;
    const Fields *fields = &plan->pipeline->fields;
    Row row = {.fields = fields,
               .inspections = &plan->inspections,
               .source = plan->pipeline->source,
               .sample_key = {.seed = plan->order.seed, .id = id},
               .scratch = scratch,
               .decodes_whole_images = true,
               .observer = checker->watch ? &checker->watch->observer : NULL};
    bool ok = row_check(&row, error);
    if (ok && checker->watch)
        check_objects_count(checker->objects, checker->watch);
    for (int i = 0; i < fields->count; i++)
        if (row.out[i] && is_label(&fields->at[i]))
            widen_by_label(checker, &checker->ranges[i], &fields->at[i], row.out[i]);
    scratch_reset(scratch);
    return ok;
}

static bool is_earliest(const Checker *checker) {
    const Audit *audit = checker->audit;
    for (const Checker *other = audit->checkers; other < audit->checkers + audit->checker_count; other++)
        if (other->first < other->end && other->first < checker->first)
            return false;
    return true;
}

// Waits for the samples before it, so the list is in the dataset's order and none of it has to be kept.
static void report(Checker *checker, uint64_t id, const Error *error) {
    Audit *audit = checker->audit;
    pthread_mutex_lock(&audit->lock);
    while (!is_earliest(checker))
        pthread_cond_wait(&audit->claim_finished, &audit->lock);
    if (error->kind == ERROR_BAD_SAMPLE) {
        char line[4 * sizeof error->message];
        text_escape(line, sizeof line, error->message);
        log_status_line("");
        printf("  bad sample: %s\n", line);
        audit->bad++;
        audit->bad_by_source[mixture_number_of(audit->plan->pipeline->source, id)]++;
    } else if (!audit->failure.kind) {
        audit->failure = *error;
    }
    pthread_mutex_unlock(&audit->lock);
}

static bool claim(Checker *checker) {
    Audit *audit = checker->audit;
    pthread_mutex_lock(&audit->lock);
    audit->done += checker->end - checker->first;
    progress_add(&audit->bar, checker->end - checker->first);
    checker->first = audit->next;
    if (!audit->failure.kind)
        audit->next += min64(SAMPLES_PER_CLAIM, (int64_t)(audit->plan->order.sample_count - audit->next));
    checker->end = audit->next;
    pthread_cond_broadcast(&audit->claim_finished);
    pthread_mutex_unlock(&audit->lock);
    return checker->first < checker->end;
}

// Whoever enters a stretch of the dataset asks a remote store for that and the next.
static void expect_ahead(const Checker *checker) {
    const Source *source = checker->audit->plan->pipeline->source;
    int64_t stretch = round_up(64 * MIB / (source->sample_bytes + 1) + 1, SAMPLES_PER_CLAIM);
    if (checker->first % stretch == 0)
        source_expect(source, checker->first,
                      min64(2 * stretch, (int64_t)(source->sample_count - checker->first)));
}

static void *run_checker(void *untyped) {
    Checker *checker = untyped;
    Scratch scratch = {.budget = &checker->audit->budget};
    const Fields *fields = &checker->audit->plan->pipeline->fields;
    Arena arena = {0};
    checker->watch = fields_hold_objects(fields) ? object_watch_create(fields, &arena) : NULL;
    Error error;
    while (claim(checker)) {
        expect_ahead(checker);
        for (uint64_t id = checker->first; id < checker->end; id++)
            if (!check_sample(checker, id, &scratch, &error))
                report(checker, id, &error);
    }
    arena_destroy(&arena);
    scratch_destroy(&scratch);
    return NULL;
}

// This thread is the first checker, so the work gets done even if no other can start.
static void run_checkers(Audit *audit) {
    Checker *checkers = audit->checkers;
    assert(audit->checker_count > 0);
    for (int i = 0; i < audit->checker_count; i++) {
        checkers[i].audit = audit;
        for (int field = 0; field < MAX_FIELDS; field++)
            checkers[i].ranges[field] = INTERVAL_EMPTY;
    }
    progress_begin(&audit->bar, "checking samples", audit->plan->order.sample_count);
    int started = 1;
    while (started < audit->checker_count &&
           pthread_create(&checkers[started].thread, NULL, run_checker, &checkers[started]) == 0)
        started++;
    run_checker(checkers);
    for (int i = 1; i < started; i++) {
        pthread_join(checkers[i].thread, NULL);
        for (int field = 0; field < MAX_FIELDS; field++) {
            interval_join(&checkers->ranges[field], checkers[i].ranges[field]);
            check_objects_add(&checkers->objects[field], &checkers[i].objects[field]);
        }
    }
    progress_end(&audit->bar);
}

static bool conclude(const Audit *audit, Error *error) {
    const Pipeline *pipeline = audit->plan->pipeline;
    if (audit->failure.kind) {
        *error = audit->failure;
        return false;
    }
    printf("  read %s: %" PRIu64 " bad\n", text_count(audit->done, "sample").chars, audit->bad);
    for (int i = 0; i < pipeline->fields.count; i++) {
        Interval range = audit->checkers->ranges[i];
        int digits = pipeline->fields.at[i].sample.dtype == DTYPE_INT64 ? 19 : 10;
        if (range.low <= range.high)
            printf("  field %s: from %.*g to %.*g\n", command_plain(pipeline->fields.at[i].name).chars,
                   digits, range.low, digits, range.high);
        check_objects_print(&audit->checkers->objects[i], &pipeline->fields.at[i]);
    }
    fflush(stdout);
    if (audit->bad > 0 && pipeline->on_error == ON_ERROR_FAIL)
        return FAIL_SAMPLE(error,
                           "it would stop at a bad sample; mend them, or set on_error to mask or replace");
    for (int i = 0; i < mixture_count(pipeline->source); i++)
        if (!pipeline_check_bad(pipeline, i, audit->bad_by_source[i], error))
            return false;
    return true;
}

bool check_data(const Config *config, const Plan *plan, Error *error) {
    Audit audit = {.plan = plan,
                   .budget.limit = config->memory_limit,
                   .checkers = calloc(config->threads, sizeof(Checker)),
                   .checker_count = (int)config->threads,
                   .lock = PTHREAD_MUTEX_INITIALIZER,
                   .claim_finished = PTHREAD_COND_INITIALIZER};
    if (!audit.checkers)
        return FAIL_NO_MEMORY(error);
    run_checkers(&audit);
    bool ok = conclude(&audit, error);
    free(audit.checkers);
    return ok;
}
