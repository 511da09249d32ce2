// What every unit test includes.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "config/yaml.h"

// cmocka counts a skip as success, and a unit test needs nothing that a machine could lack.
#undef skip

#define TEST(name) static void name(void **state __attribute__((unused)))

#define RUN_TESTS(...)                                    \
    int main(void) {                                      \
        const struct CMUnitTest tests[] = {__VA_ARGS__};  \
        return cmocka_run_group_tests(tests, NULL, NULL); \
    }

static inline void assert_contains(const char *text, const char *part) {
    if (!strstr(text, part))
        fail_msg("\"%s\" is not in \"%s\"", part, text);
}

static inline Value *parse_yaml(const char *text, Problems *problems) {
    return yaml_read((Bytes){(const uint8_t *)text, strlen(text)}, (ConfigLocation){"t.yaml", NULL, 1, 1},
                     problems);
}
