#include "infeed/formats/table/values.h"

#include <float.h>
#include <math.h>
#include <string.h>

static bool to_float(const TableCell *cell, float *out) {
    char text[128];
    if (cell->size >= sizeof text)
        return false;
    char *comma = strchr(memcpy(text, cell->text, cell->size + 1), ',');
    if (comma)
        *comma = '.';
    double number;
    if (!text_to_number((Bytes){(const uint8_t *)text, cell->size}, &number) || fabs(number) > FLT_MAX)
        return false;
    *out = (float)number;
    // A whole number, such as an id, must not be rounded to its neighbour.
    return *out == number || cell_looks(cell->text) != LOOKS_INT;
}

static bool convert(const TableColumn *column, const TableCell *cell, void *out, Error *error) {
    Bytes text = {(const uint8_t *)cell->text, cell->size};
    CellLooks looks = cell_looks(cell->text);
    bool has_comma = looks == LOOKS_COMMA_FLOAT || looks == LOOKS_AMBIGUOUS;
    if (column->dtype == DTYPE_BOOL && looks == LOOKS_BOOL) {
        *(uint8_t *)out = cell->size == strlen("true");
        return true;
    }
    if (column->dtype == DTYPE_INT64 && looks == LOOKS_INT && text_to_int(text, out))
        return true;
    if (column->dtype == DTYPE_FLOAT32 &&
        (looks == LOOKS_INT || looks == LOOKS_FLOAT || (has_comma && column->has_decimal_comma)) &&
        to_float(cell, out))
        return true;
    return FAIL_SAMPLE(error, "the column \"%s\" holds %s, but here it has \"%.60s\"%s", column->name,
                       dtype_name(column->dtype), cell->text,
                       has_comma ? "; write numbers with a decimal point, and nothing between thousands"
                                 : "");
}

// Among lists, a lone value is a list of one.
static bool measure_list(const Table *table, uint64_t row, int number, Shape *shape, Error *error) {
    const TableColumn *column = &table->columns[number];
    int64_t count = 0, inner_count = 0, width = 0;
    bool is_ragged = false;
    for (TableCell cell = {0}; table_next_cell(table, row, number, &cell); count++) {
        bool is_inner = cell.place == PLACE_FIRST_INNER || cell.place == PLACE_NEXT_INNER;
        if (cell.place == PLACE_GAP)
            return FAIL_SAMPLE(error, "an entry of the list \"%s\" is null, empty or missing", column->name);
        if (cell.place == PLACE_TOO_DEEP)
            return FAIL_SAMPLE(error, "\"%s\" lies in more than two levels of lists", column->name);
        if (is_inner != (column->list_depth == 2))
            return FAIL_SAMPLE(error, "\"%s\" is a list of lists in other rows, but not here", column->name);
        is_ragged |= cell.place == PLACE_FIRST_INNER && count != inner_count * width;
        inner_count += cell.place == PLACE_FIRST_INNER;
        width += inner_count == 1;
    }
    if (column->list_depth == 2 && (is_ragged || count != inner_count * width))
        return FAIL_SAMPLE(error, "the lists in \"%s\" differ in length", column->name);
    if (column->list_depth == 2 && column->dtype == DTYPE_BYTES)
        return FAIL_SAMPLE(error, "\"%s\" holds lists of lists of text, which cannot be read", column->name);
    *shape = column->list_depth == 2 ? shape_of_list(inner_count, 1, &width) : shape_of_list(count, 0, NULL);
    return true;
}

bool table_lacks(const Table *table, uint64_t row, int column) {
    const TableColumn *own = &table->columns[column];
    TableCell cell = {0};
    return own->list_depth == 0 && (!table_next_cell(table, row, column, &cell) ||
                                    (own->dtype != DTYPE_BYTES && cell_looks(cell.text) == LOOKS_ABSENT));
}

// Texts are copied, since a sample's buffer has slack.
bool table_value(const Table *table, uint64_t row, int column, bool as_text, Sample *sample, Scratch *scratch,
                 Error *error) {
    const TableColumn *own = &table->columns[column];
    TableCell cell = {0};
    if (own->list_depth == 0 && (as_text || own->dtype == DTYPE_BYTES))
        // An empty text may be a list of no labels, but NA among numbers must not become a class.
        return table_next_cell(table, row, column, &cell) &&
               (cell.size == 0 || !table_lacks(table, row, column)) &&
               sample_from_text(sample, cell.text, cell.size, scratch, error);
    Shape shape = {0};
    if (own->list_depth ? !measure_list(table, row, column, &shape, error) : table_lacks(table, row, column))
        return false;
    DType dtype = own->dtype == DTYPE_BYTES ? DTYPE_BYTES_LIST : own->dtype;
    uint8_t *out = scratch_alloc(scratch, shape_elements(&shape, 0) * dtype_size(dtype), error);
    if (!out)
        return false;
    *sample = sample_dense(dtype, &shape, out);
    for (; table_next_cell(table, row, column, &cell); out += dtype_size(dtype)) {
        Sample text;
        if (dtype == DTYPE_BYTES_LIST ? !sample_from_text(&text, cell.text, cell.size, scratch, error)
                                      : !convert(own, &cell, out, error))
            return false;
        if (dtype == DTYPE_BYTES_LIST)
            *(Bytes *)out = sample_bytes(&text);
    }
    return true;
}
