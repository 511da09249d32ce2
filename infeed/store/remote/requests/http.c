#include "infeed/store/remote/requests/http.h"

#include <ctype.h>
#include <math.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"

#define MAX_BODY_BYTES (64 * MIB)
#define FIRST_PAUSE_NS (50 * NS_PER_MS)
#define MAX_PAUSE_NS (10 * NS_PER_SECOND)

enum {
    // Until something has worked, a fault is more likely a mistake in the configuration.
    FIRST_CONTACT_SECONDS = 10,
    FIRST_CONTACT_REFUSALS = 2,
    BUFFER_BYTES = 256 * 1024,
    MAX_REDIRECTS = 8,
    STOP_CHECK_US = 10000,
};

HttpCounts http_counts;

typedef struct {
    HttpClient *client;
    const HttpRequest *request;
    HttpResponse *response;
    int64_t next;    // the first byte of the range that is still wanted
    const char *url; // of this attempt: the request's, or where that led before
    int64_t active_ns;
    curl_off_t moved;
    bool is_checked, is_hopeless;
    Error *error;
} Transfer;

bool http_add_header(struct curl_slist **headers, Error *error, const char *format, ...) {
    char *line;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&line, format, arguments);
    va_end(arguments);
    if (length < 0)
        return FAIL_NO_MEMORY(error);
    bool is_one_line = !strpbrk(line, "\r\n");
    struct curl_slist *longer = is_one_line ? curl_slist_append(*headers, line) : NULL;
    free(line);
    *headers = longer ? longer : *headers;
    return longer || (is_one_line ? FAIL_NO_MEMORY(error)
                                  : FAIL(error, ERROR_IO, "a token or an ETag has more than one line"));
}

const char *http_escape(Arena *arena, const char *text, const char *kept) {
    char *escaped = arena_alloc(arena, 3 * strlen(text) + 1, 1), *out = escaped;
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        out += sprintf(out, isalnum(*c) || strchr("-._~", *c) || strchr(kept, *c) ? "%c" : "%%%02X", *c);
    return escaped;
}

size_t http_origin_length(const char *url) {
    const char *slashes = strstr(url, "://"), *host = slashes ? slashes + strlen("://") : url;
    return host - url + strcspn(host, "/?#");
}

void http_read_header(HttpResponse *response, Bytes header) {
    Text line = {0};
    text_append(&line, "%.*s", (int)header.size, (const char *)header.data);
    line.chars[strcspn(line.chars, "\r\n")] = '\0';
    char *value = line.chars + strcspn(line.chars, ": "), *slash = strrchr(value, '/');
    value += strspn(value, ": \t");
    if (text_starts_with(line.chars, "HTTP/")) { // a redirect has several answers
        *response = (HttpResponse){strtol(value, NULL, 10), .size = -1, .body = response->body};
    } else if (strncasecmp(line.chars, "ETag:", strlen("ETag:")) == 0) {
        text_append(&response->etag, "%s", value);
    } else if (strncasecmp(line.chars, "Last-Modified:", strlen("Last-Modified:")) == 0) {
        response->modified = max64(curl_getdate(value, NULL), 0);
    } else if (strncasecmp(line.chars, "Content-Range:", strlen("Content-Range:")) == 0 && slash) {
        response->range_first = strtoll(value + strcspn(value, " "), NULL, 10);
        response->size = isdigit((unsigned char)slash[1]) ? strtoll(slash + 1, NULL, 10) : -1;
    } else if (strncasecmp(line.chars, "Content-Length:", strlen("Content-Length:")) == 0 &&
               response->status == 200) {
        response->size = strtoll(value, NULL, 10);
    } else if (strncasecmp(line.chars, "Retry-After:", strlen("Retry-After:")) == 0) {
        int64_t seconds = isdigit((unsigned char)*value) ? strtoll(value, NULL, 10)
                                                         : curl_getdate(value, NULL) - time(NULL);
        response->wait_seconds = max64(response->wait_seconds, seconds);
    } else if (strncasecmp(line.chars, "RateLimit:", strlen("RateLimit:")) == 0 && response->status == 429) {
        // Hugging Face's way to say it: "resolvers";r=0;t=55
        const char *reset = strstr(value, "t=");
        response->wait_seconds =
            max64(response->wait_seconds, reset ? strtoll(reset + strlen("t="), NULL, 10) : 0);
    }
}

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

