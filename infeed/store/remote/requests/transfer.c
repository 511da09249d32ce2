#include "infeed/store/remote/requests/transfer.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/clock.h"

enum { BUFFER_BYTES = 256 * 1024, MAX_REDIRECTS = 8 };

static size_t on_header(char *data, size_t one, size_t size, void *transfer) {
    http_read_header(((Transfer *)transfer)->response, (Bytes){(const uint8_t *)data, one * size});
    return size;
}

static bool check_range(Transfer *transfer) {
    const HttpRequest *request = transfer->request;
    HttpResponse *response = transfer->response;
    bool is_whole = response->status == 200 && transfer->next == 0 && response->size == request->end;
    if (!is_whole && (response->status != 206 || response->range_first != transfer->next))
        return FAIL(transfer->error, ERROR_IO,
                    "the server does not send the range that was asked for; it must serve ranges, and the "
                    "object must be stored without a Content-Encoding");
    if ((request->size && response->size >= 0 && response->size != request->size) ||
        (request->etag && response->etag.chars[0] && strcmp(request->etag, response->etag.chars) != 0) ||
        (request->modified && response->modified && response->modified != request->modified)) {
        response->status = HTTP_CHANGED;
        return FAIL(transfer->error, ERROR_IO, "it has changed");
    }
    return true;
}

static bool take_part(Transfer *transfer, Bytes bytes) {
    const HttpRequest *request = transfer->request;
    if (!transfer->is_checked && !check_range(transfer))
        return false;
    transfer->is_checked = true;
    if ((int64_t)bytes.size > request->end - transfer->next)
        return FAIL(transfer->error, ERROR_IO, "the server sends more than the range that was asked for");
    transfer->next += (int64_t)bytes.size;
    return request->take(request->context, transfer->next - (int64_t)bytes.size, bytes, transfer->error);
}

static size_t on_body(char *data, size_t one, size_t size, void *untyped) {
    Transfer *transfer = untyped;
    Bytes bytes = {(const uint8_t *)data, one * size};
    http_counts.bytes += (int64_t)size;
    transfer->is_hopeless = transfer->request->take && transfer->response->status / 100 == 2
                                ? !take_part(transfer, bytes)
                                : !http_keep_body(transfer->response, bytes, transfer->error);
    return transfer->is_hopeless ? 0 : size;
}

// libcurl's own limit averages the speed, so it notices late when a fast transfer stops.
static int on_progress(void *untyped, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                       curl_off_t sent) {
    (void)to_get, (void)to_send;
    Transfer *transfer = untyped;
    if (got + sent != transfer->moved)
        transfer->active_ns = clock_now();
    transfer->moved = got + sent;
    return transfer->client->is_stopping ||
           clock_seconds(clock_now() - transfer->active_ns) > transfer->client->stall_timeout;
}

// libcurl looks only where the system that built it keeps certificates, and the wheel carries it to others.
static void trust_system_certificates(CURL *curl) {
    static const char *const bundles[] = {"/etc/ssl/certs/ca-certificates.crt", // Debian, Ubuntu, Arch
                                          "/etc/pki/tls/certs/ca-bundle.crt",   // Red Hat, Amazon Linux
                                          "/etc/ssl/ca-bundle.pem"};            // SUSE
    for (size_t i = 0; i < COUNT_OF(bundles); i++)
        if (access(bundles[i], R_OK) == 0) {
            curl_easy_setopt(curl, CURLOPT_CAINFO, bundles[i]);
            return;
        }
}

static void configure(CURL *curl, Transfer *transfer) {
    const HttpRequest *request = transfer->request;
    curl_easy_reset(curl);
    curl_easy_setopt(curl, CURLOPT_URL, transfer->url);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "infeedd/" INFEEDD_VERSION);
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    // Each transfer has a connection of its own, so HTTP/2 would only cost CPU.
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, (long)BUFFER_BYTES);
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, (long)!transfer->client->is_direct);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, (long)MAX_REDIRECTS);
    // libcurl shares this among a name's addresses. Without it, a dead first one would always be waited for.
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)(transfer->client->stall_timeout * 1000));
    // A redirect must not take TLS away.
    bool is_secure = strncasecmp(transfer->url, "https:", strlen("https:")) == 0;
