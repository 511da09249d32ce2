#include "daemon/commands/pictures/patch_thumbnails.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "transforms/ops/geometry/patchify.h"

enum { TILE_SIDE = 256 };

bool patch_thumbnails_plan(Thumbnails *strips, const Field *field) {
    const Shape *shape = &field->sample.shape;
    if (!(field->sample.traits & TRAIT_IN_PATCHES) || shape->rank < 2 || !field->output)
        return false;
    int64_t side = patchify_side(field_find_step(field, &op_patchify)->params);
    int64_t height = shape->sizes[0] * side;
    *strips = (Thumbnails){field,
                           .depth = 1,
                           .frames = 1,
                           .height = height,
                           .width = side,
                           .channels = shape_elements(shape, 1) / (side * side),
                           .step = 1,
                           .zoom = 1,
                           .size = {height, side},
                           .dtype = field->sample.dtype,
                           .views_in_row = (int)max64(field->view_count, 1),
                           .views = (int)clamp64(field->view_count, 1, THUMBNAILS_MAX_VIEWS)};
    return true;
}

bool patch_thumbnails_create(Thumbnails *tiles, const Thumbnails *strips, Error *error) {
    *tiles = *strips;
    tiles->height = tiles->width = tiles->size[0] = tiles->size[1] = TILE_SIDE;
    int64_t count = thumbnails_place(tiles, tiles->tile_count, 0, 0);
    tiles->values = malloc(count * sizeof(float));
    for (int64_t i = 0; tiles->values && i < count; i++)
        tiles->values[i] = NAN;
    return tiles->values || FAIL_NO_MEMORY(error);
}

void patch_thumbnails_fill(Thumbnails *tiles, const Thumbnails *strips, int sample,
                           const ObjectWatch *watch) {
    int64_t side = strips->width, colours = thumbnails_place(strips, 0, 0, 1);
    for (int view = 0, tile = sample * tiles->views; view < tiles->views; view++, tile++) {
        PatchGrid grid = patch_grid(object_watch_at(watch, tiles->field, view)->last_move, side);
        int64_t longer = max64(grid.rows, grid.columns) * side;
        for (int64_t y = 0, row; (row = y * longer / TILE_SIDE) < grid.rows * side; y++) {
            for (int64_t x = 0, column; (column = x * longer / TILE_SIDE) < grid.columns * side; x++) {
                int64_t patch = row / side * grid.columns + column / side;
                memcpy(tiles->values + thumbnails_place(tiles, tile, y, x),
                       strips->values +
                           thumbnails_place(strips, tile, patch * side + row % side, column % side),
                       colours * sizeof(float));
            }
        }
    }
}
