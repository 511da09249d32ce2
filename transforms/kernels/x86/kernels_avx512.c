// Needs AVX-512 F, BW and VL. What is too small for these vectors goes to the AVX2 kernels.
#include <string.h>

#ifdef EMULATE_AVX512
#include "tests/kernels/emulated_avx512.h"
#else
#include <immintrin.h>
#endif

#include "transforms/kernels/kernels.h"

#define LOAD128(address) _mm_loadu_si128((const __m128i *)(address))
#define EVERY_LANE(...) _mm512_broadcast_i32x4(_mm_setr_epi8(__VA_ARGS__))

static Kernels narrower;

static inline __m512i join_lanes(const __m128i lanes[4]) {
    __m512i joined = _mm512_inserti32x4(_mm512_castsi128_si512(lanes[0]), lanes[1], 1);
    return _mm512_inserti32x4(_mm512_inserti32x4(joined, lanes[2], 2), lanes[3], 3);
}

static inline __m512i broadcast32(const void *address) {
    int32_t value;
    memcpy(&value, address, sizeof value);
    return _mm512_set1_epi32(value);
}

static inline __m512i add_products(__m512i sum, __m512i taps, __m512i weights) {
    return _mm512_add_epi32(sum, _mm512_madd_epi16(taps, weights));
}

static inline __m512i round_sum(__m512i high, __m512i low, bool exact, int bits) {
    __m512i sum = exact ? _mm512_add_epi32(_mm512_slli_epi32(high, FILTER_LOW_BITS), low) : high;
    return _mm512_srai_epi32(_mm512_add_epi32(sum, _mm512_set1_epi32(1 << (bits - 1))), bits);
}

// Eight pixels at a time: half 0 sums the even ones, half 1 the odd ones, one to a lane.
static ALWAYS_INLINE void resize_row_as(int16_t *out, const uint8_t *in, const Filter *filter, bool exact) {
    const __m512i taps_of[2] = {EVERY_LANE(0, -1, 3, -1, 1, -1, 4, -1, 2, -1, 5, -1, -1, -1, -1, -1),
                                EVERY_LANE(8, -1, 11, -1, 9, -1, 12, -1, 10, -1, 13, -1, -1, -1, -1, -1)};
    const __m512i weights_of[2] = {_mm512_set_epi32(6, 6, 6, 6, 4, 4, 4, 4, 2, 2, 2, 2, 0, 0, 0, 0),
                                   _mm512_set_epi32(7, 7, 7, 7, 5, 5, 5, 5, 3, 3, 3, 3, 1, 1, 1, 1)};
    const __m512i drop_fourth = EVERY_LANE(0, 1, 2, 3, 4, 5, 8, 9, 10, 11, 12, 13, -1, -1, -1, -1);
    const __m512i close_gaps = _mm512_set_epi32(0, 0, 0, 0, 14, 13, 12, 10, 9, 8, 6, 5, 4, 2, 1, 0);
    const Filter f = *filter;
    int bits = exact ? FILTER_BITS : FILTER_BITS - FILTER_LOW_BITS - FILTER_KEPT_BITS;
    for (ptrdiff_t x = 0; x < f.count; x += 8) {
        __m512i high[2] = {0}, low[2] = {0};
        for (ptrdiff_t pair = 0; pair < f.pairs; pair++) {
            __m128i lanes[4];
            for (ptrdiff_t i = 0; i < 4; i++)
                lanes[i] = _mm_unpacklo_epi64(
                    _mm_loadl_epi64((const __m128i *)(in + (f.first[x + 2 * i] + 2 * pair) * 3)),
                    _mm_loadl_epi64((const __m128i *)(in + (f.first[x + 2 * i + 1] + 2 * pair) * 3)));
            __m512i bytes = join_lanes(lanes);
            ptrdiff_t at = (pair * f.pitch + x) * 2;
            for (int half = 0; half < 2; half++) {
                __m512i taps = _mm512_shuffle_epi8(bytes, taps_of[half]);
                __m512i weights = _mm512_castsi256_si512(_mm256_loadu_si256((const __m256i *)(f.high + at)));
                high[half] =
                    add_products(high[half], taps, _mm512_permutexvar_epi32(weights_of[half], weights));
                if (exact) {
                    weights = _mm512_castsi256_si512(_mm256_loadu_si256((const __m256i *)(f.low + at)));
                    low[half] =
                        add_products(low[half], taps, _mm512_permutexvar_epi32(weights_of[half], weights));
                }
            }
        }
        __m512i sums = _mm512_packs_epi32(round_sum(high[0], low[0], exact, bits),
                                          round_sum(high[1], low[1], exact, bits));
        if (exact)
            sums = _mm512_min_epi16(_mm512_max_epi16(sums, _mm512_setzero_si512()), _mm512_set1_epi16(255));
        _mm512_storeu_si512(out + x * 3,
                            _mm512_permutexvar_epi32(close_gaps, _mm512_shuffle_epi8(sums, drop_fourth)));
    }
}

