#include "infeed/formats/parquet/footer.h"

#include <string.h>

#define MAX_FOOTER (256 * MIB)

enum { MAGIC = 4, TAIL = 8, MAX_NESTING = 32, MAX_COLUMNS = 100000, MAX_NAME = 1024 };
enum { REQUIRED, OPTIONAL, REPEATED };
enum {
    CONVERTED_MAP = 1,
    CONVERTED_MAP_ENTRY,
    CONVERTED_LIST,
    CONVERTED_DECIMAL = 5,
    CONVERTED_UINT8 = 11,
    CONVERTED_INT8 = 15,
    CONVERTED_INT64 = 18
};
enum { LOGICAL_MAP = 2, LOGICAL_LIST, LOGICAL_DECIMAL = 5, LOGICAL_INTEGER = 10, LOGICAL_FLOAT16 = 15 };

typedef struct {
    Bytes name;
    int64_t type, length, repetition, child_count, converted;
    int logical;
    int64_t bits;
    bool is_unsigned;
} Node;

static void read_logical_type(Thrift *thrift, Node *node) {
    for (ThriftField field = {0}; thrift_next_field(thrift, &field) && thrift_struct(thrift, field);) {
        int64_t values[3] = {0};
        thrift_read_numbers(thrift, values, COUNT_OF(values));
        node->logical = field.id;
        if (field.id == LOGICAL_INTEGER) {
            node->bits = values[1];
            node->is_unsigned = !values[2];
        }
    }
}

static Node read_node(Thrift *thrift) {
    Node node = {.name = {(const uint8_t *)""}, .type = -1, .converted = -1};
    int64_t *const numbers[] = {
        [1] = &node.type, &node.length, &node.repetition, [5] = &node.child_count, &node.converted};
    for (ThriftField field = {0}; thrift_next_field(thrift, &field);) {
        if (field.id >= 0 && field.id < (int)COUNT_OF(numbers) && numbers[field.id])
            *numbers[field.id] = thrift_int(thrift, field);
        else if (field.id == 4)
            node.name = thrift_bytes(thrift, field);
        else if (field.id == 10 && thrift_struct(thrift, field))
            read_logical_type(thrift, &node);
        else
            thrift_skip(thrift, field);
    }
    if (node.converted >= CONVERTED_UINT8 && node.converted <= CONVERTED_INT64) {
        node.bits = 8 << (node.converted - CONVERTED_UINT8) % 4;
        node.is_unsigned = node.converted < CONVERTED_INT8;
    }
    return node;
}

static void set_type(const Node *node, Column *column, Leaf *leaf) {
    static const int64_t widths[] = {1, 4, 8, 12, 4, 8, 0};
    static const DType dtypes[] = {DTYPE_BOOL,    DTYPE_INT32,   DTYPE_INT64, DTYPE_BYTES,
                                   DTYPE_FLOAT32, DTYPE_FLOAT64, DTYPE_BYTES, DTYPE_BYTES};
    if (node->type < 0 || node->type > PARQUET_FIXED_LENGTH ||
        (node->type == PARQUET_FIXED_LENGTH && (node->length <= 0 || node->length > INT32_MAX))) {
        column->refusal = "its type is unknown";
        return;
    }
    leaf->type = (ParquetType)node->type;
    leaf->width = node->type == PARQUET_FIXED_LENGTH ? node->length : widths[node->type];
    column->dtype = dtypes[node->type];
    column->is_unsigned = node->is_unsigned;
    if (node->type == PARQUET_INT32)
        column->dtype = column_integer_type(node->bits == 8 || node->bits == 16 ? (int)node->bits / 8 : 4,
                                            node->is_unsigned);
    if (node->type == PARQUET_FIXED_LENGTH && node->logical == LOGICAL_FLOAT16 && node->length == 2)
        column->dtype = DTYPE_FLOAT16;
    if (node->type == PARQUET_INT96)
        column->refusal = "INT96 timestamps are not supported";
    if (node->logical == LOGICAL_DECIMAL || node->converted == CONVERTED_DECIMAL)
        column->refusal = "decimals are not supported; write it as a float";
}

typedef struct {
    Thrift *thrift;
    size_t nodes_left;
    Footer *footer;
    size_t leaf_count;
    Arena *arena;
} Walk;

