// Finds the marks. It only skips the AC codes, several at a time, so it is far cheaper than decoding them.
#include <endian.h>
#include <string.h>

#include "transforms/huffman.h"
#include "transforms/seek.h"

enum {
    WINDOW_BITS = 11,
    SHORT_BITS = 9,
    // More than one MCU's codes can take.
    OVERRUN_BYTES = SEEK_MOST_BLOCKS * DCTSIZE2 * 4 + 16,
    // Added to the place in a block, which cannot reach it otherwise.
    BLOCK_ENDED = 1 << 12,
};

// What a run of AC codes does: the low byte counts its bits and those of its values, and the rest its
// coefficients. Runs that follow each other add up.
typedef uint32_t Leap;

typedef struct {
    HuffmanCodes codes;
    int first_long;
    uint16_t short_codes[1 << SHORT_BITS]; // by the next bits: the symbol and the length, or 0
} Lookup;

typedef struct {
    Lookup dc, ac;
    Leap leaps[2 << WINDOW_BITS]; // for the next w bits, from index 2^w on
} Tables;

static void fill_lookup(Lookup *lookup, const JHUFF_TBL *table) {
    const HuffmanCode *code = lookup->codes.at;
    huffman_list(table, &lookup->codes);
    memset(lookup->short_codes, 0, sizeof lookup->short_codes);
    for (; code < lookup->codes.at + lookup->codes.count && code->length <= SHORT_BITS; code++) {
        int unread = SHORT_BITS - code->length;
        for (int i = 0; i < 1 << unread; i++)
            lookup->short_codes[(code->bits << unread) + i] = code->symbol << 8 | code->length;
    }
    lookup->first_long = (int)(code - lookup->codes.at);
}

static inline unsigned coefficients_of(int symbol) {
    return huffman_value_length(symbol) || symbol == HUFFMAN_SIXTEEN_ZEROS ? (symbol >> 4) + 1 : BLOCK_ENDED;
}

// A window's leap is its first code's, and then that of the narrower window which is left.
static void fill_leaps(Leap *leaps, const HuffmanCodes *codes) {
    for (int width = 1; width <= WINDOW_BITS; width++) {
        Leap *out = leaps + (1 << width), *end = leaps + (2 << width);
        for (const HuffmanCode *code = codes->at; code < codes->at + codes->count && code->length <= width;
             code++) {
            int length = code->length + huffman_value_length(code->symbol),
                count = 1 << (width - code->length);
            Leap own = coefficients_of(code->symbol) << 8 | length;
            if (length >= width || coefficients_of(code->symbol) == BLOCK_ENDED) {
                for (int i = 0; i < count; i++)
                    out[i] = own;
            } else {
                int rest = 1 << (width - length);
                for (int value = 0; value < count; value += rest)
                    for (int i = 0; i < rest; i++)
                        out[value + i] = own + leaps[rest + i];
            }
            out += count;
        }
        // No whole code fits these. In the widest window, a leap that is too far says so.
        while (out < end)
            *out++ = width == WINDOW_BITS ? DCTSIZE2 << 8 : 0;
    }
}

// Reads bytes that are no longer stuffed.
typedef struct {
    const uint8_t *next;
    uint64_t bits; // from the top; at least 25 are valid after any one code and value
    unsigned count;
} BitReader;

static ALWAYS_INLINE void refill(BitReader *reader) {
    uint64_t more;
    memcpy(&more, reader->next, sizeof more);
    reader->bits |= be64toh(more) >> reader->count;
    reader->next += (63 - reader->count) / 8;
    reader->count |= 56;
}

static ALWAYS_INLINE void skip(BitReader *reader, unsigned count) {
    reader->bits <<= count & 63;
    reader->count -= count;
}

static int find_long_code(const Lookup *lookup, uint64_t bits) {
    const HuffmanCodes *codes = &lookup->codes;
    for (const HuffmanCode *code = codes->at + lookup->first_long; code < codes->at + codes->count; code++)
        if (bits >> (64 - code->length) == code->bits)
            return code->symbol << 8 | code->length;
    return 0;
}

// -1 if no code matches.
static ALWAYS_INLINE int read_symbol(BitReader *reader, const Lookup *lookup) {
    int found = lookup->short_codes[reader->bits >> (64 - SHORT_BITS)];
    refill(reader);
    if (!found && !(found = find_long_code(lookup, reader->bits)))
        return -1;
    skip(reader, found & 0xFF);
    return found >> 8;
}