static void resize_row(int16_t *out, const uint8_t *in, const Filter *filter) {
    if (filter->low)
        resize_row_as(out, in, filter, true);
    else
        resize_row_as(out, in, filter, false);
}

// Packing works lane by lane. This puts the first argument's parts before the second's.
static inline __m512i in_order(__m512i packed) {
    return _mm512_permutexvar_epi64(_mm512_set_epi64(7, 5, 3, 1, 6, 4, 2, 0), packed);
}

static ALWAYS_INLINE void resize_lanes_as(int16_t *out, const uint8_t *in, const LaneFilter *lanes,
                                          int pairs) {
    const LaneFilter l = *lanes;
    const int32_t *first = l.filter.first;
    for (ptrdiff_t x = 0; x < l.filter.count; x += 16, first += 4) {
        __m512i picks = _mm512_loadu_si512(l.picks + 4 * x), high = _mm512_setzero_si512(), low = high;
        for (ptrdiff_t pair = 0; pair < pairs; pair++) {
            const uint8_t *row = in + pair * l.pair_stride;
            const __m128i bytes[4] = {LOAD128(row + first[0]), LOAD128(row + first[1]),
                                      LOAD128(row + first[2]), LOAD128(row + first[3])};
            __m512i taps = _mm512_shuffle_epi8(join_lanes(bytes), picks);
            ptrdiff_t at = (pair * l.filter.pitch + x) * 2;
            high = add_products(high, taps, _mm512_loadu_si512(l.filter.high + at));
            low = add_products(low, taps, _mm512_loadu_si512(l.filter.low + at));
        }
        __m512i sums = round_sum(high, low, true, FILTER_BITS);
        __m256i words = _mm512_castsi512_si256(in_order(_mm512_packs_epi32(sums, sums)));
        _mm256_storeu_si256(
            (__m256i *)(out + x),
            _mm256_min_epi16(_mm256_max_epi16(words, _mm256_setzero_si256()), _mm256_set1_epi16(255)));
    }
}

static void resize_lanes(int16_t *out, const uint8_t *in, const LaneFilter *lanes) {
    if (!lanes->filter.low)
        narrower.resize_lanes(out, in, lanes);
    else if (lanes->filter.pairs == 2)
        resize_lanes_as(out, in, lanes, 2);
    else if (lanes->filter.pairs == 3)
        resize_lanes_as(out, in, lanes, 3);
    else
        resize_lanes_as(out, in, lanes, lanes->filter.pairs);
}

static ALWAYS_INLINE void resize_column_as(uint8_t *out, const int16_t *const *rows, int count,
                                           const Filter *filter, int y, bool exact) {
    const Filter f = *filter;
    int bits = exact ? FILTER_BITS : FILTER_BITS - FILTER_LOW_BITS + FILTER_KEPT_BITS;
    for (int next = 0; next < count; next += 64) {
        int x = (int)min64(next, count - 64); // the last step overlaps the one before
        __m512i high[4] = {0}, low[4] = {0};
        for (ptrdiff_t pair = 0; pair < f.pairs; pair++) {
            ptrdiff_t at = (pair * f.pitch + y) * 2;
            for (ptrdiff_t i = 0; i < 4; i++) {
                __m512i upper = _mm512_loadu_si512(rows[2 * pair] + x + i / 2 * 32),
                        lower = _mm512_loadu_si512(rows[2 * pair + 1] + x + i / 2 * 32);
                __m512i taps =
                    i % 2 ? _mm512_unpackhi_epi16(upper, lower) : _mm512_unpacklo_epi16(upper, lower);
                high[i] = add_products(high[i], taps, broadcast32(f.high + at));
                if (exact)
                    low[i] = add_products(low[i], taps, broadcast32(f.low + at));
            }
        }
        for (int i = 0; i < 4; i++)
            high[i] = round_sum(high[i], low[i], exact, bits);
        _mm512_storeu_si512(out + x, in_order(_mm512_packus_epi16(_mm512_packs_epi32(high[0], high[1]),
                                                                  _mm512_packs_epi32(high[2], high[3]))));
    }
}