// Lists and maps wrap their entries in groups, whose names are no part of a column's.
typedef enum { NAMED, IN_LIST, IN_MAP, ELEMENT } Role;

static Role role_of_children(const Node *node, Role own) {
    if (node->logical == LOGICAL_LIST || node->converted == CONVERTED_LIST)
        return IN_LIST;
    if (own != IN_MAP && (node->logical == LOGICAL_MAP || node->converted == CONVERTED_MAP ||
                          node->converted == CONVERTED_MAP_ENTRY))
        return IN_MAP;
    // Older writers made the repeated group itself the entry, and named it so.
    bool is_entry = (node->name.size == 5 && bytes_start_with(node->name, "array")) ||
                    memmem(node->name.data, node->name.size, "_tuple", 6);
    return own == IN_LIST && node->child_count == 1 && !is_entry ? ELEMENT : NAMED;
}

static bool walk_children(Walk *walk, int64_t count, const char *prefix, Role role, Leaf above, int depth) {
    Schema *schema = &walk->footer->schema;
    for (; count > 0; count--) {
        if (walk->nodes_left-- == 0 || depth > MAX_NESTING || schema->count == MAX_COLUMNS)
            return false;
        Node node = read_node(walk->thrift);
        if (walk->thrift->is_damaged || strlen(prefix) + node.name.size > MAX_NAME)
            return false;
        Leaf leaf = above;
        leaf.max_definition += node.repetition != REQUIRED;
        if (node.repetition == REPEATED && leaf.list_depth++ < 2)
            leaf.list_definitions[leaf.list_depth - 1] = leaf.max_definition;
        const char *name = role == NAMED ? arena_printf(walk->arena, "%s%s%.*s", prefix, depth ? "." : "",
                                                        (int)node.name.size, node.name.data)
                                         : prefix;
        if (node.child_count > 0 || node.type < 0) {
            if (!walk_children(walk, node.child_count, name, role_of_children(&node, role), leaf, depth + 1))
                return false;
            continue;
        }
        Column column = {name, .list_depth = leaf.list_depth};
        set_type(&node, &column, &leaf);
        column.refusal = leaf.list_depth > 2 ? COLUMN_TOO_DEEP : column.refusal;
        *ARENA_PUSH(walk->arena, schema->at, schema->count) = column;
        *ARENA_PUSH(walk->arena, walk->footer->leaves, walk->leaf_count) = leaf;
    }
    return true;
}

static void read_schema(Thrift *thrift, size_t count, Footer *footer, Arena *arena) {
    Walk walk = {thrift, count - 1, footer, 0, arena};
    if (count == 0 || footer->leaves ||
        !walk_children(&walk, read_node(thrift).child_count, "", NAMED, (Leaf){0}, 0) || walk.nodes_left > 0)
        *thrift = (Thrift){{thrift->unread.data, 0}, true};
}

static void read_key_value(Thrift *thrift, Schema *schema) {
    Bytes texts[3] = {0};
    for (ThriftField field = {0}; thrift_next_field(thrift, &field);) {
        if (field.id == 1 || field.id == 2)
            texts[field.id] = thrift_bytes(thrift, field);
        else
            thrift_skip(thrift, field);
    }
    schema_note_metadata(schema, texts[1], texts[2]);
}

// Some writers leave the file's own count at 0.
static void count_rows(Thrift *thrift, Footer *footer) {
    footer->schema.row_count = 0;
    for (size_t i = 0; i < footer->group_count; i++) {
        int64_t values[4] = {0};
        thrift_read_numbers(thrift, values, COUNT_OF(values));
        footer->schema.row_count = size_add((int64_t)footer->schema.row_count, max64(values[3], 0));
    }
}

static bool parse(Bytes bytes, Footer *footer, Arena *arena) {
    Thrift thrift = {bytes};
    for (ThriftField field = {0}; thrift_next_field(&thrift, &field);) {
        if (field.id == 2) {
            read_schema(&thrift, thrift_struct_list(&thrift, field), footer, arena);
        } else if (field.id == 4) {
            footer->group_count = thrift_struct_list(&thrift, field);
            footer->groups = thrift;
            count_rows(&thrift, footer);
        } else if (field.id == 5) {
            for (size_t left = thrift_struct_list(&thrift, field); left > 0; left--)
                read_key_value(&thrift, &footer->schema);
        } else {
            thrift_skip(&thrift, field);
        }
    }
    return !thrift.is_damaged && footer->schema.count > 0;
}

