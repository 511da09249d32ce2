// Shows how far a long wait has come, on standard error. A short wait shows nothing.
#pragma once

#include "base/common.h"

typedef enum { PROGRESS_AUTO, PROGRESS_JSON, PROGRESS_OFF } ProgressStyle;

extern const char *const progress_style_names[];

// Before any thread starts. Auto draws a bar in a terminal, and elsewhere logs a line now and then.
void progress_configure(ProgressStyle chosen);

typedef struct {
    const char *_Atomic doing;
    uint64_t total; // 0 if it is not known
    _Atomic uint64_t done;
    int64_t started_ns;
    _Atomic int64_t due_ns;
    _Atomic bool was_shown;
    bool counts_bytes; // may be set after `progress_begin`
} ProgressBar;

// `doing` is a constant that names the work, as in "listing files". Any thread may change it later.
void progress_begin(ProgressBar *bar, const char *doing, uint64_t total);

// For any thread. It costs a look at the clock.
void progress_add(ProgressBar *bar, uint64_t count);

// Also after a failure.
void progress_end(ProgressBar *bar);
