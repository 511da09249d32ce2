// Certificates and keys, as PEM text.
#pragma once

#include "base/args.h"
#include "base/error.h"

typedef struct {
    const char *certificate, *key; // NULL without TLS
    const char *client_ca;         // set for mutual TLS
    const char *date_problem;      // set if the certificate has expired or is not valid yet
} Tls;

extern const Arg tls_args[];

// Reads the files that the `tls` mapping names.
void tls_load(Tls *tls, const Value *given, Problems *problems);

// Of the files' contents.
uint64_t tls_hash(const Tls *tls);

bool tls_read_pem(const char *path, Arena *arena, const char **pem, Error *error);
