#include "transforms/geometry/box_format.h"

const char *const box_format_names[] = {"xyxy", "yxyx", "xywh", "cxcywh", NULL};
const char *const coordinate_unit_names[] = {"pixels", "fraction", NULL};

Box box_read(BoxFormat format, const double *numbers) {
    double a = numbers[0], b = numbers[1], c = numbers[2], d = numbers[3];
    switch (format) {
    case BOX_XYXY:
        return (Box){{a, b}, {c, d}};
    case BOX_YXYX:
        return (Box){{b, a}, {d, c}};
    case BOX_XYWH:
        return (Box){{a, b}, {a + c, b + d}};
    default:
        return (Box){{a - c / 2, b - d / 2}, {a + c / 2, b + d / 2}};
    }
}

void box_write(BoxFormat format, Box box, float *numbers) {
    Point low = box.low, high = box.high, size = {high.x - low.x, high.y - low.y};
    const double forms[][BOX_NUMBERS] = {
        [BOX_XYXY] = {low.x, low.y, high.x, high.y},
        [BOX_YXYX] = {low.y, low.x, high.y, high.x},
        [BOX_XYWH] = {low.x, low.y, size.x, size.y},
        [BOX_CXCYWH] = {(low.x + high.x) / 2, (low.y + high.y) / 2, size.x, size.y},
    };
    for (int i = 0; i < BOX_NUMBERS; i++)
        numbers[i] = (float)forms[format][i];
}
