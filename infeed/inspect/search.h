// What the parts of `discover` share: the files under a path, and ways to write a source for some of them.
#pragma once

#include "infeed/inspect/split.h"

typedef struct {
    Arena *arena;
    const Value *given;
    Files all;        // sorted
    Files tables;     // that may hold labels
    bool only_tables; // as the path is one, and `all` is what lies around it
    const Format *format;
    size_t root_length; // the names above the given folder say nothing about the data
    Discovery *found;
    Remote *remote;
} Search;

// The lengths of what some paths share before and after the part that a * stands for.
typedef struct {
    size_t before, after;
} Pattern;

Value *search_scalar(const Search *search, const char *text);
Value *search_whole_path(const Search *search);
void search_set(const Search *search, Value *map, const char *key, Value *value);

// The * takes whole numbers, so that it stands for the same in an image's pattern as in its mask's.
Pattern search_pattern(const Files *files);
Value *search_glob(const Search *search, const Files *files);

// Empty files may match too, as they hold no sample.
bool search_matches_only(const Search *search, const Value *glob, const Files *files);

// With a number behind it, if a split already has that name.
const char *search_free_name(const Search *search, const char *usual);

// These two return the new split's source.
Value *search_add_split(const Search *search, const char *name, const char *format, const char *key,
                        Value *value);
Value *search_add_shards(const Search *search, const char *name, const Files *shards);