static ALWAYS_INLINE bool walk_block(BitReader *reader, const Tables *tables, int *predictor) {
    int length = read_symbol(reader, &tables->dc);
    if (length < 0)
        return false;
    int value = (int)(reader->bits >> 1 >> (63 - length));
    *predictor += value - ((int64_t)reader->bits < 0 ? 0 : (1 << length) - 1);
    skip(reader, length);
    for (unsigned place = 1; place < DCTSIZE2;) {
        Leap leap = tables->leaps[(1 << WINDOW_BITS) + (reader->bits >> (64 - WINDOW_BITS))];
        refill(reader);
        // A block also ends at its last coefficient, so near there the codes are taken one at a time.
        if (__builtin_expect((place + (leap >> 8)) % BLOCK_ENDED < DCTSIZE2, true)) {
            skip(reader, leap & 0xFF);
            place += leap >> 8;
            continue;
        }
        int symbol = read_symbol(reader, &tables->ac);
        if (symbol < 0)
            return false;
        skip(reader, huffman_value_length(symbol));
        place += coefficients_of(symbol);
    }
    return true;
}

// Drops the zero after each 0xFF, up to the first marker. Returns the size.
static int64_t unstuff(uint8_t *out, const uint8_t *in, const uint8_t *end) {
    const uint8_t *start = out;
    for (const uint8_t *found; (found = memchr(in, 0xFF, end - 1 - in)); in = found + 2) {
        out = mempcpy(out, in, found - in + (found[1] == 0));
        if (found[1] != 0)
            break;
    }
    memset(out, 0, OVERRUN_BYTES);
    return out - start;
}

// Turns the marks' places among the unstuffed bits into places in the file.
static void restuff(const SeekScan *scan, SeekMark *marks, int64_t count) {
    const uint8_t *start = scan->file.data + scan->start, *end = scan->file.data + scan->file.size,
                  *stuffed = memchr(start, 0xFF, end - start);
    int64_t zeros = 0;
    for (SeekMark *mark = marks; mark < marks + count; mark++) {
        for (; stuffed < start + seek_place(*mark) / 8 + zeros; zeros++)
            stuffed = memchr(stuffed + 2, 0xFF, end - stuffed - 2);
        *mark += (scan->start + zeros) * 8;
    }
}

static bool note(SeekMark *mark, int64_t place, const int *predictors) {
    unsigned all = 0;
    *mark = place;
    for (int i = 0; i < SEEK_COMPONENTS; i++) {
        all |= (unsigned)(predictors[i] + SEEK_DC_BIAS);
        *mark |= (SeekMark)(predictors[i] + SEEK_DC_BIAS) << (SEEK_PLACE_BITS + i * SEEK_DC_BITS);
    }
    return all < 1 << SEEK_DC_BITS;
}

static bool walk(const SeekScan *scan, int64_t rows, SeekMark *marks, const Tables *const *tables,
                 Bytes plain) {
    BitReader reader = {plain.data};
    int predictors[SEEK_COMPONENTS] = {0};
    int64_t in_strip = SEEK_STRIP / scan->mcu_size[1];
    refill(&reader);
    note(marks++, 0, predictors);
    for (int64_t strip = 0, left = 0; strip < rows * scan->strips; strip++) {
        int64_t place = 0;
        left = left > 0 ? left : scan->columns;
        for (int64_t mcus = min64(in_strip, left); mcus > 0; mcus--, left--) {
            for (const int *part = scan->components; part < scan->components + scan->block_count; part++)
                if (!walk_block(&reader, tables[*part], &predictors[*part]))
                    return false;
            place = (reader.next - plain.data) * 8 - reader.count;
            if (place > (int64_t)plain.size * 8)
                return false;
        }
        if (!note(marks++, place, predictors))
            return false;
    }
    return true;
}

static bool share_tables(const jpeg_component_info *a, const jpeg_component_info *b) {
    return a->dc_tbl_no == b->dc_tbl_no && a->ac_tbl_no == b->ac_tbl_no;
}

bool seek_walk(const SeekScan *scan, int64_t rows, SeekMark *marks, Scratch *scratch, Error *error) {
    const struct jpeg_decompress_struct *jpeg = scan->jpeg;
    const Tables *tables[SEEK_COMPONENTS];
    for (int i = 0; i < jpeg->num_components; i++) {
        const jpeg_component_info *component = &jpeg->comp_info[i];
        if (i > 0 && share_tables(component, component - 1)) {
            tables[i] = tables[i - 1];
            continue;
        }
        Tables *own = scratch_alloc(scratch, sizeof *own, error);
        if (!own)
            return false;
        fill_lookup(&own->dc, jpeg->dc_huff_tbl_ptrs[component->dc_tbl_no]);
        fill_lookup(&own->ac, jpeg->ac_huff_tbl_ptrs[component->ac_tbl_no]);
        fill_leaps(own->leaps, &own->ac.codes);
        tables[i] = own;
    }
    uint8_t *plain = scratch_alloc(scratch, (int64_t)scan->file.size - scan->start + OVERRUN_BYTES, error);
    if (!plain)
        return false;
    size_t size = unstuff(plain, scan->file.data + scan->start, scan->file.data + scan->file.size);
    if (!walk(scan, rows, marks, tables, (Bytes){plain, size}))
        return FAIL_SAMPLE(error, "the JPEG cannot be marked");
    restuff(scan, marks, seek_mark_count(scan, rows));
    return true;
}
