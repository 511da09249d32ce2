#include "base/json_walk.h"

#include <math.h>
#include <setjmp.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_parse.h>

#include "base/text.h"

// YAJL reads a token again from its start with each piece that it spans.
#define MAX_TOKEN_BYTES (16 * MIB)

enum { MAX_DEPTH = 64 };

// What YAJL refuses, and JSON of the same length that `text_to_number` refuses instead.
static const struct Word {
    const char *written, *parsed;
} not_a_number = {"NaN", "\"?\""}, infinity = {"Infinity", "9e999999"},
  byte_order_mark = {BYTE_ORDER_MARK, "   "};

struct JsonWalk {
    WalkVisitor visit;
    void *context;
    int visited_depth, depth;
    Scratch *scratch;
    Error *error;
    jmp_buf out_of_memory; // YAJL does not look at what its allocator returns
    yajl_alloc_funcs allocator;
    yajl_handle parser;
    int64_t fed, fed_at_token; // before the current piece, and before the last that ended a token
    struct {
        int64_t start, count;
    } open[MAX_DEPTH + 1]; // from 1

    uint8_t *piece;
    bool is_in_text, is_escaped;
    struct Word rest; // of the word that is being replaced
};

static void *reallocate(void *untyped, void *old, size_t size) {
    enum { HEADER = alignof(max_align_t) };
    JsonWalk *walk = untyped;
    uint8_t *block = scratch_alloc(walk->scratch, (int64_t)size + HEADER, walk->error);
    if (!block)
        longjmp(walk->out_of_memory, 1);
    *(int64_t *)block = (int64_t)size;
    if (old)
        memcpy(block + HEADER, old, min64(*(int64_t *)((uint8_t *)old - HEADER), (int64_t)size));
    return block + HEADER;
}

static void *allocate(void *walk, size_t size) {
    return reallocate(walk, NULL, size);
}

static void release(void *walk, void *block) {
    (void)walk, (void)block;
}

static int64_t position(const JsonWalk *walk) {
    return walk->fed + (int64_t)yajl_get_bytes_consumed(walk->parser);
}

static int report(JsonWalk *walk, WalkKind kind, const void *text, size_t size) {
    walk->fed_at_token = walk->fed;
    walk->open[walk->depth].count++;
    if (walk->depth > walk->visited_depth)
        return true;
    WalkItem item = {kind, walk->depth, {text, size}, .end = position(walk)};
    if (kind == WALK_LIST || kind == WALK_MAP) {
        item.start = walk->open[walk->depth + 1].start;
        item.count = walk->open[walk->depth + 1].count;
    }
    return walk->visit(walk->context, &item, walk->error);
}

static int on_null(void *walk) {
    return report(walk, WALK_NULL, "", 0);
}

static int on_bool(void *walk, int value) {
    return report(walk, WALK_BOOL, value ? "1" : "0", 1);
}

static int on_number(void *walk, const char *text, size_t size) {
    return report(walk, WALK_NUMBER, text, size);
}

static int on_text(void *walk, const unsigned char *text, size_t size) {
    return report(walk, WALK_TEXT, text, size);
}

static int on_key(void *walk, const unsigned char *text, size_t size) {
    return report(walk, WALK_KEY, text, size);
}

static int on_start(void *untyped) {
    JsonWalk *walk = untyped;
    if (walk->depth == MAX_DEPTH)
        return FAIL_SAMPLE(walk->error, "it is nested more than %d deep at byte %" PRId64, MAX_DEPTH,
                           position(walk));
    walk->open[++walk->depth].start = position(walk) - 1;
    walk->open[walk->depth].count = 0;
    return true;
}

static int on_map_end(void *walk) {
    ((JsonWalk *)walk)->depth--;
    return report(walk, WALK_MAP, "", 0);
}

static int on_list_end(void *walk) {
    ((JsonWalk *)walk)->depth--;
    return report(walk, WALK_LIST, "", 0);
}

static const yajl_callbacks callbacks = {
    .yajl_null = on_null,
    .yajl_boolean = on_bool,
    .yajl_number = on_number,
    .yajl_string = on_text,
    .yajl_start_map = on_start,
    .yajl_map_key = on_key,
    .yajl_end_map = on_map_end,
    .yajl_start_array = on_start,
    .yajl_end_array = on_list_end,
};

