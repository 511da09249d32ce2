// Eight pixels at a time, four to a lane, with a 32-bit element for each.
#include <immintrin.h>

#include "transforms/kernels/color.h"

#define BOTH_LANES(...) _mm256_broadcastsi128_si256(_mm_setr_epi8(__VA_ARGS__))
#define ALL(number) _mm256_set1_epi32(number)
// Shuffles two channels of each pixel into the halves of its element.
#define TWO_CHANNELS(low, high)                                                                            \
    BOTH_LANES(low, -1, high, -1, (low) + 3, -1, (high) + 3, -1, (low) + 6, -1, (high) + 6, -1, (low) + 9, \
               -1, (high) + 9, -1)
#define ONE_CHANNEL(channel) TWO_CHANNELS(channel, -128)

enum { PIXELS = 8, PIXEL_BYTES = 3 * PIXELS };

static inline __m256i load_pixels(const uint8_t *in) {
    return _mm256_loadu2_m128i((const __m128i *)(in + PIXEL_BYTES / 2), (const __m128i *)in);
}

// From the first 12 bytes of each lane.
static inline void store_pixels(uint8_t *out, __m256i pixels) {
    pixels = _mm256_permutevar8x32_epi32(pixels, _mm256_setr_epi32(0, 1, 2, 4, 5, 6, 7, 7));
    _mm_storeu_si128((__m128i *)out, _mm256_castsi256_si128(pixels));
    _mm_storel_epi64((__m128i *)(out + 16), _mm256_extracti128_si256(pixels, 1));
}

static void to_grey(uint8_t *out, const uint8_t *in, int64_t count) {
    // Green's weight does not fit 15 bits, so half of it goes with red and half with blue.
    const __m256i with_red = ALL(GREEN_TO_GREY / 2 << 16 | RED_TO_GREY),
                  with_blue = ALL(GREEN_TO_GREY / 2 << 16 | BLUE_TO_GREY),
                  spread = BOTH_LANES(2, 2, 2, 6, 6, 6, 10, 10, 10, 14, 14, 14, -1, -1, -1, -1);
    for (; count >= PIXELS; count -= PIXELS, in += PIXEL_BYTES, out += PIXEL_BYTES) {
        __m256i pixels = load_pixels(in);
        __m256i sum =
            _mm256_add_epi32(_mm256_madd_epi16(_mm256_shuffle_epi8(pixels, TWO_CHANNELS(0, 1)), with_red),
                             _mm256_madd_epi16(_mm256_shuffle_epi8(pixels, TWO_CHANNELS(2, 1)), with_blue));
        store_pixels(out, _mm256_shuffle_epi8(_mm256_add_epi32(sum, ALL(1 << (GREY_BITS - 1))), spread));
    }
    color_to_grey_plain(out, in, count);
}

static inline __m256 load_levels(const uint8_t *in) {
    return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)in)));
}

static inline __m256i blend_eight(const uint8_t *levels, const uint8_t *bases, __m256 factor) {
    __m256 base = load_levels(bases);
    return _mm256_cvttps_epi32(
        _mm256_add_ps(base, _mm256_mul_ps(factor, _mm256_sub_ps(load_levels(levels), base))));
}

static void blend(uint8_t *levels, const uint8_t *bases, int64_t count, float factor) {
    const __m256 factors = _mm256_set1_ps(factor);
    const __m256i in_order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    for (; count >= 32; count -= 32, levels += 32, bases += 32) {
        __m256i first = _mm256_packs_epi32(blend_eight(levels, bases, factors),
                                           blend_eight(levels + 8, bases + 8, factors)),
                second = _mm256_packs_epi32(blend_eight(levels + 16, bases + 16, factors),
                                            blend_eight(levels + 24, bases + 24, factors));
        _mm256_storeu_si256((__m256i *)levels,
                            _mm256_permutevar8x32_epi32(_mm256_packus_epi16(first, second), in_order));
    }
    color_blend_plain(levels, bases, count, factor);
}

// A `whole` of 0 counts as 1. Such a pixel is grey, and has no saturation to make its hue show.
static inline __m256 share_of(__m256i part, __m256i whole) {
    return _mm256_div_ps(_mm256_cvtepi32_ps(part), _mm256_cvtepi32_ps(_mm256_max_epi32(whole, ALL(1))));
}

// 255 times the share, rounded down as in double. A float product may have been rounded up to a whole
// number, which shows in `256 * share - level`, since that is exact.
static inline __m256i to_level(__m256 share) {
    __m256i level = _mm256_cvttps_epi32(_mm256_mul_ps(share, _mm256_set1_ps(255)));
    __m256 rest = _mm256_sub_ps(_mm256_mul_ps(share, _mm256_set1_ps(256)), _mm256_cvtepi32_ps(level));
    return _mm256_add_epi32(level, _mm256_castps_si256(_mm256_cmp_ps(rest, share, _CMP_LT_OQ)));
}

// From sixths of a circle, which may be negative, to a share of it.
static inline __m128 to_turns(__m128 sixths) {
    __m256d turns = _mm256_mul_pd(_mm256_cvtps_pd(sixths), _mm256_set1_pd(1.0 / 6));
    __m256d is_negative = _mm256_cmp_pd(turns, _mm256_setzero_pd(), _CMP_LT_OQ);
    return _mm256_cvtpd_ps(_mm256_add_pd(turns, _mm256_and_pd(is_negative, _mm256_set1_pd(1))));
}

static inline __m256i by_top(__m256i is_red, __m256i is_green, __m256i red, __m256i green, __m256i blue) {
    return _mm256_blendv_epi8(_mm256_blendv_epi8(blue, green, is_green), red, is_red);
}

