#include "transforms/codecs/jpeg/scan.h"

enum {
    // libjpeg upsamples anything narrower in another way.
    NARROWEST_UPSAMPLED = 5,
    NARROWEST_MARKED = 3 * SEEK_STRIP,
};

static bool is_plain_baseline(const struct jpeg_decompress_struct *jpeg) {
    return !jpeg->progressive_mode && !jpeg->arith_code && jpeg->data_precision == 8 &&
           jpeg->comps_in_scan == jpeg->num_components &&
           jpeg->jpeg_color_space == (jpeg->num_components == 1 ? JCS_GRAYSCALE : JCS_YCbCr) &&
           jpeg->Ss == 0 && jpeg->Se == DCTSIZE2 - 1 && jpeg->Ah == 0 && jpeg->Al == 0;
}

static bool is_usable(const struct jpeg_decompress_struct *jpeg, int number) {
    const jpeg_component_info *part = &jpeg->comp_info[number];
    int widest = number == 0 && jpeg->num_components > 1 ? 2 : 1;
    return jpeg->cur_comp_info[number] == part && part->h_samp_factor <= widest &&
           part->v_samp_factor <= part->h_samp_factor && part->quant_tbl_no < NUM_QUANT_TBLS &&
           jpeg->quant_tbl_ptrs[part->quant_tbl_no] && part->dc_tbl_no < NUM_HUFF_TBLS &&
           jpeg->dc_huff_tbl_ptrs[part->dc_tbl_no] && part->ac_tbl_no < NUM_HUFF_TBLS &&
           jpeg->ac_huff_tbl_ptrs[part->ac_tbl_no];
}

bool scan_open(Scan *scan, const struct jpeg_decompress_struct *jpeg, Bytes file) {
    Bytes coded = {jpeg->src->next_input_byte, jpeg->src->bytes_in_buffer};
    // At the file's end, libjpeg goes on in a buffer of its own.
    if (!is_plain_baseline(jpeg) || coded.size <= 2 || file.size >= 1 << (SEEK_POSITION_BITS - 3))
        return false;
    for (int i = 0; i < jpeg->num_components; i++)
        if (!is_usable(jpeg, i))
            return false;
    *scan = (Scan){.jpeg = jpeg,
                   .coded = coded,
                   .has_end = file.data[file.size - 2] == 0xFF && file.data[file.size - 1] == JPEG_EOI,
                   .sampling = {jpeg->max_v_samp_factor, jpeg->max_h_samp_factor},
                   .mcus = {ceil_div(jpeg->image_height, (int64_t)jpeg->max_v_samp_factor * BLOCK_SIDE),
                            ceil_div(jpeg->image_width, (int64_t)jpeg->max_h_samp_factor * BLOCK_SIDE)},
                   .restart_interval = jpeg->restart_interval};
    scan->block_count = scan_luma_blocks(scan) + jpeg->num_components - 1;
    scan->mcu_step = (int64_t)mcu_slots(scan->block_count) * BLOCK_AREA;
    return scan->sampling[1] == 1 || jpeg->image_width >= NARROWEST_UPSAMPLED;
}

int64_t scan_mark_count(const Scan *scan) {
    bool helps = scan->has_end && !scan->restart_interval && scan->jpeg->image_width >= NARROWEST_MARKED;
    return helps ? scan->mcus[0] * scan_strips(scan) : 0;
}

static bool build_tables(Scan *scan, Scratch *scratch, Error *error) {
    HuffmanTable *built[2][NUM_HUFF_TBLS] = {0};
    const HuffmanTable *tables[2][SCAN_MAX_BLOCKS];
    for (int block = 0; block < scan->block_count; block++) {
        const jpeg_component_info *part = &scan->jpeg->comp_info[scan_component_of(scan, block)];
        for (int is_dc = 0; is_dc < 2; is_dc++) {
            int number = is_dc ? part->dc_tbl_no : part->ac_tbl_no;
            const JHUFF_TBL *given =
                (is_dc ? scan->jpeg->dc_huff_tbl_ptrs : scan->jpeg->ac_huff_tbl_ptrs)[number];
            HuffmanTable **table = &built[is_dc][number];
            if (!*table &&
                !((*table = scratch_alloc(scratch, sizeof **table, error)) &&
                  huffman_build(*table, given->bits + 1, given->huffval, is_dc, scan->block_count)))
                return false;
            tables[is_dc][block] = *table;
        }
    }
    scan->codes = scratch_alloc(scratch, sizeof *scan->codes, error);
    if (scan->codes)
        huffman_scan_init(scan->codes, tables[true], tables[false], scan->block_count);
    return scan->codes != NULL;
}

// Stops at the first marker that is not the next restart. Bytes that no marker follows are left out, so a
// file that was cut off runs short.
static void unstuff(Scan *scan, uint8_t *data, int64_t most_intervals) {
    const uint8_t *in = scan->coded.data, *last = in + scan->coded.size - 1;
    uint8_t *out = data;
    scan->starts[0] = 0;
    scan->interval_count = 1;
    for (const uint8_t *found; in < last && (found = memchr(in, 0xFF, last - in)); in = found + 2) {
        out = mempcpy(out, in, found - in + (found[1] == 0));
        if (found[1] == 0)
            continue;
        if (scan->interval_count == most_intervals || found[1] != JPEG_RST0 + (scan->interval_count - 1) % 8)
            break;
        scan->starts[scan->interval_count++] = (uint32_t)(out - data) * 8;
    }
    scan->starts[scan->interval_count] = (uint32_t)(out - data) * 8;
    memset(out, 0, HUFFMAN_OVERRUN_BYTES);
}

bool scan_prepare(Scan *scan, Scratch *scratch, Error *error) {
    // A marker takes two bytes, which bounds the list by the file's size too.
    int64_t size = (int64_t)scan->coded.size,
            intervals = scan->restart_interval
                            ? min64(ceil_div(scan->mcus[0] * scan->mcus[1], scan->restart_interval), size / 2)
                            : 1;
    uint8_t *data = build_tables(scan, scratch, error)
                        ? scratch_alloc(scratch, size + HUFFMAN_OVERRUN_BYTES, error)
                        : NULL;
    scan->starts =
        data ? scratch_alloc(scratch, (intervals + 1) * (int64_t)sizeof *scan->starts, error) : NULL;
    if (!scan->starts)
        return false;
    unstuff(scan, data, intervals);
    scan->codes->data = data;
    return true;
}
