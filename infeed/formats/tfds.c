// A folder that TensorFlow Datasets has prepared. Once its shards are found and checked, their own format
// reads them.
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "infeed/dataset/index.h"
#include "infeed/dataset/range.h"
#include "infeed/formats/guess.h"
#include "infeed/store/lines.h"
#include "infeed/store/listing.h"

typedef struct {
    const Value *path;
    const char *split;
} Params;

static const Arg args[] = {
    ARG(Params, path, ARG_VALUE, "the folder with " TFDS_INFO_NAME ", or a folder above it"),
    ARG(Params, split, ARG_TEXT,
        "the split to read, such as `train`, `train[:90%]`, `train[:4shard]`, `train+test` or `all`",
        .fallback = "train"),
    {0},
};

static const char *text_in(const json_t *object, const char *key, const char *fallback) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : fallback;
}

static DataFile *find_info(Dataset *dataset, Error *error) {
    Files all = {0};
    if (!files_find(((const Params *)dataset->params)->path, dataset->remote, dataset->arena, &all, error))
        return NULL;
    DataFile *found = NULL;
    for (DataFile *file = all.at; file < all.at + all.count; file++) {
        if (strcmp(basename(file->path), TFDS_INFO_NAME) != 0)
            continue;
        if (found) {
            error_format(error, ERROR_INVALID,
                         "there are several datasets here, such as %s and %s; give one's folder", found->path,
                         file->path);
            return NULL;
        }
        found = file;
    }
    if (!found) {
        error_format(error, ERROR_INVALID, "there is no " TFDS_INFO_NAME " beside %s", all.at[0].path);
        guess_advise(all.at, &format_tfds, error);
    }
    return found;
}

static Text shard_name(const json_t *info, const json_t *split, size_t shard, size_t count) {
    Text index = {0}, total = {0}, both = {0}, name = {0};
    text_append(&total, "%05zu", count);
    text_append(&index, "%0*zu", (int)strlen(total.chars), shard);
    text_append(&both, "%s-of-%s", index.chars, total.chars);
    const char *const variables[][2] = {{"{DATASET}", text_in(info, "name", "")},
                                        {"{SPLIT}", text_in(split, "name", "")},
                                        {"{FILEFORMAT}", text_in(info, "fileFormat", "tfrecord")},
                                        {"{SHARD_INDEX}", index.chars},
                                        {"{NUM_SHARDS}", total.chars},
                                        {"{SHARD_X_OF_Y}", both.chars}};
    for (const char *rest =
             text_in(split, "filepathTemplate", "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}");
         *rest;) {
        size_t i = 0;
        while (i < COUNT_OF(variables) && !text_starts_with(rest, variables[i][0]))
            i++;
        text_append(&name, "%s", i < COUNT_OF(variables) ? variables[i][1] : (char[]){*rest, '\0'});
        rest += i < COUNT_OF(variables) ? strlen(variables[i][0]) : 1;
    }
    return name;
}

// One of the terms that + joins.
typedef struct {
    const json_t *split;
    const char *slice; // what is between the brackets, or NULL
    size_t first_file, file_count;
} Term;

typedef struct {
    Term *at;
    size_t count;
} Terms;

static bool add_terms(char *text, const json_t *splits, Terms *terms, Arena *arena, Error *error) {
    text += strspn(text, " ");
    size_t length = strlen(text);
    while (length > 0 && text[length - 1] == ' ')
        text[--length] = '\0';
    char *slice = strchr(text, '[');
    if (slice && strchr(slice, ']') == text + length - 1)
        *slice++ = text[length - 1] = '\0';
    Text names = {0};
    for (size_t i = 0; i < json_array_size(splits); i++) {
        const char *name = text_in(json_array_get(splits, i), "name", "");
        if (strcmp(name, text) == 0) {
            *ARENA_PUSH(arena, terms->at, terms->count) = (Term){json_array_get(splits, i), slice};
            return true;
        }
        text_list(&names, name);
    }
    if (strcmp(text, "all") != 0 || json_array_size(splits) == 0)
        return REFUSE(error, "there is no split \"%s\"; the splits are: %s", text, names.chars);
    for (size_t i = 0; i < json_array_size(splits); i++)
        *ARENA_PUSH(arena, terms->at, terms->count) = (Term){json_array_get(splits, i)};
    return !slice || REFUSE(error, "the split all cannot be sliced; use range");
}

