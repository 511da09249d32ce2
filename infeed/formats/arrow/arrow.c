// Arrow's IPC stream, which Hugging Face's `datasets` writes, and its file format, whose footer lists the
// messages. A message is a marker, a length, a FlatBuffer of that length and a body. A stream's first is the
// schema.
#include <string.h>

#include "infeed/formats/arrow/batch.h"
#include "infeed/formats/formats.h"

#define MARKER 0xFFFFFFFF
#define FILE_MAGIC "ARROW1"
#define MAX_METADATA (256 * MIB)

enum { PREFIX = 8 };
enum { MESSAGE_KIND = 1, MESSAGE_HEADER, MESSAGE_BODY_SIZE };
enum { KIND_END, KIND_SCHEMA, KIND_RECORD_BATCH = 3 };

typedef struct {
    FlatBuffer metadata;
    int64_t kind;
    RecordBatch batch;
} Message;

static bool recognises(Bytes head) {
    return bytes_start_with(head, FILE_MAGIC) ||
           (head.size > PREFIX && load_le32(head.data) == MARKER && load_le32(head.data + 4) % 8 == 0 &&
            load_le32(head.data + 4) - 1 < MAX_METADATA);
}

// The message lives in the arena.
static bool next_message(Scanner *scanner, int64_t *offset, Message *message, Arena *arena, Error *error) {
    int64_t left = scanner->file->size - *offset - PREFIX;
    scanner->read_ahead_end = *offset + 16 * KIB;
    const uint8_t *prefix = left >= 0 ? scanner_at(scanner, *offset, PREFIX, error) : NULL;
    if (!prefix)
        return left < 0 && FAIL_SAMPLE(error, "the file is cut off: it lacks the mark of its end");
    int64_t size = load_le32(prefix + 4);
    if (load_le32(prefix) != MARKER || size > MAX_METADATA)
        return FAIL_SAMPLE(error, "the message at byte %" PRId64 " is damaged", *offset);
    *message = (Message){0};
    if (size == 0)
        return true;
    if (size > left)
        return FAIL_SAMPLE(error, "the file is cut off in the message at byte %" PRId64, *offset);
    uint8_t *bytes = arena_alloc(arena, size, 1);
    if (!scanner_copy(scanner, *offset + PREFIX, size, bytes, error))
        return false;
    scanner_digest(scanner, bytes, size);
    message->metadata.bytes = (Bytes){bytes, size};
    Flat root = flat_root(&message->metadata), header = flat_table(root, MESSAGE_HEADER);
    message->kind = flat_int(root, MESSAGE_KIND, 1, KIND_END);
    message->batch = (RecordBatch){header, *offset + PREFIX + size, flat_int(root, MESSAGE_BODY_SIZE, 8, 0),
                                   message->kind == KIND_RECORD_BATCH ? flat_int(header, 0, 8, 0) : 0};
    if (message->metadata.is_damaged || message->kind == KIND_END || message->batch.size < 0 ||
        message->batch.row_count < 0)
        return FAIL_SAMPLE(error, "the message at byte %" PRId64 " is damaged", *offset);
    if (message->batch.size > left - size)
        return FAIL_SAMPLE(error, "the file is cut off in the message at byte %" PRId64, *offset);
    *offset = message->batch.offset + message->batch.size;
    return true;
}

typedef struct {
    Message first; // a stream's schema, or a file's footer
    Flat schema, blocks;
    int64_t offset; // of a stream's second message, or 0
    const ArrowArray *const *leaves;
} Layout;

static bool read_footer(Scanner *scanner, Layout *layout, Arena *arena, Error *error) {
    enum { TAIL = 10, FOOTER_SCHEMA = 1, FOOTER_BATCHES = 3, BLOCK = 24 };
    int64_t end = scanner->file->size - TAIL;
    const uint8_t *tail = scanner_at(scanner, max64(end, 0), min64(TAIL, scanner->file->size), error);
    if (!tail)
        return false;
    if (end < PREFIX || memcmp(tail + 4, FILE_MAGIC, strlen(FILE_MAGIC)) != 0)
        return FAIL_SAMPLE(error, "the file is cut off: it does not end with Arrow's footer");
    int64_t size = load_le32(tail);
    if (size > min64(end, MAX_METADATA))
        return FAIL_SAMPLE(error, "the footer is damaged: it would take %s", text_size(size).chars);
    uint8_t *bytes = arena_alloc(arena, size + 1, 1);
    if (!scanner_copy(scanner, end - size, size, bytes, error))
        return false;
    scanner_digest(scanner, bytes, size);
    layout->first.metadata.bytes = (Bytes){bytes, size};
    Flat root = flat_root(&layout->first.metadata);
    layout->schema = flat_table(root, FOOTER_SCHEMA);
    layout->blocks = flat_vector(root, FOOTER_BATCHES, BLOCK);
    return true;
}

static bool read_layout(Scanner *scanner, Layout *layout, Arena *arena, Error *error) {
    Bytes head;
    if (!scanner_head(scanner, &head, error))
        return false;
    if (!recognises(head))
        return columns_fail_unrecognised(head, "an Arrow", error);
    if (bytes_start_with(head, FILE_MAGIC))
        return read_footer(scanner, layout, arena, error);
    if (!next_message(scanner, &layout->offset, &layout->first, arena, error))
        return false;
    layout->schema = layout->first.batch.table;
    return layout->first.kind == KIND_SCHEMA || FAIL_SAMPLE(error, "it does not start with a schema");
}

// Counts the rows, and gives the writer that column's if there is one.
static bool read_batches(Scanner *scanner, const Layout *layout, size_t column, CellWriter *writer,
                         uint64_t *row_count, Error *error) {
    int64_t offset = layout->offset;
    bool ok = true, has_ended = false;
    for (int64_t i = 0; ok && (layout->offset ? !has_ended : i < layout->blocks.count); i++) {
        int64_t start = layout->offset ? offset : flat_long_at(layout->blocks, i, 0, 3);
        if (start < offset)
            return FAIL_SAMPLE(error, "the footer is damaged: its batches overlap");
        Arena arena = {0};
        Message message = {0};
        offset = min64(start, scanner->file->size);
        ok = next_message(scanner, &offset, &message, &arena, error) &&
             (!writer || message.kind != KIND_RECORD_BATCH ||
              record_batch_read(&message.batch, layout->leaves[column], scanner, writer, error));
        *row_count = size_add((int64_t)*row_count, ok ? message.batch.row_count : 0);
        has_ended = message.kind == KIND_END;
        arena_destroy(&arena);
    }
    return ok;
}

static bool read_schema(Scanner *scanner, Schema *schema, Arena *arena, Error *error) {
    Layout *layout = ARENA_NEW(arena, Layout);
    schema->details = layout;
    return read_layout(scanner, layout, arena, error) &&
           arrow_schema_parse(layout->schema, schema, &layout->leaves, arena, error) &&
           read_batches(scanner, layout, 0, NULL, &schema->row_count, error);
}

static bool read_column(Scanner *scanner, const Schema *schema, size_t number, CellWriter *writer,
                        Error *error) {
    return read_batches(scanner, schema->details, number, writer, &(uint64_t){0}, error);
}

static bool open_arrow(Dataset *dataset, Error *error) {
    static const ColumnFormat format = {".arrow", read_schema, read_column};
    return columns_open(dataset, &format, error);
}

const Format format_arrow = {
    .name = "arrow",
    .help = "Arrow files, as in the cache of Hugging Face's datasets or a save_to_disk folder. The features "
            "are the columns.",
    .recognises = recognises,
    .open = open_arrow,
    COLUMNS_FORMAT,
};
