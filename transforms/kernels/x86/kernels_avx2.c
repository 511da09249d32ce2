#include <immintrin.h>
#include <string.h>

#include "transforms/kernels/kernels.h"

#define LOAD128(address) _mm_loadu_si128((const __m128i *)(address))
#define LOAD256(address) _mm256_loadu_si256((const __m256i *)(address))
#define BOTH_LANES(...) _mm256_broadcastsi128_si256(_mm_setr_epi8(__VA_ARGS__))

static inline __m256i load_lanes(const void *low, const void *high) {
    return _mm256_inserti128_si256(_mm256_castsi128_si256(LOAD128(low)), LOAD128(high), 1);
}

static inline __m256i broadcast64(const void *address) {
    int64_t value;
    memcpy(&value, address, sizeof value);
    return _mm256_set1_epi64x(value);
}

static inline __m256i broadcast32(const void *address) {
    int32_t value;
    memcpy(&value, address, sizeof value);
    return _mm256_set1_epi32(value);
}

static inline __m256i add_products(__m256i sum, __m256i taps, __m256i weights) {
    return _mm256_add_epi32(sum, _mm256_madd_epi16(taps, weights));
}

static inline __m256i round_sum(__m256i high, __m256i low, bool exact, int bits) {
    __m256i sum = exact ? _mm256_add_epi32(_mm256_slli_epi32(high, FILTER_LOW_BITS), low) : high;
    return _mm256_srai_epi32(_mm256_add_epi32(sum, _mm256_set1_epi32(1 << (bits - 1))), bits);
}

// Four pixels at a time: half 0 sums pixels 0 and 2, half 1 sums pixels 1 and 3.
static ALWAYS_INLINE void resize_row_as(int16_t *out, const uint8_t *in, const Filter *filter, int pairs,
                                        bool exact) {
    const __m256i taps_of[2] = {BOTH_LANES(0, -1, 3, -1, 1, -1, 4, -1, 2, -1, 5, -1, -1, -1, -1, -1),
                                BOTH_LANES(8, -1, 11, -1, 9, -1, 12, -1, 10, -1, 13, -1, -1, -1, -1, -1)};
    const __m256i weights_of[2] = {_mm256_setr_m128i(_mm_set1_epi32(0x03020100), _mm_set1_epi32(0x0B0A0908)),
                                   _mm256_setr_m128i(_mm_set1_epi32(0x07060504), _mm_set1_epi32(0x0F0E0D0C))};
    const __m256i drop_fourth = BOTH_LANES(0, 1, 2, 3, 4, 5, 8, 9, 10, 11, 12, 13, -1, -1, -1, -1);
    const Filter f = *filter;
    int bits = exact ? FILTER_BITS : FILTER_BITS - FILTER_LOW_BITS - FILTER_KEPT_BITS;
    for (ptrdiff_t x = 0; x < f.count; x += 4) {
        __m256i high[2] = {0}, low[2] = {0};
        for (ptrdiff_t pair = 0; pair < pairs; pair++) {
            __m256i pixels[4];
            for (int i = 0; i < 4; i++)
                pixels[i] = broadcast64(in + (f.first[x + i] + 2 * pair) * 3);
            __m256i bytes = _mm256_blend_epi32(_mm256_blend_epi32(pixels[0], pixels[1], 0x0C),
                                               _mm256_blend_epi32(pixels[2], pixels[3], 0xC0), 0xF0);
            ptrdiff_t at = (pair * f.pitch + x) * 2;
            for (int half = 0; half < 2; half++) {
                __m256i taps = _mm256_shuffle_epi8(bytes, taps_of[half]);
                __m256i weights = _mm256_broadcastsi128_si256(LOAD128(f.high + at));
                high[half] = add_products(high[half], taps, _mm256_shuffle_epi8(weights, weights_of[half]));
                if (exact) {
                    weights = _mm256_broadcastsi128_si256(LOAD128(f.low + at));
                    low[half] = add_products(low[half], taps, _mm256_shuffle_epi8(weights, weights_of[half]));
                }
            }
        }
        __m256i sums = _mm256_packs_epi32(round_sum(high[0], low[0], exact, bits),
                                          round_sum(high[1], low[1], exact, bits));
        if (exact)
            sums = _mm256_min_epi16(_mm256_max_epi16(sums, _mm256_setzero_si256()), _mm256_set1_epi16(255));
        sums = _mm256_shuffle_epi8(sums, drop_fourth);
        _mm256_storeu2_m128i((__m128i *)(out + x * 3 + 6), (__m128i *)(out + x * 3), sums);
    }
}

