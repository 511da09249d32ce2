#include "infeed/formats/arrow/schema.h"

#include <string.h>

enum { MAX_ARRAYS = 200000, MAX_NAME = 1024, TABLE = 4 };
enum { FIELD_NAME, FIELD_KIND = 2, FIELD_TYPE, FIELD_DICTIONARY, FIELD_CHILDREN };

enum {
    TYPE_NULL = 1,
    TYPE_INT,
    TYPE_FLOAT,
    TYPE_BINARY,
    TYPE_TEXT,
    TYPE_BOOL,
    TYPE_DECIMAL,
    TYPE_DATE,
    TYPE_TIME,
    TYPE_TIMESTAMP,
    TYPE_INTERVAL,
    TYPE_LIST,
    TYPE_STRUCT,
    TYPE_UNION,
    TYPE_FIXED_BINARY,
    TYPE_FIXED_LIST,
    TYPE_MAP,
    TYPE_DURATION,
    TYPE_LARGE_BINARY,
    TYPE_LARGE_TEXT,
    TYPE_LARGE_LIST,
    TYPE_RUN_ENDS,
    TYPE_BINARY_VIEW,
    TYPE_TEXT_VIEW,
    TYPE_LIST_VIEW,
    TYPE_LARGE_LIST_VIEW,
    TYPE_COUNT,
};

typedef struct {
    ArrayKind kind;
    int64_t width, buffer_count;
    DType dtype;
    const char *refusal;
} Type;

#define NOT_SUPPORTED(buffers, what) \
    { .buffer_count = buffers, .refusal = what " are not supported" }

static const Type types[TYPE_COUNT] = {
    [TYPE_NULL] = NOT_SUPPORTED(0, "columns without a type"),
    [TYPE_INT] = {ARRAY_FIXED, 0, 2},
    [TYPE_FLOAT] = {ARRAY_FIXED, 0, 2},
    [TYPE_BINARY] = {ARRAY_BINARY, 4, 3, DTYPE_BYTES},
    [TYPE_TEXT] = {ARRAY_BINARY, 4, 3, DTYPE_BYTES},
    [TYPE_BOOL] = {ARRAY_BITS, 1, 2, DTYPE_BOOL},
    [TYPE_DECIMAL] = NOT_SUPPORTED(2, "decimals"),
    [TYPE_DATE] = {ARRAY_FIXED, 0, 2},
    [TYPE_TIME] = {ARRAY_FIXED, 0, 2},
    [TYPE_TIMESTAMP] = {ARRAY_FIXED, 8, 2, DTYPE_INT64},
    [TYPE_INTERVAL] = NOT_SUPPORTED(2, "intervals"),
    [TYPE_LIST] = {ARRAY_LIST, 4, 2},
    [TYPE_STRUCT] = {ARRAY_STRUCT, 1, 1},
    [TYPE_UNION] = NOT_SUPPORTED(1, "unions"),
    [TYPE_FIXED_BINARY] = {ARRAY_FIXED, 0, 2, DTYPE_BYTES},
    [TYPE_FIXED_LIST] = {ARRAY_FIXED_LIST, 0, 1},
    [TYPE_MAP] = {ARRAY_LIST, 4, 2},
    [TYPE_DURATION] = {ARRAY_FIXED, 8, 2, DTYPE_INT64},
    [TYPE_LARGE_BINARY] = {ARRAY_BINARY, 8, 3, DTYPE_BYTES},
    [TYPE_LARGE_TEXT] = {ARRAY_BINARY, 8, 3, DTYPE_BYTES},
    [TYPE_LARGE_LIST] = {ARRAY_LIST, 8, 2},
    [TYPE_RUN_ENDS] = NOT_SUPPORTED(0, "run-end encodings"),
    [TYPE_BINARY_VIEW] = {ARRAY_VIEWS, 16, 2, DTYPE_BYTES},
    [TYPE_TEXT_VIEW] = {ARRAY_VIEWS, 16, 2, DTYPE_BYTES},
    [TYPE_LIST_VIEW] = NOT_SUPPORTED(3, "list views"),
    [TYPE_LARGE_LIST_VIEW] = NOT_SUPPORTED(3, "list views"),
};

static Type integers(int64_t bits, bool is_unsigned) {
    bool is_known = bits == 8 || bits == 16 || bits == 32 || bits == 64;
    return (Type){ARRAY_FIXED, is_known ? bits / 8 : 0, 2, column_integer_type((int)(bits / 8), is_unsigned)};
}

