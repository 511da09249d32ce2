#include "infeed/memory/shelving.h"

#include "base/clock.h"

// In the decoded cache. An image is RGB, as it is stored.
typedef struct {
    DType dtype;
    int orientation;
    Shape shape;
    uint8_t elements[];
} Kept;

// In the seek cache.
typedef struct {
    int64_t count;
    SeekMark at[];
} Marks;

Feature shelving_describe(const char *name, bool is_image, const Caches *caches) {
    return (Feature){name, is_image, text_hash(name, is_image), caches};
}

static const void *find(const Feature *feature, CacheKind kind, const Record *record) {
    const Shelf *shelf = caches_shelf(feature->caches, kind);
    return shelf ? shelf_find(shelf, (ShelfKey){record->id, feature->key}) : NULL;
}

static void *claim(const Feature *feature, CacheKind kind, const Record *record, int64_t size) {
    Shelf *shelf = caches_shelf(feature->caches, kind);
    return shelf ? shelf_claim(shelf, (ShelfKey){record->id, feature->key}, size) : NULL;
}

bool shelving_has(const Feature *feature, CacheKind kind, const Record *record) {
    return find(feature, kind, record) != NULL;
}

// The work for a cache has memory of its own, so that it can neither starve the sample nor fail it.
static Scratch own_scratch(const SampleContext *context) {
    return (Scratch){.budget = context->scratch->budget, .is_optional = true};
}

static const Kept *keep(const Feature *feature, const Record *record, Sample sample, SampleContext *context) {
    Error ignored;
    int orientation = feature->is_image ? image_orientation(&sample.image) : 0;
    if (feature->is_image && !sample_decode(&sample, 3, false, &ignored))
        return NULL;
    int64_t size = size_multiply(shape_elements(&sample.shape, 0), dtype_size(sample.dtype));
    // With slack of its own, since another worker may be writing the next item.
    Kept *kept = claim(feature, CACHE_DECODED, record, size_add(size, sizeof *kept + SCRATCH_SLACK));
    if (!kept)
        return NULL;
    *kept = (Kept){sample.dtype, orientation, sample.shape};
    Scratch scratch = own_scratch(context);
    SampleContext own = {.scratch = &scratch};
    bool is_clean = sample_write(&sample, kept->elements, &own, &ignored);
    scratch_destroy(&scratch);
    context->decode_ns += own.decode_ns;
    if (is_clean)
        shelf_publish(kept);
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
    context->decode_ns += clock_thread_cpu() - start;
    if (is_clean)
        shelf_publish(marks);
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
    sample.image = image_from_pixels(kept->elements, kept->shape.sizes, kept->orientation);
    return sample;
}

bool shelving_load(const Feature *feature, const Dataset *dataset, const Record *record, Sample *sample,
                   SampleContext *context, Error *error) {
    const Kept *kept = find(feature, CACHE_DECODED, record);
    if (!kept) {
        if (!dataset_feature(dataset, record, feature->name, sample, context->scratch, error))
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
