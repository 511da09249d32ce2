#include "infeed/pipeline.h"

#include "base/log.h"
#include "infeed/pairing.h"
#include "infeed/probe.h"

static const char *const remainders[] = {"pad", "drop", NULL};
static const char *const error_policies[] = {"fail", "mask", "replace", NULL};

const Arg pipeline_args[] = {
    ARG(Pipeline, source, ARG_VALUE, "the dataset: a format and its keys"),
    ARG(Pipeline, batch_size, ARG_INT, "the rows of a global batch, over all hosts", .min = 1,
        .max = PIPELINE_MAX_BATCH),
    {"shuffle", ARG_VALUE, offsetof(Pipeline, shuffle_given),
     .help = "true permutes the whole dataset in each epoch; {partitions: P, window: SIZE} suits buckets "
             "(default false)",
     .optional = true},
    ARG(Pipeline, seed, ARG_UNSIGNED, "for the shuffle and the random transforms", .fallback = "0"),
    ARG(Pipeline, epochs, ARG_INT, "a number, or forever", .fallback = "1", .min = 1, .max = 1e9,
        .zero_word = "forever"),
    ARG(Pipeline, repeats, ARG_INT,
        "how often a sample appears in an epoch, close together and each time with its own draws",
        .fallback = "1", .min = 1, .max = 1000),
    ARG(Pipeline, mix, ARG_VALUE, "Mixup and CutMix", .optional = true),
    ARG(Pipeline, remainder, ARG_CHOICE, "what becomes of the stream's last, short batch", .fallback = "pad",
        .choices = remainders),
    ARG(Pipeline, on_error, ARG_CHOICE, "what a bad sample does", .fallback = "fail",
        .choices = error_policies),
    ARG(Pipeline, max_bad, ARG_NUMBER, "with mask or replace: the share of the dataset that may be bad",
        .fallback = "0.01", .min = 0, .max = 1),
    ARG(Pipeline, cache, ARG_VALUE,
        "what is kept in memory between epochs: {decoded: SIZE}, {seek: SIZE} or both (default off)",
        .optional = true),
    {"fields", ARG_VALUE, offsetof(Pipeline, fields_given),
     .help = "a mapping from each tensor's name to its description"},
    {0},
};

// Returns a flag for each field: whether it parsed.
static bool *parse_fields(Pipeline *pipeline, Problems *problems) {
    const Value *given = pipeline->fields_given;
    if (!given)
        return NULL;
    if (given->kind != VALUE_MAP || given->count == 0 || given->count > PIPELINE_MAX_FIELDS) {
        problems_add(problems, given->place,
                     "fields must map 1 to %d names to their descriptions, as in {label: {}}",
                     PIPELINE_MAX_FIELDS);
        return NULL;
    }
    pipeline->field_count = (int)given->count;
    pipeline->fields = arena_alloc(problems->arena, given->count, sizeof(Field));
    bool *parsed = arena_alloc(problems->arena, given->count, sizeof *parsed);
    for (size_t i = 0; i < given->count; i++)
        parsed[i] = field_parse(&pipeline->fields[i], &given->items[i], &pipeline->caches, problems);
    return parsed;
}

static void parse_shuffle(Pipeline *pipeline, Problems *problems) {
    const Value *given = pipeline->shuffle_given;
    if (given->kind != VALUE_MAP) {
        args_parse_one(&(Arg){.name = "shuffle", .type = ARG_BOOL}, given, &pipeline->shuffle, problems);
        return;
    }
    pipeline->shuffle = args_parse(partitions_args, given, "shuffle", &pipeline->partitions, problems);
    if (pipeline->shuffle && pipeline->batch_size % pipeline->partitions.count != 0)
        problems_add(problems, given->place,
                     "each partition feeds its own rows, so batch_size (%" PRId64
                     ") must be a multiple of partitions (%" PRId64 ")",
                     pipeline->batch_size, pipeline->partitions.count);
}

static void fit_shuffle(Pipeline *pipeline, Problems *problems) {
    const Dataset *dataset = pipeline->dataset;
    Partitions *partitions = &pipeline->partitions;
    if ((uint64_t)partitions->count > dataset->sample_count)
        problems_add(problems, pipeline->shuffle_given->place,
                     "%" PRIu64 " samples are too few for %" PRId64 " partitions", dataset->sample_count,
                     partitions->count);
    else if (partitions->count && partitions->window < dataset->sample_bytes)
        problems_add(problems, pipeline->shuffle_given->place,
                     "window is a size such as 1GiB, and %s holds no sample of %s",
                     text_size(partitions->window).chars, text_size(dataset->sample_bytes).chars);
    else if (partitions->count)
        partitions_fit(partitions, dataset->sample_count, dataset->sample_bytes);
    else if (pipeline->shuffle && dataset->remote->scheme)
        log_info("pipeline %s: `shuffle: true` makes a request for each sample that is not in the cache; "
                 "`shuffle: {partitions: P, window: SIZE}` makes far fewer",
                 pipeline->name);
}

