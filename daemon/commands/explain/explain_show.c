// Shows the answer of `explain` as text, and as a picture.
#include <string.h>

#include "daemon/commands/explain/explain.h"
#include "daemon/commands/pictures/canvas.h"

enum { MIN_CELL_WIDTH = 260, SHEET_WIDTH = 1400, MAX_CAPTION_LINES = 8 };

// An absent list has no items.
#define EACH_ITEM(item, object, key)                                    \
    size_t at_##item = 0;                                               \
    ((item) = json_array_get(json_object_get(object, key), at_##item)); \
    at_##item++

static const char *text_of(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static long long int_of(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static void append_value(Text *text, const json_t *value) {
    if (json_is_integer(value))
        text_append(text, "%lld", json_integer_value(value));
    else if (json_is_real(value))
        text_append(text, "%.4g", json_real_value(value));
    else if (json_is_string(value))
        text_append(text, "%s", json_string_value(value));
    if (!json_is_array(value))
        return;
    text_append(text, "[");
    for (size_t i = 0; i < json_array_size(value); i++) {
        text_append(text, "%s", i ? ", " : "");
        append_value(text, json_array_get(value, i));
    }
    text_append(text, "]");
}

static Text describe_type(const json_t *step) {
    Text text = {0};
    if (strcmp(text_of(step, "dtype"), dtype_name(DTYPE_BYTES_LIST)) == 0)
        return text_count(json_integer_value(json_array_get(json_object_get(step, "shape"), 0)), "string");
    text_append(&text, "%s", text_of(step, "dtype"));
    append_value(&text, json_object_get(step, "shape"));
    return text;
}

// A draw is its name and its value, and a move its name and each of its numbers.
static void append_event(Text *text, json_t *event, const char *separator) {
    const char *key;
    json_t *value;
    text_append(text, "%s%s", text->chars[0] ? separator : "", text_of(event, "name"));
    json_object_foreach(event, key, value) {
        if (strcmp(key, "name") == 0 || json_is_null(value))
            continue;
        text_append(text, strcmp(key, "value") == 0 ? " " : " %s ", key);
        append_value(text, value);
    }
}

static Text list_objects(const json_t *objects, const char *key) {
    Text text = {0};
    const json_t *object;
    for (EACH_ITEM(object, objects, key)) {
        const char *name = text_of(object, "name");
        text_append(&text, "%s#%lld", at_object ? ", " : "", int_of(object, "number"));
        if (name[0] != '#')
            text_append(&text, " %s", name);
    }
    return text;
}

// The steps that lose no object say nothing, unless they are the first to have objects.
static void print_objects(const json_t *objects, bool is_first, int indent) {
    Text kept = list_objects(objects, "kept"), dropped = list_objects(objects, "dropped");
    if (dropped.chars[0])
        printf("      %*sdrops %s\n", indent, "", dropped.chars);
    if (objects && (is_first || dropped.chars[0]))
        printf("      %*skeeps %s\n", indent, "", kept.chars[0] ? kept.chars : "no object");
}

static Text describe_events(const json_t *step, const char *separator) {
    Text text = {0};
    json_t *event;
    if (json_is_true(json_object_get(step, "skipped")))
        text_append(&text, "skipped");
    for (EACH_ITEM(event, step, "draws"))
        append_event(&text, event, separator);
    for (EACH_ITEM(event, step, "moves"))
        append_event(&text, event, separator);
    return text;
}

static Text describe_field(const json_t *field) {
    Text text = {0};
    text_append(&text, "field %s", text_of(field, "name"));
    if (json_is_integer(json_object_get(field, "view")))
        text_append(&text, ", view %lld", int_of(field, "view"));
    if (json_is_false(json_object_get(field, "output")))
        text_append(&text, " (not sent)");
    return text;
}

static Text describe_row(const json_t *row) {
    static const char *const meanings[][2] = {
        {"padding", "padding after the last sample; _valid is false"},
        {"masked", "a bad sample; _valid is false, and the fields hold their fill"},
        {"replaced", "in the place of a bad sample"},
        {"failed", "a bad sample, at which the stream stops"},
        {"dropped", "never sent, because of `remainder: drop`"}};
    Text text = {0};
    text_append(&text, "step %lld, row %lld: id %lld", int_of(row, "step"), int_of(row, "row"),
                int_of(row, "id"));
    if (json_object_get(row, "source"))
        text_append(&text, ", source %lld", int_of(row, "source"));
    if (json_object_get(row, "epoch"))
        text_append(&text, ", epoch %lld", int_of(row, "epoch"));
    if (int_of(row, "repeat"))
        text_append(&text, ", repeat %lld", int_of(row, "repeat"));
    if (json_is_integer(json_object_get(row, "class")))
        text_append(&text, ", class %lld", int_of(row, "class"));
    if (text_of(row, "class_name"))
        text_append(&text, " (%s)", text_of(row, "class_name"));
    for (size_t i = 0; i < COUNT_OF(meanings); i++)
        if (strcmp(text_of(row, "status"), meanings[i][0]) == 0)
            text_append(&text, ": %s", meanings[i][1]);
    return text;
}

static void print_step(const json_t *step) {
    int indent = 2 * (int)int_of(step, "depth");
    Text notes = describe_events(step, "; "), type = describe_type(step);
    if (json_object_get(step, "values")) {
        text_append(&type, " = ");
        const json_t *values = json_object_get(step, "values");
        append_value(&type,
                     json_array_size(json_object_get(step, "shape")) ? values : json_array_get(values, 0));
    }
    if (text_of(step, "unreadable"))
        text_append(&notes, "%scannot be shown: %s", notes.chars[0] ? "; " : "", text_of(step, "unreadable"));
    printf("    %*s%-*s %-*s%s%s\n", indent, "", (int)max64(22 - indent, 0), text_of(step, "name"),
           notes.chars[0] ? 20 : 0, type.chars, notes.chars[0] ? " " : "", notes.chars);
}

static void print_row(const json_t *row) {
    const json_t *bad, *field, *step;
    puts(describe_row(row).chars);
    for (EACH_ITEM(bad, row, "bad_samples"))
        printf("  bad sample %lld: %s\n", int_of(bad, "id"), text_of(bad, "error"));
    if (text_of(row, "file")) {
        printf("  file %s", text_of(row, "file"));
        if (json_is_integer(json_object_get(row, "line")))
            printf(", line %lld", int_of(row, "line"));
        else if (json_is_integer(json_object_get(row, "record")))
            printf(", record %lld", int_of(row, "record"));
        if (text_of(row, "key"))
            printf(", sample \"%s\"", text_of(row, "key"));
        putchar('\n');
    }
    for (EACH_ITEM(field, row, "fields")) {
        printf("  %s\n", describe_field(field).chars);
        bool is_first = true;
        for (EACH_ITEM(step, field, "steps")) {
            const json_t *objects = json_object_get(step, "objects");
            print_step(step);
            print_objects(objects, is_first, 2 * (int)int_of(step, "depth"));
            is_first &= !objects;
        }
    }
}

static Text describe_mix(const json_t *mix) {
    Text text = {0}, draws = describe_events(mix, "; ");
    text_append(&text, "mix: %s",
                draws.chars[0] ? draws.chars : "left out, because the partner is not valid");
    return text;
}

void explain_print(const json_t *answer) {
    const json_t *mix = json_object_get(answer, "mix"), *partner, *step;
    printf("pipeline %s, seed %s, batch size %lld\n", text_of(answer, "pipeline"), text_of(answer, "seed"),
           int_of(answer, "batch_size"));
    print_row(answer);
    if (mix)
        puts(describe_mix(mix).chars);
    for (EACH_ITEM(partner, mix, "partners")) {
        printf("its partner is ");
        print_row(partner);
    }
    const char *field = "";
    for (EACH_ITEM(step, answer, "tensor_transforms")) {
        if (strcmp(field, text_of(step, "field")) != 0)
            printf("%s  field %s\n", field[0] ? "" : "then on all rows together\n", text_of(step, "field"));
        field = text_of(step, "field");
        print_step(step);
    }
}

// The sheet is laid out twice: first without pixels, to learn its size.
typedef struct {
    const Pictures *pictures;
    Canvas canvas;
    int64_t y, x, bottom;
} Sheet;

static void put_heading(Sheet *sheet, const char *text) {
    if (sheet->canvas.rgb)
        canvas_write(&sheet->canvas, sheet->bottom, CANVAS_GAP, SHEET_WIDTH - 2 * CANVAS_GAP, text);
    sheet->y = sheet->bottom += CANVAS_LINE_HEIGHT + CANVAS_GAP;
    sheet->x = CANVAS_GAP;
}

static void put_step(Sheet *sheet, const json_t *step) {
    if (!json_object_get(step, "picture"))
        return;
    const Thumbnails *picture = &sheet->pictures->at[int_of(step, "picture")];
    Text caption = {0};
    text_append(&caption, "%s\n%s\n%s", text_of(step, "name"), describe_type(step).chars,
                describe_events(step, "\n").chars);
    Text dropped = list_objects(json_object_get(step, "objects"), "dropped");
    if (dropped.chars[0])
        text_append(&caption, "\ndrops %s", dropped.chars);
    char *lines[MAX_CAPTION_LINES], *rest = caption.chars;
    int64_t count = 0, width = max64(picture->size[1], MIN_CELL_WIDTH);
    for (; count < MAX_CAPTION_LINES && (lines[count] = strtok_r(rest, "\n", &rest)); count++)
        width = max64(width, min64(canvas_text_width(lines[count]), SHEET_WIDTH / 3));
    if (sheet->x + width + CANVAS_GAP > SHEET_WIDTH) {
        sheet->y = sheet->bottom;
        sheet->x = CANVAS_GAP;
    }
    int64_t y = sheet->y + picture->size[0];
    if (sheet->canvas.rgb) {
        thumbnails_draw(picture, 0, canvas_at(&sheet->canvas, sheet->y, sheet->x));
        for (int64_t i = 0; i < count; i++)
            canvas_write(&sheet->canvas, y + i * CANVAS_LINE_HEIGHT, sheet->x, width, lines[i]);
    }
    sheet->bottom = max64(sheet->bottom, y + (count + 1) * CANVAS_LINE_HEIGHT);
    sheet->x += width + CANVAS_LINE_HEIGHT;
}

static void put_row(Sheet *sheet, const json_t *row) {
    const json_t *field, *step;
    put_heading(sheet, describe_row(row).chars);
    for (EACH_ITEM(field, row, "fields")) {
        bool has_heading = false;
        for (EACH_ITEM(step, field, "steps")) {
            if (!has_heading && json_object_get(step, "picture")) {
                put_heading(sheet, describe_field(field).chars);
                has_heading = true;
            }
            put_step(sheet, step);
        }
        put_step(sheet, json_object_get(field, "with_objects"));
    }
}

static void put_answer(Sheet *sheet, const json_t *answer) {
    const json_t *mix = json_object_get(answer, "mix"), *partner, *step;
    sheet->bottom = CANVAS_GAP;
    put_row(sheet, answer);
    for (EACH_ITEM(partner, mix, "partners"))
        put_row(sheet, partner);
    if (mix)
        put_heading(sheet, describe_mix(mix).chars);
    for (EACH_ITEM(step, mix, "changed"))
        put_step(sheet, step);
}

bool explain_draw(const json_t *answer, const Pictures *pictures, const char *path, Error *error) {
    Sheet sheet = {pictures};
    put_answer(&sheet, answer);
    if (!canvas_create(&sheet.canvas, sheet.bottom, SHEET_WIDTH, error))
        return false;
    put_answer(&sheet, answer);
    return canvas_save(&sheet.canvas, path, error);
}
