#include "infeed/dataset/feature.h"

#include <string.h>

#include "infeed/dataset/mixture.h"
#include "transforms/kernels/cast.h"

static Paths list_alternatives(const char *entry, Arena *arena) {
    Paths names = {0};
    *ARENA_PUSH(arena, names.at, names.count) = entry;
    for (const char *rest = entry; strchr(entry, ';') && *(rest += strspn(rest, "; "));) {
        size_t length = strcspn(rest, ";"), kept = length;
        while (rest[kept - 1] == ' ')
            kept--;
        *ARENA_PUSH(arena, names.at, names.count) = arena_strndup(arena, rest, kept);
        rest += length;
    }
    return names;
}

FeatureName feature_name_parse(Texts from, bool is_stack, Arena *arena) {
    Paths *parts = arena_alloc(arena, from.count, sizeof *parts);
    const char *text = from.at[0];
    for (int i = 0; i < from.count; i++) {
        parts[i] = list_alternatives(from.at[i], arena);
        text = i ? arena_printf(arena, "%s, %s", text, from.at[i]) : text;
    }
    return (FeatureName){is_stack ? arena_printf(arena, "[%s]", text) : text, parts, from.count, is_stack};
}

void feature_name_list(const FeatureName *name, Paths *wanted, Arena *arena) {
    for (const Paths *part = name->parts; part < name->parts + name->part_count; part++)
        for (size_t i = 0; i < part->count; i++)
            *ARENA_PUSH(arena, wanted->at, wanted->count) = part->at[i];
}

static bool read_first(const Paths *names, const Source *source, const Record *record, Sample *sample,
                       Scratch *scratch, Error *error) {
    for (size_t i = 0; names->count > 1 && i < names->count; i++) {
        bool is_found = source_try_feature(source, record, names->at[i], sample, scratch, error);
        if (is_found || error->kind)
            return is_found;
    }
    return source_feature(source, record, names->at[0], sample, scratch, error) ||
           (names->count > 1 && FAIL_AT(error, "none of the alternatives is there"));
}

static bool make_list_if_wanted(const FeatureName *name, Sample *sample, Scratch *scratch, Error *error) {
    if (sample->dtype != DTYPE_BYTES || !name->lists_bytes)
        return true;
    Bytes *only = scratch_alloc(scratch, sizeof *only, error);
    if (!only)
        return false;
    *only = sample_bytes(sample);
    *sample = sample_from_list(only, 1);
    return true;
}

static bool read_part(const FeatureName *name, const Paths *names, const Source *source, const Record *record,
                      Sample *sample, Scratch *scratch, Error *error) {
    // In a mixture, one source may have a caption where another has several.
    if (!source->has_lists)
        return read_first(names, source, record, sample, scratch, error) &&
               (!record->is_mixed || name->is_list || make_list_if_wanted(name, sample, scratch, error));
    bool is_found = false;
    for (size_t i = 0; name->is_list && i < names->count && !is_found; i++)
        if (!(is_found = source_try_feature(source, record, names->at[i], sample, scratch, error)) &&
            error->kind)
            return false;
    if (name->is_list && !is_found)
        *sample = sample_dense(DTYPE_INT64, &(Shape){1}, "");
    else if (!is_found && !read_first(names, source, record, sample, scratch, error))
        return false;
    if (!make_list_if_wanted(name, sample, scratch, error))
        return false;
    if (name->is_list)
        sample->shape.names[0] = AXIS_LIST;
    return sample->dtype != DTYPE_BYTES_LIST || name->lists_bytes ||
           FAIL_SAMPLE(error,
                       "feature \"%s\" holds %" PRId64
                       " strings, not one; if they are frames, start with sample_frames",
                       names->at[0], sample->shape.sizes[0]);
}

// The new axis is the channels, so that `pad_to` and the crops leave it alone.
static Shape shape_of_stack(Shape shape, int count) {
    int channels = shape_find(&shape, 'C');
    if (channels >= 0)
        shape.names[channels] = '?';
    shape.names[shape.rank] = 'C';
    shape.sizes[shape.rank++] = count;
    return shape;
}

static bool check_part(const FeatureName *name, const Sample *parts, int i, Error *error) {
    const Sample *part = &parts[i];
    if (dtype_is_encoded(part->dtype))
        return FAIL_SAMPLE(error,
                           "a list in `from` stacks numbers, and \"%s\" holds bytes; for the first "
                           "feature that a sample has, write a;b",
                           name->parts[i].at[0]);
    if (part->shape.rank + 1 >= MAX_RANK)
        return FAIL_SAMPLE(error, "a sample may have at most %d axes", MAX_RANK - 1);
    // An empty list need not say what it is a list of, and records keep points' visibility as integers.
    bool may_differ = name->is_list || shape_elements(&part->shape, 0) == 0;
    return (shape_equal(&part->shape, &parts->shape) && (may_differ || part->dtype == parts->dtype)) ||
           FAIL_SAMPLE(error, "\"%s\" is %s, but \"%s\" is %s, so they cannot be stacked",
                       name->parts[0].at[0], shape_describe(parts->dtype, &parts->shape).chars,
                       name->parts[i].at[0], shape_describe(part->dtype, &part->shape).chars);
}

static bool read_stack(const FeatureName *name, const Source *source, const Record *record, Sample *stack,
                       Scratch *scratch, Error *error) {
    Sample *parts = scratch_alloc(scratch, name->part_count * (int64_t)sizeof *parts, error);
    if (!parts)
        return false;
    DType dtype = DTYPE_BOOL;
    for (int i = 0; i < name->part_count; i++) {
        if (!read_part(name, &name->parts[i], source, record, &parts[i], scratch, error) ||
            !check_part(name, parts, i, error))
            return false;
        dtype = parts[i].dtype > dtype ? parts[i].dtype : dtype;
    }
    int64_t count = shape_elements(&parts->shape, 0), width = dtype_size(dtype);
    uint8_t *out = scratch_alloc(scratch, size_multiply(count * width, name->part_count), error);
    uint8_t *converted = out ? scratch_alloc(scratch, count * width, error) : NULL;
    for (int i = 0; converted && i < name->part_count; i++) {
        const uint8_t *in = sample_realize(&parts[i], &(SampleContext){.scratch = scratch}, error);
        if (!in)
            return false;
        cast_elements(converted, dtype, in, parts[i].dtype, count);
        for (int64_t element = 0; element < count; element++)
            memcpy(out + (element * name->part_count + i) * width, converted + element * width, width);
    }
    Shape shape = shape_of_stack(parts->shape, name->part_count);
    *stack = sample_dense(dtype, &shape, out);
    return converted != NULL;
}

bool feature_read(const FeatureName *name, const Source *source, const Record *record, Sample *sample,
                  Scratch *scratch, Error *error) {
    source = mixture_source(source, record->source_number);
    if (name->keeps_text && !record->keeps_text && record->line > 0 && !name->is_stack) {
        Record as_text = *record;
        as_text.keeps_text = true;
        return read_part(name, name->parts, source, &as_text, sample, scratch, error);
    }
    return name->is_stack ? read_stack(name, source, record, sample, scratch, error)
                          : read_part(name, name->parts, source, record, sample, scratch, error);
}