// A split that is named twice is read once.
static bool add_shards(Dataset *dataset, const DataFile *described, const json_t *info, const Term *first,
                       Term *term, Error *error) {
    size_t count = term->file_count = json_array_size(json_object_get(term->split, "shardLengths"));
    for (const Term *other = first; other < term; other++) {
        if (other->split == term->split) {
            term->first_file = other->first_file;
            return true;
        }
    }
    term->first_file = dataset->files.count;
    for (size_t shard = 0; shard < count; shard++)
        if (!files_add_beside(described, shard_name(info, term->split, shard, count).chars, dataset->arena,
                              &dataset->files, error))
            return FAIL_AT(error, "the copy is incomplete: the split has %zu shards", count);
    return count > 0 || REFUSE(error, "the split has no shards");
}

static bool check_lengths(const Dataset *dataset, const Term *term, Error *error) {
    for (size_t shard = 0; shard < term->file_count; shard++) {
        const json_t *length = json_array_get(json_object_get(term->split, "shardLengths"), shard);
        long long promised = json_is_string(length) ? strtoll(json_string_value(length), NULL, 10)
                                                    : json_integer_value(length);
        size_t file = term->first_file + shard;
        if ((uint64_t)promised != dataset->indexes[file].sample_count)
            return REFUSE(
                error, "the copy is incomplete: %s has %" PRIu64 " records, and " TFDS_INFO_NAME " says %lld",
                dataset->files.at[file].path, dataset->indexes[file].sample_count, promised);
    }
    return true;
}

typedef enum { UNIT_RECORD, UNIT_PERCENT, UNIT_SHARD } Unit;

// Leaves `bound` alone if there is no number. As in TFDS, a unit at either end holds for both.
static bool read_bound(const char **text, double *bound, Unit *unit) {
    char *end;
    double number = strtod(*text, &end);
    Unit own = end == *text                     ? UNIT_RECORD
               : *end == '%'                    ? UNIT_PERCENT
               : text_starts_with(end, "shard") ? UNIT_SHARD
                                                : UNIT_RECORD;
    *bound = end == *text ? *bound : number;
    end += own == UNIT_SHARD ? strlen("shard") : own == UNIT_PERCENT;
    *text = end + strspn(end, " ");
    bool agrees = own == UNIT_RECORD || *unit == UNIT_RECORD || own == *unit;
    *unit = own == UNIT_RECORD ? *unit : own;
    return agrees && !isnan(number);
}

// By Python's rules. A negative percentage counts from the end also when it rounds to nothing.
static uint64_t place_of(double bound, Unit unit, uint64_t total) {
    double place = unit == UNIT_PERCENT ? nearbyint(bound * (double)total / 100) : bound; // half to even
    return (uint64_t)fmin(fmax(bound < 0 ? place + (double)total : place, 0), (double)total);
}

static uint64_t records_before(const Dataset *dataset, const Term *term, size_t shard) {
    uint64_t count = 0;
    for (size_t i = 0; i < shard; i++)
        count += dataset->indexes[term->first_file + i].sample_count;
    return count;
}

static bool resolve_term(const Dataset *dataset, const Term *term, Span *span, Error *error) {
    const char *rest = term->slice ? term->slice : ":";
    double bounds[] = {0, INFINITY};
    Unit unit = UNIT_RECORD;
    bool ok = read_bound(&rest, &bounds[0], &unit);
    if (*rest == ':') {
        rest++;
        ok &= read_bound(&rest, &bounds[1], &unit);
    } else {
        ok &= unit == UNIT_SHARD;
        bounds[1] = bounds[0] + 1;
    }
    if (unit == UNIT_SHARD && bounds[1] == 0) // TFDS counts this from the end
        bounds[1] = INFINITY;
    uint64_t places[2], total = records_before(dataset, term, term->file_count);
    for (int i = 0; i < 2; i++) {
        ok &= isinf(bounds[i]) ||
              (unit == UNIT_PERCENT ? fabs(bounds[i]) <= 100 : bounds[i] == floor(bounds[i]));
        places[i] = unit == UNIT_SHARD
                        ? records_before(dataset, term, place_of(bounds[i], unit, term->file_count))
                        : place_of(bounds[i], unit, total);
    }
    *span = (Span){dataset->indexes[term->first_file].first_id + places[0],
                   places[1] > places[0] ? places[1] - places[0] : 0};
    return (ok && !*rest) ||
           REFUSE(error, "a split's slice must be like [:90%%], [100:200], [:4shard] or [3shard], not [%s]",
                  term->slice);
}

