// An object on each line. Each number or text in it is a cell of the column that the keys above it name.
#include <stdlib.h>
#include <string.h>

#include "base/json_walk.h"
#include "base/xalloc.h"
#include "infeed/formats/table/readers.h"

enum { MAX_DEPTH = 64 };

// A list or an object that has not ended. Only a key shows that it is an object.
typedef struct {
    bool is_object;
    size_t name_length; // of the path up to its latest key
    int64_t count;      // of its entries that have ended
    uint64_t serial;    // tells it from all others; 0 until a cell needs that
} Level;

// Where a column's latest cell lay in the outer and the inner list.
typedef struct {
    uint64_t row; // plus 1
    uint64_t lists[2];
    int64_t next[2];
} Cursor;

typedef struct {
    Table *table;
    const LineReader *line;
    Level levels[MAX_DEPTH + 2]; // by the depth of their entries
    uint64_t serials;
    Text name;
    size_t column; // the latest
    Cursor cursors[TABLE_MAX_COLUMNS];
} Reading;

static size_t name_length_at(const Reading *reading, int depth) {
    while (depth > 0 && !reading->levels[depth].is_object)
        depth--;
    return depth > 0 ? reading->levels[depth].name_length : 0;
}

static bool take_key(Reading *reading, const WalkItem *key, Error *error) {
    size_t length = name_length_at(reading, key->depth - 1);
    if (length + 1 + key->text.size >= sizeof reading->name.chars)
        return REFUSE(error, "a column's name may be at most %zu bytes", sizeof reading->name.chars - 2);
    if (key->depth > 1)
        reading->name.chars[length++] = '.';
    memcpy(reading->name.chars + length, key->text.data, key->text.size);
    reading->levels[key->depth].is_object = true;
    reading->levels[key->depth].name_length = length + key->text.size;
    return true;
}

// Lines mostly have their keys in one order, so the search starts at the latest column.
static bool find_column(Reading *reading, int depth, Error *error) {
    Table *table = reading->table;
    reading->name.chars[name_length_at(reading, depth)] = '\0';
    for (size_t i = 0; i < table->column_count; i++) {
        if (strcmp(table->columns[reading->column].name, reading->name.chars) == 0)
            return true;
        reading->column = (reading->column + 1) % table->column_count;
    }
    reading->column = table->column_count;
    return table_add_column(table, reading->name.chars, error);
}

static bool add_mark(Reading *reading, size_t column, CellPlace place, Error *error) {
    return table_add_cell(reading->table, column, place, (Bytes){0}, LOOKS_ABSENT, error);
}

// Follows a column through the lists that its cell lies in. A null or an object without the key leaves a gap,
// which would shift the later entries against those of other columns.
static CellPlace place_cell(Reading *reading, int depth) {
    Cursor *cursor = &reading->cursors[reading->column];
    Level *lists[2];
    int count = 0;
    for (Level *level = reading->levels + 1; level <= reading->levels + depth; level++) {
        if (level->is_object)
            continue;
        if (count == COUNT_OF(lists))
            return PLACE_TOO_DEEP;
        level->serial = level->serial ? level->serial : ++reading->serials;
        lists[count++] = level;
    }
    CellPlace place = count == 0 ? PLACE_ALONE : count == 1 ? PLACE_IN_LIST : PLACE_NEXT_INNER;
    if (count == 2 && cursor->lists[1] != lists[1]->serial)
        place = PLACE_FIRST_INNER;
    bool has_gap = false;
    for (int i = place == PLACE_NEXT_INNER; i < count; i++) {
        has_gap |= lists[i]->count != (cursor->lists[i] == lists[i]->serial ? cursor->next[i] : 0);
        cursor->lists[i] = lists[i]->serial;
        cursor->next[i] = lists[i]->count + 1;
    }
    return has_gap ? PLACE_GAP : place;
}

static bool add_scalar(Reading *reading, const WalkItem *item, Error *error) {
    // The walker gives Python's bare NaN as a text.
    bool is_null =
        item->kind == WALK_NULL || (item->kind == WALK_TEXT && reading->line->text[item->end - 1] == 'N');
    if (is_null && reading->levels[item->depth].is_object)
        return true;
    if (!find_column(reading, item->depth, error))
        return false;
    CellPlace place = place_cell(reading, item->depth);
    if (is_null)
        return add_mark(reading, reading->column, PLACE_GAP, error);
    Cursor *cursor = &reading->cursors[reading->column];
    if (place == PLACE_ALONE && cursor->row == reading->table->row_count + 1)
        return REFUSE(error, "it has \"%s\" twice", reading->name.chars);
    cursor->row = reading->table->row_count + 1;
    Bytes text = item->text;
    if (memchr(text.data, '\0', text.size))
        return REFUSE(error, "\"%s\" holds the character \\u0000", reading->name.chars);
    CellLooks looks = item->kind == WALK_BOOL ? LOOKS_BOOL : LOOKS_TEXT;
    if (item->kind == WALK_BOOL)
        text =
            walk_is(item, "1") ? (Bytes){(const uint8_t *)"true", 4} : (Bytes){(const uint8_t *)"false", 5};
    char number[64];
    if (item->kind == WALK_NUMBER && text.size < sizeof number) {
        number[text.size] = '\0';
        looks = cell_looks(memcpy(number, text.data, text.size));
    }
    return table_add_cell(reading->table, reading->column, place, text, looks, error);
}

// Marks the columns that stop short of a list's end.
static bool end_level(Reading *reading, Level *level, Error *error) {
    for (size_t column = 0; level->serial && column < reading->table->column_count; column++) {
        const Cursor *cursor = &reading->cursors[column];
        for (size_t i = 0; i < COUNT_OF(cursor->lists); i++)
            if (cursor->lists[i] == level->serial && cursor->next[i] != level->count &&
                !add_mark(reading, column, PLACE_GAP, error))
                return false;
    }
    *level = (Level){0};
    return true;
}

static bool visit(void *untyped, const WalkItem *item, Error *error) {
    Reading *reading = untyped;
    if (item->kind == WALK_KEY)
        return take_key(reading, item, error);
    if (item->depth == 0 && item->kind != WALK_MAP)
        return REFUSE(error, "it is not a JSON object");
    bool ok = item->kind == WALK_LIST || item->kind == WALK_MAP
                  ? end_level(reading, &reading->levels[item->depth + 1], error)
                  : add_scalar(reading, item, error);
    reading->levels[item->depth].count++;
    return ok;
}

static bool is_blank(const LineReader *line) {
    size_t size = 0;
    while (size < line->size && strchr(" \t\r\n", line->text[size]))
        size++;
    return size == line->size;
}

bool json_lines_read(Table *table, LineReader *lines, const TableOptions *options, Error *error) {
    Reading *reading = xalloc(sizeof *reading);
    reading->table = table;
    reading->line = lines;
    Scratch scratch = {.budget = &(Budget){.limit = options->memory_limit}};
    bool ok = true;
    while (ok && table->row_count < options->max_rows && line_reader_next(lines, error)) {
        Bytes text = {(const uint8_t *)lines->text, lines->size};
        ok = is_blank(lines) ||
             (json_walk(text, visit, reading, MAX_DEPTH, &scratch, error) &&
              table_end_row(table, lines->number, error)) ||
             FAIL_AT(error, "line %" PRId64, lines->number);
        scratch_reset(&scratch);
    }
    scratch_destroy(&scratch);
    free(reading);
    error->kind = error->kind == ERROR_BAD_SAMPLE ? ERROR_INVALID : error->kind;
    return !error->kind;
}