bool footer_recognises(Bytes head) {
    return bytes_start_with(head, "PAR1") || bytes_start_with(head, "PARE");
}

bool footer_read(Scanner *scanner, Footer *footer, Arena *arena, Error *error) {
    *footer = (Footer){0};
    int64_t end = scanner->file->size - TAIL;
    Bytes head;
    if (!scanner_head(scanner, &head, error))
        return false;
    if (!footer_recognises(head))
        return columns_fail_unrecognised(head, "a Parquet", error);
    if (bytes_start_with(head, "PARE"))
        return REFUSE(error, "it is encrypted, and encryption is not supported");
    const uint8_t *tail = end >= MAGIC ? scanner_at(scanner, end, TAIL, error) : head.data;
    if (!tail)
        return false;
    if (end < MAGIC || memcmp(tail + MAGIC, "PAR1", MAGIC) != 0)
        return FAIL_SAMPLE(error, "the file is cut off: it does not end with Parquet's footer");
    int64_t size = load_le32(tail);
    if (size > min64(end - MAGIC, MAX_FOOTER))
        return FAIL_SAMPLE(error, "the footer is damaged: it would take %s", text_size(size).chars);
    uint8_t *bytes = arena_alloc(arena, size + 1, 1);
    if (!file_read(scanner->file, scanner->descriptor, end - size, size, bytes, error))
        return false;
    scanner_digest(scanner, bytes, size);
    return parse((Bytes){bytes, size}, footer, arena) || FAIL_SAMPLE(error, "the footer is damaged");
}

static bool read_chunk(Thrift *thrift, Chunk *chunk, Error *error) {
    enum { CODEC = 4, VALUE_COUNT, UNPACKED_SIZE, SIZE, DATA_OFFSET = 9, DICTIONARY_OFFSET = 11 };
    int64_t values[DICTIONARY_OFFSET + 1] = {0};
    for (ThriftField field = {0}; thrift_next_field(thrift, &field);) {
        if (field.id == 8 || field.id == 9)
            return REFUSE(error, "it is encrypted, and encryption is not supported");
        if (field.id == 1 && thrift_bytes(thrift, field).size > 0)
            return REFUSE(error, "it lies in another file; leave out summaries such as _metadata");
        if (field.id == 3 && thrift_struct(thrift, field))
            thrift_read_numbers(thrift, values, COUNT_OF(values));
        else if (field.id != 1)
            thrift_skip(thrift, field);
    }
    // Some writers give 0 for a dictionary that is not there.
    int64_t dictionary = values[DICTIONARY_OFFSET], data = values[DATA_OFFSET];
    *chunk = (Chunk){dictionary > 0 && (dictionary < data || data == 0) ? dictionary : data,
                     values[SIZE],
                     values[UNPACKED_SIZE],
                     values[VALUE_COUNT],
                     chunk->row_count,
                     values[CODEC]};
    return true;
}

bool footer_next_chunk(Footer *footer, size_t column, int64_t file_size, Chunk *chunk, Error *error) {
    Thrift *thrift = &footer->groups;
    *chunk = (Chunk){.size = -1};
    for (ThriftField field = {0}; thrift_next_field(thrift, &field);) {
        if (field.id == 3)
            chunk->row_count = thrift_int(thrift, field);
        else if (field.id != 1)
            thrift_skip(thrift, field);
        for (size_t i = 0, count = field.id == 1 ? thrift_struct_list(thrift, field) : 0; i < count; i++) {
            if (i != column)
                thrift_skip_struct(thrift);
            else if (!read_chunk(thrift, chunk, error))
                return false;
        }
    }
    return (!thrift->is_damaged && chunk->offset >= 0 && chunk->offset <= file_size && chunk->size >= 0 &&
            chunk->size <= file_size - chunk->offset && chunk->value_count >= 0 && chunk->row_count >= 0) ||
           FAIL_SAMPLE(error, "the footer is damaged: a row group lies outside the file");
}
