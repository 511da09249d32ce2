// One field of a batch as small pictures, one for each row.
#pragma once

#include "daemon/commands/pictures/canvas.h"
#include "infeed/pipeline/field.h"

enum { THUMBNAILS_MAX_VIEWS = 10 };

typedef enum { THUMBNAILS_PIXELS, THUMBNAILS_STRETCHED, THUMBNAILS_MASK } ThumbnailStyle;

typedef struct {
    const Field *field;
    int64_t depth, height, width, channels; // of a sample; a tile shows the middle of its depth
    int64_t frames;                         // or, of a clip, this many frames side by side
    int64_t step, zoom;                     // a tile has every `step`th pixel, `zoom` times
    int64_t size[2];                        // of a tile

    DType dtype;
    int views_in_row;
    const int *tile_of_row; // -1 for a row that is not shown
    int views;              // that are drawn; a sample's come one after another
    float *values;          // NaN where the batch has nothing
    ThumbnailStyle style;
    float low, high;
    int tile_count;
    uint8_t **opened; // the pixels of each tile that has been opened; may be NULL
} Thumbnails;

typedef struct {
    Canvas canvas;
    double scale; // its pixels for one of the sample's
} OpenTile;

// False if the field's samples are not images, masks, volumes or clips.
bool thumbnails_plan(Thumbnails *thumbnails, const Field *field);

// The slice or frame that a tile shows in that place.
int64_t thumbnails_slice(const Thumbnails *thumbnails, int64_t place);

// Takes `count` rows from a block that the view describes. The last of them is before `end_row`.
bool thumbnails_read(Thumbnails *thumbnails, const View *view, const uint8_t *block, const int *tile_of_row,
                     int64_t end_row, int count, Error *error);

// Instead of those two: one tile, of a dense sample at any step of the field. False if there is none to draw.
bool thumbnails_of_sample(Thumbnails *thumbnails, const Field *field, const Sample *sample,
                          int64_t longest_side);
void thumbnails_destroy(Thumbnails *thumbnails);

// Where a pixel starts among the values. `y` and `x` count the pixels that are kept.
int64_t thumbnails_place(const Thumbnails *thumbnails, int tile, int64_t y, int64_t x);

// Gives a tile to draw on, which stays the thumbnails'. False for a volume, or if memory is short.
bool thumbnails_open_tile(Thumbnails *thumbnails, int number, OpenTile *tile);

// Leaves the pixels alone that the batch does not have.
void thumbnails_draw(const Thumbnails *thumbnails, int tile, Pixels out);