static void resize_row(int16_t *out, const uint8_t *in, const Filter *filter) {
    if (filter->low)
        resize_row_as(out, in, filter, filter->pairs, true);
    else if (filter->pairs == 1)
        resize_row_as(out, in, filter, 1, false);
    else
        resize_row_as(out, in, filter, filter->pairs, false);
}

static ALWAYS_INLINE void resize_lanes_as(int16_t *out, const uint8_t *in, const LaneFilter *lanes, int pairs,
                                          bool exact) {
    const LaneFilter l = *lanes;
    int bits = exact ? FILTER_BITS : FILTER_BITS - FILTER_LOW_BITS - FILTER_KEPT_BITS;
    const int32_t *first = l.filter.first;
    for (ptrdiff_t x = 0; x < l.filter.count; x += 16, first += 4) {
        __m256i high[2] = {0}, low[2] = {0};
        for (ptrdiff_t pair = 0; pair < pairs; pair++) {
            const uint8_t *row = in + pair * l.pair_stride;
            for (ptrdiff_t half = 0; half < 2; half++) {
                ptrdiff_t at = (pair * l.filter.pitch + x + 8 * half) * 2;
                __m256i taps =
                    _mm256_shuffle_epi8(load_lanes(row + first[2 * half], row + first[2 * half + 1]),
                                        LOAD256(l.picks + 4 * (x + 8 * half)));
                high[half] = add_products(high[half], taps, LOAD256(l.filter.high + at));
                if (exact)
                    low[half] = add_products(low[half], taps, LOAD256(l.filter.low + at));
            }
        }
        __m256i sums = _mm256_packs_epi32(round_sum(high[0], low[0], exact, bits),
                                          round_sum(high[1], low[1], exact, bits));
        if (exact)
            sums = _mm256_min_epi16(_mm256_max_epi16(sums, _mm256_setzero_si256()), _mm256_set1_epi16(255));
        _mm256_storeu_si256((__m256i *)(out + x), _mm256_permute4x64_epi64(sums, 0xD8));
    }
}

static void resize_lanes(int16_t *out, const uint8_t *in, const LaneFilter *lanes) {
    int pairs = lanes->filter.pairs;
    if (!lanes->filter.low && pairs == 1)
        resize_lanes_as(out, in, lanes, 1, false);
    else if (!lanes->filter.low)
        resize_lanes_as(out, in, lanes, pairs, false);
    else if (pairs == 2)
        resize_lanes_as(out, in, lanes, 2, true);
    else if (pairs == 3) // bicubic, shrinking a little
        resize_lanes_as(out, in, lanes, 3, true);
    else
        resize_lanes_as(out, in, lanes, pairs, true);
}

