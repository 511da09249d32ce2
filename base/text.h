// Short pieces of text for messages. They are values, so `text_size(n).chars` can be a printf argument.
#pragma once

#include "base/common.h"

typedef struct {
    char chars[512];
} Text;

// Ends with "..." when there is no more room.
void text_append(Text *text, const char *format, ...) PRINTF_LIKE(2);

// Appends to a comma-separated list.
void text_list(Text *text, const char *item);

// "1 batch", "2 batches". The noun has a regular plural.
Text text_count(uint64_t count, const char *noun);

// "36.8 MiB"
Text text_size(int64_t bytes);

// "2 h 5 min"
Text text_duration(double seconds);

// Helps with a name that is not among `names`: `did you mean "x"?`, or else the whole list.
Text text_suggest(const char *wrong, const char *const *names, size_t count);

// Copies `raw` as valid UTF-8 on one line: control characters and stray bytes become \xNN.
void text_escape(char *out, size_t size, const char *raw);

// A decimal number, with white space around it or not.
bool text_to_int(Bytes text, int64_t *value);

// The same for any finite number.
bool text_to_number(Bytes text, double *value);

// Without its NUL.
Bytes text_bytes(const char *text);

// Either may be NULL.
bool text_equal(const char *a, const char *b);

// Whether it is valid UTF-8, which includes NULs.
bool bytes_are_utf8(Bytes bytes);

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
Bytes bytes_without_order_mark(Bytes bytes);

bool text_starts_with(const char *text, const char *prefix);
bool bytes_start_with(Bytes bytes, const char *prefix);
bool text_is_url(const char *text);

// Goes on from `hash`. Random draws and fingerprints depend on it, so it never changes.
uint64_t text_hash(const char *text, uint64_t hash);
