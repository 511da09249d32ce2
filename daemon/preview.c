// `infeedd preview`: a contact sheet of a pipeline's first batch, as a client would get it.
#include <math.h>
#include <png.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/command.h"
#include "daemon/tiles.h"

enum { MOST_SAMPLES = 64, GAP = 4, BACKGROUND = 96 };

// Each sample has a cell, in which its fields stand side by side.
typedef struct {
    Tiles fields[PIPELINE_MAX_FIELDS];
    int field_count, sample_count;
} Sheet;

static bool plan_sheet(Sheet *sheet, const Pipeline *pipeline, Error *error) {
    for (int i = 0; i < pipeline->field_count; i++)
        sheet->field_count += tiles_plan(&sheet->fields[sheet->field_count], &pipeline->fields[i]);
    return sheet->field_count > 0 ||
           REFUSE(error, "pipeline %s has no field of images, masks or volumes to draw", pipeline->name);
}

static bool read_batch(Sheet *sheet, const Plan *plan, const Batch *batch, int64_t memory_limit,
                       Error *error) {
    const uint8_t *valid = batch->data + plan->outputs[plan->output_count - 1].offset;
    int *tile_of_row = malloc(plan->block_rows * sizeof(int));
    if (!tile_of_row)
        return FAIL_NO_MEMORY(error);
    int64_t end_row = 0;
    for (; end_row < plan->block_rows && sheet->sample_count < MOST_SAMPLES; end_row++)
        tile_of_row[end_row] = valid[end_row] ? sheet->sample_count++ : -1;
    bool ok = sheet->sample_count > 0 || FAIL_SAMPLE(error, "the first batch has no good sample");
    for (Tiles *tiles = sheet->fields; ok && tiles < sheet->fields + sheet->field_count; tiles++) {
        const Output *output = &plan->outputs[tiles->field - plan->pipeline->fields];
        View view;
        ok = field_view(tiles->field, tiles->field->chain.count, plan->block_rows, memory_limit, &view,
                        error) &&
             tiles_read(tiles, &view, batch->data + output->offset, tile_of_row, end_row, sheet->sample_count,
                        error);
        view_destroy(&view);
    }
    free(tile_of_row);
    return ok;
}

static bool read_stream(Sheet *sheet, const Invocation *invocation, const Config *config, Pool *pool,
                        Error *error) {
    StreamOptions options = {.request = command_request(invocation, config->pipelines), .slot_count = 1};
    Stream *stream = stream_open(pool, config->pipelines, &options, error);
    const Batch *batch;
    bool ok = stream && stream_ask(stream, 0, error) &&
              stream_next(stream, true, &batch, error) == NEXT_READY &&
              read_batch(sheet, stream_plan(stream), batch, config->memory_limit, error);
    if (stream)
        stream_close(stream);
    return ok;
}

static bool write_sheet(const Sheet *sheet, const char *path, Error *error) {
    int64_t cell_height = 0, cell_width = 0;
    for (int i = 0; i < sheet->field_count; i++) {
        cell_height = max64(cell_height, sheet->fields[i].size[0] + GAP);
        cell_width += sheet->fields[i].size[1] + GAP;
    }
    int64_t columns = max64((int64_t)ceil(sqrt((double)sheet->sample_count / sheet->field_count)), 1);
    png_image png = {.version = PNG_IMAGE_VERSION,
                     .width = GAP + columns * cell_width,
                     .height = GAP + ceil_div(sheet->sample_count, columns) * cell_height,
                     .format = PNG_FORMAT_RGB};
    ptrdiff_t stride = (ptrdiff_t)png.width * 3;
    uint8_t *canvas = malloc(stride * png.height);
    if (!canvas)
        return FAIL_NO_MEMORY(error);
    memset(canvas, BACKGROUND, stride * png.height);
    for (int sample = 0; sample < sheet->sample_count; sample++) {
        int64_t y = GAP + sample / columns * cell_height, x = GAP + sample % columns * cell_width;
        for (int i = 0; i < sheet->field_count; x += sheet->fields[i++].size[1] + GAP)
            tiles_draw(&sheet->fields[i], sample, (Pixels){canvas + y * stride + 3 * x, stride});
    }
    bool ok = png_image_write_to_file(&png, path, false, canvas, 0, NULL) ||
              FAIL(error, ERROR_IO, "cannot write %s: %s", path, png.message);
    free(canvas);
    return ok;
}

static void describe(const Sheet *sheet, const char *path) {
    printf("%s: %s of the first batch\n", command_plain(path).chars,
           text_count(sheet->sample_count, "sample").chars);
    for (const Tiles *tiles = sheet->fields; tiles < sheet->fields + sheet->field_count; tiles++) {
        printf("  field %s", command_plain(tiles->field->name).chars);
        if (tiles->depth > 1)
            printf(", slice %" PRId64 " of %" PRId64, tiles->depth / 2, tiles->depth);
        if (tiles->style == TILES_MASK)
            printf(", a colour for each class");
        if (tiles->style == TILES_STRETCHED)
            printf(", %g as black and %g as white", tiles->low, tiles->high);
        putchar('\n');
    }
}

int command_preview(const Invocation *invocation) {
    const char *path = invocation->output ? invocation->output : "preview.png";
    int refusal;
    Config *config = command_load(&invocation->source, &refusal);
    if (!config)
        return refusal;
    Sheet sheet = {0};
    Error error;
    PoolOptions pool_settings = config_pool_options(config);
    Pool *pool = pool_create(&pool_settings, &error);
    bool ok = pool && plan_sheet(&sheet, config->pipelines, &error) &&
              read_stream(&sheet, invocation, config, pool, &error) && write_sheet(&sheet, path, &error);
    if (ok)
        describe(&sheet, path);
    for (int i = 0; i < sheet.field_count; i++)
        tiles_destroy(&sheet.fields[i]);
    config_release(config);
    pool_destroy(pool);
    return ok ? EXIT_SUCCESS : command_fail(&error);
}