static ALWAYS_INLINE void resize_column_as(uint8_t *out, const int16_t *const *rows, int count,
                                           const Filter *filter, int y, bool exact) {
    const Filter f = *filter;
    int bits = exact ? FILTER_BITS : FILTER_BITS - FILTER_LOW_BITS + FILTER_KEPT_BITS;
    for (int next = 0; next < count; next += 32) {
        int x = (int)min64(next, count - 32); // the last step overlaps the one before
        __m256i high[4] = {0}, low[4] = {0};
        for (ptrdiff_t pair = 0; pair < f.pairs; pair++) {
            ptrdiff_t at = (pair * f.pitch + y) * 2;
            for (ptrdiff_t i = 0; i < 4; i++) {
                __m256i upper = LOAD256(rows[2 * pair] + x + i / 2 * 16),
                        lower = LOAD256(rows[2 * pair + 1] + x + i / 2 * 16);
                __m256i taps =
                    i % 2 ? _mm256_unpackhi_epi16(upper, lower) : _mm256_unpacklo_epi16(upper, lower);
                high[i] = add_products(high[i], taps, broadcast32(f.high + at));
                if (exact)
                    low[i] = add_products(low[i], taps, broadcast32(f.low + at));
            }
        }
        for (int i = 0; i < 4; i++)
            high[i] = round_sum(high[i], low[i], exact, bits);
        __m256i bytes =
            _mm256_packus_epi16(_mm256_packs_epi32(high[0], high[1]), _mm256_packs_epi32(high[2], high[3]));
        _mm256_storeu_si256((__m256i *)(out + x), _mm256_permute4x64_epi64(bytes, 0xD8));
    }
}

static void resize_column(uint8_t *out, const int16_t *const *rows, int count, const Filter *filter, int y) {
    if (count < 32)
        kernels_plain.resize_column(out, rows, count, filter, y);
    else if (filter->low)
        resize_column_as(out, rows, count, filter, y, true);
    else
        resize_column_as(out, rows, count, filter, y, false);
}

static ALWAYS_INLINE __m256i interleave(__m256i a, __m256i b, int width, bool upper) {
    if (width == 1)
        return upper ? _mm256_unpackhi_epi8(a, b) : _mm256_unpacklo_epi8(a, b);
    if (width == 2)
        return upper ? _mm256_unpackhi_epi16(a, b) : _mm256_unpacklo_epi16(a, b);
    return upper ? _mm256_unpackhi_epi32(a, b) : _mm256_unpacklo_epi32(a, b);
}

