#include "daemon/commands/pictures/canvas.h"

#include <png.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-function"
#include <stb_easy_font.h>
#pragma GCC diagnostic pop

enum { BACKGROUND = 96, INK = 255, FONT_ZOOM = 2, MAX_STROKES = 32, MAX_TAG_WIDTH = 120, TAG_MARGIN = 2 };

bool canvas_create(Canvas *canvas, int64_t height, int64_t width, Error *error) {
    *canvas = (Canvas){height, width, malloc(height * width * 3)};
    if (!canvas->rgb)
        return FAIL_NO_MEMORY(error);
    memset(canvas->rgb, BACKGROUND, height * width * 3);
    return true;
}

Pixels canvas_at(const Canvas *canvas, int64_t y, int64_t x) {
    return (Pixels){canvas->rgb + (y * canvas->width + x) * 3, canvas->width * 3};
}

static Text to_ascii(const char *text) {
    Text ascii = {0};
    for (const uint8_t *byte = (const uint8_t *)text; *byte; byte++)
        if ((*byte & 0xC0) != 0x80) // which continues a character of UTF-8
            text_append(&ascii, "%c", *byte >= ' ' && *byte <= '~' ? *byte : '?');
    return ascii;
}

int64_t canvas_text_width(const char *text) {
    return (int64_t)stb_easy_font_width(to_ascii(text).chars) * FONT_ZOOM;
}

void canvas_fill(const Canvas *canvas, int64_t y, int64_t x, int64_t height, int64_t width,
                 const uint8_t rgb[3]) {
    for (int64_t row = max64(y, 0); row < min64(y + height, canvas->height); row++)
        for (int64_t column = max64(x, 0); column < min64(x + width, canvas->width); column++)
            memcpy(canvas_at(canvas, row, column).data, rgb, 3);
}

// The font gives each stroke as the four corners of a rectangle.
static void write_letters(const Canvas *canvas, int64_t y, int64_t x, const char *ascii, int64_t zoom,
                          uint8_t ink) {
    struct {
        float x, y, z;
        uint8_t color[4];
    } strokes[MAX_STROKES][4];
    for (; *ascii; ascii++) {
        char letter[] = {*ascii, '\0'};
        int count = stb_easy_font_print(0, 0, letter, NULL, strokes, sizeof strokes);
        for (int i = 0; i < count; i++) {
            int64_t top = (int64_t)strokes[i][0].y, left = (int64_t)strokes[i][0].x;
            canvas_fill(canvas, y + top * zoom, x + left * zoom, ((int64_t)strokes[i][2].y - top) * zoom,
                        ((int64_t)strokes[i][2].x - left) * zoom, (uint8_t[]){ink, ink, ink});
        }
        x += stb_easy_font_width(letter) * zoom;
    }
}

static Text shorten(const char *text, int64_t width) {
    Text line = to_ascii(text);
    for (size_t length = strlen(line.chars); length > 2 && canvas_text_width(line.chars) > width; length--)
        memcpy(line.chars + length - 3, "..", 3);
    return line;
}

void canvas_write(const Canvas *canvas, int64_t y, int64_t x, int64_t width, const char *text) {
    write_letters(canvas, y + FONT_ZOOM, x, shorten(text, width).chars, FONT_ZOOM, INK);
}

void canvas_tag(const Canvas *canvas, int64_t y, int64_t x, const char *text, const uint8_t rgb[3]) {
    Text line = shorten(text, (int64_t)MAX_TAG_WIDTH * FONT_ZOOM);
    int64_t width = line.chars[0] ? stb_easy_font_width(line.chars) + 2 * TAG_MARGIN : 0;
    y = max64(y, 0);
    x = max64(min64(x, canvas->width - width), 0);
    canvas_fill(canvas, y, x, CANVAS_TAG_HEIGHT, width, rgb);
    write_letters(canvas, y + TAG_MARGIN, x + TAG_MARGIN, line.chars, 1, 0);
}

bool canvas_save(Canvas *canvas, const char *path, Error *error) {
    png_image png = {.version = PNG_IMAGE_VERSION,
                     .width = canvas->width,
                     .height = canvas->height,
                     .format = PNG_FORMAT_RGB};
    bool ok = png_image_write_to_file(&png, path, false, canvas->rgb, 0, NULL) ||
              FAIL(error, ERROR_IO, "cannot write %s: %s", path, png.message);
    free(canvas->rgb);
    canvas->rgb = NULL;
    return ok;
}
