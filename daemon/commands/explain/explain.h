// What the parts of `infeedd explain` share. The answer is built as JSON, and the text and the picture are
// made from that.
#pragma once

#include <jansson.h>

#include "daemon/commands/command.h"
#include "daemon/commands/pictures/draw_objects.h"
#include "infeed/pipeline/row.h"

// A step's "picture" is its number among these.
typedef struct {
    Arena arena;
    Thumbnails *at;
    size_t count;
} Pictures;

typedef struct {
    const Plan *plan;
    int64_t memory_limit;
    Pictures *pictures; // NULL if none are wanted
} Explainer;

// Evaluates a sample, and puts where it lies, its class and its "fields" into `result`. After a failure that
// holds the steps which were reached. Writes the fields that are sent to `out`.
bool explain_sample(const Explainer *explainer, SampleKey key, uint8_t *const *out, json_t *result,
                    Error *error);

// One view of one field, after the row has been evaluated.
typedef struct {
    const Field *field;
    int view;
    json_t *steps;
    Trace *traces; // after each of those
    size_t trace_count;
} WatchedView;

// Adds "objects" to the steps of a list of them or of their image, and draws them. `is_whole` says that the
// row did not fail; `entry` then gets a picture "with_objects".
void explain_objects(const Explainer *explainer, const Row *row, const ObjectWatch *watch,
                     const WatchedView *view, bool is_whole, json_t *entry);

// Runs the batch transform on a group, and puts its draws and its result for row number `own` into `result`.
void explain_group(const Explainer *explainer, RowGroup *group, int64_t own, json_t *result);

json_t *explain_text(const char *raw);
json_t *explain_shape(const char *name, DType dtype, const Shape *shape);

void explain_print(const json_t *answer);
bool explain_draw(const json_t *answer, const Pictures *pictures, const char *path, Error *error);
