#include "transforms/ops/sample/rand_policy.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "transforms/ops/op.h"

enum { KEY_M, KEY_N, KEY_MSTD, KEY_MMAX, KEY_INC, KEY_P, KEY_COUNT };

static const struct {
    const char *name;
    double fallback, most;
    bool is_whole;
} keys[KEY_COUNT] = {
    [KEY_M] = {"m", RAND_FULL_MAGNITUDE, 100, true},
    [KEY_N] = {"n", 2, 16, true},
    [KEY_MSTD] = {"mstd", 0, 1e6, false},
    [KEY_MMAX] = {"mmax", 0, 100, true},
    [KEY_INC] = {"inc", 0, 1, true},
    [KEY_P] = {"p", 0.5, 1, false},
};

static bool parse_part(double *values, const char *part, int length, Error *error) {
    size_t letters = strcspn(part, "-.0123456789");
    for (int key = 0; key < KEY_COUNT; key++) {
        if (strlen(keys[key].name) != letters || strncmp(part, keys[key].name, letters) != 0)
            continue;
        char *end;
        double value = values[key] = strtod(part + letters, &end);
        bool is_valid = end == part + length && end > part + letters && value <= keys[key].most &&
                        (!keys[key].is_whole || value == floor(value));
        return is_valid ||
               REFUSE(error, "in \"%.*s\", %s must be followed by a %snumber from 0 to %.0f", length, part,
                      keys[key].name, keys[key].is_whole ? "whole " : "", keys[key].most);
    }
    return REFUSE(error, "\"%.*s\" is not supported; the policy's keys are m, n, mstd, mmax, inc and p",
                  length, part);
}

bool rand_policy_parse(RandPolicy *policy, const char *text, Error *error) {
    double values[KEY_COUNT];
    for (int key = 0; key < KEY_COUNT; key++)
        values[key] = keys[key].fallback;
    size_t length = strcspn(text, "-");
    if (length != strlen("rand") || strncmp(text, "rand", length) != 0)
        return REFUSE(error, "the policy must look like rand-m9-mstd0.5-inc1, not \"%s\"", text);
    while (text[length]) {
        text += length + 1;
        length = strcspn(text, "-");
        if (!parse_part(values, text, (int)length, error))
            return false;
    }
    *policy = (RandPolicy){.magnitude = values[KEY_M],
                           .deviation = values[KEY_MSTD],
                           .max_magnitude = values[KEY_MMAX] > 0 ? values[KEY_MMAX] : RAND_FULL_MAGNITUDE,
                           .probability = values[KEY_P],
                           .layers = (int)values[KEY_N],
                           .is_uniform = values[KEY_MSTD] > 100,
                           .is_increasing = values[KEY_INC] > 0};
    return true;
}
