// AWS Signature Version 4, for S3. libcurl's own is wrong in several versions that systems ship.
#pragma once

#include <time.h>

#include "infeed/store/remote/requests/http.h"

typedef struct {
    const char *id, *secret, *session; // the last is optional
} AwsKeys;

// Signs all of `headers`, which must hold x-amz-content-sha256, and adds to them. The URL must be in the
// canonical form: with a path, fully escaped, and with its parameters sorted.
bool aws_sign(const AwsKeys *keys, const char *region, const HttpRequest *request, time_t now,
              struct curl_slist **headers, Arena *arena, Error *error);