static bool keep_body(HttpResponse *response, Bytes bytes, Error *error) {
    if ((int64_t)(response->body_size + bytes.size) > MAX_BODY_BYTES)
        return FAIL(error, ERROR_IO, "the answer is larger than %s", text_size(MAX_BODY_BYTES).chars);
    char *larger = realloc(response->body, response->body_size + bytes.size + 1);
    if (!larger)
        return FAIL_NO_MEMORY(error);
    memcpy(larger + response->body_size, bytes.data, bytes.size);
    response->body = larger;
    response->body[response->body_size += bytes.size] = '\0';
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
                                : !keep_body(transfer->response, bytes, transfer->error);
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

// The word that S3 or Cloud Storage gives as the cause. The rest of the body may echo credentials.
static Text cause_in(const char *body) {
    static const char *const openings[] = {"<Code>", "\"reason\"", "\"error\""};
    Text cause = {0};
    for (size_t i = 0; body && i < COUNT_OF(openings) && !cause.chars[0]; i++) {
        const char *word = strstr(body, openings[i]);
        char letters[41];
        if (word && sscanf(word + strlen(openings[i]) + strspn(word + strlen(openings[i]), ": \""),
                           "%40[A-Za-z_]", letters) == 1)
            text_append(&cause, " (%s)", letters);
    }
    return cause;
}

static bool is_refusal(const HttpResponse *response) {
    return response->status == 401 || strstr(cause_in(response->body).chars, "ExpiredToken");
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
                            !(is_refusal(response) && transfer->client->can_renew);
    if (status == 400 && response->body && strcasestr(response->body, "requester pays"))
        return FAIL(error, ERROR_IO, "its requester pays; set `billing_project`: HTTP 400");
    return FAIL(error, ERROR_IO, "%sHTTP %ld%s",
                status == 401 || status == 403 ? "access is denied; check `credentials`: "
                : status == HTTP_NOT_FOUND     ? "it does not exist: "
                                               : "",
                status, cause_in(response->body).chars);
}

static bool attempt_at(const char *url, CURL *curl, Transfer *transfer, Error *error) {
    HttpClient *client = transfer->client;
    const HttpRequest *request = transfer->request;
    size_t origin = http_origin_length(url);
    // Credentials are for the server that the user named.
    bool is_authorized = client->authorize && origin == http_origin_length(request->url) &&
                         strncmp(url, request->url, origin) == 0;
    transfer->url = url;
    transfer->is_hopeless = false;
    bool was_refused = is_refusal(transfer->response);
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

// A read goes straight to where its URL led before, for as long as that works. Such addresses expire.
static bool attempt(CURL *curl, Transfer *transfer, Error *error) {
    Redirects *redirects = &transfer->client->redirects;
    const HttpRequest *request = transfer->request;
    char *known = request->take ? redirects_find(redirects, request->url) : NULL, *reached = NULL;
    if (known) {
        int64_t before = transfer->next;
        bool ok = attempt_at(known, curl, transfer, error);
        free(known);
        long status = transfer->response->status;
        if (ok || transfer->next > before || status == 429 || transfer->client->is_stopping)
            return ok;
        redirects_set(redirects, request->url, NULL);
        if (!transfer->is_hopeless && status / 100 != 4)
            return false;
    }
    long count = 0;
    if (!attempt_at(request->url, curl, transfer, error))
        return false;
    curl_easy_getinfo(curl, CURLINFO_REDIRECT_COUNT, &count);
    if (request->take && count > 0 && curl_easy_getinfo(curl, CURLINFO_EFFECTIVE_URL, &reached) == CURLE_OK)
        redirects_set(redirects, request->url, reached);
    return true;
}

// Half of `ns` is random, so that a pod's hosts do not all come back at once.
static void pause_for(const HttpClient *client, double asked_seconds, int64_t ns) {
    int64_t now = clock_now(), until = now + (int64_t)(asked_seconds * NS_PER_SECOND) + ns / 2 +
                                       (int64_t)(mix64(now) % (uint64_t)(ns / 2));
    while (!client->is_stopping && clock_now() < until)
        usleep(STOP_CHECK_US);
}

static bool persist(CURL *curl, Transfer *transfer, Error *error) {
    HttpClient *client = transfer->client;
    int64_t since = clock_now(), pause = FIRST_PAUSE_NS;
    for (int64_t reached = transfer->next, refusals = 0; !attempt(curl, transfer, error);
         reached = transfer->next) {
        if (transfer->is_hopeless || client->is_stopping)
            return false;
        if (transfer->request->take && transfer->next == transfer->request->end)
            break;
        if (transfer->next > reached) {
            since = clock_now();
            pause = FIRST_PAUSE_NS;
        }
        double waited = clock_seconds(clock_now() - since);
        refusals += is_refusal(transfer->response);
        double asked = fmin((double)transfer->response->wait_seconds, client->retry_timeout - waited);
        bool is_likely_mistake = !client->has_worked && asked <= 0 &&
                                 (waited >= FIRST_CONTACT_SECONDS || refusals > FIRST_CONTACT_REFUSALS);
        if (transfer->response->wait_seconds)
            error_format_place(
                error, "the server asks for a wait of %s",
                text_duration((double)min64(transfer->response->wait_seconds, INT32_MAX)).chars);
        if (waited >= client->retry_timeout || is_likely_mistake)
            return waited >= 1 && FAIL_AT(error, "after trying for %s", text_duration(waited).chars);
        log_message(pause > FIRST_PAUSE_NS || asked > 0 ? LEVEL_WARNING : LEVEL_DEBUG, "trying %s again: %s",
                    transfer->request->name, error->message);
        http_counts.retries++;
        pause_for(client, asked, pause);
        pause = min64(2 * pause, MAX_PAUSE_NS);
    }
    client->has_worked = true;
    return true;
}

static void start_library(void) {
    signal(SIGPIPE, SIG_IGN); // CURLOPT_NOSIGNAL leaves that to its caller
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

bool http_send(HttpClient *client, const HttpRequest *request, HttpResponse *response, Error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_library);
    *response = (HttpResponse){0};
    pthread_mutex_lock(&client->lock);
    CURL *curl = client->idle_count ? client->idle[--client->idle_count] : curl_easy_init();
    pthread_mutex_unlock(&client->lock);
    if (!curl)
        return FAIL_NO_MEMORY(error);
    Transfer transfer = {client, request, response, request->first, .error = error};
    bool ok = persist(curl, &transfer, error);
    pthread_mutex_lock(&client->lock);
    if (client->idle_count < HTTP_MAX_CONNECTIONS)
        client->idle[client->idle_count++] = curl;
    else
        curl_easy_cleanup(curl);
    pthread_mutex_unlock(&client->lock);
    return ok;
}

void http_client_close(HttpClient *client) {
    redirects_clear(&client->redirects);
    while (client->idle_count > 0)
        curl_easy_cleanup(client->idle[--client->idle_count]);
}
