// Trials of the JPEG decoder's kernels.
#include <stdalign.h>

#include "tests/kernels/trial.h"

enum { LANE_SLOTS = 96, LANE_BYTES_READ = 512, LOG_POINTS = 64 };

// Codes of every length. Some bits are no code.
static void random_table(Trial *trial, HuffmanTable *table, uint8_t *symbols, bool is_dc, int block_count) {
    static const uint8_t counts[HUFFMAN_LONGEST] = {0, 2, 1, 3, 3, 2, 4, 3, 5, 5, 4, 4, 1, 1, 1, 9};
    for (int i = 0; i < 256; i++)
        symbols[i] =
            i == 3 ? 0
                   : (is_dc ? 0 : choose(trial, 0, 15, i / 8 % 16) * 16) + choose(trial, 0, 15, 1 + i % 4);
    if (!huffman_build(table, counts, symbols, is_dc, block_count))
        abort();
}

static void run_lanes(const Kernels *table, const HuffmanScan *scan, HuffmanLane *lanes,
                      HuffmanPoint (*logs)[LOG_POINTS], int count) {
    HuffmanLane *running[HUFFMAN_LANES];
    for (int i = 0; i < count; i++)
        (running[i] = &lanes[i])->log = logs[i];
    table->jpeg.huffman_lanes(scan, running, count);
}

void try_huffman_lanes(Trial *trial, const Kernels *table) {
    static alignas(MCU_ALIGNMENT) int16_t blocks[HUFFMAN_LANES][LANE_SLOTS * BLOCK_AREA];
    static HuffmanTable tables[2];
    static HuffmanScan scan;
    static HuffmanPoint logs[HUFFMAN_LANES][LOG_POINTS];
    uint8_t symbols[2][256];
    int block_count = (int[]){1, 3, 4, 6}[choose(trial, 0, 3, 1)],
        count = (int)choose(trial, 1, HUFFMAN_LANES, HUFFMAN_LANES);
    const HuffmanTable *by_block[2][MCU_MAX_SLOTS];
    for (int is_dc = 0; is_dc < 2; is_dc++) {
        random_table(trial, &tables[is_dc], symbols[is_dc], is_dc, block_count);
        for (int i = 0; i < block_count; i++)
            by_block[is_dc][i] = &tables[is_dc];
    }
    huffman_scan_init(&scan, by_block[true], by_block[false], block_count);
    uint8_t *data = noise(trial, LANE_BYTES_READ + HUFFMAN_OVERRUN_BYTES);
    scan.data = data;
    memset(blocks, 0, sizeof blocks);
    HuffmanLane lanes[HUFFMAN_LANES];
    for (int i = 0; i < count; i++) {
        logs[i][0] = (HuffmanPoint){between(trial, 0, 999), blocks[i] + block_count * BLOCK_AREA - 1};
        lanes[i] =
            (HuffmanLane){NULL, &logs[i][LOG_POINTS - 1], 8 * LANE_BYTES_READ, blocks[i] + 64 * BLOCK_AREA};
    }
    RUN(trial, run_lanes(table, &scan, lanes, logs, count));
    uint8_t *out = trial->out;
    for (int i = 0; i < count; i++)
        out = mempcpy(mempcpy(out, &lanes[i].log->position, sizeof(uint64_t)), blocks[i], sizeof blocks[i]);
    trial->size = out - trial->out;
    trial->elements = (lanes->log - logs[0]) * HUFFMAN_BURST * count;
    free(data);
}

// Variant 1 has numbers on both sides of the limit.
void try_idct(Trial *trial, const Kernels *table) {
    int64_t count = choose(trial, 1, trial->variant ? 1 : 20, 32), step = choose(trial, 1, 4, 4) * BLOCK_AREA,
            largest = trial->variant ? ((int64_t)1 << between(trial, 3, 15)) - 1 : 12;
    int16_t *blocks = malloc(count * step * sizeof *blocks), quantizers[BLOCK_AREA];
    for (int64_t i = 0; i < count * step; i++)
        blocks[i] = (int16_t)between(trial, -largest, largest);
    for (int i = 0; i < BLOCK_AREA; i++)
        quantizers[i] = (int16_t)between(trial, 1, 16);
    int64_t out_step = choose(trial, 1, 2, 1) * BLOCK_SIDE;
    trial->row_bytes = count * out_step + choose(trial, 0, 9, 0);
    Idct job = {trial->out + 1, trial->row_bytes, out_step, blocks, quantizers, step, count};
    RUN(trial, trial->out[0] = table->jpeg.idct(&job));
    trial->elements = count * BLOCK_AREA;
    trial->size = trial->out[0] ? 1 + BLOCK_SIDE * trial->row_bytes : 1;
    trial->slack = 1 + BLOCK_SIDE * trial->row_bytes - trial->size;
    free(blocks);
}

void try_ycc_to_rgb(Trial *trial, const Kernels *table) {
    int64_t count = choose(trial, 1, 150, 320);
    uint8_t *rows[5];
    for (int i = 0; i < 5; i++)
        rows[i] = noise(trial, (i > 0 && trial->variant ? ceil_div(count, 2) : count) + 1 + KERNEL_SLACK);
    YccRow job = {trial->out,
                  rows[0],
                  {rows[1] + 1, rows[2] + 1},
                  {trial->variant ? rows[3] + 1 : NULL, trial->variant ? rows[4] + 1 : NULL},
                  {(int)between(trial, 4, 8), (int)between(trial, 7, 8)},
                  count};
    RUN(trial, table->jpeg.ycc_to_rgb(&job));
    trial->elements = trial->size = 3 * count;
    trial->slack = KERNEL_SLACK;
    for (int i = 0; i < 5; i++)
        free(rows[i]);
}
