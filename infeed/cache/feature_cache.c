#include "infeed/cache/feature_cache.h"

#include <string.h>

#include "base/clock.h"

// In the decoded cache. An image is RGB or its bands, as it is stored.
typedef struct {
    DType dtype;
    int orientation;
    Shape shape;
    int64_t stated_size[2];
    uint8_t elements[];
} Kept;

// In the seek cache.
typedef struct {
    int64_t count;
    SeekMark at[];
} Marks;

Feature feature_cache_describe(FeatureName name, bool is_image, ImageUse use, const Caches *caches) {
    return (Feature){name, is_image, use,
                     text_hash(name.text, is_image + 2 * name.is_stack + 4 * name.is_list +
                                              8 * name.lists_bytes + 16 * name.keeps_text + 32 * use),
                     caches};
}

static const void *find(const Feature *feature, CacheKind kind, const Record *record) {
    const CacheTable *table = caches_table(feature->caches, kind);
    return table ? cache_table_find(table, (CacheKey){record_key(record), feature->key}) : NULL;
}

static void *claim(const Feature *feature, CacheKind kind, const Record *record, int64_t size) {
    CacheTable *table = caches_table(feature->caches, kind);
    return table ? cache_table_claim(table, (CacheKey){record_key(record), feature->key}, size) : NULL;
}

bool feature_cache_has(const Feature *feature, CacheKind kind, const Record *record) {
    return find(feature, kind, record) != NULL;
}

// The work for a cache has memory of its own, so that it can neither starve the sample nor fail it.
static Scratch own_scratch(const SampleContext *context) {
    return (Scratch){.budget = context->scratch->budget};
}

// The items' bytes go after the items.
static void keep_items(Bytes *items, int64_t count) {
    uint8_t *next = (uint8_t *)(items + count);
    for (Bytes *item = items; item < items + count; next += item++->size)
        item->data = item->size ? memcpy(next, item->data, item->size) : next;
}

static const Kept *keep(const Feature *feature, const Record *record, Sample sample, SampleContext *context) {
    Error ignored;
    int orientation = feature->is_image ? image_orientation(&sample.image) : 0;
    const int64_t stated[2] = {sample.stated_size[0], sample.stated_size[1]};
    if (feature->is_image && !sample_decode_as_stored(&sample, feature->use, &ignored))
        return NULL;
    int64_t size = size_multiply(shape_elements(&sample.shape, 0), dtype_size(sample.dtype));
    int64_t item_count = sample.dtype == DTYPE_BYTES_LIST ? sample.shape.sizes[0] : 0;
    for (int64_t i = 0; i < item_count; i++)
        size = size_add(size, (int64_t)sample_items(&sample)[i].size);
    // With slack of its own, since another worker may be writing the next item.
    Kept *kept = claim(feature, CACHE_DECODED, record, size_add(size, sizeof *kept + SCRATCH_SLACK));
    if (!kept)
        return NULL;
    *kept = (Kept){sample.dtype, orientation, sample.shape, {stated[0], stated[1]}};
    Scratch scratch = own_scratch(context);
    SampleContext own = {.scratch = &scratch};
    bool is_clean = sample_write(&sample, kept->elements, &own, &ignored);
    scratch_destroy(&scratch);
    keep_items((Bytes *)kept->elements, item_count);
    decode_work_add(&context->decoding, &own.decoding);
    if (is_clean)
        cache_table_publish(kept);
    return is_clean ? kept : NULL;
}

static const Marks *mark(const Feature *feature, const Record *record, const Image *image,
                         SampleContext *context) {
    Marks *marks =
        claim(feature, CACHE_SEEK, record, (int64_t)(sizeof *marks + image->mark_count * sizeof(SeekMark)));
    if (!marks)
        return NULL;
    int64_t start = clock_thread_cpu();
    Scratch scratch = own_scratch(context);
    marks->count = image->mark_count;
    bool is_clean = image_jpeg_mark(image, marks->at, &scratch);
    scratch_destroy(&scratch);
    context->decoding.ns += clock_thread_cpu() - start;
    if (is_clean)
        cache_table_publish(marks);
    return is_clean ? marks : NULL;
}

static void attach_marks(const Feature *feature, const Record *record, Image *image, SampleContext *context) {
    const Marks *marks = find(feature, CACHE_SEEK, record);
    if (!marks && image->mark_count > 0)
        marks = mark(feature, record, image, context);
    if (marks && marks->count == image->mark_count)
        image->marks = marks->at;
}

static Sample sample_of(const Feature *feature, const Kept *kept) {
    if (!feature->is_image)
        return sample_dense(kept->dtype, &kept->shape, kept->elements);
    Sample sample = sample_from_bytes((Bytes){0});
    StoredValues values = {kept->dtype, (int)kept->shape.sizes[2]};
    Pixels pixels = {(uint8_t *)kept->elements, shape_elements(&kept->shape, 1) * dtype_size(kept->dtype)};
    sample.image = image_from_pixels(pixels, kept->shape.sizes, values, kept->orientation);
    memcpy(sample.stated_size, kept->stated_size, sizeof sample.stated_size);
    return sample;
}

bool feature_cache_load(const Feature *feature, const Source *source, const Record *record, Sample *sample,
                        SampleContext *context, Error *error) {
    const Kept *kept = find(feature, CACHE_DECODED, record);
    if (!kept) {
        if (!feature_read(&feature->name, source, record, sample, context->scratch, error))
            return false;
        if (feature->is_image && sample->dtype != DTYPE_BYTES)
            return true; // for the field to refuse
        if (feature->is_image && !image_open(&sample->image, sample_bytes(sample), error))
            return false;
        if (feature->caches->sizes[CACHE_DECODED])
            kept = keep(feature, record, *sample, context);
    }
    if (kept)
        *sample = sample_of(feature, kept);
    else if (feature->is_image)
        attach_marks(feature, record, &sample->image, context);
    return true;
}
