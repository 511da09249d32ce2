#include "infeed/dataset/mixture_source.h"

#include <stdio.h>
#include <string.h>

#include "infeed/dataset/mixture_classes.h"
#include "infeed/dataset/mixture_member.h"
#include "transforms/geometry/box_format.h"

static void add_member(Source *source, MixtureMember *member) {
    const Source *own = member->stored;
    member->first_id = source->sample_count;
    source->sample_count += own->sample_count;
    source->sample_bytes = max64(source->sample_bytes, own->sample_bytes);
    source->is_remote |= own->is_remote;
    source->fingerprint = mix64(mix64(source->fingerprint + own->fingerprint) + own->sample_count);
    source->labels_hash = mix64(source->labels_hash + source_hash_data(own));
    source->file_count += own->file_count;
    source->file_bytes = size_add(source->file_bytes, own->file_bytes);
    source->damaged_count += own->damaged_count;
    if (source->first_damaged == SOURCE_NO_SAMPLE && own->first_damaged != SOURCE_NO_SAMPLE)
        source->first_damaged = member->first_id + own->first_damaged;
}

static void describe(Mixture *mixture, const SourceKind *kind) {
    mixture->source = (Source){.kind = kind,
                               .mixture = mixture,
                               .stored_format = "mixture",
                               .format = "mixture",
                               .first_damaged = SOURCE_NO_SAMPLE};
    for (EACH_MEMBER(member, mixture))
        add_member(&mixture->source, member);
}

// Sources often have files of the same name, so a file's name and its hash also take the source's number.
static void add_files(Contents *all, char *hashes, const MixtureMember *member, Arena *arena) {
    const Contents *own = &member->stored->contents;
    for (size_t i = 0; i < own->file_names.count; i++) {
        const char *hash = own->file_hashes + i * CONTENTS_HASH_DIGITS;
        Text name = {0};
        text_append(&name, "%.8s", hash);
        snprintf(hashes + all->file_names.count * CONTENTS_HASH_DIGITS, CONTENTS_HASH_DIGITS + 1,
                 "%08" PRIx32 "%.4s", (uint32_t)mix64(text_hash(name.chars, member->number)), hash + 8);
        *ARENA_PUSH(arena, all->file_names.at, all->file_names.count) =
            arena_printf(arena, "source %d: %s", member->number, own->file_names.at[i]);
    }
}

static void add_columns(Contents *all, const MixtureMember *member, Arena *arena) {
    const Contents *own = &member->stored->contents;
    for (size_t i = 0; i < own->column_count; i++)
        *ARENA_PUSH(arena, all->columns, all->column_count) =
            (ColumnDigest){arena_printf(arena, "source %d: %s", member->number, own->columns[i].name),
                           own->columns[i].digest};
}

// A format that never has a digest hides nothing of the others'. An old index may yet get one.
static Contents join_contents(Mixture *mixture) {
    Contents all = {0};
    size_t file_count = 0;
    bool is_known = true, has_any = false;
    for (EACH_MEMBER(member, mixture)) {
        const Contents *own = &member->stored->contents;
        is_known &= own->digest || !own->file_hashes;
        has_any |= own->digest != 0;
        all.digest = mix64(all.digest + own->digest);
        file_count += own->file_names.count;
        add_columns(&all, member, &mixture->arena);
    }
    all.digest = is_known && has_any ? all.digest : 0;
    if (file_count > CONTENTS_MAX_FILES)
        return all;
    char *hashes = arena_alloc(&mixture->arena, file_count + 1, CONTENTS_HASH_DIGITS);
    for (EACH_MEMBER(member, mixture))
        add_files(&all, hashes, member, &mixture->arena);
    all.file_hashes = hashes;
    return all;
}

static const MixtureMember *find_reader(const Mixture *mixture, CoordinateUnit unit, const char *feature) {
    for (EACH_MEMBER(member, mixture))
        if (member->stored->boxes && member->stored->boxes->unit == unit &&
            mixture_member_reads(member, feature))
            return member;
    return NULL;
}

