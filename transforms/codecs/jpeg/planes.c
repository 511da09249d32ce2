#include "transforms/codecs/jpeg/planes.h"

enum {
    // A pixel's chroma comes from samples up to this many pixels away.
    CHROMA_REACH = 2,
    // An RGB row goes this far above its components, where the rows are no longer needed.
    RGB_ROWS_ABOVE = 3,
    GAP = 16, // before a row of chroma, for the sample that repeats its edge
};

static void find_mcus(Planes *planes, int halvings) {
    const Scan *scan = planes->scan;
    int64_t sizes[2] = {scan->jpeg->image_height, scan->jpeg->image_width};
    for (int axis = 0; axis < 2; axis++) {
        int64_t size = planes->mcu_size[axis] = scan->sampling[axis] * BLOCK_SIDE >> halvings,
                reach = planes->upsamples[axis] ? CHROMA_REACH : 0,
                first = max64(planes->region.first[axis] - reach, 0) / size,
                end = ceil_div(planes->region.first[axis] + planes->region.count[axis] + reach, size);
        planes->mcus.first[axis] = first;
        planes->mcus.count[axis] = min64(end, scan->mcus[axis]) - first;
        planes->last_chroma[axis] = ceil_div(sizes[axis], 2 << halvings) - 1 - first * size / 2;
    }
}

static void order_quantizers(Plane *plane, const JQUANT_TBL *table) {
    for (int row = 0; row < BLOCK_SIDE; row++)
        for (int column = 0; column < BLOCK_SIDE; column++)
            plane->quantizers[block_index(row, column)] = (int16_t)table->quantval[row * BLOCK_SIDE + column];
}

bool planes_create(Planes *planes, const Scan *scan, int halvings, const Region *region, Scratch *scratch,
                   Error *error) {
    // When it shrinks 4:2:0, libjpeg shrinks the chroma less instead of upsampling it.
    bool keeps_chroma = halvings > 0 && scan->sampling[0] == 2;
    planes->scan = scan;
    planes->region = *region;
    for (int axis = 0; axis < 2; axis++)
        planes->upsamples[axis] = scan->sampling[axis] == 2 && !keeps_chroma;
    // It repeats the chroma, instead of blending it, where there is too little.
    if (planes->upsamples[1] && (halvings == 3 || ceil_div(scan->jpeg->image_width, 2 << halvings) <= 2))
        return false;
    find_mcus(planes, halvings);
    int64_t height = planes->mcus.count[0] * planes->mcu_size[0],
            width = planes->mcus.count[1] * planes->mcu_size[1],
            stride = round_up(3 * width + KERNEL_SLACK, CACHE_LINE);
    planes->rgb = scratch_alloc(scratch, (height + RGB_ROWS_ABOVE + 1) * stride, error);
    if (!planes->rgb)
        return false;
    for (int i = 0; i < scan->jpeg->num_components; i++) {
        Plane *plane = &planes->at[i];
        plane->data = planes->rgb + (RGB_ROWS_ABOVE + 1) * stride + i * (width + GAP);
        plane->stride = i > 0 && planes->upsamples[0] ? 2 * stride : stride;
        plane->side = BLOCK_SIDE >> (halvings - (i > 0 && keeps_chroma));
        order_quantizers(plane, scan->jpeg->quant_tbl_ptrs[scan->jpeg->comp_info[i].quant_tbl_no]);
    }
    return true;
}

// `row` and `column` count MCUs from the planes' corner.
static bool add_run(const Planes *planes, const int16_t *blocks, int64_t row, int64_t column, int64_t count) {
    const Scan *scan = planes->scan;
    for (int block = 0; block < scan->block_count; block++) {
        int component = scan_component_of(scan, block);
        const Plane *plane = &planes->at[component];
        int64_t tall = component ? 1 : scan->sampling[0], wide = component ? 1 : scan->sampling[1],
                y = (row * tall + (component ? 0 : block / wide)) * plane->side,
                x = (column * wide + block % wide) * plane->side;
        Idct job = {.out = plane->data + y * plane->stride + x,
                    .stride = plane->stride,
                    .out_step = wide * plane->side,
                    .blocks = blocks + (ptrdiff_t)block * BLOCK_AREA,
                    .quantizers = plane->quantizers,
                    .block_step = scan->mcu_step,
                    .count = count};
        if (!(plane->side == BLOCK_SIDE ? kernels.jpeg.idct(&job) : jpeg_idct_reduced(&job, plane->side)))
            return false;
    }
    return true;
}

bool planes_add(const Planes *planes, const int16_t *blocks, int64_t first, int64_t count) {
    const Region *wanted = &planes->mcus;
    int64_t columns = planes->scan->mcus[1], end = first + count;
    for (int64_t row = max64(first / columns, wanted->first[0]);
         row * columns < end && row < wanted->first[0] + wanted->count[0]; row++) {
        int64_t corner = row * columns + wanted->first[1], from = max64(first, corner),
                to = min64(end, corner + wanted->count[1]);
        if (from < to && !add_run(planes, blocks + (from - first) * planes->scan->mcu_step,
                                  row - wanted->first[0], from - corner, to - from))
            return false;
    }
    return true;
}

static const uint8_t *chroma_row(const Planes *planes, int channel, int64_t y) {
    const Plane *plane = &planes->at[1 + channel];
    return plane->data + (planes->upsamples[0] ? clamp64(y, 0, planes->last_chroma[0]) : y) * plane->stride;
}

// This matters at the image's edges. At the planes' other edges, no pixel of the region looks.
static void repeat_edges(const Planes *planes) {
    int64_t rows = planes->mcus.count[0] * planes->at[1].side,
            last = min64(planes->last_chroma[1], planes->mcus.count[1] * planes->at[1].side - 1);
    for (const Plane *plane = planes->at + 1; plane < planes->at + SCAN_MAX_COMPONENTS; plane++) {
        for (uint8_t *row = plane->data; row < plane->data + rows * plane->stride; row += plane->stride) {
            row[-1] = row[0];
            row[last + 1] = row[last];
        }
    }
}

Pixels planes_to_rgb(const Planes *planes) {
    const Region *region = &planes->region;
    ptrdiff_t stride = planes->at[0].stride;
    int64_t top = region->first[0] - planes->mcus.first[0] * planes->mcu_size[0],
            left = region->first[1] - planes->mcus.first[1] * planes->mcu_size[1], even = left - left % 2;
    bool is_grey = planes->scan->block_count == 1, is_tall = planes->upsamples[0],
         is_wide = planes->upsamples[1];
    YccRow job = {.rounding = {is_tall ? 8 : 4, is_tall ? 7 : 8}, .count = left - even + region->count[1]};
    if (is_grey) // the first row is spare
        job.chroma[0] = job.chroma[1] = memset(planes->rgb, 128, job.count);
    else if (is_wide)
        repeat_edges(planes);
    for (int64_t y = top; y < top + region->count[0]; y++) {
        job.out = planes->rgb + (y + 1) * stride;
        job.luma = planes->at[0].data + y * stride + even;
        for (int channel = 0; channel < 2 && !is_grey; channel++) {
            job.chroma[channel] = chroma_row(planes, channel, y >> is_tall) + (even >> is_wide);
            if (is_wide)
                job.further[channel] =
                    chroma_row(planes, channel, is_tall ? y / 2 + y % 2 * 2 - 1 : y) + even / 2;
        }
        kernels.jpeg.ycc_to_rgb(&job);
    }
    return (Pixels){planes->rgb + (top + 1) * stride + 3 * (left - even), stride};
}
