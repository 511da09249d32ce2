#include "infeed/formats/detection/yolo_names.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>
#include <yaml.h>

#include "base/read_file.h"
#include "base/text.h"
#include "infeed/store/lines.h"
#include "infeed/store/listing.h"
#include "infeed/store/path.h"

#define MAX_FILE_BYTES (4 * MIB)

// libyaml's time grows with the square of the depth.
enum { MAX_DEPTH = 32, MAX_POINTS = 10000 };

// The scalars in the value of one of the file's keys. A mapping's keys and values alternate.
typedef struct {
    const char *key;
    Paths scalars;
    bool is_there, is_map, is_odd; // odd: not a list or a mapping of scalars
} Setting;

typedef struct {
    Setting names, shape, *current;
    int depth;
    bool is_value; // the next node in the top mapping
    Arena *arena;
} Reading;

static void take_event(Reading *reading, const yaml_event_t *event) {
    bool opens = event->type == YAML_MAPPING_START_EVENT || event->type == YAML_SEQUENCE_START_EVENT;
    reading->depth -= event->type == YAML_MAPPING_END_EVENT || event->type == YAML_SEQUENCE_END_EVENT;
    if (!opens && event->type != YAML_SCALAR_EVENT && event->type != YAML_ALIAS_EVENT)
        return;
    const char *text = event->type == YAML_SCALAR_EVENT ? (const char *)event->data.scalar.value : NULL;
    Setting *setting = reading->current;
    if (reading->depth == 1 && !reading->is_value) {
        reading->current = !text                                   ? NULL
                           : strcmp(text, reading->names.key) == 0 ? &reading->names
                           : strcmp(text, reading->shape.key) == 0 ? &reading->shape
                                                                   : NULL;
    } else if (reading->depth == 1 && setting) {
        *setting = (Setting){setting->key, .is_there = true, event->type == YAML_MAPPING_START_EVENT, !opens};
    } else if (setting && text) {
        *ARENA_PUSH(reading->arena, setting->scalars.at, setting->scalars.count) =
            arena_strdup(reading->arena, text);
    } else if (setting) {
        setting->is_odd = true;
    }
    reading->is_value ^= reading->depth == 1;
    reading->depth += opens;
}

static bool read_events(const char *path, Bytes text, Reading *reading, Error *error) {
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser))
        return FAIL_NO_MEMORY(error);
    yaml_parser_set_input_string(&parser, text.data, text.size);
    bool ok = true;
    for (yaml_event_type_t type = YAML_NO_EVENT;
         ok && type != YAML_DOCUMENT_END_EVENT && type != YAML_STREAM_END_EVENT;) {
        yaml_event_t event;
        if (!yaml_parser_parse(&parser, &event)) {
            ok = parser.error == YAML_MEMORY_ERROR ? FAIL_NO_MEMORY(error)
                                                   : REFUSE(error, "%s:%zu is not YAML: %s", path,
                                                            parser.problem_mark.line + 1, parser.problem);
            break;
        }
        take_event(reading, &event);
        type = event.type;
        yaml_event_delete(&event);
        ok = reading->depth <= MAX_DEPTH || REFUSE(error, "%s is nested more than %d deep", path, MAX_DEPTH);
    }
    yaml_parser_delete(&parser);
    return ok;
}

static bool to_int(const char *text, int64_t low, int64_t high, int64_t *number) {
    return text_to_int(text_bytes(text), number) && *number >= low && *number <= high;
}

static bool take_names(const Setting *setting, Arena *arena, YoloNames *names, Error *error) {
    if (setting->is_odd)
        return REFUSE(error, "%s: names must be a list of names, or a mapping from 0, 1, ... to names",
                      names->path);
    names->classes = setting->scalars;
    if (!setting->is_map)
        return true;
    names->classes.count /= 2;
    names->classes.at = arena_alloc(arena, names->classes.count, sizeof *names->classes.at);
    for (size_t i = 0; i < names->classes.count; i++) {
        int64_t label;
        const char *key = setting->scalars.at[2 * i];
        if (!to_int(key, 0, (int64_t)names->classes.count - 1, &label) || names->classes.at[label])
            return REFUSE(error, "%s: names must have each number from 0 to %zu once, and has \"%s\"",
                          names->path, names->classes.count - 1, key);
        names->classes.at[label] = setting->scalars.at[2 * i + 1];
    }
    return true;
}