// One of plain C's `behind` and `ahead` is always 1, so one division and one float addition give its sum.
static inline __m256i hue_of(__m256i red, __m256i green, __m256i blue, __m256i value, __m256i chroma) {
    __m256i is_red = _mm256_cmpeq_epi32(red, value), is_green = _mm256_cmpeq_epi32(green, value);
    __m256i lead = by_top(is_red, is_green, _mm256_sub_epi32(green, blue), _mm256_sub_epi32(blue, red),
                          _mm256_sub_epi32(red, green));
    __m256i side = _mm256_sign_epi32(ALL(1), lead);
    __m256i corner = _mm256_add_epi32(by_top(is_red, is_green, ALL(0), ALL(2), ALL(4)), side);
    __m256 back = share_of(_mm256_sub_epi32(lead, _mm256_sign_epi32(chroma, lead)), chroma);
    __m256 sixths = _mm256_add_ps(_mm256_cvtepi32_ps(corner), back);
    return to_level(_mm256_setr_m128(to_turns(_mm256_castps256_ps128(sixths)),
                                     to_turns(_mm256_extractf128_ps(sixths, 1))));
}

// Every number is below 2^24, so floats hold it, and no quotient is close enough to a whole one to reach it.
static inline __m256i faded(__m256 value, __m256i fading) {
    __m256 kept = _mm256_cvtepi32_ps(_mm256_sub_epi32(ALL(LEVEL_SQUARED), fading));
    __m256 sum = _mm256_add_ps(_mm256_mul_ps(value, kept), _mm256_set1_ps(LEVEL_SQUARED >> 1));
    return _mm256_cvttps_epi32(_mm256_div_ps(sum, _mm256_set1_ps(LEVEL_SQUARED)));
}

#define ROLES(red, green, blue) ((red) | (green) << 8 | (blue) << 16)

static inline __m256i to_rgb(__m256i hue, __m256i saturation, __m256i value) {
    enum { TOP, BOTTOM, MIDDLE }; // the bytes of an element
    const __m256i roles = _mm256_setr_epi32(ROLES(TOP, MIDDLE, BOTTOM), ROLES(MIDDLE, TOP, BOTTOM),
                                            ROLES(BOTTOM, TOP, MIDDLE), ROLES(BOTTOM, MIDDLE, TOP),
                                            ROLES(MIDDLE, BOTTOM, TOP), ROLES(TOP, BOTTOM, MIDDLE),
                                            ROLES(TOP, MIDDLE, BOTTOM), 0),
                  // The middle level rises in the even sectors, and falls in the odd ones.
        highest_at = _mm256_setr_epi32(255, 255, 3 * 255, 3 * 255, 5 * 255, 5 * 255, 7 * 255, 0),
                  elements = BOTH_LANES(0, 0, 0, 0, 4, 4, 4, 4, 8, 8, 8, 8, 12, 12, 12, 12),
                  drop_fourth = BOTH_LANES(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, -1, -1, -1, -1);
    __m256i sixths = _mm256_mullo_epi16(hue, ALL(6));
    __m256i sector = _mm256_mulhi_epu16(_mm256_add_epi32(sixths, ALL(1)), ALL(257)); // divides by 255
    __m256i distance =
        _mm256_abs_epi32(_mm256_sub_epi32(sixths, _mm256_permutevar8x32_epi32(highest_at, sector)));
    __m256 top = _mm256_cvtepi32_ps(value);
    __m256i bottom = faded(top, _mm256_mullo_epi16(saturation, ALL(255))),
            middle = faded(top, _mm256_mullo_epi16(saturation, distance));
    __m256i levels = _mm256_or_si256(
        value, _mm256_or_si256(_mm256_slli_epi32(bottom, 8 * BOTTOM), _mm256_slli_epi32(middle, 8 * MIDDLE)));
    __m256i picks = _mm256_add_epi8(_mm256_permutevar8x32_epi32(roles, sector), elements);
    return _mm256_shuffle_epi8(_mm256_shuffle_epi8(levels, picks), drop_fourth);
}

// Each direction is a long chain of dependent steps. In loops of their own, those of many pixels overlap.
static void turn_hue(uint8_t *pixels, int64_t count, int shift) {
    enum { RUN = 32 };
    __m256i hues[RUN], saturations[RUN], values[RUN];
    while (count >= PIXELS) {
        int64_t vectors = min64(count / PIXELS, RUN);
        for (int64_t i = 0; i < vectors; i++) {
            __m256i bytes = load_pixels(pixels + i * PIXEL_BYTES);
            __m256i red = _mm256_shuffle_epi8(bytes, ONE_CHANNEL(0)),
                    green = _mm256_shuffle_epi8(bytes, ONE_CHANNEL(1)),
                    blue = _mm256_shuffle_epi8(bytes, ONE_CHANNEL(2));
            values[i] = _mm256_max_epi32(red, _mm256_max_epi32(green, blue));
            __m256i chroma =
                _mm256_sub_epi32(values[i], _mm256_min_epi32(red, _mm256_min_epi32(green, blue)));
            hues[i] = hue_of(red, green, blue, values[i], chroma);
            saturations[i] = to_level(share_of(chroma, values[i]));
        }
        for (int64_t i = 0; i < vectors; i++, pixels += PIXEL_BYTES, count -= PIXELS)
            store_pixels(pixels,
                         to_rgb(_mm256_add_epi8(hues[i], ALL((uint8_t)shift)), saturations[i], values[i]));
    }
    color_turn_hue_plain(pixels, count, shift);
}

void color_kernels_add_avx2(ColorKernels *table) {
    *table = (ColorKernels){to_grey, blend, turn_hue};
}
