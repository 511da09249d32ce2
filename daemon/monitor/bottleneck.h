// What holds a stream back, from who has lately been waiting for whom.
#pragma once

#include "base/text.h"
#include "daemon/service/session.h"

typedef enum { BOUND_STARTING, BOUND_STORAGE, BOUND_CPU, BOUND_TRANSPORT, BOUND_TRAINER, BOUND_COUNT } Bound;

extern const char *const bound_names[BOUND_COUNT];

typedef struct {
    Bound bound;
    const char *stage; // empty unless it is bound by the CPU
    const char *advice;
    double samples_per_second, client_wait_share, daemon_wait_share;
} Bottleneck;

Bottleneck bottleneck_of(const Session *session);

// "Bound by cpu (decode)"
Text bottleneck_text(const char *bound, const char *stage);