static Type type_of(int64_t kind, Flat table, bool *is_unsigned) {
    static const DType floats[] = {DTYPE_FLOAT16, DTYPE_FLOAT32, DTYPE_FLOAT64};
    Type type = types[kind];
    if (kind == TYPE_INT)
        type = integers(flat_int(table, 0, 4, 0), *is_unsigned = !flat_int(table, 1, 1, 0));
    else if (kind == TYPE_DATE || kind == TYPE_TIME)
        type = integers(kind == TYPE_TIME          ? flat_int(table, 1, 4, 32)
                        : flat_int(table, 0, 2, 1) ? 64
                                                   : 32,
                        false);
    else if (kind == TYPE_FLOAT && flat_int(table, 0, 2, 0) < (int64_t)COUNT_OF(floats))
        type.width = dtype_size(type.dtype = floats[flat_int(table, 0, 2, 0)]);
    else if (kind == TYPE_FIXED_BINARY || kind == TYPE_FIXED_LIST)
        type.width = flat_int(table, 0, 4, 0);
    else if (kind == TYPE_UNION)
        type.buffer_count += flat_int(table, 0, 2, 0) != 0;
    type.refusal = type.refusal || type.width ? type.refusal : "its width is not supported";
    return type;
}

typedef struct {
    Schema *schema;
    const ArrowArray **leaves;
    size_t leaf_count;
    ArrowArray next; // the place of the next array
    Arena *arena;
} Walk;

static bool walk_fields(Walk *walk, Flat fields, const ArrowArray *parent, Column above, int depth) {
    for (int64_t i = 0; i < fields.count; i++) {
        Flat field = flat_table_at(fields, i);
        int64_t kind = flat_int(field, FIELD_KIND, 1, 0);
        Bytes name = flat_string(field, FIELD_NAME);
        if (kind == 0 || kind >= TYPE_COUNT || depth == ARROW_MAX_NESTING || walk->next.node == MAX_ARRAYS ||
            strlen(above.name) + name.size > MAX_NAME)
            return false;
        Column column = above;
        // A list's one child has a name that means nothing.
        if (!parent || parent->kind == ARRAY_STRUCT)
            column.name = arena_printf(walk->arena, "%s%s%.*s", above.name, parent ? "." : "", (int)name.size,
                                       name.data);
        bool is_coded = flat_table(field, FIELD_DICTIONARY).at;
        Type type = is_coded ? (Type)NOT_SUPPORTED(2, "dictionary encodings")
                             : type_of(kind, flat_table(field, FIELD_TYPE), &column.is_unsigned);
        ArrowArray *array = ARENA_NEW(walk->arena, ArrowArray);
        *array = (ArrowArray){parent,
                              type.kind,
                              type.width,
                              walk->next.node++,
                              walk->next.first_buffer,
                              walk->next.views_before};
        walk->next.first_buffer += type.buffer_count;
        walk->next.views_before += type.kind == ARRAY_VIEWS;
        column.dtype = type.dtype;
        column.list_depth += type.kind == ARRAY_LIST || type.kind == ARRAY_FIXED_LIST;
        column.refusal = column.refusal          ? column.refusal
                         : column.list_depth > 2 ? COLUMN_TOO_DEEP
                                                 : type.refusal;
        Flat children = is_coded ? (Flat){0} : flat_vector(field, FIELD_CHILDREN, TABLE);
        if (children.count > 0 && type.kind >= ARRAY_BITS)
            return false;
        if (!walk_fields(walk, children, array, column, depth + 1))
            return false;
        if (children.count == 0 && (type.kind >= ARRAY_BITS || column.refusal)) {
            *ARENA_PUSH(walk->arena, walk->schema->at, walk->schema->count) = column;
            *ARENA_PUSH(walk->arena, walk->leaves, walk->leaf_count) = array;
        }
    }
    return true;
}

bool arrow_schema_parse(Flat table, Schema *schema, const ArrowArray *const **leaves, Arena *arena,
                        Error *error) {
    if (flat_int(table, 0, 2, 0) != 0)
        return FAIL_SAMPLE(error, "big-endian Arrow files are not supported");
    Walk walk = {schema, .arena = arena};
    bool ok = walk_fields(&walk, flat_vector(table, 1, TABLE), NULL, (Column){""}, 0);
    Flat pairs = flat_vector(table, 2, TABLE);
    for (int64_t i = 0; i < pairs.count; i++)
        schema_note_metadata(schema, flat_string(flat_table_at(pairs, i), 0),
                             flat_string(flat_table_at(pairs, i), 1));
    *leaves = walk.leaves;
    return (ok && !table.buffer->is_damaged && schema->count > 0) ||
           FAIL_SAMPLE(error, "its schema is damaged, or has a type that is unknown");
}
