// A source's files in a bucket or on a web server: the Remote of files.h.
#pragma once

#include "infeed/store/cache_folder.h"
#include "infeed/store/files.h"
#include "infeed/store/remote/fetcher.h"
#include "infeed/store/remote/requests/settings.h"

// It lives in the arena, and connects at its first URL.
Remote *remote_create(const RemoteSettings *settings, const CacheOptions *cache, Arena *arena);

// Accepts one that never connected. Ends the requests that are under way.
void remote_close(Remote *remote);

// Its `find`.
bool remote_find(Remote *remote, const Paths *urls, Files *files, Error *error);

// It must be connected.
bool remote_upload(Remote *remote, const char *url, Bytes content, Error *error);
