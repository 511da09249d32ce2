// Amazon S3 and its look-alikes. An object is pinned by its ETag.
#pragma once

#include "infeed/store/remote/servers/server.h"

extern const Scheme scheme_s3;
