#include "infeed/formats/table/rows.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <xxhash.h>

// A cell is two bytes with its column and its place, then its text and a NUL.
enum { TAG_BYTES = 2, PLACE_BITS = 3 };

int table_find_column(const Table *table, const char *name) {
    int exact = -1, alike = -1;
    for (int i = 0; *name && i < (int)table->column_count; i++) {
        if (strcasecmp(table->columns[i].name, name) != 0)
            continue;
        alike = alike == -1 ? i : TABLE_SEVERAL;
        if (strcmp(table->columns[i].name, name) == 0)
            exact = exact == -1 ? i : TABLE_SEVERAL;
    }
    return exact == -1 ? alike : exact;
}

bool table_find_plain_column(const Table *table, const char *name, const char *use, int *column, Arena *arena,
                             Error *error) {
    *column = table_find_column(table, name);
    if (*column == TABLE_SEVERAL)
        return REFUSE(error, "several columns are called \"%s\"", name);
    if (*column >= 0)
        return table->columns[*column].list_depth == 0 ||
               REFUSE(error, "the column \"%s\" holds lists, so it cannot be part of %s", name, use);
    const char **names = arena_alloc(arena, table->column_count, sizeof *names);
    for (size_t i = 0; i < table->column_count; i++)
        names[i] = table->columns[i].name;
    return REFUSE(error, "there is no column \"%s\" for %s; %s (a table without a header needs `columns`)",
                  name, use, text_suggest(name, names, table->column_count).chars);
}

bool table_next_cell(const Table *table, uint64_t row, int column, TableCell *cell) {
    const uint64_t *ends = (const uint64_t *)table->row_ends.data;
    const char *cells = (const char *)table->cells.data;
    size_t at = cell->text ? (size_t)(cell->text - cells) + cell->size + 1 : row ? ends[row - 1] : 0;
    while (at < ends[row]) {
        int tag = load_le16(table->cells.data + at);
        const char *text = cells + at + TAG_BYTES;
        size_t size = strlen(text);
        if (tag >> PLACE_BITS == column) {
            *cell = (TableCell){text, size, tag % (1 << PLACE_BITS)};
            return true;
        }
        at += TAG_BYTES + size + 1;
    }
    return false;
}

int64_t table_line(const Table *table, uint64_t row) {
    return ((const uint32_t *)table->lines.data)[row];
}

uint64_t table_digest(const Table *table) {
    uint64_t hash = XXH64(table->row_ends.data, table->row_ends.size, 0);
    for (size_t i = 0; i < table->column_count; i++)
        hash = text_hash(table->columns[i].name, hash + table->columns[i].dtype);
    return XXH64(table->cells.data, table->cells.size, hash);
}

void table_destroy(Table *table) {
    free(table->cells.data);
    free(table->row_ends.data);
    free(table->lines.data);
    arena_destroy(&table->arena);
    *table = (Table){0};
}

static size_t count_digits(const char *text) {
    size_t count = 0;
    while (text[count] >= '0' && text[count] <= '9')
        count++;
    return count;
}

static CellLooks word_looks(const char *text) {
    static const char *const absent[] = {"", "na", "n/a", "#n/a", "nan", "null", "none"};
    if (strnlen(text, sizeof "false") == sizeof "false")
        return LOOKS_TEXT;
    if (strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0)
        return LOOKS_BOOL;
    for (size_t i = 0; i < COUNT_OF(absent); i++)
        if (strcasecmp(text, absent[i]) == 0)
            return LOOKS_ABSENT;
    return LOOKS_TEXT;
}