// These have one type in either unit, so nothing else would notice.
static bool check_coordinates(const Mixture *mixture, Error *error) {
    static const char *const features[] = {"bbox", "segmentation", "keypoints"};
    for (size_t i = 0; i < COUNT_OF(features); i++) {
        const MixtureMember *pixels = find_reader(mixture, UNIT_PIXELS, features[i]),
                            *fractions = find_reader(mixture, UNIT_FRACTION, features[i]);
        if (pixels && fractions)
            return REFUSE(error,
                          "feature \"%s\" is in pixels in source %d of the mixture (%s), but in fractions in "
                          "source %d (%s); convert one dataset to the other's format",
                          features[i], pixels->number, pixels->stored->format, fractions->number,
                          fractions->stored->format);
    }
    return true;
}

static bool open_all(Source *source, Paths wanted, Error *error) {
    Mixture *mixture = (Mixture *)source;
    for (EACH_MEMBER(member, mixture))
        if (!mixture_member_open(member, wanted, &mixture->arena, error))
            return false;
    describe(mixture, source->kind);
    source->contents = join_contents(mixture);
    return check_coordinates(mixture, error) && mixture_classes_settle(mixture, error);
}

static void close_all(Source *source) {
    Mixture *mixture = (Mixture *)source;
    for (EACH_MEMBER(member, mixture))
        source_close(member->stored);
    arena_destroy(&mixture->arena);
}

static uint64_t hash_settings(const Source *source, uint64_t hash) {
    for (EACH_MEMBER(member, source->mixture))
        hash = mixture_member_hash(member, source_hash_settings(member->stored, hash));
    return hash;
}

// Without the weights, so that a cache outlives a change of them.
static uint64_t identity(const Source *source) {
    uint64_t hash = text_hash(source->format, 0);
    for (EACH_MEMBER(member, source->mixture))
        hash = mixture_member_hash(member, hash + source_identity(member->stored));
    return hash;
}

static void expect(const Source *source, uint64_t first, uint64_t count) {
    for (EACH_MEMBER(member, source->mixture)) {
        int64_t from = max64((int64_t)first - (int64_t)member->first_id, 0),
                end = min64((int64_t)(first + count) - (int64_t)member->first_id,
                            (int64_t)member->source.sample_count);
        if (from < end)
            source_expect(&member->source, from, end - from);
    }
}

static void locate(const Source *source, uint64_t id, Record *record) {
    const MixtureMember *member = &source->mixture->members[mixture_number_of(source, id)];
    source_locate(&member->source, id - member->first_id, record);
}

static bool unpack(const Source *source, Record *record, Scratch *scratch, Error *error) {
    return source_unpack(mixture_source(source, record->source_number), record, scratch, error);
}

static bool feature(const Source *source, const Record *record, const char *name, Sample *sample,
                    Scratch *scratch, Error *error) {
    return source_try_feature(mixture_source(source, record->source_number), record, name, sample, scratch,
                              error);
}

static bool feature_name(const Source *source, const Record *record, int index, Text *name) {
    return source_feature_name(mixture_source(source, record->source_number), record, index, name);
}

static const Source *whole(const Source *source, Paths wanted, Arena *arena) {
    Mixture *view = ARENA_NEW(arena, Mixture);
    view->count = source->mixture->count;
    view->members = arena_alloc(arena, view->count, sizeof *view->members);
    for (int i = 0; i < view->count; i++)
        view->members[i] = mixture_member_whole(&source->mixture->members[i], wanted, arena);
    describe(view, source->kind);
    return &view->source;
}

static const SourceKind mixture_kind = {
    .open = open_all,
    .close = close_all,
    .hash_settings = hash_settings,
    .identity = identity,
    .expect = expect,
    .locate = locate,
    .unpack = unpack,
    .feature = feature,
    .feature_name = feature_name,
    .whole = whole,
};

Source *mixture_new(MixtureMember *members, int count, MixedLabels labels, Arena *arena) {
    Mixture *mixture = ARENA_NEW(arena, Mixture);
    *mixture = (Mixture){.source.kind = &mixture_kind, .members = members, .count = count, .labels = labels};
    return &mixture->source;
}
