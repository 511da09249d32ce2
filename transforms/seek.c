// Which JPEGs can be entered, and the excerpt for a crop.
//
// Each row of the excerpt begins with a made-up MCU, which is cropped away. Its DC differences set the
// predictors that the row's first real MCU expects, and its AC codes pad it so that the real bits fall in
// their bytes as they do in the file. So a row is copied whole, and nothing is decoded twice.
#include <stdlib.h>
#include <string.h>

#include "transforms/huffman.h"
#include "transforms/seek.h"

enum {
    NARROWEST_IMAGE = 3 * SEEK_STRIP,
    DC_LENGTHS = SEEK_DC_BITS + 1, // a difference of two predictors has 0 to 11 bits
    MOST_HEADER_BYTES = 64,
    MOST_MADE_UP_BYTES = 2 * (SEEK_MOST_BLOCKS * 6 + 7 * 4 + 2),
    // libjpeg takes its slow path within this distance of the end.
    TRAILING_BYTES = SEEK_MOST_BLOCKS * 512 + 64,
};

// The codes that a made-up block needs. A length of 0 says that one is missing.
typedef struct {
    HuffmanCode dc[DC_LENGTHS], end_of_block;
    HuffmanCode odd; // takes an odd number of bits with its value, and fits seven times into a block
    int missing_count;
} Vocabulary;

static int full_length(HuffmanCode code) {
    return code.length + huffman_value_length(code.symbol);
}

static bool learn_ac(Vocabulary *words, const HuffmanCodes *codes) {
    for (const HuffmanCode *code = codes->at; code < codes->at + codes->count; code++) {
        if (code->symbol == HUFFMAN_END_OF_BLOCK)
            words->end_of_block = *code;
        else if (!words->odd.length && full_length(*code) % 2 && huffman_value_length(code->symbol) &&
                 code->symbol >> 4 < 8)
            words->odd = *code;
    }
    return words->end_of_block.length > 0;
}

static bool learn_dc(Vocabulary *words, const HuffmanCodes *codes) {
    words->missing_count = DC_LENGTHS;
    for (const HuffmanCode *code = codes->at; code < codes->at + codes->count; code++) {
        if (code->symbol >= DC_LENGTHS || words->dc[code->symbol].length)
            return false;
        words->dc[code->symbol] = *code;
        words->missing_count--;
    }
    return words->missing_count <= codes->spare;
}

static bool learn(Vocabulary *words, const struct jpeg_decompress_struct *jpeg, int component) {
    const jpeg_component_info *info = &jpeg->comp_info[component];
    HuffmanCodes codes;
    *words = (Vocabulary){0};
    return info->dc_tbl_no < NUM_HUFF_TBLS && info->ac_tbl_no < NUM_HUFF_TBLS &&
           huffman_list(jpeg->dc_huff_tbl_ptrs[info->dc_tbl_no], &codes) && learn_dc(words, &codes) &&
           huffman_list(jpeg->ac_huff_tbl_ptrs[info->ac_tbl_no], &codes) && learn_ac(words, &codes) &&
           (component > 0 || words->odd.length > 0);
}

bool seek_open(SeekScan *scan, struct jpeg_decompress_struct *jpeg, Bytes file) {
    if (jpeg->progressive_mode || jpeg->arith_code || jpeg->restart_interval || jpeg->data_precision != 8 ||
        jpeg->num_components > SEEK_COMPONENTS || jpeg->comps_in_scan != jpeg->num_components ||
        jpeg->image_width < NARROWEST_IMAGE || jpeg->image_width > JPEG_MAX_DIMENSION - SEEK_STRIP ||
        file.size >= 1 << (SEEK_PLACE_BITS - 3) || jpeg->src->bytes_in_buffer <= 2)
        return false;
    *scan = (SeekScan){
        jpeg, file, (int64_t)(file.size - jpeg->src->bytes_in_buffer),
        .mcu_size = {(int64_t)jpeg->max_v_samp_factor * DCTSIZE, (int64_t)jpeg->max_h_samp_factor * DCTSIZE}};
    scan->rows = ceil_div(jpeg->image_height, scan->mcu_size[0]);
    scan->columns = ceil_div(jpeg->image_width, scan->mcu_size[1]);
    scan->strips = ceil_div(jpeg->image_width, SEEK_STRIP);
    for (int i = 0; i < jpeg->num_components; i++) {
        const jpeg_component_info *component = &jpeg->comp_info[i];
        Vocabulary words;
        if (jpeg->cur_comp_info[i] != component || !learn(&words, jpeg, i))
            return false;
        for (int block = 0; block < component->h_samp_factor * component->v_samp_factor; block++)
            scan->components[scan->block_count++] = i;
    }
    return true;
}