// Each lane holds a square, which log2(side) perfect shuffles transpose.
static ALWAYS_INLINE void transpose(const Transpose *job, int width) {
    const Transpose t = *job;
    const ptrdiff_t side = WINDOW_BYTES / width;
    if (t.rows < side) {
        kernels_plain.transpose[width / 2](job);
        return;
    }
    for (ptrdiff_t next = 0; next < t.rows; next += 2 * side) {
        ptrdiff_t second = min64(next + side, t.rows - side), first = max64(second - side, 0);
        for (const Window *window = t.windows; window < t.windows + t.window_count; window++) {
            const uint8_t *in = t.in + window->source;
            __m256i lines[WINDOW_BYTES], mixed[WINDOW_BYTES];
            for (ptrdiff_t i = 0; i < side; i++)
                lines[i] = load_lanes(in + (first + i) * t.row_stride, in + (second + i) * t.row_stride);
#pragma GCC unroll 4
            for (int done = 1; done < side; done *= 2) {
                for (int i = 0; i < side; i++)
                    mixed[i] = interleave(lines[i / 2], lines[i / 2 + side / 2], width, i % 2);
                for (int i = 0; i < side; i++)
                    lines[i] = mixed[i];
            }
            for (int i = 0; i < side; i++) {
                uint8_t *line = t.out + window->targets[i];
                if (second == first + side)
                    _mm256_storeu_si256((__m256i *)(line + first * width), lines[i]);
                else
                    _mm256_storeu2_m128i((__m128i *)(line + second * width), (__m128i *)line, lines[i]);
            }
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

// Short runs are bound by their stores, so two share one.
static void copy_runs(uint8_t *out, const uint8_t *in, const int32_t *offsets, int64_t count, int64_t size) {
    int64_t done = 0;
    if (size <= 8) {
        __m128i places = _mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
        __m128i in_second = _mm_cmpgt_epi8(places, _mm_set1_epi8((char)(size - 1)));
        __m128i close_gap = _mm_add_epi8(places, _mm_and_si128(in_second, _mm_set1_epi8((char)(8 - size))));
#pragma GCC unroll 4
        for (; done + 2 <= count; done += 2, out += 2 * size) {
            __m128i first = _mm_loadl_epi64((const __m128i *)(in + offsets[done]));
            __m128i both =
                _mm_blend_epi32(first, _mm256_castsi256_si128(broadcast64(in + offsets[done + 1])), 0xC);
            _mm_storeu_si128((__m128i *)out, _mm_shuffle_epi8(both, close_gap));
        }
    }
    kernels_plain.copy_runs(out, in, offsets + done, count - done, size);
}

enum { TWO_PIXELS = 6 }; // the run that SpaceToDepth makes of RGB bytes

// Returns how many runs of each row are done. It leaves at least one, since it stores beyond its own.
static int64_t interleave_two_rows(const Interleave *job) {
    const Interleave j = *job;
    const uint8_t *upper = j.in + j.rows[0], *lower = j.in + j.rows[1];
    const __m256i of_upper = _mm256_setr_epi8(0, 1, 2, 3, 4, 5, -1, -1, -1, -1, -1, -1, 6, 7, 8, 9, 10, 11,
                                              -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1),
                  of_lower = _mm256_setr_epi8(-1, -1, -1, -1, -1, -1, 0, 1, 2, 3, 4, 5, -1, -1, -1, -1, -1,
                                              -1, 6, 7, 8, 9, 10, 11, -1, -1, -1, -1, -1, -1, -1, -1);
    int64_t done = (j.count - 1) / 2 * 2;
#pragma GCC unroll 4
    for (int64_t at = 0; at < done * TWO_PIXELS; at += 2 * TWO_PIXELS)
        _mm256_storeu_si256(
            (__m256i *)(j.out + 2 * at),
            _mm256_or_si256(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(LOAD128(upper + at)), of_upper),
                            _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(LOAD128(lower + at)), of_lower)));
    return done;
}

// Four rows at a time give two stretches of 24 bytes. Unless `exact`, they spill into the next rows' place.
static ALWAYS_INLINE void interleave_four_rows(const Interleave *job, int64_t row, int64_t count,
                                               bool exact) {
    const __m256i close_runs[2] = {BOTH_LANES(0, 1, 2, 3, 4, 5, 8, 9, 10, 11, 12, 13, -1, -1, -1, -1),
                                   BOTH_LANES(2, 3, 4, 5, 6, 7, 10, 11, 12, 13, 14, 15, -1, -1, -1, -1)};
    const __m256i close_lanes = _mm256_setr_epi32(0, 1, 2, 4, 5, 6, 7, 7);
    const uint8_t *in[4];
    for (int i = 0; i < 4; i++)
        in[i] = job->in + job->rows[row + i];
    uint8_t *out = job->out + row * TWO_PIXELS;
    int64_t stride = job->row_count * TWO_PIXELS;
    for (int64_t at = 0; at < count * TWO_PIXELS; at += 2 * TWO_PIXELS) {
        __m256 even = _mm256_castsi256_ps(load_lanes(in[0] + at, in[2] + at)),
               odd = _mm256_castsi256_ps(load_lanes(in[1] + at, in[3] + at));
        for (int i = 0; i < 2; i++, out += stride) {
            __m256 spaced = i ? _mm256_shuffle_ps(even, odd, 0x99) : _mm256_shuffle_ps(even, odd, 0x44);
            __m256i runs = _mm256_shuffle_epi8(_mm256_castps_si256(spaced), close_runs[i]);
            runs = _mm256_permutevar8x32_epi32(runs, close_lanes);
            if (exact) {
                _mm_storeu_si128((__m128i *)out, _mm256_castsi256_si128(runs));
                _mm_storel_epi64((__m128i *)(out + 16), _mm256_extracti128_si256(runs, 1));
            } else {
                _mm256_storeu_si256((__m256i *)out, runs);
            }
        }
    }
}

// One vector for each run of up to 32 bytes. It too leaves the last run of each row.
static int64_t interleave_long_runs(const Interleave *job) {
    const Interleave j = *job;
    uint8_t *out = j.out;
    for (int64_t at = 0; at < (j.count - 1) * j.size; at += j.size) {
        for (int64_t row = 0; row < j.row_count; row += 2, out += 2 * j.size) {
            _mm256_storeu_si256((__m256i *)out, LOAD256(j.in + j.rows[row] + at));
            _mm256_storeu_si256((__m256i *)(out + j.size), LOAD256(j.in + j.rows[row + 1] + at));
        }
    }
    return j.count - 1;
}

static void interleave_rows(const Interleave *job) {
    int64_t done = 0;
    if (job->size == TWO_PIXELS && job->row_count == 2) {
        done = interleave_two_rows(job);
    } else if (job->size == TWO_PIXELS && job->row_count % 4 == 0) {
        done = job->count / 2 * 2;
        for (int64_t row = 0; row < job->row_count - 4; row += 4)
            interleave_four_rows(job, row, done, false);
        interleave_four_rows(job, job->row_count - 4, done, true);
    } else if (job->size > 16 && job->size <= 32 && job->row_count % 2 == 0) {
        done = interleave_long_runs(job);
    }
    Interleave rest = interleave_rest(job, done);
    kernels_plain.interleave(&rest);
}

static ALWAYS_INLINE void pick_every(uint8_t *out, const uint8_t *in, int64_t count, int stride, int width) {
    uint8_t masks[PICK_MAX_STRIDE][16];
    kernels_pick_masks(masks, stride, width);
    int64_t size = count * width, done = 0;
    for (; done + 16 < size; done += 32) {
        __m256i picked = _mm256_setzero_si256();
        for (ptrdiff_t i = 0; i < stride; i++) {
            __m256i bytes = load_lanes(in + done * stride + i * 16, in + (done + 16) * stride + i * 16);
            picked = _mm256_or_si256(
                picked, _mm256_shuffle_epi8(bytes, _mm256_broadcastsi128_si256(LOAD128(masks[i]))));
        }
        _mm256_storeu_si256((__m256i *)(out + done), picked);
    }
    if (done < size)
        kernels_plain.pick(out + done, in + done * stride, (size - done) / width, stride, width);
}

static void pick(uint8_t *out, const uint8_t *in, int64_t count, int64_t stride, int width) {
    if (stride == 2)
        pick_every(out, in, count, 2, width);
    else if (stride == 3)
        pick_every(out, in, count, 3, width);
    else if (stride == 4)
        pick_every(out, in, count, 4, width);
    else
        kernels_plain.pick(out, in, count, stride, width);
}

static inline __m256i normalized(const Normalize *job, int64_t i) {
    __m256 pixels = _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)(job->in + i))));
    pixels = _mm256_sub_ps(pixels, _mm256_loadu_ps(job->mean + i));
    return _mm256_castps_si256(_mm256_mul_ps(pixels, _mm256_loadu_ps(job->scale + i)));
}