static bool take_shape(const Setting *setting, YoloNames *names, Error *error) {
    return !setting->is_there ||
           (!setting->is_odd && !setting->is_map && setting->scalars.count == 2 &&
            to_int(setting->scalars.at[0], 1, MAX_POINTS, &names->point_count) &&
            to_int(setting->scalars.at[1], 2, 3, &names->point_numbers)) ||
           REFUSE(error, "%s: kpt_shape must be the number of points and then 2 or 3, as in [17, 3]",
                  names->path);
}

static bool is_yaml(const char *path) {
    return path_has_extension(path, ".yaml") || path_has_extension(path, ".yml");
}

// Leaves `names->path` NULL for a file that is about something else.
static bool read_yaml(const char *path, Bytes text, Arena *arena, YoloNames *names, Error *error) {
    Reading reading = {{"names"}, {"kpt_shape"}, .arena = arena};
    bool ok = read_events(path, text, &reading, error);
    *names = (YoloNames){reading.names.is_there ? path : NULL};
    return ok && (!names->path || (take_names(&reading.names, arena, names, error) &&
                                   take_shape(&reading.shape, names, error)));
}

bool yolo_names_read(const char *path, Arena *arena, YoloNames *names, Error *error) {
    Bytes text;
    if (!read_file(path, MAX_FILE_BYTES, arena, &text, error))
        return FAIL_AT(error, "%s", path);
    if (is_yaml(path))
        return read_yaml(path, text, arena, names, error) &&
               (names->path || REFUSE(error, "%s has no `names`", path));
    *names = (YoloNames){path};
    if (!lines_split(text, path, arena, &names->classes, error))
        return false;
    for (size_t line = 0; line < names->classes.count; line++)
        if (!names->classes.at[line][0])
            return REFUSE(error, "%s:%zu is blank, which would shift the labels after it", path, line + 1);
    return true;
}

static bool agree(const YoloNames *a, const YoloNames *b) {
    return paths_equal(&a->classes, &b->classes) && a->point_count == b->point_count &&
           a->point_numbers == b->point_numbers;
}

static Paths list_yaml_files(const char *path, Arena *arena) {
    Paths files = {0};
    DIR *folder = opendir(path);
    for (struct dirent *entry; folder && (entry = readdir(folder));)
        if (!files_is_hidden(entry->d_name) && is_yaml(entry->d_name))
            *ARENA_PUSH(arena, files.at, files.count) = arena_printf(arena, "%s/%s", path, entry->d_name);
    if (folder)
        closedir(folder);
    paths_sort(&files);
    return files;
}

static bool find_yaml(const char *folder, Arena *arena, YoloNames *names, Error *error) {
    Paths files = list_yaml_files(folder, arena);
    for (size_t i = 0; i < files.count; i++) {
        Bytes text;
        YoloNames found;
        if (!read_file(files.at[i], MAX_FILE_BYTES, arena, &text, error))
            return FAIL_AT(error, "%s", files.at[i]);
        // Another program's file need not even be YAML.
        bool may_be_ours =
            strstr((const char *)text.data, "names") || strlen((const char *)text.data) < text.size;
        if (!may_be_ours)
            continue;
        if (!read_yaml(files.at[i], text, arena, &found, error))
            return false;
        if (found.path && names->path && !agree(&found, names))
            return REFUSE(error, "%s and %s describe different classes", names->path, found.path);
        *names = found.path ? found : *names;
    }
    return true;
}

bool yolo_names_find(Paths folders, Arena *arena, YoloNames *names, Error *error) {
    *names = (YoloNames){0};
    bool ok = true;
    for (size_t i = 0; ok && !names->path && i < folders.count; i++)
        ok = find_yaml(folders.at[i], arena, names, error);
    for (size_t i = 0; ok && !names->path && i < folders.count; i++) {
        const char *path = arena_printf(arena, "%s/" YOLO_CLASSES_NAME, folders.at[i]);
        ok = access(path, F_OK) != 0 || yolo_names_read(path, arena, names, error);
    }
    return ok || FAIL_AT(error, "looking for the class names, which `classes: FILE` can give instead");
}
