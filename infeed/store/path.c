#include "infeed/store/path.h"

#include <string.h>
#include <strings.h>

const char *path_extension(const char *path) {
    const char *dot = strrchr(basename(path), '.');
    return dot ? dot : path + strlen(path);
}

bool path_has_extension(const char *path, const char *extension) {
    return strcasecmp(path_extension(path), extension) == 0;
}

const char *path_find_last(const char *path, const char *part) {
    const char *last = NULL;
    for (const char *at = path; (at = strstr(at, part)); at++)
        last = at;
    return last;
}

void path_use_slashes(char *path) {
    for (char *slash = path; (slash = strchr(slash, '\\'));)
        *slash = '/';
}
