// CSV, TSV and lists. The first rows show the separator, and which row is the header.
#include <csv.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "infeed/formats/table/readers.h"

#define MAX_ROW_BYTES (16 * MIB)

enum { ROWS_LOOKED_AT = 100 };

// Gives one row at a time.
typedef struct {
    LineReader *lines;
    const TableOptions *options;
    char separator;
    struct csv_parser parser;
    Error *error;

    Buffer cells; // each ends with a NUL
    size_t width;
    size_t filled_width; // without the empty cells at its end
    int64_t line;
    bool has_ended;
} Splitter;

#define EACH_CELL(cell, splitter)                                         \
    const char *cell = (const char *)(splitter)->cells.data;              \
    cell < (const char *)(splitter)->cells.data + (splitter)->cells.size; \
    cell += strlen(cell) + 1

static int is_space(unsigned char character) {
    return character == ' ' || character == '\t' || character == '\r';
}

static int is_line_end(unsigned char character) {
    return character == '\n';
}

static void add_cell(void *text, size_t size, void *untyped) {
    Splitter *splitter = untyped;
    if (buffer_append(&splitter->cells, text, size, splitter->error))
        buffer_append(&splitter->cells, "", 1, splitter->error);
    splitter->width++;
    splitter->filled_width = size ? splitter->width : splitter->filled_width;
}

static void end_row(int character, void *splitter) {
    (void)character;
    ((Splitter *)splitter)->has_ended = true;
}

static Splitter splitter_start(LineReader *lines, const TableOptions *options, char separator) {
    Splitter splitter = {lines, options, separator};
    line_reader_rewind(lines);
    // Unless it is strict, libcsv takes the rows after a stray quote for one cell.
    csv_init(&splitter.parser, CSV_STRICT | CSV_REPALL_NL);
    csv_set_delim(&splitter.parser, separator);
    csv_set_space_func(&splitter.parser, is_space);
    csv_set_term_func(&splitter.parser, is_line_end);
    csv_set_blk_size(&splitter.parser, 64 * KIB);
    return splitter;
}

static void splitter_destroy(Splitter *splitter) {
    csv_free(&splitter->parser);
    free(splitter->cells.data);
}

static bool opens_quote(const LineReader *line, char separator) {
    const char *end = line->text + line->size;
    for (const char *quote = line->text; (quote = memchr(quote, '"', end - quote)); quote++) {
        const char *start = quote;
        while (start > line->text && start[-1] != separator && is_space(start[-1]))
            start--;
        if (start == line->text || start[-1] == separator)
            return true;
    }
    return false;
}

static bool is_among(const char *name, Paths names) {
    for (size_t i = 0; i < names.count; i++)
        if (strcasecmp(names.at[i], name) == 0)
            return true;
    return false;
}

static char *skip(char *text, const char *end, bool spaces) {
    while (text < end && is_space(*text) == spaces)
        text++;
    return text;
}

// Words beyond one for each column belong to the path, or else to the last column.
static void split_words(Splitter *splitter) {
    const Texts *columns = &splitter->options->columns;
    char *end = splitter->lines->text + splitter->lines->size - 1,
         *first = skip(splitter->lines->text, end, true);
    int64_t extra = -columns->count;
    for (char *word = first; word < end; word = skip(skip(word, end, false), end, true))
        extra++;
    int wide = 0;
    while (wide + 1 < columns->count && !is_among(columns->at[wide], splitter->options->in_paths))
        wide++;
    for (char *word = first, *after; word < end; word = skip(after, end, true)) {
        after = skip(word, end, false);
        for (int64_t i = 0; columns->count && (int)splitter->width == wide && i < extra; i++)
            after = skip(skip(after, end, true), end, false);
        add_cell(word, after - word, splitter);
    }
    splitter->has_ended = true;
}

