// A named recipe: a dataset, an order and the fields of a batch. It does not change once it is loaded.
#pragma once

#include "base/shared.h"
#include "infeed/mixing.h"
#include "infeed/order.h"

enum { PIPELINE_MAX_FIELDS = 64, PIPELINE_MAX_BATCH = 1 << 20 };

typedef enum { REMAINDER_PAD, REMAINDER_DROP } Remainder;
typedef enum { ON_ERROR_FAIL, ON_ERROR_MASK, ON_ERROR_REPLACE } OnError;

// The bad samples that any stream has met, so that each is logged and counted once.
typedef struct {
    _Atomic uint8_t *bits;
    _Atomic uint64_t count;
} BadSamples;

typedef struct {
    const char *name;
    Shared *owner; // keeps all of this alive

    const Value *source;
    int64_t batch_size;

    uint64_t seed;
    int64_t epochs; // 0 for forever
    int remainder, on_error;
    double max_bad;

    int64_t repeats;
    const Value *shuffle_given, *mix, *cache, *fields_given;

    bool shuffle;
    Partitions partitions;
    Mixing mixing;
    Caches caches;

    Dataset *dataset;
    Field *fields;
    int field_count;
    BadSamples *bad;
    uint64_t hash;
} Pipeline;

extern const Arg pipeline_args[];

// Reads one entry of `pipelines`, opens its dataset and checks every field. It lives in the problems' arena,
// and needs `pipeline_close` also after a failure.
bool pipeline_load(Pipeline *pipeline, const ValueItem *item, const Environment *environment,
                   Problems *problems);
void pipeline_close(Pipeline *pipeline);

// Once they have all loaded. Returns the memory that their caches will take.
int64_t pipelines_share_caches(Pipeline *pipelines, size_t count);

Order pipeline_order(const Pipeline *pipeline, uint64_t seed);

// For any thread. Logs the bad sample that `error` describes. Fails if that makes more than `max_bad`.
bool pipeline_tolerate(const Pipeline *pipeline, uint64_t id, Error *error);
