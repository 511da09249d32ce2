#include "infeed/store/remote/requests/redirects.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// An entry is both URLs, with a NUL between them.
static int compare(const void *a, const void *b) {
    return strcmp(a, b);
}

char *redirects_find(Redirects *redirects, const char *from) {
    pthread_mutex_lock(&redirects->lock);
    char **entry = tfind(from, &redirects->tree, compare);
    char *to = entry ? strdup(*entry + strlen(from) + 1) : NULL;
    pthread_mutex_unlock(&redirects->lock);
    return to;
}

void redirects_set(Redirects *redirects, const char *from, const char *to) {
    pthread_mutex_lock(&redirects->lock);
    char **found = tfind(from, &redirects->tree, compare), *old = found ? *found : NULL, *entry;
    tdelete(from, &redirects->tree, compare);
    free(old);
    if (to && asprintf(&entry, "%s%c%s", from, '\0', to) >= 0 && !tsearch(entry, &redirects->tree, compare))
        free(entry);
    pthread_mutex_unlock(&redirects->lock);
}

void redirects_clear(Redirects *redirects) {
    tdestroy(redirects->tree, free);
    redirects->tree = NULL;
}
