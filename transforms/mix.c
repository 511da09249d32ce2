#include "transforms/mix.h"

#include <math.h>

static double draw_log_uniform(Random *random) {
    return random_log(1 - random_uniform(random, 0, 1));
}

// Marsaglia and Tsang's method. Logarithms keep a tiny alpha from giving 0 / 0.
static double draw_log_gamma(Random *random, double alpha) {
    double d = alpha + 1 - 1.0 / 3;
    for (;;) {
        double x = random_normal(random), root = 1 + x / sqrt(9 * d), cube = root * root * root;
        if (cube > 0 && draw_log_uniform(random) < x * x / 2 + d - d * cube + d * random_log(cube))
            return random_log(d * cube) + draw_log_uniform(random) / alpha;
    }
}

static double draw_beta(Random *random, double alpha) {
    double first = draw_log_gamma(random, alpha), second = draw_log_gamma(random, alpha);
    return 1 / (1 + random_exp(second - first));
}

// The weight has 8 bits, so that sums fit 16.
static float blend(uint8_t *restrict first, uint8_t *restrict second, int64_t count, double share) {
    uint16_t own = (uint16_t)lrint(share * 256), other = 256 - own;
    for (int64_t i = 0; i < count; i++) {
        uint16_t a = first[i], b = second[i];
        first[i] = (uint16_t)(a * own + b * other + 128) >> 8;
        second[i] = (uint16_t)(b * own + a * other + 128) >> 8;
    }
    return (float)own / 256;
}

static float swap_box(uint8_t *restrict first, uint8_t *restrict second, const Shape *shape, double share,
                      Random *random) {
    int64_t low[2], high[2], channels = shape->sizes[2];
    for (int axis = 0; axis < 2; axis++) {
        int64_t size = shape->sizes[axis], half = (int64_t)((double)size * sqrt(1 - share)) / 2,
                center = random_below(random, size);
        low[axis] = max64(center - half, 0);
        high[axis] = min64(center + half, size);
    }
    for (int64_t y = low[0]; y < high[0]; y++) {
        for (int64_t i = (y * shape->sizes[1] + low[1]) * channels, end = i + (high[1] - low[1]) * channels;
             i < end; i++) {
            uint8_t kept = first[i];
            first[i] = second[i];
            second[i] = kept;
        }
    }
    return (float)(1 - (double)((high[0] - low[0]) * (high[1] - low[1])) /
                           (double)(shape->sizes[0] * shape->sizes[1]));
}

float mix_images(const MixOdds *odds, uint8_t *first, uint8_t *second, const Shape *shape, Random *random) {
    if (random_uniform(random, 0, 1) >= odds->probability || (odds->mixup == 0 && odds->cutmix == 0))
        return 1;
    if (odds->mixup == 0 || (odds->cutmix > 0 && random_uniform(random, 0, 1) < odds->cutmix_share))
        return swap_box(first, second, shape, draw_beta(random, odds->cutmix), random);
    return blend(first, second, shape_elements(shape, 0), draw_beta(random, odds->mixup));
}

void mix_labels(float *first, float *second, int64_t count, float own) {
    for (int64_t i = 0; i < count; i++) {
        float a = first[i], b = second[i];
        first[i] = a * own + b * (1 - own);
        second[i] = b * own + a * (1 - own);
    }
}