JsonWalk *json_walk_new(WalkVisitor visit, void *context, int depth, int64_t piece_size, Scratch *scratch,
                        Error *error) {
    JsonWalk *walk = scratch_alloc(scratch, (int64_t)sizeof *walk + piece_size + 1, error);
    if (!walk)
        return NULL;
    *walk = (JsonWalk){visit,
                       context,
                       depth,
                       .scratch = scratch,
                       .error = error,
                       .allocator = {allocate, reallocate, release, walk},
                       .piece = (uint8_t *)(walk + 1),
                       .rest = {""}};
    if (setjmp(walk->out_of_memory))
        return NULL;
    walk->parser = yajl_alloc(&callbacks, &walk->allocator, walk);
    return walk;
}

// Replaces the words that lie outside texts. Either may go on in the next piece.
static void replace_words(JsonWalk *walk, size_t size) {
    uint8_t *at = walk->piece, *end = at + size;
    for (*end = '\0'; at < end; at++) {
        if (*walk->rest.written) {
            *at = *at == (uint8_t)*walk->rest.written++ ? *walk->rest.parsed : '\0';
            walk->rest.parsed++;
        } else if (walk->is_escaped) {
            walk->is_escaped = false;
        } else if ((at += strcspn((const char *)at, walk->is_in_text ? "\"\\" : "\"NI\xEF")) == end) {
            return;
        } else if (*at == '"') {
            walk->is_in_text = !walk->is_in_text;
        } else if (*at == '\\') {
            walk->is_escaped = true;
        } else if (*at) {
            const struct Word *word = *at == 'N' ? &not_a_number : *at == 'I' ? &infinity : &byte_order_mark;
            *at = *word->parsed;
            walk->rest = (struct Word){word->written + 1, word->parsed + 1};
        }
    }
}

static bool check(JsonWalk *walk, yajl_status status, int64_t place) {
    if (status != yajl_status_error)
        return status == yajl_status_ok;
    const char *message = (const char *)yajl_get_error(walk->parser, false, NULL, 0);
    return FAIL_SAMPLE(walk->error, "it is not valid UTF-8 JSON at byte %" PRId64 ": %.*s", place,
                       (int)strcspn(message, "\n"), message);
}

bool json_walk_feed(JsonWalk *walk, Bytes piece, Error *error) {
    walk->error = error;
    if (walk->fed - walk->fed_at_token > MAX_TOKEN_BYTES)
        return FAIL_SAMPLE(error, "a value before byte %" PRId64 " takes more than %s", walk->fed,
                           text_size(MAX_TOKEN_BYTES).chars);
    memcpy(walk->piece, piece.data, piece.size);
    replace_words(walk, piece.size);
    if (setjmp(walk->out_of_memory))
        return false;
    yajl_status status = yajl_parse(walk->parser, walk->piece, piece.size);
    bool ok = check(walk, status, position(walk));
    walk->fed += (int64_t)piece.size;
    return ok;
}

bool json_walk_finish(JsonWalk *walk, Error *error) {
    walk->error = error;
    if (walk->depth > 0)
        return FAIL_SAMPLE(error, "its JSON is cut off after %" PRId64 " bytes", walk->fed);
    if (setjmp(walk->out_of_memory))
        return false;
    return check(walk, yajl_complete_parse(walk->parser), walk->fed);
}

bool json_walk(Bytes text, WalkVisitor visit, void *context, int depth, Scratch *scratch, Error *error) {
    JsonWalk *walk = json_walk_new(visit, context, depth, (int64_t)text.size, scratch, error);
    return walk && json_walk_feed(walk, text, error) && json_walk_finish(walk, error);
}

bool walk_is(const WalkItem *item, const char *text) {
    return item->text.size == strlen(text) && memcmp(item->text.data, text, item->text.size) == 0;
}

bool walk_to_int(const WalkItem *item, int64_t *number) {
    double real;
    if (text_to_int(item->text, number))
        return true;
    // Beyond this, the writer has already rounded it.
    if (!text_to_number(item->text, &real) || real != floor(real) || fabs(real) >= 0x1p53)
        return false;
    *number = (int64_t)real;
    return true;
}