// An optimized table lacks the lengths that its own image never needs. New longest codes leave the others
// as they are.
static void complete_dc_table(struct jpeg_decompress_struct *jpeg, int component, Vocabulary *words) {
    JHUFF_TBL *table = jpeg->dc_huff_tbl_ptrs[jpeg->comp_info[component].dc_tbl_no];
    learn(words, jpeg, component);
    if (words->missing_count == 0)
        return;
    for (int length = 0, count = DC_LENGTHS - words->missing_count; length < DC_LENGTHS; length++)
        if (!words->dc[length].length)
            table->huffval[count++] = length;
    table->bits[HUFFMAN_LONGEST] += words->missing_count;
    learn(words, jpeg, component);
}

typedef struct {
    uint8_t *next;
    uint32_t bits; // the last `count` are not yet written
    int count;
} BitWriter;

static void put_bits(BitWriter *writer, uint32_t bits, int count) {
    writer->bits = writer->bits << count | (bits & ((1U << count) - 1));
    for (writer->count += count; writer->count >= 8;) {
        uint8_t byte = *writer->next++ = writer->bits >> (writer->count -= 8);
        if (byte == 0xFF)
            *writer->next++ = 0;
    }
}

static void put_code(BitWriter *writer, HuffmanCode code, uint32_t value) {
    put_bits(writer, code.bits, code.length);
    put_bits(writer, value, huffman_value_length(code.symbol));
}

static void put_made_up_mcu(BitWriter *writer, const SeekScan *scan, const Vocabulary *words, SeekMark before,
                            SeekMark wanted) {
    HuffmanCode codes[SEEK_MOST_BLOCKS];
    int differences[SEEK_MOST_BLOCKS], phase = writer->count;
    for (int block = 0; block < scan->block_count; block++) {
        int component = scan->components[block];
        bool is_first = block == 0 || component != scan->components[block - 1];
        int difference = is_first ? seek_predictor(wanted, component) - seek_predictor(before, component) : 0;
        codes[block] = words[component].dc[difference ? 32 - __builtin_clz(abs(difference)) : 0];
        differences[block] = difference - (difference < 0);
        phase += full_length(codes[block]) + words[component].end_of_block.length;
    }
    for (int block = 0; block < scan->block_count; block++) {
        put_code(writer, codes[block], differences[block]);
        for (; phase % 8 != seek_place(wanted) % 8; phase += full_length(words->odd))
            put_code(writer, words->odd, 0);
        put_code(writer, words[scan->components[block]].end_of_block, 0);
    }
}

// The writer is as far into its byte as `first` is.
static void put_range(BitWriter *writer, const uint8_t *file, int64_t first, int64_t end) {
    const uint8_t *in = file + first / 8, *last = file + end / 8;
    if (in < last) {
        put_bits(writer, *in, (int)(8 - first % 8));
        in += *in == 0xFF ? 2 : 1;
        writer->next = mempcpy(writer->next, in, max64(last - in, 0));
        first = 0;
    }
    put_bits(writer, *last >> (8 - end % 8), (int)(end % 8 - first % 8));
}

static uint8_t *put_bytes(uint8_t *out, Bytes bytes) {
    return mempcpy(out, bytes.data, bytes.size);
}

