#include "base/args.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <xxhash.h>

#include "base/text.h"

enum { MAX_ARGS = 32, LONGEST_NUMBER = 63 };

// Drops YAML's digit separators, as in 1_000_000. Returns what follows the number, or NULL.
static const char *scan_number(const char *text, long double *number) {
    char digits[LONGEST_NUMBER + 1];
    size_t length = 0;
    for (const char *c = text; *c; c++) {
        if (length == LONGEST_NUMBER)
            return NULL;
        if (*c != '_' && !(*c == '.' && strcasecmp(c, ".inf") == 0))
            digits[length++] = *c;
    }
    digits[length] = '\0';
    char *end;
    // A long double holds every 64-bit integer exactly.
    *number = strtold(digits, &end);
    return end == digits || isnan(*number) ? NULL : text + strlen(text) - strlen(end);
}

// 8G and 8GiB are binary, as in systemd and Docker; 8GB is decimal.
static bool apply_size_unit(const char *unit, long double *number) {
    static const char letters[] = "KMGT";
    unit += strspn(unit, " ");
    if (!*unit || strcasecmp(unit, "B") == 0)
        return true;
    const char *letter = strchr(letters, toupper((uint8_t)*unit++));
    bool decimal = strcasecmp(unit, "B") == 0;
    if (!letter || !(decimal || !*unit || strcasecmp(unit, "i") == 0 || strcasecmp(unit, "iB") == 0))
        return false;
    *number = floorl(*number * powl(decimal ? 1000 : 1024, (long double)(letter - letters + 1)));
    return true;
}

static bool parse_number(const Arg *arg, const Value *given, long double *number, Problems *problems) {
    *number = 0;
    if (arg->zero_word && given->kind == VALUE_SCALAR && strcasecmp(given->text, arg->zero_word) == 0)
        return true;
    bool whole = arg->type != ARG_NUMBER && arg->type != ARG_NUMBERS;
    const char *rest = given->kind == VALUE_SCALAR ? scan_number(given->text, number) : NULL;
    bool valid = rest && (arg->type == ARG_SIZE ? apply_size_unit(rest, number) : !*rest);
    if (!valid || (whole && *number != floorl(*number))) {
        const char *wanted = whole ? "a whole number" : "a number";
        return problems_add(problems, given->place, "%s must be %s%s%s, not %s", arg->name,
                            arg->type == ARG_SIZE ? "a size such as 8GiB" : wanted,
                            arg->zero_word ? " or " : "", arg->zero_word ? arg->zero_word : "",
                            value_describe(problems->arena, given));
    }
    // The limits are doubles too. Rounding twice could differ from what Python reads from the same text.
    if (!whole && isfinite(*number))
        *number = strchr(given->text, '_') ? (double)*number : strtod(given->text, NULL);
    long double low = whole ? (long double)-SIZE_SATURATED : -INFINITY, high = -low;
    if (arg->type == ARG_UNSIGNED) {
        low = 0;
        high = (long double)UINT64_MAX;
    } else if (arg->min != arg->max) {
        low = arg->min;
        high = arg->max;
    }
    if (*number < low || *number > high)
        return problems_add(problems, given->place, "%s must be at %s %.*Lg%s%s, not %s", arg->name,
                            *number < low ? "least" : "most", whole ? 20 : 6, *number < low ? low : high,
                            arg->zero_word ? ", or " : "", arg->zero_word ? arg->zero_word : "", given->text);
    return true;
}

static bool parse_list(const Arg *arg, const Value *given, void *out, Problems *problems) {
    size_t width = arg->type == ARG_PAIRS ? 2 : 1, count = value_length(given) * width;
    int64_t *ints = arena_alloc(problems->arena, count, sizeof *ints);
    double *numbers = arena_alloc(problems->arena, count, sizeof *numbers);
    if (count == 0)
        return problems_add(problems, given->place, "%s must not be empty", arg->name);
    for (size_t i = 0; i < count; i++) {
        const Value *item = value_at(given, i / width);
        if (arg->type == ARG_PAIRS) {
            if (value_length(item) != 2)
                return problems_add(problems, item->place,
                                    "%s must be a list of pairs, as in [[0, 0], [3, 3]]", arg->name);
            item = value_at(item, i % 2);
        }
        long double number = (long double)ARG_OPEN;
        if (!(arg->allows_null && item->kind == VALUE_NULL) && !parse_number(arg, item, &number, problems))
            return false;
        if (arg->type == ARG_NUMBERS)
            numbers[i] = (double)number;
        else
            ints[i] = (int64_t)number;
    }
    if (arg->type == ARG_NUMBERS)
        *(Numbers *)out = (Numbers){numbers, (int)count};
    else
        *(Ints *)out = (Ints){ints, (int)count};
    return true;
}