static bool select_samples(Dataset *dataset, Terms terms, Error *error) {
    Selection *selection = ARENA_NEW(dataset->arena, Selection);
    dataset->selection = selection;
    uint64_t total = 0;
    for (size_t i = 0; i < terms.count; i++) {
        Span span;
        if (!check_lengths(dataset, &terms.at[i], error) ||
            !resolve_term(dataset, &terms.at[i], &span, error))
            return false;
        selection_add(selection, span, dataset->arena);
        total += span.count;
    }
    // The first release read a slice as it does a `range`, which rounds halves up.
    const char *split = ((const Params *)dataset->params)->split;
    Span *former = &selection->former;
    if (terms.count == 1 && terms.at->slice &&
        range_resolve(terms.at->slice, dataset->sample_count, former, &(Error){0}) &&
        (former->first != selection->spans->first || former->count != total))
        selection->former_advice = arena_printf(
            dataset->arena,
            "an earlier infeedd rounded the slice of %s unlike TFDS; to go on with the same samples, set "
            "split: \"%s[%" PRIu64 ":%" PRIu64 "]\"",
            split, text_in(terms.at->split, "name", ""), former->first, former->first + former->count);
    return total > 0 || dataset->sample_count == 0 ||
           REFUSE(error, "the split %s holds none of the %" PRIu64 " samples", split, dataset->sample_count);
}

static bool open_splits(Dataset *dataset, const DataFile *described, const json_t *info, Error *error) {
    Terms terms = {0};
    for (char *rest = arena_strdup(dataset->arena, ((const Params *)dataset->params)->split); rest;)
        if (!add_terms(strsep(&rest, "+"), json_object_get(info, "splits"), &terms, dataset->arena, error))
            return false;
    const char *kind = text_in(info, "fileFormat", "tfrecord");
    dataset->format = strcmp(kind, "array_record") == 0 ? &format_array_record : &format_tfrecord;
    if (strcmp(kind, dataset->format->name) != 0)
        return REFUSE(error, "the dataset's files are %s; only tfrecord and array_record can be read", kind);
    for (Term *term = terms.at; term < terms.at + terms.count; term++)
        if (!add_shards(dataset, described, info, terms.at, term, error))
            return false;
    if (!index_build(dataset, error) || !select_samples(dataset, terms, error))
        return false;
    Files labels = {0};
    Bytes text;
    if (!files_add_beside(described, "label.labels.txt", dataset->arena, &labels, error))
        return error->kind == ERROR_INVALID;
    return file_load(labels.at, dataset->arena, &text, error) &&
           lines_split(text, labels.at->path, dataset->arena, &dataset->classes, error);
}

static bool open_folder(Dataset *dataset, Error *error) {
    DataFile *described = find_info(dataset, error);
    Bytes text;
    if (!described || !file_load(described, dataset->arena, &text, error))
        return false;
    json_error_t failure;
    json_t *info = json_loadb((const char *)text.data, text.size, 0, &failure);
    bool ok = info ? open_splits(dataset, described, info, error)
                   : REFUSE(error, "%s:%d: %s", described->path, failure.line, failure.text);
    json_decref(info);
    return ok;
}

const Format format_tfds = {
    .name = "tfds",
    .help = "A TensorFlow Datasets folder. The features are the keys of each tf.Example.",
    .args = args,
    .params_size = sizeof(Params),
    .hands_over = true,
    .selects = true,
    .open = open_folder,
};
