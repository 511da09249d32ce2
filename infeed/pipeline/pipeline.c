#include "infeed/pipeline/pipeline.h"

#include "base/log.h"
#include "infeed/pipeline/classes.h"
#include "infeed/pipeline/dependencies.h"
#include "infeed/pipeline/exif_warning.h"
#include "infeed/pipeline/field_types.h"
#include "infeed/pipeline/frame_alignment.h"
#include "infeed/pipeline/functions.h"
#include "infeed/pipeline/mask_alignment.h"
#include "infeed/pipeline/mixture_fields.h"
#include "infeed/pipeline/object_fields.h"

static const char *const remainders[] = {"pad", "drop", NULL};
static const char *const error_policies[] = {"fail", "mask", "replace", NULL};

const Arg pipeline_args[] = {
    {"source", ARG_VALUE, offsetof(Pipeline, source_given),
     .help = "the dataset: a mapping with `format` and the keys of that format"},
    ARG(Pipeline, batch_size, ARG_INT, "the rows of a global batch, over all hosts", .min = 1,
        .max = PIPELINE_MAX_BATCH),
    {"shuffle", ARG_VALUE, offsetof(Pipeline, shuffle_given),
     .help = "true permutes the whole dataset in each epoch; {partitions: P, window: SIZE} suits buckets "
             "(default false)",
     .optional = true},
    ARG(Pipeline, seed, ARG_UNSIGNED, "the seed of the shuffle and of the random transforms",
        .fallback = "0"),
    ARG(Pipeline, epochs, ARG_INT,
        "how many times the dataset is read; batches run across the end of an epoch", .fallback = "1",
        .min = 1, .max = 1e9, .zero_word = "forever"),
    ARG(Pipeline, repeats, ARG_INT,
        "how often a sample appears in an epoch, close together and each time with its own draws",
        .fallback = "1", .min = 1, .max = 1000),
    ARG(Pipeline, map, ARG_VALUE,
        "your own function, as \"module:function\"; it gets a dict of a sample's fields before their tensor "
        "transforms",
        .optional = true),
    ARG(Pipeline, mix, ARG_VALUE, "a mapping that turns on Mixup, CutMix or both", .optional = true),
    ARG(Pipeline, remainder, ARG_CHOICE, "what becomes of the stream's last, short batch", .fallback = "pad",
        .choices = remainders),
    ARG(Pipeline, on_error, ARG_CHOICE,
        "what happens at a bad sample; `mask` marks its row as not valid, and `replace` takes another sample",
        .fallback = "fail", .choices = error_policies),
    ARG(Pipeline, max_bad, ARG_NUMBER,
        "with on_error `mask` or `replace`: the share of the dataset that may be bad before the stream fails",
        .fallback = "0.01", .min = 0, .max = 1),
    ARG(Pipeline, cache, ARG_VALUE,
        "what is kept in memory between epochs: {decoded: SIZE}, {seek: SIZE} or both (default off)",
        .optional = true),
    {"fields", ARG_VALUE, offsetof(Pipeline, fields_given),
     .help = "a mapping from each tensor's name to its description"},
    {0},
};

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

// `whose` starts each message.
static void fit_partitions(const Pipeline *pipeline, const Source *source, Partitions *partitions,
                           const char *whose, Problems *problems) {
    if ((uint64_t)partitions->count > source->sample_count)
        problems_add(problems, pipeline->shuffle_given->place,
                     "%s%" PRIu64 " samples are too few for %" PRId64 " partitions", whose,
                     source->sample_count, partitions->count);
    else if (partitions->count && partitions->window < source->sample_bytes)
        problems_add(problems, pipeline->shuffle_given->place,
                     "%swindow is a size such as 1GiB, and %s holds no sample of %s", whose,
                     text_size(partitions->window).chars, text_size(source->sample_bytes).chars);
    else if (partitions->count)
        partitions_fit(partitions, source->sample_count, source->sample_bytes);
}