static bool parse_texts(const Arg *arg, const Value *given, Texts *out, Problems *problems) {
    size_t count = value_length(given);
    const char **texts = arena_alloc(problems->arena, count, sizeof *texts);
    bool ok = count > 0 || problems_add(problems, given->place, "%s must not be empty", arg->name);
    for (size_t i = 0; i < count && ok; i++)
        ok = args_parse_one(&(Arg){.name = arg->name, .type = ARG_TEXT}, value_at(given, i), &texts[i],
                            problems);
    *out = (Texts){texts, ok ? (int)count : 0};
    return ok;
}

static bool parse_bool(const Arg *arg, const Value *given, bool *out, Problems *problems) {
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(given->text, words[i]) == 0) {
            *out = i % 2;
            return true;
        }
    }
    return problems_add(problems, given->place, "%s must be true or false, not %s", arg->name,
                        value_describe(problems->arena, given));
}

static bool parse_choice(const Arg *arg, const Value *given, int *out, Problems *problems) {
    // YAML libraries write `off` back as `false`.
    const char *text = strcasecmp(given->text, "false") == 0 ? "off" : given->text;
    for (*out = 0; arg->choices[*out]; ++*out)
        if (strcasecmp(text, arg->choices[*out]) == 0)
            return true;
    size_t count = *out;
    *out = 0;
    return problems_add(problems, given->place, "%s cannot be %s; %s", arg->name,
                        value_describe(problems->arena, given),
                        text_suggest(given->text, arg->choices, count).chars);
}

bool args_parse_one(const Arg *arg, const Value *given, void *out, Problems *problems) {
    long double number;
    switch (arg->type) {
    case ARG_BOOL:
        return parse_bool(arg, given, out, problems);
    case ARG_CHOICE:
        return parse_choice(arg, given, out, problems);
    case ARG_INTS:
    case ARG_PAIRS:
    case ARG_NUMBERS:
        return parse_list(arg, given, out, problems);
    case ARG_TEXTS:
        return parse_texts(arg, given, out, problems);
    case ARG_VALUE:
        *(const Value **)out = given;
        return true;
    case ARG_TEXT:
    case ARG_PATH:
        if (!given->text[0])
            return problems_add(problems, given->place, "%s must be some text, not %s", arg->name,
                                value_describe(problems->arena, given));
        *(const char **)out = arg->type == ARG_PATH ? value_path(problems->arena, given) : given->text;
        return true;
    default:
        if (!parse_number(arg, given, &number, problems))
            return false;
        if (arg->type == ARG_NUMBER)
            *(double *)out = (double)number;
        else if (arg->type == ARG_UNSIGNED)
            *(uint64_t *)out = (uint64_t)number;
        else
            *(int64_t *)out = (int64_t)number;
        return true;
    }
}

static void parse_fallback(const Arg *arg, void *out, Arena *arena) {
    ConfigLocation place = {.file = "default"};
    Value *value = value_scalar(arena, arg->fallback, place);
    if (arg->fallback[0] == '[') {
        char *rest = arena_strdup(arena, arg->fallback);
        value = value_new(arena, VALUE_LIST, place);
        for (char *item; (item = strtok_r(rest, "[, ]", &rest));)
            value_append(arena, value, NULL, value_scalar(arena, item, place));
    }
    Problems none = {.arena = arena};
    args_parse_one(arg, value, out, &none);
    assert(none.count == 0);
}

// Returns the names that the unknown keys were probably meant to be, so that they are not also called
// missing.
static Text report_unknown_keys(const Arg *args, const Value *map, Problems *problems) {
    const char *names[MAX_ARGS];
    size_t count = 0;
    Text meant = {0};
    for (; args[count].name; count++)
        names[count] = args[count].name;
    for (size_t i = 0; i < map->count; i++) {
        const Value *key = map->items[i].key;
        bool known = false;
        for (size_t j = 0; j < count; j++)
            known |= value_is(key, names[j]);
        if (known)
            continue;
        Text help = text_suggest(key->text, names, count);
        if (strchr(key->text, ':'))
            problems_add(problems, key->place, "unknown key \"%s\"; put a space after the colon", key->text);
        else
            problems_add(problems, key->place, "unknown key \"%s\"; %s", key->text, help.chars);
        if (strchr(help.chars, '"'))
            text_append(&meant, "%s", strchr(help.chars, '"'));
    }
    return meant;
}