#if CURL_AT_LEAST_VERSION(7, 85, 0)
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, is_secure ? "https" : "http,https");
#else
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS, (long)(CURLPROTO_HTTPS | (is_secure ? 0 : CURLPROTO_HTTP)));
#endif
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    // Leaves a hanging DNS lookup to end by itself. The loop waits for transfers when it drops a source.
    curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
#endif
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, transfer);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    if (transfer->client->is_direct)
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
    if (transfer->client->ca_file) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, transfer->client->ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL); // or the system's would be trusted as well
    } else {
        trust_system_certificates(curl);
    }
    if (request->method) {
        curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body.data);
    }
}

static bool list_headers(const Transfer *transfer, struct curl_slist **headers, Error *error) {
    const HttpRequest *request = transfer->request;
    for (size_t i = 0; i < COUNT_OF(request->headers); i++)
        if (request->headers[i] && !http_add_header(headers, error, "%s", request->headers[i]))
            return false;
    bool has_strong_etag = request->etag && request->etag[0] == '"';
    return (!has_strong_etag || http_add_header(headers, error, "If-Match: %s", request->etag)) &&
           (!request->take || http_add_header(headers, error, "Range: bytes=%" PRId64 "-%" PRId64,
                                              transfer->next, request->end - 1));
}

static bool judge(Transfer *transfer, CURLcode code, const char *detail, Error *error) {
    const HttpResponse *response = transfer->response;
    long status = response->status;
    if (transfer->is_hopeless)
        return false;
    if (code == CURLE_ABORTED_BY_CALLBACK)
        return FAIL(error, ERROR_IO, "nothing came for %g seconds", transfer->client->stall_timeout);
    if (code != CURLE_OK) {
        transfer->is_hopeless = code == CURLE_PEER_FAILED_VERIFICATION ||
                                (code == CURLE_SSL_CACERT_BADFILE && !transfer->client->has_worked) ||
                                code == CURLE_URL_MALFORMAT || code == CURLE_UNSUPPORTED_PROTOCOL ||
                                code == CURLE_TOO_MANY_REDIRECTS;
        if (code == CURLE_UNSUPPORTED_PROTOCOL && status / 100 == 3)
            return FAIL(error, ERROR_IO, "the server redirects to an address that is not https://");
        return FAIL(error, ERROR_IO, "%s", detail[0] ? detail : curl_easy_strerror(code));
    }
    if (status / 100 == 2)
        return !transfer->request->take || transfer->next == transfer->request->end ||
               FAIL(error, ERROR_IO, "the answer ended early");
    transfer->is_hopeless = status != 408 && status != 429 && status / 100 != 5 &&
                            !(http_is_refusal(response) && transfer->client->can_renew);
    if (status == 400 && response->body && strcasestr(response->body, "requester pays"))
        return FAIL(error, ERROR_IO, "its requester pays; set `billing_project`: HTTP 400");
    return FAIL(error, ERROR_IO, "%sHTTP %ld%s",
                status == 401 || status == 403 ? "access is denied; check `credentials`: "
                : status == HTTP_NOT_FOUND     ? "it does not exist: "
                                               : "",
                status, http_cause(response->body).chars);
}

bool transfer_attempt(const char *url, CURL *curl, Transfer *transfer, Error *error) {
    HttpClient *client = transfer->client;
    const HttpRequest *request = transfer->request;
    size_t origin = http_origin_length(url);
    // Credentials are for the server that the user named.
    bool is_authorized = client->authorize && origin == http_origin_length(request->url) &&
                         strncmp(url, request->url, origin) == 0;
    transfer->url = url;
    transfer->is_hopeless = false;
    bool was_refused = http_is_refusal(transfer->response);
    struct curl_slist *headers = NULL;
    char detail[CURL_ERROR_SIZE] = "";
    free(transfer->response->body);
    *transfer->response = (HttpResponse){0};
    configure(curl, transfer);
    bool ok =
        list_headers(transfer, &headers, error) &&
        (!is_authorized || client->authorize(client->context, request, curl, &headers, was_refused, error));
    if (ok) {
        curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
        curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail);
        transfer->is_checked = false;
        transfer->active_ns = clock_now();
        http_counts.requests++;
        ok = judge(transfer, curl_easy_perform(curl), detail, error);
        curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, NULL);
    } else {
        transfer->is_hopeless = !client->has_worked && error->kind != ERROR_IO;
    }
    curl_slist_free_all(headers);
    return ok;
}
