#include "config/tls.h"

#include <string.h>

#include "base/slurp.h"

const Arg tls_args[] = {
    ARG(Tls, certificate, ARG_PATH, "the daemon's certificate chain, a PEM file"),
    ARG(Tls, key, ARG_PATH, "its private key, a PEM file without a passphrase"),
    ARG(Tls, client_ca, ARG_PATH, "clients must show a certificate that this authority signed",
        .optional = true),
    {0},
};

bool tls_read_pem(const char *path, Arena *arena, const char **pem, Error *error) {
    Bytes content;
    if (!slurp(path, 4 * MIB, arena, &content, error))
        return FAIL_AT(error, "%s", path);
    *pem = strstr((const char *)content.data, "-----BEGIN ");
    if (*pem && strstr(*pem, "ENCRYPTED"))
        return REFUSE(error, "%s has a passphrase; remove it with `openssl pkey`", path);
    return *pem || REFUSE(error, "%s is not a PEM file", path);
}

void tls_load(Tls *tls, const Value *given, Problems *problems) {
    if (!args_parse(tls_args, given, "tls", tls, problems))
        return;
    for (const Arg *arg = tls_args; arg->name; arg++) {
        const char **member = (const char **)((char *)tls + arg->offset), *path = *member;
        const char *wanted = member == &tls->key ? "PRIVATE KEY" : "CERTIFICATE";
        Error error;
        if (path && !tls_read_pem(path, problems->arena, member, &error))
            problems_add(problems, value_get(given, arg->name)->place, "%s", error.message);
        else if (path && !strstr(*member, wanted))
            problems_add(problems, value_get(given, arg->name)->place, "%s holds no %s", path, wanted);
    }
}