static void resize_column(uint8_t *out, const int16_t *const *rows, int count, const Filter *filter, int y) {
    if (count < 64)
        narrower.resize_column(out, rows, count, filter, y);
    else if (filter->low)
        resize_column_as(out, rows, count, filter, y, true);
    else
        resize_column_as(out, rows, count, filter, y, false);
}

static ALWAYS_INLINE __m512i interleave(__m512i a, __m512i b, int width, bool upper) {
    if (width == 1)
        return upper ? _mm512_unpackhi_epi8(a, b) : _mm512_unpacklo_epi8(a, b);
    if (width == 2)
        return upper ? _mm512_unpackhi_epi16(a, b) : _mm512_unpacklo_epi16(a, b);
    return upper ? _mm512_unpackhi_epi32(a, b) : _mm512_unpacklo_epi32(a, b);
}

// Each lane holds a square, which log2(side) perfect shuffles transpose.
static ALWAYS_INLINE void transpose(const Transpose *job, int width) {
    const Transpose t = *job;
    const ptrdiff_t side = WINDOW_BYTES / width;
    if (t.rows < 4 * side) {
        narrower.transpose[width / 2](job);
        return;
    }
    for (ptrdiff_t next = 0; next < t.rows; next += 4 * side) {
        ptrdiff_t first = min64(next, t.rows - 4 * side);
        for (const Window *window = t.windows; window < t.windows + t.window_count; window++) {
            __m512i lines[WINDOW_BYTES], mixed[WINDOW_BYTES];
            for (ptrdiff_t i = 0; i < side; i++) {
                __m128i lanes[4];
                for (ptrdiff_t lane = 0; lane < 4; lane++)
                    lanes[lane] = LOAD128(t.in + window->source + (first + lane * side + i) * t.row_stride);
                lines[i] = join_lanes(lanes);
            }
#pragma GCC unroll 4
            for (int done = 1; done < side; done *= 2) {
                for (int i = 0; i < side; i++)
                    mixed[i] = interleave(lines[i / 2], lines[i / 2 + side / 2], width, i % 2);
                for (int i = 0; i < side; i++)
                    lines[i] = mixed[i];
            }
            for (int i = 0; i < side; i++)
                _mm512_storeu_si512(t.out + window->targets[i] + first * width, lines[i]);
        }
    }
}

static void transpose_x8(const Transpose *job) {
    transpose(job, 1);
}

static void transpose_x16(const Transpose *job) {
    transpose(job, 2);
}

static void transpose_x32(const Transpose *job) {
    transpose(job, 4);
}

static inline __m512i normalized(const Normalize *job, int64_t i) {
    __m512 pixels = _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(LOAD128(job->in + i)));
    return _mm512_castps_si512(_mm512_mul_ps(_mm512_sub_ps(pixels, _mm512_loadu_ps(job->mean + i)),
                                             _mm512_loadu_ps(job->scale + i)));
}

static inline __m512i upper_halves(__m512i first, __m512i second) {
    static const uint16_t odd[32] = {1,  3,  5,  7,  9,  11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31,
                                     33, 35, 37, 39, 41, 43, 45, 47, 49, 51, 53, 55, 57, 59, 61, 63};
    return _mm512_permutex2var_epi16(first, _mm512_loadu_si512(odd), second);
}