Order pipeline_order(const Pipeline *pipeline, uint64_t seed) {
    return (Order){pipeline->shuffle, seed, pipeline->dataset->sample_count, pipeline->repeats,
                   pipeline->partitions};
}

static uint64_t hash_of(const Pipeline *pipeline) {
    const Dataset *dataset = pipeline->dataset;
    uint64_t hash = text_hash(dataset->format->name, dataset->fingerprint + dataset->labels_hash);
    Order order = pipeline_order(pipeline, 0);
    hash = text_hash(order_name(&order).chars, hash);
    hash = args_hash(pipeline_args, pipeline, args_hash(dataset->declared->args, dataset->params, hash));
    for (int i = 0; i < pipeline->field_count; i++)
        hash = field_hash(&pipeline->fields[i], hash);
    return pipeline->mix ? args_hash(mixing_args, &pipeline->mixing, hash) : hash;
}

bool pipeline_load(Pipeline *pipeline, const ValueItem *item, const Environment *environment,
                   Problems *problems) {
    size_t before = problems->count;
    *pipeline = (Pipeline){.name = item->key->text, .bad = ARENA_NEW(problems->arena, BadSamples)};
    args_parse(pipeline_args, item->value, "a pipeline", pipeline, problems);
    if (pipeline->shuffle_given)
        parse_shuffle(pipeline, problems);
    if (pipeline->cache)
        caches_parse(&pipeline->caches, pipeline->cache, problems);
    const bool *parsed = parse_fields(pipeline, problems);
    pairing_find_guides(pipeline->fields, pipeline->field_count, problems);
    if (pipeline->mix)
        mixing_parse(&pipeline->mixing, pipeline->mix, pipeline->fields, pipeline->field_count, problems);
    pipeline->dataset = pipeline->source ? dataset_parse(pipeline->source, environment, problems) : NULL;
    for (int i = 0; pipeline->dataset && i < pipeline->field_count; i++)
        *ARENA_PUSH(problems->arena, pipeline->dataset->wanted.at, pipeline->dataset->wanted.count) =
            pipeline->fields[i].from;

    if (!probe_bind_fields(pipeline, parsed, environment->memory_limit, problems) || problems->count > before)
        return false;
    fit_shuffle(pipeline, problems);
    pairing_check(pipeline->fields, pipeline->field_count, problems);
    if (pipeline->mix)
        mixing_check(&pipeline->mixing, pipeline->fields, pipeline->batch_size, problems);
    if (pipeline->on_error != ON_ERROR_FAIL)
        pipeline->bad->bits =
            arena_alloc(problems->arena, min64((int64_t)pipeline->dataset->sample_count / 8 + 1, GIB), 1);
    uint64_t total =
        size_multiply(pipeline->epochs * pipeline->repeats, (int64_t)pipeline->dataset->sample_count);
    if (pipeline->remainder == REMAINDER_DROP && total > 0 && total < (uint64_t)pipeline->batch_size)
        log_warning("pipeline %s gives no batch: `remainder: drop` drops all of its %" PRIu64 " samples",
                    pipeline->name, total);
    pipeline->hash = hash_of(pipeline);
    if (pipeline->cache)
        caches_identify(&pipeline->caches, pipeline->dataset);
    return problems->count == before;
}

int64_t pipelines_share_caches(Pipeline *pipelines, size_t count) {
    int64_t total = 0;
    for (Pipeline *own = pipelines; own < pipelines + count; own++) {
        for (const Pipeline *other = pipelines; other < pipelines + count; other++)
            caches_agree(&own->caches, &other->caches);
        caches_attach(&own->caches, own->dataset);
        for (int kind = 0; kind < CACHE_KIND_COUNT; kind++) {
            const Pipeline *first = pipelines;
            while (first->caches.shared[kind] != own->caches.shared[kind])
                first++;
            total = size_add(total, first == own ? own->caches.sizes[kind] : 0);
        }
    }
    return total;
}

void pipeline_close(Pipeline *pipeline) {
    caches_detach(&pipeline->caches);
    if (pipeline->dataset)
        dataset_close(pipeline->dataset);
}

bool pipeline_tolerate(const Pipeline *pipeline, uint64_t id, Error *error) {
    BadSamples *bad = pipeline->bad;
    uint8_t bit = 1 << id % 8;
    if (!(atomic_fetch_or(&bad->bits[id / 8 % GIB], bit) & bit)) {
        bad->count++;
        log_warning("pipeline %s: bad sample: %s", pipeline->name, error->message);
    }
    uint64_t count = bad->count, total = pipeline->dataset->sample_count;
    if ((double)count / (double)total <= pipeline->max_bad)
        return true;
    return FAIL_AT(error,
                   "%" PRIu64 " of %" PRIu64 " samples are bad, more than max_bad (%g) allows; the latest",
                   count, total, pipeline->max_bad);
}
