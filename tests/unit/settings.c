// From YAML text to typed values.
#include "base/args.h"
#include "base/text.h"
#include "tests/unit/unit.h"

typedef struct {
    int64_t count, size;
    uint64_t seed;
    bool flag;
    double share;
} Settings;

static const Arg args[] = {
    ARG(Settings, count, ARG_INT, "", .fallback = "1", .min = 1, .max = 1e9),
    ARG(Settings, size, ARG_SIZE, "", .fallback = "auto", .zero_word = "auto"),
    ARG(Settings, seed, ARG_UNSIGNED, "", .fallback = "0"),
    ARG(Settings, flag, ARG_BOOL, "", .fallback = "false"),
    ARG(Settings, share, ARG_NUMBER, "", .fallback = "0.5"),
    {0},
};

// Returns the problems, as one text.
static Text read_settings(const char *yaml, Settings *settings) {
    Arena arena = {0};
    Problems problems = {.arena = &arena};
    Text text = {0};
    *settings = (Settings){0};
    Value *root = parse_yaml(yaml, &problems);
    if (root)
        args_parse(args, root, "settings", settings, &problems);
    for (size_t i = 0; i < problems.count; i++)
        text_append(&text, "%s\n", problems.items[i].text);
    arena_destroy(&arena);
    return text;
}

TEST(values_are_read_as_people_write_them) {
    static const struct {
        const char *yaml;
        Settings expected;
    } cases[] = {
        {"count: 1e6", {.count = 1000000, .share = 0.5}},
        {"{count: 1_000, flag: Yes}", {.count = 1000, .flag = true, .share = 0.5}},
        {"size: 8G", {1, .size = 8 * GIB, .share = 0.5}},
        {"size: 1.5 GiB", {1, .size = 1536 * MIB, .share = 0.5}},
        {"size: 8GB", {1, .size = 8000000000, .share = 0.5}},
        {"seed: 18446744073709551615", {1, .seed = UINT64_MAX, .share = 0.5}},
        {"\xEF\xBB\xBF---\r\nshare: '0.1' # why\r\n---\r\n", {1, .share = 0.1}},
        {"<<: [&a {count: 2, share: 1}, {count: 3}]\nshare: 2", {2, .share = 2}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Settings settings;
        assert_string_equal(read_settings(cases[i].yaml, &settings).chars, "");
        assert_int_equal(args_hash(args, &settings, 0), args_hash(args, &cases[i].expected, 0));
    }
}

TEST(mistakes_are_named_with_their_place) {
    static const char *const cases[][2] = {
        {"flag: flase", "t.yaml:1:7: flag must be true or false"},
        {"\ncuont: 1", "t.yaml:2:1: unknown key \"cuont\"; did you mean \"count\"?"},
        {"count: 1.5", "whole number"},
        {"count: 0", "at least 1"},
        {"share: 0,5", "must be a number"},
        {"size: 4GiBs", "such as 8GiB"},
        {"seed: -1", "at least 0"},
        {"count: 1\ncount: 2", "t.yaml:2:1: \"count\" is given twice"},
        {"count:\n\t- 1", "not tabs"},
        {"seed: 1\ncount:\xC2\xA0"
         "1\nflag: no",
         "no-break spaces"},
        {"```yaml\ncount: 1\n```", "backticks"},
        {"{count:1}", "space after the colon"},
        {"count: *one", "needs an anchor"},
        {"count: 1\n---\ncount: 2", "second document"},
        {"\n# caf\xE9\ncount: 1", "UTF-8"},
        {"a: &a [1,1,1,1,1,1,1,1]\nb: &b [*a,*a,*a,*a,*a,*a,*a,*a]\nc: &c [*b,*b,*b,*b,*b,*b,*b,*b]\n"
         "d: &d [*c,*c,*c,*c,*c,*c,*c,*c]\ne: &e [*d,*d,*d,*d,*d,*d,*d,*d]\nf: [*e,*e,*e,*e,*e,*e,*e,*e]",
         "aliases expanded"},
    };
    Settings settings;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(read_settings(cases[i][0], &settings).chars, cases[i][1]);
}

TEST(a_default_that_is_spelled_out_keeps_the_hash) {
    Settings bare, spelled, other;
    read_settings("{}", &bare);
    read_settings("{count: 1, flag: no}", &spelled);
    read_settings("{count: 2}", &other);
    assert_int_equal(args_hash(args, &bare, 9), 9);
    assert_int_equal(args_hash(args, &spelled, 9), 9);
    assert_int_not_equal(args_hash(args, &other, 9), 9);
}

TEST(escaped_text_is_one_line_of_utf8) {
    char out[64];
    text_escape(out, sizeof out, "caf\xC3\xA9\n\x1B[0m\xE9\xC2\x9B");
    assert_string_equal(out, "caf\xC3\xA9\\x0a\\x1b[0m\\xe9\\xc2\\x9b");
}

RUN_TESTS(cmocka_unit_test(values_are_read_as_people_write_them),
          cmocka_unit_test(mistakes_are_named_with_their_place),
          cmocka_unit_test(a_default_that_is_spelled_out_keeps_the_hash),
          cmocka_unit_test(escaped_text_is_one_line_of_utf8))
