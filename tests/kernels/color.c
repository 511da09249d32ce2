#include <string.h>

#include "tests/kernels/trial.h"

// Variant 1 works in place.
void try_to_grey(Trial *trial, const Kernels *table) {
    int64_t count = choose(trial, 0, 100, 1024);
    uint8_t *in = noise(trial, count * 3 + KERNEL_SLACK);
    trial->out += choose(trial, 0, 63, 0);
    trial->elements = trial->size = count * 3;
    if (trial->variant)
        memcpy(trial->out, in, trial->size);
    RUN(trial, table->color.to_grey(trial->out, trial->variant ? trial->out : in, count));
    free(in);
}

void try_blend(Trial *trial, const Kernels *table) {
    int64_t count = choose(trial, 0, 200, 1024);
    uint8_t *levels = noise(trial, count), *bases = noise(trial, count);
    float factor = (float)between(trial, -1000, choose(trial, 0, 9, 1) ? 3000 : 1000000) / 1000;
    trial->out += choose(trial, 0, 63, 0);
    trial->elements = trial->size = count;
    memcpy(trial->out, levels, count);
    RUN(trial, table->color.blend(trial->out, bases, count, factor));
    free(levels);
    free(bases);
}

// A mask of few bits makes greys, and channels that are equal.
void try_turn_hue(Trial *trial, const Kernels *table) {
    int64_t count = choose(trial, 0, 3000, 1024);
    int mask = choose(trial, 0, 1, 1) ? 0xFF : (int)between(trial, 0, 255),
        shift = (int)between(trial, -127, 127);
    trial->out += choose(trial, 0, 63, 0);
    trial->elements = trial->size = count * 3;
    for (int64_t i = 0; i < trial->size; i++)
        trial->out[i] = between(trial, 0, 255) & mask;
    RUN(trial, table->color.turn_hue(trial->out, count, shift));
}
