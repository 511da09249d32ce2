#include "infeed/formats/table/table_read.h"

#include <ctype.h>

#include "infeed/formats/table/readers.h"

static const char *skip_space(const char *text, const char *end) {
    while (text < end && isspace((uint8_t)*text))
        text++;
    return text;
}

static bool read_rows(Table *table, LineReader *lines, const TableOptions *options, Error *error) {
    const char *first, *end;
    do {
        if (!line_reader_next(lines, error))
            return !error->kind && REFUSE(error, "it is empty");
        end = lines->text + lines->size;
    } while ((first = skip_space(lines->text, end)) == end);
    const char *second = skip_space(first + 1, end);
    if (*first == '[' && (second == end || *second == '{'))
        return REFUSE(error, "it is one JSON list; write an object on each line instead, as pandas' "
                             "to_json(orient=\"records\", lines=True) does");
    line_reader_rewind(lines);
    if (*first != '{' || (second < end && *second != '"' && *second != '}'))
        return delimited_read(table, lines, options, error);
    if (options->columns.count || options->separator || options->ignores_quotes)
        return REFUSE(error, "it is JSON Lines, so `columns`, `separator` and `quotes` would have no effect");
    return json_lines_read(table, lines, options, error);
}

bool table_read(Table *table, const char *path, const TableOptions *options, Error *error) {
    *table = (Table){.memory_limit = options->memory_limit};
    TableOptions settled = *options;
    settled.max_rows = options->max_rows ? options->max_rows : UINT64_MAX;
    LineReader lines;
    bool ok = line_reader_open(&lines, path, error) && read_rows(table, &lines, &settled, error);
    line_reader_close(&lines);
    table_choose_types(table);
    return ok || FAIL_AT(error, "%s", path);
}