// Most rows have no quoted cell. They are split several times as fast here, and may say 5" for inches.
static void split_plain(Splitter *splitter) {
    char *end = splitter->lines->text + splitter->lines->size - 1;
    for (char *cell = splitter->lines->text, *after; cell <= end; cell = after + 1) {
        after = memchr(cell, splitter->separator, end - cell);
        after = after ? after : end;
        char *first = skip(cell, after, true), *last = after;
        while (last > first && is_space(last[-1]))
            last--;
        add_cell(first, last - first, splitter);
    }
    splitter->has_ended = true;
}

static bool split_line(Splitter *splitter, Error *error) {
    const LineReader *line = splitter->lines;
    if (line->number == splitter->line && (splitter->separator == ' ' || splitter->options->ignores_quotes ||
                                           !opens_quote(line, splitter->separator))) {
        (splitter->separator == ' ' ? split_words : split_plain)(splitter);
        return !error->kind;
    }
    if (csv_parse(&splitter->parser, line->text, line->size, add_cell, end_row, splitter) == line->size)
        return !error->kind;
    if (csv_error(&splitter->parser) != CSV_EPARSE)
        return FAIL_NO_MEMORY(error);
    if (line->size > 2 && memcmp(line->text, "{\"", 2) == 0)
        return REFUSE(error, "line %" PRId64 " is JSON, but what stands above it is not", line->number);
    return REFUSE(error,
                  "line %" PRId64 " has a quote out of place: a cell with quotes must stand in quotes and "
                  "double its own; if quotes are plain text in this file, set `quotes: false`",
                  splitter->line);
}

// Skips empty rows. At the end, fails with ERROR_NONE.
static bool next_row(Splitter *splitter, Error *error) {
    splitter->error = error;
    do {
        splitter->cells.size = splitter->width = splitter->filled_width = 0;
        splitter->has_ended = false;
        splitter->line = splitter->lines->number + 1;
        for (int64_t bytes = 0; !splitter->has_ended; bytes += (int64_t)splitter->lines->size) {
            if (bytes > MAX_ROW_BYTES || !line_reader_next(splitter->lines, error))
                return !error->kind && bytes > 0 &&
                       REFUSE(error, "line %" PRId64 " opens a quote that is not closed%s%s", splitter->line,
                              bytes > MAX_ROW_BYTES ? " within " : "",
                              bytes > MAX_ROW_BYTES ? text_size(MAX_ROW_BYTES).chars : "");
            if (!split_line(splitter, error))
                return false;
        }
    } while (splitter->filled_width == 0);
    return true;
}

static bool has_cell(const Splitter *row, const char *name) {
    for (EACH_CELL(cell, row))
        if (strcasecmp(cell, name) == 0)
            return true;
    return false;
}

static bool names_paths(const Splitter *row) {
    Paths names = row->options->in_paths;
    for (size_t i = 0; i < names.count; i++)
        if (!has_cell(row, names.at[i]))
            return false;
    return names.count > 0;
}

typedef struct {
    size_t width, filled_width;
    bool names_paths;
} RowShape;

typedef struct {
    char separator;
    int header; // among the rows that are not empty
    int score;  // the more, the likelier
} Dialect;

static int count_of_width(const RowShape *rows, int count, size_t width) {
    int same = 0;
    for (int i = 0; i < count; i++)
        same += rows[i].width == width;
    return same;
}

// A title is narrower than most rows, or else a spreadsheet has filled it up with empty cells.
static int find_header(const RowShape *rows, int count) {
    RowShape usual = rows[0];
    for (int i = 0; i < count; i++) {
        if (rows[i].names_paths)
            return i;
        int more = count_of_width(rows, count, rows[i].width) - count_of_width(rows, count, usual.width);
        if (more > 0 || (more == 0 && rows[i].filled_width > usual.filled_width))
            usual = rows[i];
    }
    // A header that is only a cell short stays the header, so that no row is taken for it.
    for (int i = 0; i < count; i++)
        if (rows[i].filled_width > 1 && rows[i].width + 1 >= usual.width)
            return usual.filled_width > 1 ? i : 0;
    return 0;
}

