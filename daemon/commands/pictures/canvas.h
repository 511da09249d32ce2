// A picture with captions, on its way to a PNG file.
#pragma once

#include "base/error.h"
#include "transforms/sample/sample.h"

enum { CANVAS_GAP = 4, CANVAS_LINE_HEIGHT = 22, CANVAS_TAG_HEIGHT = 12 };

typedef struct {
    int64_t height, width;
    uint8_t *rgb;
} Canvas;

bool canvas_create(Canvas *canvas, int64_t height, int64_t width, Error *error);
Pixels canvas_at(const Canvas *canvas, int64_t y, int64_t x);

// One line, which ends in ".." if it is wider than `width`. What is not ASCII is drawn as "?".
void canvas_write(const Canvas *canvas, int64_t y, int64_t x, int64_t width, const char *text);
int64_t canvas_text_width(const char *text);

// What lies outside the canvas is left out.
void canvas_fill(const Canvas *canvas, int64_t y, int64_t x, int64_t height, int64_t width,
                 const uint8_t rgb[3]);

// Small black letters on a colour, moved into the canvas if they would leave it.
void canvas_tag(const Canvas *canvas, int64_t y, int64_t x, const char *text, const uint8_t rgb[3]);

// Frees the canvas too, also after a failure.
bool canvas_save(Canvas *canvas, const char *path, Error *error);