static inline __m256i upper_halves(__m256i first, __m256i second) {
    return _mm256_permute4x64_epi64(
        _mm256_packus_epi32(_mm256_srli_epi32(first, 16), _mm256_srli_epi32(second, 16)), 0xD8);
}

static ALWAYS_INLINE void normalize(const Normalize *job, int width) {
    const Normalize n = *job;
    const __m256i half = _mm256_set1_epi32(0x8000);
    bool bypass = n.bypass_cache && (uintptr_t)n.out % 32 == 0;
    int64_t i = 0;
    __m256i *out = n.out;
    const int64_t whole = n.count - n.count % (32 / width);
#pragma GCC unroll 4
    for (; i < whole; i += 32 / width, out++) {
        __m256i result = normalized(&n, i);
        if (width == 2)
            result =
                upper_halves(_mm256_add_epi32(result, half), _mm256_add_epi32(normalized(&n, i + 8), half));
        if (bypass)
            _mm256_stream_si256(out, result);
        else
            _mm256_storeu_si256(out, result);
    }
    Normalize rest = normalize_rest(job, i, width);
    if (rest.count > 0)
        (width == 2 ? kernels_plain.normalize_to_bfloat16 : kernels_plain.normalize_to_float32)(&rest);
}

static void normalize_to_float32(const Normalize *job) {
    normalize(job, 4);
}

