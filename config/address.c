#include "config/address.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/text.h"

static bool parse_path(Address *address, Value path, Problems *problems) {
    enum { LONGEST = sizeof((struct sockaddr_un){0}).sun_path - sizeof SHM_SOCKET_SUFFIX };
    if (text_starts_with(path.text, "unix:"))
        path.text += strlen(text_starts_with(path.text, "unix://") ? "unix://" : "unix:");
    address->path = value_path(problems->arena, &path);
    address->text = arena_printf(problems->arena, "unix:%s", address->path);
    if (!path.text[0] || strpbrk(address->path, "?#%"))
        return problems_add(problems, path.place, "a socket needs a path without ?, # or %%, not \"%s\"",
                            path.text);
    return strlen(address->path) <= LONGEST ||
           problems_add(problems, path.place, "the socket's path %s is too long; the limit is %d bytes",
                        address->path, LONGEST);
}

bool address_parse(Address *address, const Value *given, Problems *problems) {
    const char *text = given->text, *colon = strrchr(text, ':');
    *address = (Address){.text = text, .place = given->place};
    if (text_starts_with(text, "unix:") || (strchr(text, '/') && !strstr(text, "://")))
        return parse_path(address, *given, problems);
    char *end = NULL;
    long port = colon ? strtol(colon + 1, &end, 10) : 0;
    if (!colon || colon == text || *end || port < 1 || port > UINT16_MAX || strchr(text, '/'))
        return problems_add(problems, given->place,
                            "an address is unix:PATH or HOST:PORT, as in 127.0.0.1:7470, not %s",
                            value_describe(problems->arena, given));
    size_t brackets = text[0] == '[' && colon[-1] == ']';
    address->host = arena_strndup(problems->arena, text + brackets, colon - text - 2 * brackets);
    address->port = (int)port;
    return true;
}

const char *address_default(Arena *arena) {
    const char *chosen = getenv("INFEEDD_ADDRESS"),
               *runtime = geteuid() == 0 ? "/run" : getenv("XDG_RUNTIME_DIR");
    if (chosen && *chosen)
        return chosen;
    return runtime && *runtime ? arena_printf(arena, "unix:%s/infeedd/infeedd.sock", runtime)
                               : arena_printf(arena, "unix:/tmp/infeedd-%u/infeedd.sock", geteuid());
}

const char *address_default_for_client(Arena *arena) {
    static const char system[] = "unix:/run/infeedd/infeedd.sock";
    const char *own = address_default(arena);
    const char *chosen = getenv("INFEEDD_ADDRESS");
    if (chosen && *chosen)
        return chosen;
    return access(strchr(own, '/'), F_OK) != 0 && access(strchr(system, '/'), F_OK) == 0 ? system : own;
}

bool address_is_local(const Address *address) {
    struct in_addr ip;
    return address->path || strcmp(address->host, "localhost") == 0 || strcmp(address->host, "::1") == 0 ||
           (inet_pton(AF_INET, address->host, &ip) == 1 &&
            ntohl(ip.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET);
}
