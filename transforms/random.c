#include "transforms/random.h"

#include <Random123/philox.h>
#include <math.h>

uint64_t random_bits(Random *random) {
    philox4x64_ctr_t counter = {
        {random->sample_key.epoch, random->sample_key.id, random->draws++, random->sample_key.repeat}};
    return philox4x64(counter, ((philox4x64_key_t){{random->sample_key.seed, random->key}})).v[0];
}

double random_uniform(Random *random, double low, double high) {
    return low + (high - low) * ((double)(random_bits(random) >> 11) * 0x1p-53);
}

int64_t random_below(Random *random, int64_t count) {
    return (int64_t)((__uint128_t)random_bits(random) * (uint64_t)count >> 64);
}

// Marsaglia's polar method.
double random_normal(Random *random) {
    for (;;) {
        double x = random_uniform(random, -1, 1), y = random_uniform(random, -1, 1), square = x * x + y * y;
        if (square > 0 && square < 1)
            return x * sqrt(-2 * random_log(square) / square);
    }
}

double random_exp(double x) {
    double twos = rint(fmax(fmin(x / M_LN2, 1100), -1100)), rest = fmax(fmin(x - twos * M_LN2, 1), -1),
           sum = 1;
    for (int term = 14; term > 0; term--)
        sum = 1 + sum * rest / term;
    return ldexp(sum, (int)twos);
}

double random_log(double x) {
    int twos;
    double fraction = frexp(x, &twos), ratio = (fraction - 1) / (fraction + 1), sum = 0;
    for (int term = 33; term > 0; term -= 2)
        sum = 1.0 / term + sum * ratio * ratio;
    return 2 * ratio * sum + twos * M_LN2;
}