static void normalize_to_bfloat16(const Normalize *job) {
    normalize(job, 2);
}

// The even and the odd ones of 16 constants.
static inline void split_constants(__m256 halves[2], const float *constants) {
    __m256 first = _mm256_loadu2_m128(constants + 8, constants),
           second = _mm256_loadu2_m128(constants + 12, constants + 4);
    halves[0] = _mm256_shuffle_ps(first, second, 0x88);
    halves[1] = _mm256_shuffle_ps(first, second, 0xDD);
}

// Even and odd elements are computed apart, so nothing has to cross between lanes.
static ALWAYS_INLINE void normalize_cycles_as(const Normalize *job, bool bypass) {
    enum { VECTORS = NORMALIZE_CYCLE / 16 };
    const Normalize n = *job;
    const __m256i even =
                      _mm256_or_si256(_mm256_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14), _mm256_set1_epi32(-256)),
                  picks[2] = {even, _mm256_add_epi32(even, _mm256_set1_epi32(1))};
    __m256 mean[VECTORS][2], scale[VECTORS][2];
    for (ptrdiff_t i = 0; i < VECTORS; i++) {
        split_constants(mean[i], n.mean + 16 * i);
        split_constants(scale[i], n.scale + 16 * i);
    }
    int64_t done = 0;
    for (__m256i *out = n.out; done + NORMALIZE_CYCLE <= n.count; done += NORMALIZE_CYCLE) {
        for (ptrdiff_t i = 0; i < VECTORS; i++, out++) {
            __m256i bytes = _mm256_broadcastsi128_si256(LOAD128(n.in + done + 16 * i)), rounded[2];
            for (int half = 0; half < 2; half++) {
                __m256 values = _mm256_cvtepi32_ps(_mm256_shuffle_epi8(bytes, picks[half]));
                values = _mm256_mul_ps(_mm256_sub_ps(values, mean[i][half]), scale[i][half]);
                rounded[half] = _mm256_add_epi32(_mm256_castps_si256(values), _mm256_set1_epi32(0x8000));
            }
            __m256i result = _mm256_blend_epi16(_mm256_srli_epi32(rounded[0], 16), rounded[1], 0xAA);
            if (bypass)
                _mm256_stream_si256(out, result);
            else
                _mm256_storeu_si256(out, result);
        }
    }
    normalize_each_cycle(job, done, normalize_to_bfloat16);
}

static void normalize_cycles(const Normalize *job) {
    if (job->bypass_cache && (uintptr_t)job->out % 32 == 0)
        normalize_cycles_as(job, true);
    else
        normalize_cycles_as(job, false);
}

static inline __m256i round_to_even(const float *in) {
    __m256 values = _mm256_loadu_ps(in);
    __m256i bits = _mm256_castps_si256(values);
    __m256i odd = _mm256_and_si256(_mm256_srli_epi32(bits, 16), _mm256_set1_epi32(1));
    return _mm256_blendv_epi8(_mm256_add_epi32(bits, _mm256_add_epi32(odd, _mm256_set1_epi32(0x7FFF))),
                              _mm256_set1_epi32(0x7FC00000),
                              _mm256_castps_si256(_mm256_cmp_ps(values, values, _CMP_UNORD_Q)));
}

