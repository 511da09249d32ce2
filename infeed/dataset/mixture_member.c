#include "infeed/dataset/mixture_member.h"

#include <string.h>

#include "base/log.h"
#include "transforms/kernels/cast.h"

#define EACH_RENAME(rename, member)                      \
    const Rename *rename = (member)->renames;            \
    rename < (member)->renames + (member)->rename_count; \
    rename++

static const MixtureMember *member_of(const Source *source) {
    return (const MixtureMember *)source;
}

// Whether a stored feature is there under its own name.
static bool keeps_name(const MixtureMember *member, const char *name) {
    for (EACH_RENAME(rename, member))
        if (strcmp(rename->stored, name) == 0 || strcmp(rename->name, name) == 0)
            return false;
    return strcmp(name, MIXTURE_FEATURE) != 0;
}

static Paths stored_names(const MixtureMember *member, Paths wanted, Arena *arena) {
    Paths stored = {0};
    for (size_t i = 0; i < wanted.count; i++) {
        for (EACH_RENAME(rename, member))
            if (strcmp(rename->name, wanted.at[i]) == 0)
                *ARENA_PUSH(arena, stored.at, stored.count) = rename->stored;
        if (keeps_name(member, wanted.at[i]))
            *ARENA_PUSH(arena, stored.at, stored.count) = wanted.at[i];
    }
    if (wanted.count > 0 && stored.count == 0) // an empty list would stand for all
        *ARENA_PUSH(arena, stored.at, stored.count) = MIXTURE_FEATURE;
    return stored;
}

static void expect(const Source *source, uint64_t first, uint64_t count) {
    source_expect(member_of(source)->stored, first, count);
}

static void locate(const Source *source, uint64_t id, Record *record) {
    source_locate(member_of(source)->stored, id, record);
    record->is_mixed = true;
    record->source_number = member_of(source)->number;
}

static bool unpack(const Source *source, Record *record, Scratch *scratch, Error *error) {
    return source_unpack(member_of(source)->stored, record, scratch, error);
}

// A negative label says that there is none, and stays.
static bool renumber(const MixtureMember *member, Sample *sample, Scratch *scratch, Error *error) {
    if (dtype_is_encoded(sample->dtype) || dtype_is_float(sample->dtype))
        return FAIL_SAMPLE(error, "`labels: by_name` needs whole numbers, and \"label\" is %s",
                           shape_describe(sample->dtype, &sample->shape).chars);
    int64_t count = shape_elements(&sample->shape, 0), class_count = (int64_t)member->stored->classes.count;
    const uint8_t *stored = sample_realize(sample, &(SampleContext){.scratch = scratch}, error);
    int64_t *labels = stored ? scratch_alloc(scratch, count * (int64_t)sizeof *labels, error) : NULL;
    if (!labels)
        return false;
    cast_elements(labels, DTYPE_INT64, stored, sample->dtype, count);
    for (int64_t *label = labels; label < labels + count; label++) {
        if (*label >= class_count)
            return FAIL_SAMPLE(error, "label %" PRId64 " has no name among the source's %" PRId64 " classes",
                               *label, class_count);
        *label = *label < 0 ? *label : member->labels[*label];
    }
    Shape shape = sample->shape;
    *sample = sample_dense(DTYPE_INT64, &shape, labels);
    return true;
}

static bool stored_feature(const MixtureMember *member, const Record *record, const char *name,
                           Sample *sample, Scratch *scratch, Error *error) {
    return source_try_feature(member->stored, record, name, sample, scratch, error) &&
           (!member->labels || strcmp(name, "label") != 0 || renumber(member, sample, scratch, error));
}

static bool feature(const Source *source, const Record *record, const char *name, Sample *sample,
                    Scratch *scratch, Error *error) {
    const MixtureMember *member = member_of(source);
    if (strcmp(name, MIXTURE_FEATURE) == 0)
        return sample_from_int(sample, member->number, scratch, error);
    for (EACH_RENAME(rename, member)) {
        if (strcmp(rename->name, name) != 0)
            continue;
        bool is_found = stored_feature(member, record, rename->stored, sample, scratch, error);
        if (is_found || error->kind)
            return is_found;
    }
    return keeps_name(member, name) && stored_feature(member, record, name, sample, scratch, error);
}

static bool feature_name(const Source *source, const Record *record, int index, Text *name) {
    const MixtureMember *member = member_of(source);
    Text stored;
    if (index == 0)
        text_append(name, MIXTURE_FEATURE);
    for (int i = 0; index > 0 && source_feature_name(member->stored, record, i, &stored); i++) {
        const char *shown = keeps_name(member, stored.chars) ? stored.chars : NULL;
        for (EACH_RENAME(rename, member))
            shown = strcmp(rename->stored, stored.chars) == 0 ? rename->name : shown;
        if (shown && --index == 0)
            text_append(name, "%s", shown);
    }
    return index == 0;
}

// The mixture does the rest.
static const SourceKind member_kind = {
    .expect = expect,
    .locate = locate,
    .unpack = unpack,
    .feature = feature,
    .feature_name = feature_name,
};

static void describe(MixtureMember *member) {
    member->source = *member->stored;
    member->source.kind = &member_kind;
}

// A slip in a new name could leave a field reading the stored feature of the name that was meant.
static void warn_of_unused_names(const MixtureMember *member, Paths wanted) {
    for (EACH_RENAME(rename, member)) {
        bool is_used = wanted.count == 0;
        for (size_t i = 0; i < wanted.count; i++)
            is_used |= strcmp(wanted.at[i], rename->name) == 0;
        if (!is_used)
            log_warning("source %d of the mixture renames \"%s\" to \"%s\", which no field reads",
                        member->number, rename->stored, rename->name);
    }
}

bool mixture_member_open(MixtureMember *member, Paths wanted, Arena *arena, Error *error) {
    member->wanted = stored_names(member, wanted, arena);
    if (!source_open(member->stored, member->wanted, error))
        return FAIL_AT(error, "source %d of the mixture", member->number);
    warn_of_unused_names(member, wanted);
    describe(member);
    return true;
}

bool mixture_member_reads(const MixtureMember *member, const char *stored) {
    for (size_t i = 0; i < member->wanted.count; i++)
        if (strcmp(member->wanted.at[i], stored) == 0)
            return true;
    return false;
}

MixtureMember mixture_member_whole(const MixtureMember *member, Paths wanted, Arena *arena) {
    MixtureMember whole = *member;
    whole.wanted = stored_names(member, wanted, arena);
    whole.stored = (Source *)source_whole(member->stored, whole.wanted, arena);
    describe(&whole);
    return whole;
}

uint64_t mixture_member_hash(const MixtureMember *member, uint64_t hash) {
    for (EACH_RENAME(rename, member))
        hash = text_hash(rename->name, mix64(text_hash(rename->stored, mix64(hash))));
    for (size_t i = 0; member->labels && i < member->stored->classes.count; i++)
        hash = mix64(hash + (uint64_t)member->labels[i]);
    return mix64(hash);
}
