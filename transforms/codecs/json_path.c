#include "transforms/codecs/json_path.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_DEPTH = 32, MAX_AXES = MAX_RANK - 2 };

// How far a place in the text has followed the path.
typedef struct {
    const char *rest; // of the path; NULL if it has left it
    int axes;         // how many lists on the way are axes of the result
} Match;

// The list or mapping that is open at some depth.
typedef struct {
    bool is_map;
    Match after_key;
    int64_t ended; // how many of its values have
} Level;

typedef struct {
    const char *path;
    Scratch *scratch;
    Level levels[MAX_DEPTH + 2]; // from 1
    JsonValues *found;
    int64_t count, capacity, sizes[MAX_AXES];
    int rank, value_axes; // of the lists that have ended, and of the values
    bool is_there;
} Search;

// What follows a part of that length, or NULL if the part goes on.
static const char *after_part(const char *rest, size_t length) {
    return rest[length] == '.' ? rest + length + 1 : rest[length] ? NULL : rest + length;
}

// NULL unless the next part is a number.
static const char *after_number(const char *rest) {
    size_t digits = strspn(rest, "0123456789");
    return digits ? after_part(rest, digits) : NULL;
}

// Of the value that is being read at that depth.
static Match match_at(const Search *search, int depth) {
    if (depth == 0)
        return (Match){search->path};
    const Level *level = &search->levels[depth];
    if (level->is_map)
        return level->after_key;
    Match list = match_at(search, depth - 1);
    if (!list.rest || !after_number(list.rest))
        return (Match){list.rest, list.axes + 1};
    return (Match){strtoll(list.rest, NULL, 10) == level->ended ? after_number(list.rest) : NULL, list.axes};
}

// A key may hold dots itself.
static void take_key(Search *search, const WalkItem *key) {
    Level *level = &search->levels[key->depth];
    Match match = match_at(search, key->depth - 1);
    size_t length = key->text.size;
    bool fits = match.rest && length > 0 && strlen(match.rest) >= length &&
                memcmp(match.rest, key->text.data, length) == 0;
    level->is_map = true;
    level->after_key = (Match){fits ? after_part(match.rest, length) : NULL, match.axes};
}

static bool fail_uneven(Error *error) {
    return FAIL_SAMPLE(error, "its lists differ in length or depth, or a key is missing from some entries or "
                              "is there twice");
}

static bool take_list(Search *search, int axis, int64_t count, Error *error) {
    if (axis >= MAX_AXES)
        return FAIL_SAMPLE(error, "it has more than %d levels of lists", MAX_AXES);
    if (search->sizes[axis] != SIZE_VARIES && search->sizes[axis] != count)
        return fail_uneven(error);
    search->sizes[axis] = count;
    search->rank = (int)max64(search->rank, axis + 1);
    search->is_there |= count == 0;
    return true;
}

static bool take_value(Search *search, const WalkItem *item, int axes, Error *error) {
    JsonValues *found = search->found;
    if (item->kind == WALK_NULL)
        return FAIL_SAMPLE(error, "it is null");
    if (item->kind == WALK_MAP)
        return FAIL_SAMPLE(error, "it is a mapping; add one of its keys to the path");
    if (search->count > 0 && item->kind != found->kind)
        return FAIL_SAMPLE(error, "it mixes numbers, texts or booleans, or holds NaN");
    if (search->count > 0 && axes != search->value_axes)
        return fail_uneven(error);
    if (search->count == search->capacity) {
        search->capacity = 4 * search->capacity + 4;
        Bytes *more = scratch_alloc(search->scratch, search->capacity * (int64_t)sizeof *more, error);
        if (!more)
            return false;
        found->values = search->count ? memcpy(more, found->values, search->count * sizeof *more) : more;
    }
    uint8_t *text = scratch_alloc(search->scratch, (int64_t)item->text.size, error);
    if (!text)
        return false;
    found->values[search->count++] = (Bytes){memcpy(text, item->text.data, item->text.size), item->text.size};
    found->kind = item->kind;
    search->value_axes = axes;
    return search->is_there = true;
}

static bool visit(void *untyped, const WalkItem *item, Error *error) {
    Search *search = untyped;
    if (item->kind == WALK_KEY) {
        take_key(search, item);
        return true;
    }
    Match match = match_at(search, item->depth);
    search->levels[item->depth].ended++;
    search->levels[item->depth + 1] = (Level){0};
    if (!match.rest)
        return true;
    if (item->kind == WALK_LIST)
        return after_number(match.rest) || take_list(search, match.axes, item->count, error);
    return *match.rest || take_value(search, item, match.axes, error);
}

bool json_path_find(Bytes json, const char *path, JsonValues *found, Scratch *scratch, Error *error) {
    *found = (JsonValues){WALK_NULL};
    Search search = {path, scratch, .found = found};
    for (int axis = 0; axis < MAX_AXES; axis++)
        search.sizes[axis] = SIZE_VARIES;
    if (!json_walk(json, visit, &search, MAX_DEPTH, scratch, error))
        return false;
    if (!search.is_there)
        return FAIL_SAMPLE(error, "the JSON has no such value");
    if (search.rank > 0)
        found->shape = shape_of_list(search.sizes[0], search.rank - 1, search.sizes + 1);
    return (shape_elements(&found->shape, 0) == search.count &&
            (search.count == 0 || search.value_axes == search.rank)) ||
           fail_uneven(error);
}
