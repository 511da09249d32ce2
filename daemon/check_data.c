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

typedef struct Survey Survey;

typedef struct {
    Survey *survey;
    pthread_t thread;
    uint64_t first, end; // the ids that it has claimed; under the lock
    Range ranges[PIPELINE_MAX_FIELDS];
} Checker;

struct Survey {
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
    Error failure; // what is not a sample's fault, and ends the survey
};

static bool is_label(const Field *field) {
    return field->sample.shape.rank <= 1;
}

static void widen(Range *range, Range other) {
    *range = (Range){fmin(range->low, other.low), fmax(range->high, other.high)};
}

static bool check_field(Checker *checker, int index, uint64_t id, const Record *record, Scratch *scratch,
                        Error *error) {
    const Plan *plan = checker->survey->plan;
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
    const Pipeline *pipeline = checker->survey->plan->pipeline;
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

static void erase_bar(const Survey *survey) {
    if (survey->has_bar)
        fputs("\r\033[K", stderr);
}

static void draw_bar(Survey *survey) {
    int64_t now = clock_now();
    if (!survey->has_bar || survey->done == 0 || now - survey->drawn_ns < REDRAW_MS * NS_PER_MS)
        return;
    survey->drawn_ns = now;
    uint64_t total = survey->plan->order.sample_count;
    double share = (double)survey->done / (double)total;
    Text bar = {0};
    for (int i = 0; i < BAR_WIDTH; i++)
        text_append(&bar, "%c", i < share * BAR_WIDTH ? '#' : '.');
    fprintf(stderr, "\r[%s] %" PRIu64 " of %" PRIu64 ", %s left\033[K", bar.chars, survey->done, total,
            text_duration(clock_seconds(now - survey->started_ns) * (1 / share - 1)).chars);
}

static bool is_earliest(const Checker *checker) {
    const Survey *survey = checker->survey;
    for (const Checker *other = survey->checkers; other < survey->checkers + survey->checker_count; other++)
        if (other->first < other->end && other->first < checker->first)
            return false;
    return true;
}

// Waits for the samples before it, so the list is in the dataset's order and none of it has to be kept.
static void report(Checker *checker, const Error *error) {
    Survey *survey = checker->survey;
    pthread_mutex_lock(&survey->lock);
    while (!is_earliest(checker))
        pthread_cond_wait(&survey->claim_finished, &survey->lock);
    if (error->kind == ERROR_BAD_SAMPLE) {
        char line[4 * sizeof error->message];
        text_escape(line, sizeof line, error->message);
        erase_bar(survey);
        printf("  bad sample: %s\n", line);
        survey->bad++;
    } else if (!survey->failure.kind) {
        survey->failure = *error;
    }
    pthread_mutex_unlock(&survey->lock);
}

static bool claim(Checker *checker) {
    Survey *survey = checker->survey;
    pthread_mutex_lock(&survey->lock);
    survey->done += checker->end - checker->first;
    checker->first = survey->next;
    if (!survey->failure.kind)
        survey->next += min64(SAMPLES_PER_CLAIM, (int64_t)(survey->plan->order.sample_count - survey->next));
    checker->end = survey->next;
    draw_bar(survey);
    pthread_cond_broadcast(&survey->claim_finished);
    pthread_mutex_unlock(&survey->lock);
    return checker->first < checker->end;
}

// Whoever enters a stretch of the dataset asks a remote store for that and the next.
static void expect_ahead(const Checker *checker) {
    const Dataset *dataset = checker->survey->plan->pipeline->dataset;
    int64_t stretch = round_up(64 * MIB / (dataset->sample_bytes + 1) + 1, SAMPLES_PER_CLAIM);
    if (checker->first % stretch == 0)
        dataset_expect(dataset, checker->first,
                       min64(2 * stretch, (int64_t)(dataset->sample_count - checker->first)));
}

static void *run_checker(void *untyped) {
    Checker *checker = untyped;
    Scratch scratch = {.budget = &checker->survey->budget};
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
static void run_checkers(Survey *survey) {
    Checker *checkers = survey->checkers;
    assert(survey->checker_count > 0);
    for (int i = 0; i < survey->checker_count; i++) {
        checkers[i].survey = survey;
        for (int field = 0; field < PIPELINE_MAX_FIELDS; field++)
            checkers[i].ranges[field] = (Range){INFINITY, -INFINITY};
    }
    int started = 1;
    while (started < survey->checker_count &&
           pthread_create(&checkers[started].thread, NULL, run_checker, &checkers[started]) == 0)
        started++;
    run_checker(checkers);
    for (int i = 1; i < started; i++) {
        pthread_join(checkers[i].thread, NULL);
        for (int field = 0; field < PIPELINE_MAX_FIELDS; field++)
            widen(&checkers->ranges[field], checkers[i].ranges[field]);
    }
    erase_bar(survey);
}

static bool conclude(const Survey *survey, Error *error) {
    const Pipeline *pipeline = survey->plan->pipeline;
    if (survey->failure.kind) {
        *error = survey->failure;
        return false;
    }
    printf("  read %" PRIu64 " samples: %" PRIu64 " bad\n", survey->done, survey->bad);
    for (int i = 0; i < pipeline->field_count; i++) {
        Range range = survey->checkers->ranges[i];
        int digits = pipeline->fields[i].sample.dtype == DTYPE_INT64 ? 19 : 10;
        if (range.low <= range.high)
            printf("  field %s: from %.*g to %.*g\n", command_plain(pipeline->fields[i].name).chars, digits,
                   range.low, digits, range.high);
    }
    fflush(stdout);
    if (survey->bad > 0 && pipeline->on_error == ON_ERROR_FAIL)
        return FAIL(error, ERROR_BAD_SAMPLE,
                    "it would stop at a bad sample; mend them, or set on_error to mask or replace");
    if ((double)survey->bad / (double)survey->done > pipeline->max_bad)
        return FAIL(error, ERROR_BAD_SAMPLE,
                    "%" PRIu64 " of %" PRIu64 " samples are bad, more than max_bad (%g) allows", survey->bad,
                    survey->done, pipeline->max_bad);
    return true;
}

bool check_data(const Config *config, const Plan *plan, Error *error) {
    Survey survey = {.plan = plan,
                     .budget.limit = config->memory_limit,
                     .checkers = calloc(config->threads, sizeof(Checker)),
                     .checker_count = (int)config->threads,
                     .has_bar = isatty(STDERR_FILENO),
                     .started_ns = clock_now(),
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .claim_finished = PTHREAD_COND_INITIALIZER};
    if (!survey.checkers)
        return FAIL_NO_MEMORY(error);
    run_checkers(&survey);
    bool ok = conclude(&survey, error);
    free(survey.checkers);
    return ok;
}
