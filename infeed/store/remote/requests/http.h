// Blocking HTTP requests through libcurl, from any thread, with retries.
#pragma once

#include "infeed/store/remote/requests/request.h"
#include "infeed/store/remote/requests/response.h"

bool http_send(HttpClient *client, const HttpRequest *request, HttpResponse *response, Error *error);

// No request may be under way.
void http_client_close(HttpClient *client);
