#include <immintrin.h>

#include "transforms/kernels/huffman_lanes.h"
#include "transforms/kernels/jpeg.h"

#define LOAD256(address) _mm256_loadu_si256((const __m256i *)(address))

static __attribute__((target("bmi,bmi2,movbe"))) void huffman_lanes(const HuffmanScan *scan,
                                                                    HuffmanLane *const *lanes, int count) {
    lanes_run_any(scan, lanes, count);
}

static ALWAYS_INLINE __m256i pair_of(int first, int second) {
    return _mm256_set1_epi32((int32_t)((uint16_t)first | (uint32_t)second << 16));
}

static ALWAYS_INLINE __m256i weigh(const __m256i *pairs, int output, int pair) {
    return _mm256_madd_epi16(pairs[pair],
                             pair_of(idct_weights[output][2 * pair], idct_weights[output][2 * pair + 1]));
}

// Each input holds two coefficients of eight lines, and each result two outputs of them:
// [first, lines 0-3; second, lines 0-3 | first, lines 4-7; second, lines 4-7].
static ALWAYS_INLINE void transform(__m256i *out, const __m256i *pairs, int shift, int offset) {
    __m256i rounding = _mm256_set1_epi32((1 << (shift - 1)) + (offset << shift)), outputs[BLOCK_SIDE];
    __m256i sum = _mm256_add_epi32(weigh(pairs, 0, 0), rounding),
            difference = _mm256_add_epi32(weigh(pairs, 1, 0), rounding), outer = weigh(pairs, 0, 1),
            inner = weigh(pairs, 1, 1);
    __m256i evens[] = {_mm256_add_epi32(sum, outer), _mm256_add_epi32(difference, inner),
                       _mm256_sub_epi32(difference, inner), _mm256_sub_epi32(sum, outer)};
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) {
        __m256i odd = _mm256_add_epi32(weigh(pairs, i, 2), weigh(pairs, i, 3));
        outputs[i] = _mm256_srai_epi32(_mm256_add_epi32(evens[i], odd), shift);
        outputs[7 - i] = _mm256_srai_epi32(_mm256_sub_epi32(evens[i], odd), shift);
    }
#pragma GCC unroll 4
    for (ptrdiff_t i = 0; i < 4; i++)
        out[i] = _mm256_packs_epi32(outputs[2 * i], outputs[2 * i + 1]);
}

#define PICK_PAIRS(a, b, picks) \
    _mm256_castps_si256(_mm256_shuffle_ps(_mm256_castsi256_ps(a), _mm256_castsi256_ps(b), picks))

static ALWAYS_INLINE void store_two_rows(uint8_t *out, ptrdiff_t stride, __m128i rows) {
    _mm_storel_epi64((__m128i *)out, rows);
    _mm_storeh_pi((__m64 *)(out + stride), _mm_castsi128_ps(rows));
}

static bool idct(const Idct *given) {
    const Idct job = *given;
    const __m256i transpose =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15));
    __m256i beyond = _mm256_setzero_si256();
    for (int64_t i = 0; i < job.count; i++) {
        const int16_t *block = job.blocks + i * job.block_step;
        __m256i pairs[4], rows[4], columns[4];
#pragma GCC unroll 4
        for (ptrdiff_t j = 0; j < 4; j++)
            pairs[j] = _mm256_mullo_epi16(LOAD256(block + 16 * j), LOAD256(job.quantizers + 16 * j));
        transform(rows, pairs, IDCT_FIRST_SHIFT, 0);
#pragma GCC unroll 4
        for (int j = 0; j < 4; j++)
            beyond = _mm256_or_si256(beyond, _mm256_add_epi16(rows[j], _mm256_set1_epi16(IDCT_LIMIT)));
        // The columns are already in pairs, so only whole pairs move.
        __m256i top[] = {PICK_PAIRS(rows[0], rows[1], 0x88), PICK_PAIRS(rows[0], rows[1], 0xDD)},
                bottom[] = {PICK_PAIRS(rows[2], rows[3], 0x88), PICK_PAIRS(rows[2], rows[3], 0xDD)};
#pragma GCC unroll 2
        for (int j = 0; j < 2; j++) {
            pairs[j] = _mm256_inserti128_si256(top[j], _mm256_castsi256_si128(bottom[j]), 1);
            pairs[2 + j] = _mm256_permute2x128_si256(top[j], bottom[j], 0x31);
        }
        transform(columns, pairs, IDCT_SECOND_SHIFT, 128);
        __m256i left = _mm256_shuffle_epi8(_mm256_packus_epi16(columns[0], columns[1]), transpose),
                right = _mm256_shuffle_epi8(_mm256_packus_epi16(columns[2], columns[3]), transpose),
                upper = _mm256_unpacklo_epi32(left, right), lower = _mm256_unpackhi_epi32(left, right);
        uint8_t *out = job.out + i * job.out_step;
        store_two_rows(out, job.stride, _mm256_castsi256_si128(upper));
        store_two_rows(out + 2 * job.stride, job.stride, _mm256_castsi256_si128(lower));
        store_two_rows(out + 4 * job.stride, job.stride, _mm256_extracti128_si256(upper, 1));
        store_two_rows(out + 6 * job.stride, job.stride, _mm256_extracti128_si256(lower, 1));
    }
    return _mm256_testz_si256(beyond, _mm256_set1_epi16(INT16_MIN));
}

// 32 samples, as the 16 even and the 16 odd ones.
typedef struct {
    __m256i at[2];
} Samples;

static ALWAYS_INLINE Samples split(const uint8_t *row) {
    __m256i bytes = LOAD256(row);
    return (Samples){{_mm256_and_si256(bytes, _mm256_set1_epi16(0xFF)), _mm256_srli_epi16(bytes, 8)}};
}

