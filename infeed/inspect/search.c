#include "infeed/inspect/search.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "infeed/inspect/naming.h"
#include "infeed/store/listing.h"
#include "infeed/store/path.h"

Value *search_scalar(const Search *search, const char *text) {
    return value_scalar(search->arena, text, search->given->place);
}

void search_set(const Search *search, Value *map, const char *key, Value *value) {
    value_append(search->arena, map, search_scalar(search, key), value);
}

Value *search_add_split(const Search *search, const char *name, const char *format, const char *key,
                        Value *value) {
    Discovery *found = search->found;
    Value *source = value_new(search->arena, VALUE_MAP, search->given->place);
    search_set(search, source, "format", search_scalar(search, format));
    search_set(search, source, key, value);
    *ARENA_PUSH(search->arena, found->splits, found->split_count) = (Split){name, source};
    return source;
}

Value *search_whole_path(const Search *search) {
    return search_scalar(search, value_path(search->arena, search->given));
}

Pattern search_pattern(const Files *files) {
    const char *first = files->at[0].path;
    size_t length = strlen(first), shortest = length;
    Pattern pattern = {length - strlen(path_extension(first)), length};
    for (const DataFile *file = files->at; file < files->at + files->count; file++) {
        size_t size = strlen(file->path), before = 0, after = 0;
        shortest = size < shortest ? size : shortest;
        while (before < pattern.before && file->path[before] == first[before])
            before++;
        while (after < pattern.after && after < size &&
               file->path[size - after - 1] == first[length - after - 1])
            after++;
        pattern = (Pattern){before, after};
    }
    if (pattern.after > shortest - pattern.before)
        pattern.after = shortest - pattern.before;
    while (pattern.before > 0 && isdigit((unsigned char)first[pattern.before - 1]))
        pattern.before--;
    while (isdigit((unsigned char)first[length - pattern.after]))
        pattern.after--;
    return pattern;
}

Value *search_glob(const Search *search, const Files *files) {
    Pattern pattern = search_pattern(files);
    const char *first = files->at[0].path;
    return search_scalar(search, arena_printf(search->arena, "%.*s*%s", (int)pattern.before, first,
                                              first + strlen(first) - pattern.after));
}

bool search_matches_only(const Search *search, const Value *glob, const Files *files) {
    Files matches = {0};
    Error ignored;
    size_t found = 0;
    if (!files_find(glob, search->remote, search->arena, &matches, &ignored))
        return false;
    for (const DataFile *match = matches.at; match < matches.at + matches.count; match++) {
        if (found < files->count && strcmp(match->path, files->at[found].path) == 0)
            found++;
        else if (match->size > 0)
            return false;
    }
    return found == files->count;
}

Value *search_add_shards(const Search *search, const char *name, const Files *shards) {
    Value *path = shards->count == search->all.count ? search_whole_path(search)
                  : shards->count == 1               ? search_scalar(search, shards->at[0].path)
                                                     : search_glob(search, shards);
    if (!search_matches_only(search, path, shards)) {
        path = value_new(search->arena, VALUE_LIST, search->given->place);
        for (size_t i = 0; i < shards->count; i++)
            value_append(search->arena, path, NULL, search_scalar(search, shards->at[i].path));
    }
    return search_add_split(search, name, search->format->name, "path", path);
}

const char *search_free_name(const Search *search, const char *usual) {
    const Discovery *found = search->found;
    const char *name = usual;
    for (size_t i = 0, number = 2; i < found->split_count;) {
        if (strcmp(found->splits[i++].name, name) != 0)
            continue;
        name = arena_printf(search->arena, "%s_%zu", usual, number++);
        i = 0;
    }
    return name;
}
