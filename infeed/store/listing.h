// Finding the files of a dataset.
#pragma once

#include "infeed/store/files.h"

// Expands a path, a glob or a list of them. Each must match something on a disk.
bool files_expand(const Value *patterns, Arena *arena, Paths *paths, Error *error);

// Dot files, and the folder that macOS adds to archives.
bool files_is_hidden(const char *name);

// Adds the files under a folder, at any depth and through symbolic links, except hidden ones.
bool files_walk(const char *folder, Arena *arena, Files *files, Error *error);

// Adds one file, which must exist.
bool files_add(const char *path, Arena *arena, Files *files, Error *error);

// Expands patterns or URLs to files, a folder standing for the files under it, and sorts them.
bool files_find(const Value *patterns, Remote *remote, Arena *arena, Files *files, Error *error);

// Adds the file of that name that lies in the same folder as `neighbour`.
bool files_add_beside(const DataFile *neighbour, const char *name, Arena *arena, Files *files, Error *error);
