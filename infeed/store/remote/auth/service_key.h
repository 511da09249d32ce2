// The JSON key file of a Google service account.
#pragma once

#include "infeed/store/remote/requests/http.h"

// Makes the request that trades the key for an access token (RFC 7523). No message holds any of the key.
bool service_key_request(Bytes content, const char *path, Arena *arena, HttpRequest *request, Error *error);
