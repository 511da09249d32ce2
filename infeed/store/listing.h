// Finding the files of a dataset.
#pragma once

#include "infeed/store/files.h"

// Expands a path, a glob or a list of them. Each must match something on a disk.
bool files_expand(const Value *patterns, Arena *arena, Paths *paths, Error *error);

// Dot files, and the folder that macOS adds to archives.
bool files_is_hidden(const char *name);

// Lists the files under some folders, at any depth and through symbolic links, except hidden ones. A file
// stands for itself. The list has no room to add more.
bool files_walk(const Paths *roots, Arena *arena, Files *files, Error *error);

// Describes one file, which must exist. `inodes_hash` is as in Files.
bool files_stat(const char *path, DataFile *file, uint64_t *inodes_hash, Error *error);

// Describes files that have only their paths. Those that are not there get FILE_IS_MISSING.
bool files_stat_named(Files *files, Error *error);

// The same for one file, which is left as it is if it is not there. `inodes_hash` is as in Files.
bool files_stat_if_there(DataFile *file, uint64_t *inodes_hash, Error *error);

// The real path of a folder on a disk, or NULL. `key` names it in the message.
const char *files_resolve_folder(const char *path, const char *key, Arena *arena, Error *error);

// Adds one file, which must exist.
bool files_add(const char *path, Arena *arena, Files *files, Error *error);

// Expands patterns or URLs to files, a folder standing for the files under it, and sorts them.
bool files_find_all(const Value *patterns, Remote *remote, Arena *arena, Files *files, Error *error);

// The same, without the reports that img2dataset writes beside each shard.
bool files_find(const Value *patterns, Remote *remote, Arena *arena, Files *files, Error *error);

// Adds the file of that name that lies in the same folder as `neighbour`.
bool files_add_beside(const DataFile *neighbour, const char *name, Arena *arena, Files *files, Error *error);
