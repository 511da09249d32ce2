#include "infeed/inspect/class_names.h"

#include <string.h>

#include "base/host.h"
#include "transforms/ops/sample/class_index.h"

enum { MAX_DISTINCT = 200000 };

// Adds each sample's value whole.
static void collect_values(ClassIndex *values, const Source *given, const char *name, Arena *arena) {
    const Source *source = source_whole(given, (Paths){&name, 1}, arena);
    Scratch scratch = {.budget = &(Budget){.limit = host_memory() / 4}};
    for (uint64_t id = 0; id < source->sample_count && values->count < MAX_DISTINCT; id++) {
        Record record;
        Sample sample;
        Error ignored = {0}; // the survey reports bad samples
        if (source_read(source, id, &record, &scratch, &ignored) &&
            source_try_feature(source, &record, name, &sample, &scratch, &ignored) &&
            !dtype_is_float(sample.dtype))
            class_index_collect(values, &sample, &(SampleContext){.scratch = &scratch}, &ignored);
        scratch_reset(&scratch);
    }
    scratch_destroy(&scratch);
}

static bool are_numbers(const ClassIndex *index) {
    int64_t number;
    for (size_t i = 0; i < index->count; i++)
        if (!text_to_int(text_bytes(index->names[i]), &number) || number < 0 || number >= MAX_DISTINCT)
            return false;
    return true;
}

// A space or a comma may also be part of a name, as in "golden retriever". Parts that are classes come again:
// in more combinations than there are parts, or, in a column with a plural name, alone.
static bool splits_into(ClassIndex *parts, const ClassIndex *values, bool is_plural) {
    ClassIndex combined = {.separator = parts->separator};
    for (size_t i = 0; i < values->count; i++) {
        Sample value = sample_from_bytes(text_bytes(values->names[i]));
        class_index_collect(parts, &value, NULL, &(Error){0});
        if (strstr(values->names[i], parts->separator))
            class_index_collect(&combined, &value, NULL, &(Error){0});
    }
    bool stands_alone = false;
    for (size_t i = 0; i < combined.count; i++)
        stands_alone |= class_index_find(values, text_bytes(combined.names[i])) >= 0;
    arena_destroy(&combined.arena);
    return combined.count > 0 && (strchr("|;", *parts->separator) || parts->count < values->count ||
                                  are_numbers(parts) || (is_plural && stands_alone));
}

ClassNames class_names_collect(const Source *const *sources, size_t count, const FeatureSurvey *feature,
                               Arena *arena) {
    static const char *const separators[] = {"|", ";", ",", " "};
    ClassIndex values = {0}, parts = {0};
    ClassNames classes = {0};
    for (size_t i = 0; i < count; i++) {
        collect_values(&values, sources[i], feature->name, arena);
        classes.row_count += sources[i]->sample_count;
    }
    size_t length = strlen(feature->name);
    bool is_plural = length > 2 && feature->name[length - 1] == 's' && feature->name[length - 2] != 's';
    for (size_t i = 0; i < COUNT_OF(separators) && feature->dtype == DTYPE_BYTES && !classes.separator; i++) {
        arena_destroy(&parts.arena);
        parts = (ClassIndex){.separator = separators[i]};
        classes.separator = splits_into(&parts, &values, is_plural) ? separators[i] : NULL;
    }
    ClassIndex *found = classes.separator ? &parts : &values;
    class_index_sort(found);
    for (size_t i = 0; i < found->count && values.count < MAX_DISTINCT; i++)
        *ARENA_PUSH(arena, classes.names.at, classes.names.count) = arena_strdup(arena, found->names[i]);
    classes.are_numbers = are_numbers(found);
    classes.depth = (int64_t)found->count;
    if (classes.are_numbers && found->count > 0 &&
        text_to_int(text_bytes(found->names[found->count - 1]), &classes.depth))
        classes.depth++;
    arena_destroy(&values.arena);
    arena_destroy(&parts.arena);
    return classes;
}