static void fit_shuffle(Pipeline *pipeline, Problems *problems) {
    const Mixture *mixture = pipeline->source->mixture;
    if (mixture)
        pipeline->order_sources = arena_alloc(problems->arena, mixture->count, sizeof(OrderSource));
    else
        fit_partitions(pipeline, pipeline->source, &pipeline->partitions, "", problems);
    for (int i = 0; mixture && i < mixture->count; i++) {
        const MixtureMember *member = &mixture->members[i];
        OrderSource *own = &pipeline->order_sources[i];
        *own = (OrderSource){member->weight, member->first_id, member->source.sample_count,
                             pipeline->partitions};
        fit_partitions(pipeline, &member->source, &own->partitions,
                       arena_printf(problems->arena, "source %d of the mixture: ", i), problems);
    }
    if (pipeline->shuffle && !pipeline->partitions.count && pipeline->source->is_remote)
        log_info("pipeline %s: `shuffle: true` makes a request for each sample that is not in the cache; "
                 "`shuffle: {partitions: P, window: SIZE}` makes far fewer",
                 pipeline->name);
}

Order pipeline_order(const Pipeline *pipeline, uint64_t seed) {
    const OrderKind *shuffled = pipeline->partitions.count ? &order_partitions : &order_shuffle;
    Order order = {.kind = pipeline->shuffle ? shuffled : &order_sequential,
                   .seed = seed,
                   .sample_count = pipeline->source->sample_count,
                   .repeats = pipeline->repeats,
                   .partitions = pipeline->partitions};
    if (pipeline->order_sources) {
        order.mixture.kind = order.kind;
        order.mixture.sources = pipeline->order_sources;
        order.mixture.count = mixture_count(pipeline->source);
        order.kind = &order_mixture;
    }
    return order;
}

static uint64_t hash_of(const Pipeline *pipeline) {
    const Source *source = pipeline->source;
    uint64_t hash = source_hash_data(source);
    Order order = pipeline_order(pipeline, 0);
    hash = text_hash(order_name(&order).chars, hash);
    hash = args_hash(pipeline_args, pipeline, source_hash_settings(source, hash));
    for (EACH_FIELD(field, &pipeline->fields))
        hash = field_hash(field, hash);
    return batch_transform_hash(&pipeline->batch_transform, functions_hash(&pipeline->fields, hash));
}

static bool report_source(const Pipeline *pipeline, const Error *error, Problems *problems) {
    const Value *path = value_get(pipeline->source_given, "path");
    problems->source_count++;
    problems->may_pass |= error_may_pass(error);
    return problems_add(problems, (path ? path : pipeline->source_given)->place, "%s", error->message);
}

