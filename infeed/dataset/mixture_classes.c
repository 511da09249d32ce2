#include "infeed/dataset/mixture_classes.h"

#include <string.h>

#include "base/log.h"
#include "infeed/dataset/mixture_member.h"
#include "transforms/ops/sample/class_index.h"

bool feature_seems_label(const char *name) {
    return strcasestr(name, "label") || strcasestr(name, "categor");
}

static bool reads_ids(const MixtureMember *member) {
    return member->stored->class_ids && mixture_member_reads(member, "category_id");
}

static bool seems_label_by_either_name(const MixtureMember *member, const char *stored) {
    for (size_t i = 0; i < member->rename_count; i++)
        if (strcmp(member->renames[i].stored, stored) == 0 && feature_seems_label(member->renames[i].name))
            return true;
    return feature_seems_label(stored);
}

// A feature in use that seems to count through the source's classes, other than `except`. NULL if none does.
static const char *find_label(const MixtureMember *member, const char *except) {
    for (size_t i = 0; i < member->wanted.count; i++) {
        const char *name = member->wanted.at[i];
        if (seems_label_by_either_name(member, name) && !strchr(name, ';') && strcmp(name, except) != 0 &&
            !(member->stored->class_ids && strcmp(name, "category_id") == 0))
            return name;
    }
    return NULL;
}

// The first number that the two give to different classes, or -1. With `by_id` it is a `category_id`.
static int64_t find_clash(const Source *a, const Source *b, bool by_id, const char *names[2]) {
    for (size_t i = 0, j = 0; i < a->classes.count && j < b->classes.count;) {
        int64_t left = by_id ? a->class_ids[i] : (int64_t)i, right = by_id ? b->class_ids[j] : (int64_t)j;
        names[0] = a->classes.at[i];
        names[1] = b->classes.at[j];
        if (left == right && strcmp(names[0], names[1]) != 0)
            return left;
        i += left <= right;
        j += left >= right;
    }
    return -1;
}

static bool check_pair(const MixtureMember *a, const MixtureMember *b, bool by_id, Error *error) {
    const char *names[2];
    int64_t number = find_clash(a->stored, b->stored, by_id, names);
    return number < 0 ||
           REFUSE(error,
                  "%s %" PRId64 " is \"%s\" in source %d of the mixture, but \"%s\" in source %d; %sgive the "
                  "mixture `labels: by_name` to number all the classes anew, or `labels: as_stored` if this "
                  "is meant",
                  by_id ? "category_id" : "label", number, names[0], a->number, names[1], b->number,
                  by_id ? "read \"label\" and " : "");
}

static bool check_numbers(const Mixture *mixture, Error *error) {
    for (EACH_MEMBER(member, mixture)) {
        bool counts = mixture->labels == LABELS_SAME && find_label(member, "");
        for (const MixtureMember *other = mixture->members; other < member; other++)
            if ((counts && find_label(other, "") && !check_pair(other, member, false, error)) ||
                (reads_ids(member) && reads_ids(other) && !check_pair(other, member, true, error)))
                return false;
    }
    return true;
}

// The longest list, if every other is its start.
static void share_classes(Mixture *mixture) {
    const Source *longest = mixture->members->stored;
    for (EACH_MEMBER(member, mixture))
        longest = member->stored->classes.count > longest->classes.count ? member->stored : longest;
    const int64_t *ids = longest->class_ids;
    for (EACH_MEMBER(member, mixture)) {
        const Source *own = member->stored;
        if (find_clash(own, longest, false, (const char *[2]){0}) >= 0)
            return;
        if (ids && own->class_ids && memcmp(own->class_ids, ids, own->classes.count * sizeof *ids) != 0)
            ids = NULL;
    }
    mixture->source.classes = longest->classes;
    mixture->source.class_ids = ids;
}

// Adds the classes that are new. Two classes of one source that share a name would become one.
static bool number_by_name(Mixture *mixture, MixtureMember *member, ClassIndex *all, Error *error) {
    Paths own = member->stored->classes;
    if (own.count == 0)
        return REFUSE(error, "the source does not name its classes");
    const char *other = find_label(member, "label");
    if (other)
        return REFUSE(error, "it numbers only the stored feature \"label\" anew, and a field reads \"%s\"",
                      other);
    if (!mixture_member_reads(member, "label"))
        return REFUSE(error, "it numbers only the stored feature \"label\" anew, and no field reads that");
    int64_t *labels = arena_alloc(&mixture->arena, own.count, sizeof *labels);
    bool *is_taken = arena_alloc(&all->arena, all->count + own.count, sizeof *is_taken);
    for (size_t i = 0; i < own.count; i++) {
        Bytes name = text_bytes(own.at[i]);
        if (class_index_find(all, name) < 0) {
            if (!class_index_add(all, name, error))
                return false;
            *ARENA_PUSH(&mixture->arena, mixture->source.classes.at, mixture->source.classes.count) =
                own.at[i];
        }
        labels[i] = class_index_find(all, name);
        if (is_taken[labels[i]])
            return REFUSE(error, "two of its classes are called \"%s\"", own.at[i]);
        is_taken[labels[i]] = true;
    }
    member->labels = labels;
    return true;
}

// Hugging Face's classes may belong to a column of any name.
static bool may_hide_label(const MixtureMember *member) {
    return member->stored->has_columns && !find_label(member, "");
}

void mixture_classes_warn(const Mixture *mixture, const char *feature) {
    if (mixture->labels != LABELS_SAME || strcmp(feature, MIXTURE_FEATURE) == 0)
        return;
    for (EACH_MEMBER(member, mixture)) {
        for (const MixtureMember *other = mixture->members; other < member; other++) {
            const char *names[2];
            int64_t number = find_clash(other->stored, member->stored, false, names);
            if (number < 0 || !(may_hide_label(member) || may_hide_label(other)))
                continue;
            log_warning(
                "if \"%s\" holds classes, %" PRId64 " is \"%s\" in source %d of the mixture, but "
                "\"%s\" in source %d; give the mixture `labels: as_stored` if it does not, or if this "
                "is meant",
                feature, number, names[0], other->number, names[1], member->number);
            return;
        }
    }
}

bool mixture_classes_settle(Mixture *mixture, Error *error) {
    if (mixture->labels != LABELS_AS_STORED && !check_numbers(mixture, error))
        return false;
    if (mixture->labels != LABELS_BY_NAME) {
        share_classes(mixture);
        return true;
    }
    ClassIndex all = {0};
    bool ok = true;
    for (EACH_MEMBER(member, mixture))
        ok = ok && (number_by_name(mixture, member, &all, error) ||
                    FAIL_AT(error, "`labels: by_name`, source %d of the mixture", member->number));
    arena_destroy(&all.arena);
    return ok;
}
