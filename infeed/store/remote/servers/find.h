// From URLs to files: a bucket is listed, and a web server is asked about each.
#pragma once

#include "infeed/store/remote/servers/server.h"

// Adds what each URL or glob matches, which must be something. A folder stands for all that is under it.
bool find_on_server(Server *server, const Paths *urls, Files *files, Error *error);
