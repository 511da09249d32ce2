// Google Cloud Storage's JSON API. An object is pinned by its generation.
#pragma once

#include "infeed/store/remote/servers/server.h"

extern const Scheme scheme_gcs;