static Dialect try_separator(LineReader *lines, const TableOptions *options, char separator) {
    RowShape rows[ROWS_LOOKED_AT] = {0};
    int count = 0;
    Splitter splitter = splitter_start(lines, options, separator);
    Error ignored; // the real reading meets it again
    while (count < ROWS_LOOKED_AT && next_row(&splitter, &ignored))
        rows[count++] = (RowShape){splitter.width, splitter.filled_width, names_paths(&splitter)};
    splitter_destroy(&splitter);
    if (options->columns.count) {
        int fitting = count_of_width(rows, count, options->columns.count);
        return (Dialect){separator, 0, 2 * fitting > count ? fitting : 0};
    }
    int header = find_header(rows, count);
    size_t width = rows[header].width;
    return (Dialect){separator, header,
                     (width > 1 ? count_of_width(rows + header, count - header, width) : 0) +
                         (rows[header].names_paths ? ROWS_LOOKED_AT : 0)};
}

static Dialect find_dialect(LineReader *lines, const TableOptions *options) {
    if (options->separator)
        return try_separator(lines, options, options->separator);
    if (options->columns.count == 1)
        return (Dialect){' '};
    Dialect best = try_separator(lines, options, ',');
    // These are rarer in text than commas, so they win a tie.
    for (const char *separator = "|;\t"; *separator; separator++) {
        Dialect other = try_separator(lines, options, *separator);
        if (other.score >= best.score && other.score != 0 && other.score != ROWS_LOOKED_AT)
            best = other;
    }
    return options->columns.count && best.score == 0 ? (Dialect){' '} : best;
}

static bool read_header(Table *table, Splitter *splitter, int header, Error *error) {
    const Texts *given = &splitter->options->columns;
    for (int i = 0; i < given->count; i++)
        if (!table_add_column(table, given->at[i], error))
            return false;
    if (given->count)
        return true;
    for (int i = 0; i <= header; i++)
        if (!next_row(splitter, error))
            return !error->kind && REFUSE(error, "it is empty");
    for (EACH_CELL(cell, splitter))
        if (!table_add_column(table, cell, error))
            return false;
    return true;
}

// As when files were joined. In a single column, the name may also be a value.
static bool repeats_header(const Table *table, const Splitter *row) {
    const TableColumn *column = table->columns;
    for (EACH_CELL(cell, row))
        if (column < table->columns + table->column_count && strcasecmp(cell, column++->name) != 0)
            return false;
    return table->column_count > 1 || (row->options->columns.count && table->row_count == 0);
}

static bool add_row(Table *table, const Splitter *row, size_t named_width, Error *error) {
    if (row->width < named_width || row->filled_width > table->column_count)
        return REFUSE(error, "it has %s, but %s %zu%s", text_count(row->width, "cell").chars,
                      row->options->columns.count ? "`columns` names" : "the header has", table->column_count,
                      row->width < named_width ? "" : "; a cell that holds the separator needs quotes");
    if (repeats_header(table, row))
        return true;
    size_t column = 0;
    for (EACH_CELL(cell, row)) {
        if (column < named_width && table->columns[column].name[0] &&
            !table_add_cell(table, column, PLACE_ALONE, text_bytes(cell), cell_looks(cell), error))
            return false;
        column++;
    }
    return table_end_row(table, row->line, error);
}

bool delimited_read(Table *table, LineReader *lines, const TableOptions *options, Error *error) {
    Dialect dialect = find_dialect(lines, options);
    table->may_have_decimal_commas = dialect.separator != ',';
    Splitter splitter = splitter_start(lines, options, dialect.separator);
    bool ok = read_header(table, &splitter, dialect.header, error);
    size_t named_width = table->column_count;
    while (named_width > 0 && !table->columns[named_width - 1].name[0])
        named_width--;
    while (ok && table->row_count < options->max_rows && next_row(&splitter, error))
        ok = add_row(table, &splitter, named_width, error) || FAIL_AT(error, "line %" PRId64, splitter.line);
    splitter_destroy(&splitter);
    return ok && !error->kind;
}
