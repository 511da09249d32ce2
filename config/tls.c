#include "config/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <string.h>

#include "base/read_file.h"

const Arg tls_args[] = {
    ARG(Tls, certificate, ARG_PATH, "the daemon's certificate chain, a PEM file"),
    ARG(Tls, key, ARG_PATH, "its private key, a PEM file without a passphrase"),
    ARG(Tls, client_ca, ARG_PATH, "clients must show a certificate that this authority signed",
        .optional = true),
    {0},
};

bool tls_read_pem(const char *path, Arena *arena, const char **pem, Error *error) {
    Bytes content;
    if (!read_file(path, 4 * MIB, arena, &content, error))
        return FAIL_AT(error, "%s", path);
    *pem = strstr((const char *)content.data, "-----BEGIN ");
    if (*pem && strstr(*pem, "ENCRYPTED"))
        return REFUSE(error, "%s has a passphrase; remove it with `openssl pkey`", path);
    return *pem || REFUSE(error, "%s is not a PEM file", path);
}

static const char *find_date_problem(const X509 *certificate, const char *path, Arena *arena) {
    const ASN1_TIME *start = X509_get0_notBefore(certificate), *end = X509_get0_notAfter(certificate);
    bool has_expired = X509_cmp_current_time(end) < 0;
    if (!has_expired && X509_cmp_current_time(start) < 0)
        return NULL;
    struct tm parts = {0};
    char date[32];
    ASN1_TIME_to_tm(has_expired ? end : start, &parts);
    strftime(date, sizeof date, "%F %T UTC", &parts);
    return arena_printf(arena, "the TLS certificate %s %s %s, so clients will refuse it", path,
                        has_expired ? "expired on" : "is not valid until", date);
}

// Only the first certificate's dates count, since a client may find its own way round the rest of a chain.
static void check_contents(Tls *tls, const Value *given, Problems *problems) {
    const Value *path = value_get(given, "certificate"), *key_path = value_get(given, "key");
    assert(path && key_path); // both are required
    BIO *texts[] = {BIO_new_mem_buf(tls->certificate, -1), BIO_new_mem_buf(tls->key, -1),
                    BIO_new_mem_buf(tls->client_ca ? tls->client_ca : "", -1)};
    X509 *certificate = PEM_read_bio_X509_AUX(texts[0], NULL, NULL, "");
    EVP_PKEY *key = PEM_read_bio_PrivateKey(texts[1], NULL, NULL, "");
    X509 *authority = PEM_read_bio_X509_AUX(texts[2], NULL, NULL, "");
    const Value *damaged = !certificate ? path
                           : !key       ? key_path
                           : authority  ? NULL
                                        : value_get(given, "client_ca");
    if (damaged && damaged->kind == VALUE_SCALAR)
        problems_add(problems, damaged->place, "%s is damaged or cut short", damaged->text);
    else if (X509_check_private_key(certificate, key) != 1)
        problems_add(problems, key_path->place, "%s does not belong to the certificate %s", key_path->text,
                     path->text);
    else
        tls->date_problem = find_date_problem(certificate, path->text, problems->arena);
    X509_free(certificate);
    X509_free(authority);
    EVP_PKEY_free(key);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        BIO_free(texts[i]);
    ERR_clear_error(); // or libcurl would take them for its own
}

uint64_t tls_hash(const Tls *tls) {
    return tls->key ? text_hash(tls->client_ca ? tls->client_ca : "",
                                text_hash(tls->certificate, text_hash(tls->key, 0)))
                    : 0;
}

void tls_load(Tls *tls, const Value *given, Problems *problems) {
    size_t before = problems->count;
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
    if (problems->count == before)
        check_contents(tls, given, problems);
}