#define BYTES(...) ((Bytes){(const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__})})

// libjpeg keeps the tables from the file's own header.
static uint8_t *put_header(uint8_t *out, const struct jpeg_decompress_struct *jpeg, int64_t height,
                           int64_t width) {
    enum { START_OF_IMAGE = 0xD8, START_OF_FRAME = 0xC1, START_OF_SCAN = 0xDA };
    int count = jpeg->num_components;
    const jpeg_component_info *parts = jpeg->comp_info;
    out = put_bytes(out, BYTES(0xFF, START_OF_IMAGE, 0xFF, START_OF_FRAME, 0, 8 + 3 * count, 8, height >> 8,
                               height, width >> 8, width, count));
    for (int i = 0; i < count; i++)
        out = put_bytes(
            out, BYTES(i + 1, parts[i].h_samp_factor << 4 | parts[i].v_samp_factor, parts[i].quant_tbl_no));
    out = put_bytes(out, BYTES(0xFF, START_OF_SCAN, 0, 6 + 2 * count, count));
    for (int i = 0; i < count; i++)
        out = put_bytes(out, BYTES(i + 1, parts[i].dc_tbl_no << 4 | parts[i].ac_tbl_no));
    return put_bytes(out, BYTES(0, DCTSIZE2 - 1, 0));
}

static bool measure(const SeekScan *scan, const SeekMark *marks, const Region *part, int64_t *size,
                    Error *error) {
    *size = MOST_HEADER_BYTES + TRAILING_BYTES;
    for (int64_t row = 0; row < part->count[0]; row++, marks += scan->strips) {
        int64_t first = seek_place(marks[0]), end = seek_place(marks[part->count[1]]);
        if (first > end || end / 8 >= (int64_t)scan->file.size)
            return FAIL(error, ERROR_IO, "an image has changed since it was put in the seek cache");
        *size += (end - first) / 8 + MOST_MADE_UP_BYTES;
    }
    return true;
}

bool seek_enter(const SeekScan *scan, const SeekMark *marks, const Region *part, Scratch *scratch,
                Error *error) {
    struct jpeg_decompress_struct *jpeg = scan->jpeg;
    marks += part->first[0] * scan->strips + part->first[1];
    int64_t size;
    uint8_t *excerpt = measure(scan, marks, part, &size, error) ? scratch_alloc(scratch, size, error) : NULL;
    if (!excerpt)
        return false;
    Vocabulary words[SEEK_COMPONENTS];
    for (int i = 0; i < jpeg->num_components; i++)
        complete_dc_table(jpeg, i, &words[i]);
    SeekMark before = 0;
    for (int i = 0; i < SEEK_COMPONENTS; i++)
        before |= (SeekMark)SEEK_DC_BIAS << (SEEK_PLACE_BITS + i * SEEK_DC_BITS);
    int64_t height = min64(part->count[0] * scan->mcu_size[0],
                           jpeg->image_height - part->first[0] * scan->mcu_size[0]),
            width = min64(part->count[1] * SEEK_STRIP, jpeg->image_width - part->first[1] * SEEK_STRIP);
    BitWriter writer = {put_header(excerpt, jpeg, height, scan->mcu_size[1] + width)};
    for (int64_t row = 0; row < part->count[0]; row++, marks += scan->strips) {
        put_made_up_mcu(&writer, scan, words, before, marks[0]);
        before = marks[part->count[1]];
        put_range(&writer, scan->file.data, seek_place(marks[0]), seek_place(before));
    }
    put_bits(&writer, 0, 7);
    memset(writer.next, 0, TRAILING_BYTES);

    J_COLOR_SPACE color_space = jpeg->jpeg_color_space; // which markers that are left out may have decided
    jpeg_abort_decompress(jpeg);
    jpeg_mem_src(jpeg, excerpt, writer.next + TRAILING_BYTES - excerpt);
    jpeg_read_header(jpeg, TRUE);
    jpeg->jpeg_color_space = color_space;
    return true;
}