CellLooks cell_looks(const char *text) {
    enum { SAFE_DIGITS = 18 };
    const char *digits = text + (*text == '-' || *text == '+');
    size_t whole = count_digits(digits);
    char mark = digits[whole];
    if (whole > 0 && !mark) {
        bool fits = whole <= SAFE_DIGITS || text_to_int(text_bytes(text), &(int64_t){0});
        return fits && (whole == 1 || *digits != '0') ? LOOKS_INT : LOOKS_ID;
    }
    bool has_mark = mark == '.' || (mark == ',' && whole > 0);
    size_t fraction = has_mark ? count_digits(digits + whole + 1) : 0;
    const char *rest = digits + whole + has_mark + fraction;
    if (whole + fraction == 0)
        return word_looks(text);
    if (*rest == 'e' || *rest == 'E') {
        const char *exponent = rest + 1 + (rest[1] == '-' || rest[1] == '+');
        rest = count_digits(exponent) ? exponent + count_digits(exponent) : rest;
    }
    if (*rest)
        return LOOKS_TEXT;
    if (mark != ',')
        return LOOKS_FLOAT;
    return fraction == 3 && whole <= 3 && *digits != '0' ? LOOKS_AMBIGUOUS : LOOKS_COMMA_FLOAT;
}

bool table_add_column(Table *table, const char *name, Error *error) {
    if (table->column_count == TABLE_MAX_COLUMNS)
        return REFUSE(error, "a table may have at most %d columns", TABLE_MAX_COLUMNS);
    *ARENA_PUSH(&table->arena, table->columns, table->column_count) =
        (TableColumn){arena_strdup(&table->arena, name)};
    return true;
}

bool table_add_cell(Table *table, size_t column, CellPlace place, Bytes text, CellLooks looks, Error *error) {
    TableColumn *own = &table->columns[column];
    own->looks[looks]++;
    if (place != PLACE_ALONE)
        own->list_depth =
            (int)max64(own->list_depth, place == PLACE_FIRST_INNER || place == PLACE_NEXT_INNER ? 2 : 1);
    size_t tag = column << PLACE_BITS | place;
    return buffer_append(&table->cells, (uint8_t[]){tag & 0xFF, tag >> 8}, TAG_BYTES, error) &&
           buffer_append(&table->cells, text.data, text.size, error) &&
           buffer_append(&table->cells, "", 1, error);
}

bool table_end_row(Table *table, int64_t line, Error *error) {
    if ((int64_t)(table->cells.size + table->row_ends.size + table->lines.size) > table->memory_limit)
        return REFUSE(error, "the table is kept in memory, and its rows up to here pass memory_limit, %s",
                      text_size(table->memory_limit).chars);
    if (line > UINT32_MAX)
        return REFUSE(error, "a table may have at most %" PRIu32 " lines", UINT32_MAX);
    table->row_count++;
    return buffer_append(&table->row_ends, &(uint64_t){table->cells.size}, sizeof(uint64_t), error) &&
           buffer_append(&table->lines, &(uint32_t){line}, sizeof(uint32_t), error);
}

// By most of its cells, so that a stray word among numbers is a bad sample that is named with its line.
void table_choose_types(Table *table) {
    for (size_t i = 0; i < table->column_count; i++) {
        TableColumn *column = &table->columns[i];
        const uint64_t *looks = column->looks;
        uint64_t commas = looks[LOOKS_COMMA_FLOAT] + looks[LOOKS_AMBIGUOUS],
                 numbers = looks[LOOKS_INT] + looks[LOOKS_FLOAT] + commas;
        column->has_decimal_comma =
            table->may_have_decimal_commas && looks[LOOKS_COMMA_FLOAT] && !looks[LOOKS_FLOAT];
        if (!looks[LOOKS_ID] && numbers > looks[LOOKS_TEXT] + looks[LOOKS_BOOL])
            column->dtype = looks[LOOKS_FLOAT] || column->has_decimal_comma ? DTYPE_FLOAT32 : DTYPE_INT64;
        else if (!looks[LOOKS_ID] && looks[LOOKS_BOOL] > numbers + looks[LOOKS_TEXT])
            column->dtype = DTYPE_BOOL;
        else
            column->dtype = DTYPE_BYTES;
    }
}