static void to_bfloat16(uint16_t *out, const float *in, int64_t count) {
    int64_t i = 0;
    for (; i + 16 <= count; i += 16)
        _mm256_storeu_si256((__m256i *)(out + i),
                            upper_halves(round_to_even(in + i), round_to_even(in + i + 8)));
    kernels_plain.to_bfloat16(out + i, in + i, count - i);
}

static void copy_out(uint8_t *out, const uint8_t *in, size_t size) {
    size_t done = min64((int64_t)(-(uintptr_t)out % 32), (int64_t)size);
    if (done > 0)
        memcpy(out, in, done);
    for (; done + 32 <= size; done += 32)
        _mm256_stream_si256((__m256i *)(out + done), LOAD256(in + done));
    if (done < size)
        memcpy(out + done, in + done, size - done);
}

// Each lane holds four RGB pixels, and gives their weighted sum for each channel.
static inline __m256i warp_lines(__m256i pixels, const int16_t *weights) {
    const __m256i left = BOTH_LANES(0, -1, 3, -1, 1, -1, 4, -1, 2, -1, 5, -1, -1, -1, -1, -1),
                  right = BOTH_LANES(6, -1, 9, -1, 7, -1, 10, -1, 8, -1, 11, -1, -1, -1, -1, -1);
    __m256i sum = _mm256_madd_epi16(_mm256_shuffle_epi8(pixels, left), broadcast32(weights));
    sum = add_products(sum, _mm256_shuffle_epi8(pixels, right), broadcast32(weights + 2));
    return _mm256_srai_epi32(sum, WARP_WEIGHT_BITS - WARP_KEPT_BITS);
}

static void warp_row(const WarpRow *job) {
    const __m256i pair_of_lane = _mm256_setr_m128i(_mm_set1_epi32(0x03020100), _mm_set1_epi32(0x07060504));
    for (WarpRow row = *job; row.count > 0; row.count--, row.x += row.step_x, row.y += row.step_y) {
        const int16_t *across = warp_weights(&row, row.x);
        const uint8_t *corner = warp_first_tap(&row);
        __m256i even = warp_lines(load_lanes(corner, corner + 2 * row.stride), across),
                odd = warp_lines(load_lanes(corner + row.stride, corner + 3 * row.stride), across),
                down = _mm256_shuffle_epi8(broadcast64(warp_weights(&row, row.y)), pair_of_lane),
                halves = _mm256_madd_epi16(_mm256_blend_epi16(even, _mm256_slli_epi32(odd, 16), 0xAA), down);
        __m128i sum = _mm_add_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1));
        sum = _mm_srai_epi32(sum, WARP_WEIGHT_BITS + WARP_KEPT_BITS);
        sum = _mm_packs_epi32(sum, sum);
        int32_t pixel = _mm_cvtsi128_si32(_mm_packus_epi16(sum, sum));
        memcpy(row.out, &pixel, 3);
        row.out += 3;
    }
}

static void fence(void) {
    _mm_sfence();
}

void kernels_add_avx2(Kernels *table) {
    table->resize_row = resize_row;
    table->resize_lanes = resize_lanes;
    table->resize_column = resize_column;
    table->warp_row = warp_row;
    table->transpose[0] = transpose_x8;
    table->transpose[1] = transpose_x16;
    table->transpose[2] = transpose_x32;
    table->copy_runs = copy_runs;
    table->interleave = interleave_rows;
    table->pick = pick;
    table->normalize_to_float32 = normalize_to_float32;
    table->normalize_to_bfloat16 = normalize_to_bfloat16;
    table->normalize_cycles = normalize_cycles;
    table->to_bfloat16 = to_bfloat16;
    table->copy_out = copy_out;
    table->fence = fence;
}
