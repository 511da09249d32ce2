// Parquet files. This turns a column's pages of levels and values into rows.
#include "infeed/formats/formats.h"
#include "infeed/formats/parquet/values.h"

enum { REPETITION, DEFINITION };

typedef struct {
    Runs runs;
    int most;
} Levels;

static bool open_levels(Levels *levels, int kind, int most, const Page *page, Bytes *unread, Error *error) {
    *levels = (Levels){{page->levels[kind], most ? 32 - __builtin_clz(most) : 0}, most};
    if (most == 0 || page->type == PAGE_DATA_V2)
        return true;
    if (page->level_encodings[kind] != ENCODING_RLE)
        return REFUSE(error, "levels in the old encoding BIT_PACKED are not supported");
    Bytes length;
    return (bytes_take(unread, sizeof(uint32_t), &length) &&
            bytes_take(unread, load_le32(length.data), &levels->runs.unread)) ||
           page_fail(page, "its levels are cut off", error);
}

static bool next_level(Levels *levels, int *level) {
    uint64_t value = 0;
    bool ok = levels->most == 0 || (runs_next(&levels->runs, &value) && value <= (uint64_t)levels->most);
    *level = (int)value;
    return ok;
}

// The repetition level says which list goes on, and the definition level how much of the path is there.
static bool add_entry(Values *values, int repetition, int definition, CellWriter *writer, Error *error) {
    const Leaf *leaf = values->leaf;
    const int *lists = leaf->list_definitions;
    if (repetition > 0 && (!writer->is_in_list || definition < lists[repetition - 1]))
        return page_fail(values->page, "it goes on with a list that has not begun", error);
    if (repetition == 0 &&
        !cells_begin_row(writer, leaf->list_depth > 0 && definition >= lists[0] - 1, error))
        return false;
    if (leaf->list_depth == 2 && repetition < 2 && definition >= lists[0])
        cells_begin_inner_list(writer);
    if (definition == leaf->max_definition) {
        Bytes value;
        Cell place;
        return values_next(values, &value, &place, error) && cells_add(writer, value, place, error);
    }
    bool is_empty_inner_list = leaf->list_depth == 2 && definition == lists[1] - 1;
    if (leaf->list_depth > 0 && definition >= lists[0] && !is_empty_inner_list)
        cells_add_null_to_list(writer);
    return true;
}

static bool read_page(const Page *page, const Leaf *leaf, const Dictionary *dictionary, CellWriter *writer,
                      Error *error) {
    Bytes unread = page->data;
    Levels repetitions, definitions;
    Values values = {0};
    bool ok = open_levels(&repetitions, REPETITION, leaf->list_depth, page, &unread, error) &&
              open_levels(&definitions, DEFINITION, leaf->max_definition, page, &unread, error) &&
              values_open(&values, page, unread, leaf, dictionary, error);
    for (int64_t i = 0; ok && i < page->value_count; i++) {
        int repetition, definition;
        ok = next_level(&repetitions, &repetition) && next_level(&definitions, &definition)
                 ? add_entry(&values, repetition, definition, writer, error)
                 : page_fail(page, "its levels are cut off or too high", error);
    }
    values_close(&values);
    return ok;
}

static bool read_chunk(Scanner *scanner, const Chunk *chunk, const Leaf *leaf, CellWriter *writer,
                       Error *error) {
    PageReader reader;
    Dictionary dictionary = {0};
    uint64_t rows_before = writer->row_count;
    bool ok = page_reader_open(&reader, scanner, chunk, writer->memory_limit, error);
    for (int64_t left = chunk->value_count; ok && left > 0;) {
        Page page;
        ok = page_read(&reader, &page, error);
        if (ok && page.type == PAGE_DICTIONARY) {
            dictionary_free(&dictionary);
            dictionary.page = page;
            ok = dictionary_open(&dictionary, leaf, error);
            continue;
        }
        if (ok && (page.type == PAGE_DATA || page.type == PAGE_DATA_V2))
            ok = (left -= page.value_count) >= 0
                     ? read_page(&page, leaf, &dictionary, writer, error)
                     : page_fail(&page, "it has more values than its chunk", error);
        page_free(&page);
    }
    dictionary_free(&dictionary);
    page_reader_close(&reader);
    // Otherwise the later rows would get other rows' values.
    return ok && (writer->row_count - rows_before == (uint64_t)chunk->row_count ||
                  FAIL_SAMPLE(
                      error, "the chunk at byte %" PRId64 " has %" PRIu64 " rows, but its row group %" PRId64,
                      chunk->offset, writer->row_count - rows_before, chunk->row_count));
}

static bool read_schema(Scanner *scanner, Schema *schema, Arena *arena, Error *error) {
    Footer *footer = ARENA_NEW(arena, Footer);
    bool ok = footer_read(scanner, footer, arena, error);
    *schema = footer->schema;
    schema->details = footer;
    return ok;
}

static bool read_column(Scanner *scanner, const Schema *schema, size_t number, CellWriter *writer,
                        Error *error) {
    Footer footer = *(const Footer *)schema->details;
    for (size_t group = 0; group < footer.group_count; group++) {
        Chunk chunk;
        if (!footer_next_chunk(&footer, number, scanner->file->size, &chunk, error) ||
            !read_chunk(scanner, &chunk, &footer.leaves[number], writer, error))
            return false;
    }
    return true;
}

static bool open_parquet(Dataset *dataset, Error *error) {
    static const ColumnFormat format = {".parquet", read_schema, read_column};
    return columns_open(dataset, &format, error);
}

const Format format_parquet = {
    .name = "parquet",
    .help = "Parquet files, or a Hugging Face repository. The features are the columns.",
    .recognises = footer_recognises,
    .open = open_parquet,
    COLUMNS_FORMAT,
};
