// `infeedd preview`: a contact sheet of a pipeline's first batch, as a client would get it.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/commands/command.h"
#include "daemon/commands/pictures/canvas.h"
#include "daemon/commands/pictures/draw_objects.h"
#include "daemon/commands/pictures/patch_thumbnails.h"

enum { MAX_SAMPLES = 64, MAX_CAPTION_WIDTH = 260 };

// Each sample has a cell, in which its fields and their views stand side by side.
typedef struct {
    Thumbnails fields[MAX_FIELDS];
    Thumbnails strips[MAX_FIELDS];    // that one of those is put together from, if it is of patches
    uint64_t drawn_lists[MAX_FIELDS]; // on each of those: a bit for each of the pipeline's fields
    Text captions[MAX_SAMPLES][2];    // the id, and the class
    int field_count, sample_count, line_count;
    bool has_patches;
} Sheet;

static bool plan_sheet(Sheet *sheet, const Pipeline *pipeline, Error *error) {
    for (EACH_FIELD(field, &pipeline->fields)) {
        bool has_patches = patch_thumbnails_plan(&sheet->strips[sheet->field_count], field);
        sheet->has_patches |= has_patches;
        sheet->field_count += has_patches || thumbnails_plan(&sheet->fields[sheet->field_count], field);
    }
    sheet->line_count = command_class_field(&pipeline->fields) ? 2 : 1;
    return sheet->field_count > 0 ||
           REFUSE(error, "pipeline %s has no field of images, masks or volumes to draw", pipeline->name);
}

static void write_caption(Text *lines, const Row *row) {
    SampleClass class = command_sample_class(row);
    if (class.name)
        text_append(&lines[1], "%" PRId64 ": %s", class.number, class.name);
    else
        text_append(&lines[1], "class %" PRId64, class.number);
}

static void add_objects(Sheet *sheet, int sample, const Row *row, const ObjectWatch *watch) {
    for (int i = 0; i < sheet->field_count; i++) {
        Thumbnails *image = &sheet->fields[i];
        for (int view = 0; view < image->views; view++) {
            uint64_t lists = 0;
            for (int list = 0; list < row->fields->count; list++)
                lists |= (uint64_t)draw_objects_fits(watch, &row->fields->at[list], image->field, view)
                         << list;
            OpenTile tile;
            if (lists && thumbnails_open_tile(image, sample * image->views + view, &tile)) {
                draw_objects(&tile, row, watch, image->field, view);
                sheet->drawn_lists[i] |= lists;
            }
        }
    }
}

// The batch may hold the class and the objects only one-hot, shifted or mixed, so its row is made again.
static bool annotate(Sheet *sheet, int sample, const Plan *plan, const Batch *batch, int64_t number,
                     int64_t memory_limit, Error *error) {
    Budget budget = {.limit = memory_limit};
    Scratch scratch = {.budget = &budget};
    Row row = {.fields = &plan->pipeline->fields,
               .inspections = &plan->inspections,
               .source = plan->pipeline->source,
               .sample_key = order_at(&plan->order, plan_position(plan, 0, number)),
               .scratch = &scratch};
    // It may stand in for a bad sample.
    memcpy(&row.sample_key.id,
           batch->data + plan->outputs[plan->output_count - 2].offset + number * sizeof(int64_t),
           sizeof(int64_t));
    text_append(&sheet->captions[sample][0], "id %" PRIu64, row.sample_key.id);
    if (row.source->mixture)
        text_append(&sheet->captions[sample][0], ", source %d",
                    mixture_number_of(row.source, row.sample_key.id));
    if (!command_class_field(row.fields) && !fields_hold_objects(row.fields) && !sheet->has_patches)
        return true;
    Arena arena = {0};
    ObjectWatch *watch = object_watch_create(row.fields, &arena);
    row.observer = &watch->observer;
    Record record;
    bool ok = row_read_and_evaluate(&row, &record, 0, error);
    if (ok) {
        write_caption(sheet->captions[sample], &row);
        for (int i = 0; i < sheet->field_count; i++)
            if (sheet->strips[i].field)
                patch_thumbnails_fill(&sheet->fields[i], &sheet->strips[i], sample, watch);
        add_objects(sheet, sample, &row, watch);
    }
    arena_destroy(&arena);
    scratch_destroy(&scratch);
    return ok;
}

