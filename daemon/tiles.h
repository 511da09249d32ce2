// One field of a batch as small pictures, one for each row.
#pragma once

#include "infeed/field.h"

typedef enum { TILES_PIXELS, TILES_STRETCHED, TILES_MASK } TileStyle;

typedef struct {
    const Field *field;
    int64_t depth, height, width, channels; // of a sample; a tile shows the middle of its depth
    int64_t step, zoom;                     // a tile has every `step`th pixel, `zoom` times
    int64_t size[2];                        // of a tile

    const int *tile_of_row; // -1 for a row that is not shown
    float *values;          // NaN where the batch has nothing
    TileStyle style;
    float low, high;
} Tiles;

// False if the field's samples are not images, masks or volumes.
bool tiles_plan(Tiles *tiles, const Field *field);

// Takes `count` rows from a block that the view describes. The last of them is before `end_row`.
bool tiles_read(Tiles *tiles, const View *view, const uint8_t *block, const int *tile_of_row, int64_t end_row,
                int count, Error *error);
void tiles_destroy(Tiles *tiles);

// Leaves the pixels alone that the batch does not have.
void tiles_draw(const Tiles *tiles, int tile, Pixels out);
