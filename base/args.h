// Describes the keys of a mapping once. Parsing, validation, help text and hashing all come from that.
#pragma once

#include <stdio.h>

#include "base/text.h"
#include "base/value.h"

typedef enum {
    ARG_BOOL,     // bool
    ARG_INT,      // int64_t
    ARG_UNSIGNED, // uint64_t, the whole range
    ARG_NUMBER,   // double
    ARG_SIZE,     // int64_t bytes, from "8GiB"
    ARG_CHOICE,   // int, the index among `choices`
    ARG_TEXT,     // const char *
    ARG_PATH,     // const char *, resolved
    ARG_INTS,     // Ints; a bare number is a list of one
    ARG_PAIRS,    // Ints, from [[a, b], [c, d]]
    ARG_NUMBERS,  // Numbers; a bare number is a list of one
    ARG_TEXTS,    // Texts; a bare word is a list of one
    ARG_VALUE,    // const Value *, for its owner to read
} ArgType;

typedef struct {
    const int64_t *at;
    int count;
} Ints;

typedef struct {
    const double *at;
    int count;
} Numbers;

typedef struct {
    const char *const *at;
    int count;
} Texts;

// Stands for `null` in a list that allows it.
#define ARG_OPEN INT64_MIN

typedef struct {
    const char *name;
    ArgType type;
    size_t offset;
    const char *help;
    const char *fallback;       // the default, as a user would write it
    bool optional;              // may be absent although it has no default; it then stays zero
    bool bare;                  // may be given without its name, as in `cast: bfloat16`
    bool moves_nothing;         // an image and its mask may differ in it
    bool allows_null;           // in a list
    double min, max;            // for numbers, when they differ
    const char *zero_word;      // a word that stands for 0, such as "auto"
    const char *const *choices; // ends with NULL
    // Optional: why the other keys leave this one without effect, or NULL. Giving it is then a mistake.
    const char *(*why_unused)(const void *parsed);
} Arg;

// A table of Args ends with an empty row.
#define ARG(owner, member, arg_type, ...) \
    { .name = #member, .type = arg_type, .offset = offsetof(owner, member), .help = __VA_ARGS__ }

// Fills `out` from `given`: a mapping, a bare value or nothing. `owner` names it in messages.
bool args_parse(const Arg *args, const Value *given, const char *owner, void *out, Problems *problems);

// Parses one value by one description.
bool args_parse_one(const Arg *arg, const Value *given, void *out, Problems *problems);

// A hash of what differs from the defaults, so neither spelling nor a later release's new keys change it.
// Paths and ARG_VALUEs are left out.
uint64_t args_hash(const Arg *args, const void *parsed, uint64_t hash);

// The same, without the arguments that move nothing.
uint64_t args_hash_geometry(const Arg *args, const void *parsed);

void args_print_help(const Arg *args, FILE *out);