static ALWAYS_INLINE void normalize(const Normalize *job, int width) {
    const Normalize n = *job;
    const __m512i half = _mm512_set1_epi32(0x8000);
    int64_t i = 0, count = n.bypass_cache && (uintptr_t)n.out % 64 != 0 ? 0 : n.count;
    for (uint8_t *out = n.out; i + 64 / width <= count; i += 64 / width, out += 64) {
        __m512i result = normalized(&n, i);
        if (width == 2)
            result =
                upper_halves(_mm512_add_epi32(result, half), _mm512_add_epi32(normalized(&n, i + 16), half));
        if (n.bypass_cache)
            _mm512_stream_si512((void *)out, result);
        else
            _mm512_storeu_si512(out, result);
    }
    Normalize rest = normalize_rest(job, i, width);
    if (rest.count > 0)
        (width == 2 ? narrower.normalize_to_bfloat16 : narrower.normalize_to_float32)(&rest);
}

static void normalize_to_float32(const Normalize *job) {
    normalize(job, 4);
}

static void normalize_to_bfloat16(const Normalize *job) {
    normalize(job, 2);
}

static void normalize_cycles(const Normalize *job) {
    enum { VECTORS = NORMALIZE_CYCLE / 16 };
    const Normalize n = *job;
    __m512 mean[VECTORS], scale[VECTORS];
    for (ptrdiff_t i = 0; i < VECTORS; i++) {
        mean[i] = _mm512_loadu_ps(n.mean + 16 * i);
        scale[i] = _mm512_loadu_ps(n.scale + 16 * i);
    }
    int64_t done = 0, count = n.bypass_cache && (uintptr_t)n.out % 64 != 0 ? 0 : n.count;
    for (uint8_t *out = n.out; done + 2 * NORMALIZE_CYCLE <= count; done += 2 * NORMALIZE_CYCLE) {
        __m512i rounded[2 * VECTORS];
        for (ptrdiff_t i = 0; i < 2 * VECTORS; i++) {
            __m512 values = _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(LOAD128(n.in + done + 16 * i)));
            values = _mm512_mul_ps(_mm512_sub_ps(values, mean[i % VECTORS]), scale[i % VECTORS]);
            rounded[i] = _mm512_add_epi32(_mm512_castps_si512(values), _mm512_set1_epi32(0x8000));
        }
        for (ptrdiff_t i = 0; i < VECTORS; i++, out += 64) {
            __m512i result = upper_halves(rounded[2 * i], rounded[2 * i + 1]);
            if (n.bypass_cache)
                _mm512_stream_si512((void *)out, result);
            else
                _mm512_storeu_si512(out, result);
        }
    }
    if (done < n.count)
        narrower.normalize_cycles(&(Normalize){(uint16_t *)n.out + done, n.in + done, n.mean, n.scale,
                                               n.count - done, n.bypass_cache});
}

// AVX512-BF16 has an instruction for this, but it flushes subnormals.
static inline __m512i round_to_even(const float *in) {
    __m512i bits = _mm512_loadu_si512(in);
    __m512i odd = _mm512_and_si512(_mm512_srli_epi32(bits, 16), _mm512_set1_epi32(1));
    __m512i magnitude = _mm512_and_si512(bits, _mm512_set1_epi32(INT32_MAX));
    return _mm512_mask_mov_epi32(_mm512_add_epi32(bits, _mm512_add_epi32(odd, _mm512_set1_epi32(0x7FFF))),
                                 _mm512_cmpgt_epi32_mask(magnitude, _mm512_set1_epi32(0x7F800000)),
                                 _mm512_set1_epi32(0x7FC00000));
}

static void to_bfloat16(uint16_t *out, const float *in, int64_t count) {
    int64_t i = 0;
    for (; i + 32 <= count; i += 32)
        _mm512_storeu_si512(out + i, upper_halves(round_to_even(in + i), round_to_even(in + i + 16)));
    narrower.to_bfloat16(out + i, in + i, count - i);
}

void kernels_add_avx512(Kernels *table) {
    narrower = *table;
    table->resize_row = resize_row;
    table->resize_lanes = resize_lanes;
    table->resize_column = resize_column;
    table->transpose[0] = transpose_x8;
    table->transpose[1] = transpose_x16;
    table->transpose[2] = transpose_x32;
    table->normalize_to_float32 = normalize_to_float32;
    table->normalize_to_bfloat16 = normalize_to_bfloat16;
    table->normalize_cycles = normalize_cycles;
    table->to_bfloat16 = to_bfloat16;
}
