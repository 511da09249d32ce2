#include "transforms/pixels/mix.h"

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
enum { WHOLE_WEIGHT = 256 };

bool mix_may_blend(const MixOdds *odds) {
    return odds->probability > 0 && odds->mixup > 0 && (odds->cutmix == 0 || odds->cutmix_share < 1);
}

static Mix draw_box(const int64_t size[2], double share, Random *random) {
    Mix mix = {.size = {size[0], size[1]}};
    for (int axis = 0; axis < 2; axis++) {
        int64_t half = (int64_t)((double)size[axis] * sqrt(1 - share)) / 2,
                center = random_below(random, size[axis]);
        mix.low[axis] = max64(center - half, 0);
        mix.high[axis] = min64(center + half, size[axis]);
    }
    mix.own_share = (float)(1 - (double)((mix.high[0] - mix.low[0]) * (mix.high[1] - mix.low[1])) /
                                    (double)(size[0] * size[1]));
    return mix;
}

Mix mix_draw(const MixOdds *odds, const int64_t size[2], Random *random) {
    if (random_uniform(random, 0, 1) >= odds->probability || (odds->mixup == 0 && odds->cutmix == 0))
        return (Mix){.own_share = 1, .size = {size[0], size[1]}};
    if (odds->mixup == 0 || (odds->cutmix > 0 && random_uniform(random, 0, 1) < odds->cutmix_share))
        return draw_box(size, draw_beta(random, odds->cutmix), random);
    return (Mix){.blends = true,
                 .own_share = (float)lrint(draw_beta(random, odds->mixup) * WHOLE_WEIGHT) / WHOLE_WEIGHT};
}

static void blend(uint8_t *restrict first, uint8_t *restrict second, int64_t count, float share) {
    uint16_t own = (uint16_t)(share * WHOLE_WEIGHT), other = WHOLE_WEIGHT - own;
    for (int64_t i = 0; i < count; i++) {
        uint16_t a = first[i], b = second[i];
        first[i] = (uint16_t)(a * own + b * other + 128) >> 8;
        second[i] = (uint16_t)(b * own + a * other + 128) >> 8;
    }
}

static void swap(uint8_t *restrict first, uint8_t *restrict second, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        uint8_t kept = first[i];
        first[i] = second[i];
        second[i] = kept;
    }
}

// The first of `size` pixels whose centre is not before an edge that was measured among `old_size`.
static int64_t scale_edge(int64_t edge, int64_t old_size, int64_t size) {
    return (2 * edge * size + old_size - 1) / (2 * old_size);
}

void mix_apply(const Mix *mix, const MixPair *pair) {
    int64_t bytes = pair->size[0] * pair->size[1] * pair->pixel_bytes, low[2], high[2];
    if (mix->blends) {
        blend(pair->data, pair->data + bytes, bytes, mix->own_share);
        return;
    }
    for (int axis = 0; axis < 2; axis++) {
        low[axis] = scale_edge(mix->low[axis], mix->size[axis], pair->size[axis]);
        high[axis] = scale_edge(mix->high[axis], mix->size[axis], pair->size[axis]);
    }
    for (int64_t y = low[0]; y < high[0]; y++) {
        uint8_t *first = pair->data + (y * pair->size[1] + low[1]) * pair->pixel_bytes;
        swap(first, first + bytes, (high[1] - low[1]) * pair->pixel_bytes);
    }
}

void mix_labels(float *first, float *second, int64_t count, float own) {
    for (int64_t i = 0; i < count; i++) {
        float a = first[i], b = second[i];
        first[i] = a * own + b * (1 - own);
        second[i] = b * own + a * (1 - own);
    }
}