// Without data, the fields are still checked as far as they can be, so that one run reports every mistake.
static bool open_and_learn_types(Pipeline *pipeline, int64_t memory_limit, Problems *problems) {
    Paths wanted = {0};
    Error error;
    for (EACH_FIELD(field, &pipeline->fields)) {
        feature_name_list(&field->source.name, &wanted, problems->arena);
        for (size_t i = 0; i < field->list_count; i++)
            feature_name_list(&field->lists[i].name, &wanted, problems->arena);
    }
    bool is_open = pipeline->source && (source_open(pipeline->source, wanted, &error) ||
                                        report_source(pipeline, &error, problems));
    if (!field_types_learn(&pipeline->fields, is_open ? pipeline->source : NULL,
                           max64(pipeline->batch_size, 1), memory_limit, problems, &error))
        return report_source(pipeline, &error, problems);
    return is_open;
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
    if (pipeline->fields_given)
        fields_parse(&pipeline->fields, pipeline->fields_given, &pipeline->caches, problems);
    classes_load_given(&pipeline->fields, problems);
    functions_load(&pipeline->fields, pipeline->map, environment->python, problems);
    dependencies_resolve(&pipeline->fields, problems);
    object_fields_resolve(&pipeline->fields, &pipeline->caches, problems);
    functions_guard_sizes(&pipeline->fields, problems);
    batch_transform_parse(&pipeline->batch_transform, item->value, &pipeline->fields, problems);
    pipeline->source =
        pipeline->source_given ? source_parse(pipeline->source_given, environment, problems) : NULL;

    if (!open_and_learn_types(pipeline, environment->memory_limit, problems) || problems->count > before)
        return false;
    pipeline->classes = classes_of_pipeline(&pipeline->fields, pipeline->source);
    fit_shuffle(pipeline, problems);
    mask_alignment_check(&pipeline->fields, problems);
    frame_alignment_check(&pipeline->fields, problems);
    object_fields_check(&pipeline->fields, pipeline->name, problems);
    exif_warning_check(&pipeline->fields, pipeline->source, environment->memory_limit, pipeline->name);
    functions_guard_sizes(&pipeline->fields, problems); // now also of masks that repeat their image's steps
    batch_transform_check(&pipeline->batch_transform, &pipeline->fields, pipeline->batch_size, problems);
    dependencies_warn_of_shared_draws(&pipeline->fields, pipeline->name);
    Error error;
    if (problems->count == before &&
        !mixture_fields_try(&pipeline->fields, pipeline->source, environment->memory_limit, &error))
        report_source(pipeline, &error, problems);
    if (pipeline->on_error != ON_ERROR_FAIL)
        pipeline->bad->bits =
            arena_alloc(problems->arena, min64((int64_t)pipeline->source->sample_count / 8 + 1, GIB), 1);
    uint64_t total =
        size_multiply(pipeline->epochs * pipeline->repeats, (int64_t)pipeline->source->sample_count);
    if (pipeline->remainder == REMAINDER_DROP && total > 0 && total < (uint64_t)pipeline->batch_size)
        log_warning("pipeline %s gives no batch: `remainder: drop` drops all of its %" PRIu64 " samples",
                    pipeline->name, total);
    pipeline->hash = hash_of(pipeline);
    if (pipeline->cache)
        caches_identify(&pipeline->caches, pipeline->source);
    return problems->count == before;
}

int64_t pipelines_share_caches(Pipeline *pipelines, size_t count) {
    int64_t total = 0;
    for (Pipeline *own = pipelines; own < pipelines + count; own++) {
        for (const Pipeline *other = pipelines; other < pipelines + count; other++)
            caches_agree(&own->caches, &other->caches);
        caches_attach(&own->caches, own->source);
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
    fields_destroy(&pipeline->fields);
    caches_detach(&pipeline->caches);
    if (pipeline->source)
        source_close(pipeline->source);
}

bool pipeline_has_cached(const Pipeline *pipeline, const Record *record) {
    for (EACH_FIELD(field, &pipeline->fields)) {
        if (!field->parent && !feature_cache_has(&field->source, CACHE_DECODED, record))
            return false;
        for (size_t i = 0; i < field->list_count; i++)
            if (!feature_cache_has(&field->lists[i], CACHE_DECODED, record))
                return false;
    }
    return true;
}

bool pipeline_is_cached(const Pipeline *pipeline, uint64_t id) {
    if (!caches_table(&pipeline->caches, CACHE_DECODED))
        return false;
    Record record;
    source_locate(pipeline->source, id, &record);
    return pipeline_has_cached(pipeline, &record);
}

bool pipeline_check_bad(const Pipeline *pipeline, int source_number, uint64_t count, Error *error) {
    uint64_t total = mixture_source(pipeline->source, source_number)->sample_count;
    Text whose = {0};
    if (pipeline->source->mixture)
        text_append(&whose, " of source %d", source_number);
    return (double)count / (double)total <= pipeline->max_bad ||
           FAIL_SAMPLE(error, "%" PRIu64 " of %" PRIu64 " samples%s are bad, more than max_bad (%g) allows",
                       count, total, whose.chars, pipeline->max_bad);
}

bool pipeline_tolerate(const Pipeline *pipeline, uint64_t id, Error *error) {
    BadSamples *bad = pipeline->bad;
    int number = mixture_number_of(pipeline->source, id);
    uint8_t bit = 1 << id % 8;
    if (!(atomic_fetch_or(&bad->bits[id / 8 % GIB], bit) & bit)) {
        bad->counts[number]++;
        log_warning("pipeline %s: bad sample: %s", pipeline->name, error->message);
    }
    Error excess;
    return pipeline_check_bad(pipeline, number, bad->counts[number], &excess) ||
           FAIL_AT(error, "%s; the latest", excess.message);
}
