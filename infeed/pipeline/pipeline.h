// A named recipe: a source, an order and the fields of a batch. It does not change once it is loaded.
#pragma once

#include "base/refcount.h"
#include "infeed/dataset/mixture.h"
#include "infeed/formats/source_parse.h"
#include "infeed/order/partitions.h"
#include "infeed/pipeline/batch_transform.h"

enum { PIPELINE_MAX_BATCH = 1 << 20 };

typedef enum { REMAINDER_PAD, REMAINDER_DROP } Remainder;
typedef enum { ON_ERROR_FAIL, ON_ERROR_MASK, ON_ERROR_REPLACE } OnError;

// The bad samples that any stream has met, so that each is logged and counted once.
typedef struct {
    _Atomic uint8_t *bits;
    _Atomic uint64_t
        counts[MIXTURE_MAX_SOURCES]; // of each source, so that a small one cannot hide in a mixture
} BadSamples;

typedef struct {
    const char *name;
    RefCount *owner; // keeps all of this alive

    const Value *source_given;
    int64_t batch_size;

    uint64_t seed;
    int64_t epochs; // 0 for forever
    int remainder, on_error;
    double max_bad;

    int64_t repeats;
    const Value *shuffle_given, *map, *mix, *cache, *fields_given;

    bool shuffle;
    Partitions partitions;
    OrderSource *order_sources; // of a mixture
    BatchTransform batch_transform;
    Caches caches;

    Source *source;
    Fields fields;
    Paths classes; // the name of each label
    BadSamples *bad;
    uint64_t hash;
} Pipeline;

extern const Arg pipeline_args[];

// Reads one entry of `pipelines`, opens its source and checks every field. It lives in the problems' arena,
// and needs `pipeline_close` also after a failure.
bool pipeline_load(Pipeline *pipeline, const ValueItem *item, const Environment *environment,
                   Problems *problems);
void pipeline_close(Pipeline *pipeline);

// Once they have all loaded. Returns the memory that their caches will take.
int64_t pipelines_share_caches(Pipeline *pipelines, size_t count);

Order pipeline_order(const Pipeline *pipeline, uint64_t seed);

// For any thread. Whether the decoded cache holds all that this sample needs, so that it will not be read.
// Once true, it stays true.
bool pipeline_is_cached(const Pipeline *pipeline, uint64_t id);

// The same, for a located record.
bool pipeline_has_cached(const Pipeline *pipeline, const Record *record);

// For any thread. Logs the bad sample that `error` describes. Fails if that makes more than `max_bad`.
bool pipeline_tolerate(const Pipeline *pipeline, uint64_t id, Error *error);

// Fails if that many bad samples in the source of that number are more than `max_bad`.
bool pipeline_check_bad(const Pipeline *pipeline, int source_number, uint64_t count, Error *error);
