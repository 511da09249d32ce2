#include "infeed/store/remote/requests/http.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "infeed/store/remote/requests/transfer.h"

#define FIRST_PAUSE_NS (50 * NS_PER_MS)
#define MAX_PAUSE_NS (10 * NS_PER_SECOND)

enum {
    // Until something has worked, a fault is more likely a mistake in the configuration.
    FIRST_CONTACT_SECONDS = 10,
    FIRST_CONTACT_REFUSALS = 2,
    STOP_CHECK_US = 10000,
};

// A read goes straight to where its URL led before, for as long as that works. Such addresses expire.
static bool attempt(CURL *curl, Transfer *transfer, Error *error) {
    Redirects *redirects = &transfer->client->redirects;
    const HttpRequest *request = transfer->request;
    char *known = request->take ? redirects_find(redirects, request->url) : NULL, *reached = NULL;
    if (known) {
        int64_t before = transfer->next;
        bool ok = transfer_attempt(known, curl, transfer, error);
        free(known);
        long status = transfer->response->status;
        if (ok || transfer->next > before || status == 429 || transfer->client->is_stopping)
            return ok;
        redirects_set(redirects, request->url, NULL);
        if (!transfer->is_hopeless && status / 100 != 4)
            return false;
    }
    long count = 0;
    if (!transfer_attempt(request->url, curl, transfer, error))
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
        refusals += http_is_refusal(transfer->response);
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