static ALWAYS_INLINE __m256i widen(const uint8_t *row) {
    return _mm256_cvtepu8_epi16(_mm_loadu_si128((const __m128i *)row));
}

static ALWAYS_INLINE __m256i triple(__m256i values) {
    return _mm256_add_epi16(values, _mm256_add_epi16(values, values));
}

// Less 128.
static ALWAYS_INLINE Samples load_chroma(const YccRow *job, int channel, int64_t x, bool upsamples) {
    const uint8_t *near = job->chroma[channel], *far = job->further[channel];
    Samples samples;
    if (!upsamples) {
        samples = split(near + x);
        for (int odd = 0; odd < 2; odd++)
            samples.at[odd] = _mm256_sub_epi16(samples.at[odd], _mm256_set1_epi16(128));
        return samples;
    }
    __m256i sums[3];
    for (int i = 0; i < 3; i++)
        sums[i] = _mm256_add_epi16(triple(widen(near + x / 2 + i - 1)), widen(far + x / 2 + i - 1));
    for (ptrdiff_t odd = 0; odd < 2; odd++) {
        __m256i other =
            _mm256_add_epi16(sums[2 * odd], _mm256_set1_epi16((int16_t)(job->rounding[odd] - 128 * 16)));
        samples.at[odd] = _mm256_srai_epi16(_mm256_add_epi16(triple(sums[1]), other), 4);
    }
    return samples;
}

static ALWAYS_INLINE __m256i add_chroma(__m256i luma, __m256i chroma, int16_t weight) {
    return _mm256_add_epi16(_mm256_add_epi16(luma, chroma),
                            _mm256_mulhrs_epi16(chroma, _mm256_set1_epi16(weight)));
}

static ALWAYS_INLINE __m256i green_share(__m256i pairs) {
    __m256i sum = _mm256_madd_epi16(pairs, pair_of(CB_TO_GREEN, CR_TO_GREEN));
    return _mm256_srai_epi32(_mm256_add_epi32(sum, _mm256_set1_epi32(1 << 14)), 15);
}

// Where byte `i` of a lane's RGB comes from, if it is of that channel. A channel's 16 pixels lie as the 8
// even and then the 8 odd ones. The three thirds of the output use different bytes of one shuffle.
#define SOURCE(pixel) ((pixel) / 2 + (pixel) % 2 * 8)
#define PICK(i, channel) SOURCE(((i) + ((channel) - (i) + 48) % 3 * 16) / 3)
#define PICKS(c)                                                                                          \
    _mm256_broadcastsi128_si256(_mm_setr_epi8(PICK(0, c), PICK(1, c), PICK(2, c), PICK(3, c), PICK(4, c), \
                                              PICK(5, c), PICK(6, c), PICK(7, c), PICK(8, c), PICK(9, c), \
                                              PICK(10, c), PICK(11, c), PICK(12, c), PICK(13, c),         \
                                              PICK(14, c), PICK(15, c)))

// Takes bytes 0, 3, 6... from the first, 1, 4, 7... from the second and the rest from the third.
static ALWAYS_INLINE __m256i weave(__m256i first, __m256i second, __m256i third) {
    __m256i ones = _mm256_broadcastsi128_si256(
                _mm_setr_epi8(0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0)),
            twos = _mm256_broadcastsi128_si256(
                _mm_setr_epi8(0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0));
    return _mm256_blendv_epi8(_mm256_blendv_epi8(first, second, ones), third, twos);
}

static ALWAYS_INLINE void convert(const YccRow *given, bool upsamples) {
    const YccRow job = *given;
    for (int64_t x = 0; x < job.count; x += 32) {
        Samples luma = split(job.luma + x), cb = load_chroma(&job, 0, x, upsamples),
                cr = load_chroma(&job, 1, x, upsamples), reds, greens, blues;
        for (int odd = 0; odd < 2; odd++) {
            reds.at[odd] = add_chroma(luma.at[odd], cr.at[odd], CR_TO_RED);
            blues.at[odd] = add_chroma(luma.at[odd], cb.at[odd], CB_TO_BLUE);
            greens.at[odd] = _mm256_add_epi16(
                luma.at[odd], _mm256_packs_epi32(green_share(_mm256_unpacklo_epi16(cb.at[odd], cr.at[odd])),
                                                 green_share(_mm256_unpackhi_epi16(cb.at[odd], cr.at[odd]))));
        }
        __m256i red = _mm256_shuffle_epi8(_mm256_packus_epi16(reds.at[0], reds.at[1]), PICKS(0)),
                green = _mm256_shuffle_epi8(_mm256_packus_epi16(greens.at[0], greens.at[1]), PICKS(1)),
                blue = _mm256_shuffle_epi8(_mm256_packus_epi16(blues.at[0], blues.at[1]), PICKS(2));
        __m256i thirds[] = {weave(red, green, blue), weave(green, blue, red), weave(blue, red, green)};
        __m128i *out = (__m128i *)(job.out + 3 * x);
        for (int i = 0; i < 3; i++)
            _mm_storeu_si128(out + i, _mm256_castsi256_si128(thirds[i]));
        for (int i = 0; x + 16 < job.count && i < 3; i++)
            _mm_storeu_si128(out + 3 + i, _mm256_extracti128_si256(thirds[i], 1));
    }
}

static void ycc_to_rgb(const YccRow *job) {
    if (job->further[0])
        convert(job, true);
    else
        convert(job, false);
}

void jpeg_kernels_add_avx2(JpegKernels *table) {
    // Every real CPU with AVX2 has these and MOVBE too, but a virtual one may hide them.
    if (__builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2"))
        table->huffman_lanes = huffman_lanes;
    table->idct = idct;
    table->ycc_to_rgb = ycc_to_rgb;
}
