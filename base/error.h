// A function that can fail returns false or NULL and describes the failure in its last argument.
#pragma once

#include "base/common.h"

typedef enum {
    ERROR_NONE,
    ERROR_INVALID,    // a configuration or a request that cannot work
    ERROR_BAD_SAMPLE, // a fault in a sample's content: the only kind that may be masked or replaced
    ERROR_IO,
    ERROR_MEMORY,
} ErrorKind;

typedef struct {
    ErrorKind kind;
    char message[1024];
} Error;

void error_format(Error *error, ErrorKind kind, const char *format, ...) PRINTF_LIKE(3);

void error_no_memory(Error *error);

// Whether it lies with storage or memory, so that another try may succeed.
static inline bool error_may_pass(const Error *error) {
    return error->kind == ERROR_IO || error->kind == ERROR_MEMORY;
}

// Puts "PLACE: " before the message.
void error_format_place(Error *error, const char *format, ...) PRINTF_LIKE(2);

// These are false, for `return FAIL(...)`.
#define FAIL(error, ...) (error_format(error, __VA_ARGS__), false)
#define FAIL_AT(error, ...) (error_format_place(error, __VA_ARGS__), false)
#define FAIL_NO_MEMORY(error) (error_no_memory(error), false)
#define FAIL_SAMPLE(error, ...) FAIL(error, ERROR_BAD_SAMPLE, __VA_ARGS__)
#define REFUSE(error, ...) FAIL(error, ERROR_INVALID, __VA_ARGS__)
