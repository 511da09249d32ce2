// Goes through JSON of any size without building a tree. It also takes the bare NaN and Infinity that Python
// writes, and a byte-order mark.
#pragma once

#include "base/scratch.h"

typedef enum { WALK_NULL, WALK_BOOL, WALK_NUMBER, WALK_TEXT, WALK_LIST, WALK_MAP, WALK_KEY } WalkKind;

// A value that has ended, or a key. A list or a map comes after all that it holds.
typedef struct {
    WalkKind kind;
    int depth;          // how many lists and maps it lies in
    Bytes text;         // a scalar's, without escapes; "1" or "0" for a bool; valid only during the call
    int64_t start, end; // among all the bytes fed; only a list, a map and a key's `end` are exact
    int64_t count;      // of a list's entries
} WalkItem;

typedef bool (*WalkVisitor)(void *context, const WalkItem *item, Error *error);
typedef struct JsonWalk JsonWalk;

// It lives in the scratch. `visit` sees what is at most `depth` deep. No piece may exceed `piece_size`.
JsonWalk *json_walk_new(WalkVisitor visit, void *context, int depth, int64_t piece_size, Scratch *scratch,
                        Error *error);

// Text that is not JSON is ERROR_BAD_SAMPLE. After a failure, neither may be called again.
bool json_walk_feed(JsonWalk *walk, Bytes piece, Error *error);
bool json_walk_finish(JsonWalk *walk, Error *error);

// All three, for a text that is whole.
bool json_walk(Bytes text, WalkVisitor visit, void *context, int depth, Scratch *scratch, Error *error);

bool walk_is(const WalkItem *item, const char *text);

// Also takes 1.0 and "1".
bool walk_to_int(const WalkItem *item, int64_t *number);