static bool read_batch(Sheet *sheet, const Plan *plan, const Batch *batch, int64_t memory_limit,
                       Error *error) {
    const uint8_t *valid = batch->data + plan->outputs[plan->output_count - 1].offset;
    int *tile_of_row = malloc(plan->block_rows * sizeof(int));
    if (!tile_of_row)
        return FAIL_NO_MEMORY(error);
    int64_t end_row = 0;
    for (; end_row < plan->block_rows && sheet->sample_count < MAX_SAMPLES; end_row++)
        tile_of_row[end_row] = valid[end_row] ? sheet->sample_count++ : -1;
    bool ok = sheet->sample_count > 0 || FAIL_SAMPLE(error, "the first batch has no good sample");
    for (int i = 0; ok && i < sheet->field_count; i++) {
        Thumbnails *thumbnails = sheet->strips[i].field ? &sheet->strips[i] : &sheet->fields[i];
        const Output *output = plan->fields[thumbnails->field - plan->pipeline->fields.at].output;
        View view;
        ok = field_view(thumbnails->field, thumbnails->field->chain.count, plan->block_rows, memory_limit,
                        &view, error) &&
             thumbnails_read(thumbnails, &view, batch->data + output->offset, tile_of_row, end_row,
                             sheet->sample_count, error) &&
             (!sheet->strips[i].field || patch_thumbnails_create(&sheet->fields[i], thumbnails, error));
        view_destroy(&view);
    }
    for (int64_t row = 0; ok && row < end_row; row++)
        ok = !valid[row] || annotate(sheet, tile_of_row[row], plan, batch, row, memory_limit, error);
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
    int64_t tile_height = 0, cell_width = 0, per_cell = 0;
    for (int i = 0; i < sheet->field_count; i++) {
        tile_height = max64(tile_height, sheet->fields[i].size[0]);
        cell_width += sheet->fields[i].views * (sheet->fields[i].size[1] + CANVAS_GAP);
        per_cell += sheet->fields[i].views * sheet->fields[i].frames;
    }
    for (int sample = 0; sample < sheet->sample_count; sample++)
        for (int line = 0; line < sheet->line_count; line++)
            cell_width = max64(
                cell_width, min64(canvas_text_width(sheet->captions[sample][line].chars), MAX_CAPTION_WIDTH) +
                                2 * CANVAS_GAP);
    int64_t cell_height = tile_height + (int64_t)sheet->line_count * CANVAS_LINE_HEIGHT + CANVAS_GAP,
            columns = max64((int64_t)ceil(sqrt((double)sheet->sample_count / (double)per_cell)), 1);
    Canvas canvas;
    if (!canvas_create(&canvas, CANVAS_GAP + ceil_div(sheet->sample_count, columns) * cell_height,
                       CANVAS_GAP + columns * cell_width, error))
        return false;
    for (int sample = 0; sample < sheet->sample_count; sample++) {
        int64_t y = CANVAS_GAP + sample / columns * cell_height,
                x = CANVAS_GAP + sample % columns * cell_width;
        for (int64_t line = 0; line < sheet->line_count; line++)
            canvas_write(&canvas, y + tile_height + line * CANVAS_LINE_HEIGHT, x, cell_width - CANVAS_GAP,
                         sheet->captions[sample][line].chars);
        for (const Thumbnails *field = sheet->fields; field < sheet->fields + sheet->field_count; field++)
            for (int view = 0; view < field->views; view++, x += field->size[1] + CANVAS_GAP)
                thumbnails_draw(field, sample * field->views + view, canvas_at(&canvas, y, x));
    }
    return canvas_save(&canvas, path, error);
}

static void describe(const Sheet *sheet, const Fields *fields, const char *path) {
    printf("%s: %s of the first batch\n", command_plain(path).chars,
           text_count(sheet->sample_count, "sample").chars);
    for (const Thumbnails *thumbnails = sheet->fields; thumbnails < sheet->fields + sheet->field_count;
         thumbnails++) {
        printf("  field %s", command_plain(thumbnails->field->name).chars);
        if (thumbnails->field->view_count)
            printf(", %d of %s", thumbnails->views, text_count(thumbnails->field->view_count, "view").chars);
        if (sheet->strips[thumbnails - sheet->fields].field)
            printf(", its patches put together");
        for (int64_t place = 0; thumbnails->depth > 1 && place < thumbnails->frames; place++)
            printf(", %s%" PRId64,
                   place                    ? ""
                   : thumbnails->frames > 1 ? "frames "
                                            : "slice ",
                   thumbnails_slice(thumbnails, place));
        if (thumbnails->depth > 1)
            printf(" of %" PRId64, thumbnails->depth);
        if (thumbnails->style == THUMBNAILS_MASK)
            printf(", a colour for each class");
        if (thumbnails->style == THUMBNAILS_STRETCHED)
            printf(", %g as black and %g as white", thumbnails->low, thumbnails->high);
        Text lists = {0};
        for (int i = 0; i < fields->count; i++)
            if (sheet->drawn_lists[thumbnails - sheet->fields] >> i & 1)
                text_list(&lists, fields->at[i].name);
        printf("%s%s\n", lists.chars[0] ? ", with " : "", command_plain(lists.chars).chars);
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
        describe(&sheet, &config->pipelines->fields, path);
    for (int i = 0; i < sheet.field_count; i++) {
        thumbnails_destroy(&sheet.fields[i]);
        thumbnails_destroy(&sheet.strips[i]);
    }
    config_release(config);
    pool_destroy(pool);
    return ok ? EXIT_SUCCESS : command_fail(&error);
}