static void report_unused_keys(const Arg *args, const Value *given, const void *parsed, Problems *problems) {
    for (const Arg *arg = args; arg->name; arg++) {
        const Value *value = arg->why_unused ? value_get(given, arg->name) : NULL;
        const char *reason = value && value->kind != VALUE_NULL ? arg->why_unused(parsed) : NULL;
        if (reason)
            problems_add(problems, value->place, "%s has no effect %s", arg->name, reason);
    }
}

bool args_parse(const Arg *args, const Value *given, const char *owner, void *out, Problems *problems) {
    size_t before = problems->count;
    bool is_bare = given->kind == VALUE_SCALAR || given->kind == VALUE_LIST, has_bare = false;
    for (const Arg *arg = args; arg->name; arg++)
        has_bare |= arg->bare;
    if (is_bare && !has_bare)
        return problems_add(problems, given->place, "%s takes a mapping of keys to values, not %s", owner,
                            value_describe(problems->arena, given));
    Text meant = given->kind == VALUE_MAP ? report_unknown_keys(args, given, problems) : (Text){0};
    for (const Arg *arg = args; arg->name; arg++) {
        const Value *value = is_bare && arg->bare ? given : value_get(given, arg->name);
        void *member = (char *)out + arg->offset;
        if (arg->fallback)
            parse_fallback(arg, member, problems->arena);
        if (value && (value->kind != VALUE_NULL || !arg->optional))
            args_parse_one(arg, value, member, problems);
        else if (!arg->fallback && !arg->optional &&
                 !strstr(meant.chars, arena_printf(problems->arena, "\"%s\"", arg->name)))
            problems_add(problems, given->place, "%s needs \"%s\": %s", owner, arg->name, arg->help);
    }
    if (problems->count == before)
        report_unused_keys(args, given, out, problems);
    return problems->count == before;
}

static uint64_t hash_member(const Arg *arg, const void *member) {
    switch (arg->type) {
    case ARG_BOOL:
        return *(const bool *)member;
    case ARG_CHOICE:
        return text_hash(arg->choices[*(const int *)member], 0);
    case ARG_TEXT:
        return *(const char *const *)member ? text_hash(*(const char *const *)member, 0) : 0;
    case ARG_INTS:
    case ARG_PAIRS:
        return XXH64(((const Ints *)member)->at, ((const Ints *)member)->count * sizeof(int64_t), 0);
    case ARG_NUMBERS:
        return XXH64(((const Numbers *)member)->at, ((const Numbers *)member)->count * sizeof(double), 0);
    case ARG_TEXTS: {
        uint64_t hash = 0;
        for (int i = 0; i < ((const Texts *)member)->count; i++)
            hash = text_hash(((const Texts *)member)->at[i], hash);
        return hash;
    }
    case ARG_PATH:
    case ARG_VALUE:
        return 0;
    default:
        return XXH64(member, sizeof(int64_t), 0);
    }
}

uint64_t args_hash(const Arg *args, const void *parsed, uint64_t hash) {
    Arena arena = {0};
    for (const Arg *arg = args; arg->name; arg++) {
        void *fallback = ARENA_NEW(&arena, Ints); // the largest kind of member
        if (arg->fallback)
            parse_fallback(arg, fallback, &arena);
        uint64_t member = hash_member(arg, (const char *)parsed + arg->offset);
        if (member != hash_member(arg, fallback))
            hash = text_hash(arg->name, mix64(hash) ^ member);
    }
    arena_destroy(&arena);
    return hash;
}

uint64_t args_hash_geometry(const Arg *args, const void *parsed) {
    uint64_t hash = 0;
    for (const Arg *arg = args; arg->name; arg++)
        if (!arg->moves_nothing)
            hash = args_hash((Arg[]){*arg, {0}}, parsed, hash);
    return hash;
}

void args_print_help(const Arg *args, FILE *out) {
    for (const Arg *arg = args; arg->name; arg++) {
        Text choices = {0};
        for (const char *const *choice = arg->choices; choice && *choice; choice++)
            text_list(&choices, *choice);
        fprintf(out, "    %-14s %s%s%s", arg->name, arg->help, choices.chars[0] ? ": " : "", choices.chars);
        if (arg->fallback)
            fprintf(out, " (default %s)", arg->fallback);
        fputs(arg->fallback || arg->optional ? "\n" : " (required)\n", out);
    }
}
