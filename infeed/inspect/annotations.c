#include "infeed/inspect/annotations.h"

#include <string.h>

#include "base/json_walk.h"
#include "infeed/store/listing.h"
#include "infeed/store/path.h"
#include "infeed/store/scanner.h"

enum { MAX_NAMES = 8, MAX_LABELS_TRIED = 32 };

// Keys and values lie this deep in {"images": [{"file_name": ...}]}.
enum { TOP = 1, IN_IMAGE = 3 };

#define WALK_MEMORY (128 * MIB)

typedef struct {
    Arena *arena;
    Paths names;
    bool may_be_coco, is_in_images, is_name;
} Reading;

// Stops the walk once it has enough.
static bool note_name(void *untyped, const WalkItem *item, Error *error) {
    (void)error;
    Reading *reading = untyped;
    if (item->kind == WALK_KEY && item->depth == TOP) {
        reading->is_in_images = walk_is(item, "images");
        reading->may_be_coco |=
            reading->is_in_images || walk_is(item, "annotations") || walk_is(item, "categories");
        return reading->names.count == 0;
    }
    if (item->kind == WALK_TEXT && reading->is_name) {
        char *path = arena_strndup(reading->arena, (const char *)item->text.data, item->text.size);
        path_use_slashes(path);
        *ARENA_PUSH(reading->arena, reading->names.at, reading->names.count) = path;
    }
    reading->is_name = reading->is_in_images && item->kind == WALK_KEY && item->depth == IN_IMAGE &&
                       walk_is(item, "file_name");
    return reading->names.count < MAX_NAMES;
}

// The first few names of images, which may come after all the annotations. None unless the file is COCO's.
static Paths read_names(DataFile *file, Arena *arena) {
    Budget budget = {.limit = WALK_MEMORY};
    Scratch scratch = {.budget = &budget};
    Reading reading = {arena};
    Scanner scanner;
    Error ignored;
    JsonWalk *walk = json_walk_new(note_name, &reading, IN_IMAGE, SCANNER_WINDOW, &scratch, &ignored);
    bool ok = scanner_open(&scanner, file, &ignored) && walk;
    for (int64_t offset = 0; ok && offset < file->size; offset += SCANNER_WINDOW) {
        Bytes piece = {.size = min64(file->size - offset, SCANNER_WINDOW)};
        ok = (piece.data = scanner_at(&scanner, offset, (int64_t)piece.size, &ignored)) &&
             json_walk_feed(walk, piece, &ignored) && reading.may_be_coco;
    }
    scanner_close(&scanner);
    scratch_destroy(&scratch);
    return reading.names;
}

static bool exists(const char *path, Remote *remote) {
    Files found = {0};
    DataFile file;
    uint64_t hash = 0;
    return text_is_url(path) ? remote->find(remote, &(Paths){&path, 1}, &found, &(Error){0})
                             : files_stat(path, &file, &hash, &(Error){0});
}

static const char *folder_of(const char *path, Arena *arena) {
    return arena_strndup(arena, path, max64(basename(path) - path - 1, 0));
}

static const char *find_usual_folder(const char *path, Paths names, Remote *remote, Arena *arena) {
    // instances_train2017.json is for train2017.
    const char *stem = arena_strndup(arena, basename(path), strlen(basename(path)) - strlen(".json")),
               *split = strrchr(stem, '_') ? strrchr(stem, '_') + 1 : stem, *own = folder_of(path, arena),
               *above = folder_of(own, arena);
    const char *const folders[] = {arena_printf(arena, "%s/%s", above, split),
                                   arena_printf(arena, "%s/images/%s", above, split),
                                   arena_printf(arena, "%s/%s", own, split),
                                   arena_printf(arena, "%s/images/%s", own, split),
                                   own,
                                   arena_printf(arena, "%s/images", own),
                                   arena_printf(arena, "%s/data", own),
                                   arena_printf(arena, "%s/images", above),
                                   above};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        for (size_t name = 0; name < names.count; name++)
            if (exists(arena_printf(arena, "%s/%s", folders[i], names.at[name]), remote))
                return folders[i];
    return NULL;
}

// Splits may use the same names, so a name that is in two folders shows nothing.
static const char *find_listed_folder(const Files *listed, const char *name, Arena *arena) {
    const char *folder = NULL;
    for (const DataFile *file = listed->at; file < listed->at + listed->count; file++) {
        int64_t length = (int64_t)strlen(file->path) - (int64_t)strlen(name) - 1;
        if (length < 0 || file->path[length] != '/' || strcmp(file->path + length + 1, name) != 0)
            continue;
        if (folder)
            return NULL;
        folder = arena_strndup(arena, file->path, length);
    }
    return folder;
}

bool annotations_are_coco(DataFile *file, const Files *listed, Remote *remote, Arena *arena,
                          const char **images) {
    Paths names = read_names(file, arena);
    *images = names.count ? find_usual_folder(file->path, names, remote, arena) : NULL;
    for (size_t i = 0; !*images && i < names.count; i++)
        *images = find_listed_folder(listed, names.at[i], arena);
    return names.count > 0;
}

bool annotations_are_yolo(const Files *images, Remote *remote, Arena *arena) {
    for (size_t i = 0; i < images->count; i += images->count / MAX_LABELS_TRIED + 1) {
        const char *path = images->at[i].path, *folder = path_find_last(path, "/images/"),
                   *extension = path_extension(path);
        const char *rest = folder ? folder + strlen("/images") : NULL;
        if (rest && *extension &&
            exists(arena_printf(arena, "%.*s/labels%.*s.txt", (int)(folder - path), path,
                                (int)(extension - rest), rest),
                   remote))
            return true;
    }
    return false;
}
