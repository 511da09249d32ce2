#include "infeed/formats/detection/yolo_labels.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "transforms/geometry/box_format.h"

// A fraction may lie this far outside 0 to 1. More suggests pixels.
#define MARGIN 0.5

enum { MAX_SHOWN = 40, MAX_NUMBER_TEXT = 28 };

typedef struct {
    double *numbers; // after the class
    int64_t count, label;
    bool is_polygon;
} Line;

static bool is_space(uint8_t byte) {
    return byte == ' ' || byte == '\t';
}

// Takes off the next line and its end, and leaves out its byte-order mark and leading space.
static Bytes next_line(Bytes *text) {
    size_t size = 0;
    while (size < text->size && text->data[size] != '\n' && text->data[size] != '\r')
        size++;
    Bytes line = {text->data, size}, rest = {text->data + size, text->size - size};
    size_t end = bytes_start_with(rest, "\r\n") ? 2 : rest.size > 0,
           start = size - bytes_without_order_mark(line).size;
    *text = (Bytes){rest.data + end, rest.size - end};
    while (start < size && is_space(line.data[start]))
        start++;
    return (Bytes){line.data + start, size - start};
}

// `numbers` has room for all. The line is not blank.
static bool read_numbers(Bytes text, double *numbers, int64_t *count, Error *error) {
    *count = 0;
    for (size_t at = 0, end = 0; at < text.size; at = ++end) {
        while (end < text.size && !is_space(text.data[end]))
            end++;
        if (end > at && !text_to_number((Bytes){text.data + at, end - at}, &numbers[(*count)++]))
            return FAIL_SAMPLE(error, "\"%.*s\" is not a finite number",
                               (int)min64((int64_t)(end - at), MAX_SHOWN), text.data + at);
    }
    return true;
}

static bool check_count(const Line *line, const YoloNames *names, Error *error) {
    Text count = text_count(line->count, "number");
    int64_t pose = BOX_NUMBERS + names->point_count * names->point_numbers;
    if (names->point_count && line->count != pose)
        return FAIL_SAMPLE(error, "it has %s after its class, and the kpt_shape in %s needs %" PRId64,
                           count.chars, names->path, pose);
    if (!line->is_polygon || (line->count > BOX_NUMBERS && line->count % 2 == 0))
        return true;
    return FAIL_SAMPLE(
        error, "it has %s after its class; a box has 4, and a polygon x and y of at least 3 points%s",
        count.chars,
        line->count == BOX_NUMBERS + 1 ? "; the last may be a prediction's confidence"
        : line->count > BOX_NUMBERS    ? "; for keypoints, the dataset's YAML file must have kpt_shape"
                                       : "");
}

static bool read_line(Bytes text, const YoloNames *names, double *numbers, Line *line, Error *error) {
    int64_t count;
    if (!read_numbers(text, numbers, &count, error))
        return false;
    if (numbers[0] < 0 || numbers[0] > INT32_MAX || numbers[0] != floor(numbers[0]))
        return FAIL_SAMPLE(error, "its class must be a whole number from 0, not %g", numbers[0]);
    *line =
        (Line){numbers + 1, count - 1, (int64_t)numbers[0], count != 1 + BOX_NUMBERS && !names->point_count};
    if (names->classes.count > 0 && line->label >= (int64_t)names->classes.count)
        return FAIL_SAMPLE(error, "its class is %" PRId64 ", but those in %s end at %zu", line->label,
                           names->path, names->classes.count - 1);
    if (!check_count(line, names, error))
        return false;
    for (int64_t i = 0; i < (line->is_polygon ? line->count : BOX_NUMBERS); i++) {
        if (!line->is_polygon && i >= 2 && line->numbers[i] < 0)
            return FAIL_SAMPLE(error, "its box has a negative %s, %g", i == 2 ? "width" : "height",
                               line->numbers[i]);
        if (line->numbers[i] < -MARGIN || line->numbers[i] > 1 + MARGIN)
            return FAIL_SAMPLE(
                error, "%g is not a fraction of the image's size%s", line->numbers[i],
                line->is_polygon ? "; for keypoints, the dataset's YAML file must have kpt_shape" : "");
    }
    return true;
}

static void write_box(const Line *line, float *box) {
    for (int axis = 0; axis < 2; axis++) {
        double low = INFINITY, high = -INFINITY;
        for (int64_t i = axis; line->is_polygon && i < line->count; i += 2) {
            low = fmin(low, line->numbers[i]);
            high = fmax(high, line->numbers[i]);
        }
        box[axis] = (float)(line->is_polygon ? (low + high) / 2 : line->numbers[axis]);
        box[2 + axis] = (float)(line->is_polygon ? high - low : line->numbers[2 + axis]);
    }
}

// Without a visibility, Ultralytics takes a point with a negative coordinate as unlabelled.
static void write_points(const Line *line, const YoloNames *names, float *out) {
    for (int64_t i = 0; i < names->point_count; i++, out += KEYPOINT_NUMBERS) {
        const double *point = line->numbers + BOX_NUMBERS + i * names->point_numbers;
        out[0] = (float)point[0];
        out[1] = (float)point[1];
        out[2] =
            (float)(names->point_numbers == KEYPOINT_NUMBERS ? point[2] : point[0] >= 0 && point[1] >= 0);
    }
}

static bool write_polygon(const Line *line, Bytes *out, Scratch *scratch, Error *error) {
    static const char start[] = "{\"fractions\": [", end[] = "]]}";
    if (!line->is_polygon)
        return FAIL_SAMPLE(error, "it has a box and no polygon, so there is no segmentation");
    char *text =
        scratch_alloc(scratch, (int64_t)(sizeof start + sizeof end) + line->count * MAX_NUMBER_TEXT, error);
    if (!text)
        return false;
    char *at = stpcpy(text, start);
    for (int64_t i = 0; i < line->count; i++)
        at += snprintf(at, MAX_NUMBER_TEXT, "%c%.17g", i ? ',' : '[', line->numbers[i]);
    *out = (Bytes){(const uint8_t *)text, stpcpy(at, end) - text};
    return true;
}

bool yolo_labels_feature(Bytes text, const YoloNames *names, YoloList list, Sample *sample, Scratch *scratch,
                         Error *error) {
    if (memchr(text.data, '\0', text.size))
        return FAIL_SAMPLE(error, "it is not UTF-8 text; save it as that");
    int64_t count = 0, longest = 0;
    for (Bytes rest = text; rest.size > 0;) {
        size_t size = next_line(&rest).size;
        count += size > 0;
        longest = max64(longest, (int64_t)size);
    }
    DType dtype = list == YOLO_LABEL          ? DTYPE_INT64
                  : list == YOLO_SEGMENTATION ? DTYPE_BYTES_LIST
                                              : DTYPE_FLOAT32;
    int64_t row = list == YOLO_BBOX        ? BOX_NUMBERS
                  : list == YOLO_KEYPOINTS ? KEYPOINT_NUMBERS * names->point_count
                                           : 1,
            entry_size = row * dtype_size(dtype);
    double *numbers = scratch_alloc(scratch, (longest / 2 + 1) * (int64_t)sizeof *numbers, error);
    uint8_t *entries = numbers ? scratch_alloc(scratch, count * entry_size, error) : NULL, *out = entries;
    if (!entries)
        return false;
    for (int64_t number = 1; text.size > 0; number++) {
        Bytes written = next_line(&text);
        Line line;
        if (written.size == 0)
            continue;
        if (!read_line(written, names, numbers, &line, error) ||
            (list == YOLO_SEGMENTATION && !write_polygon(&line, (Bytes *)out, scratch, error)))
            return FAIL_AT(error, "line %" PRId64, number);
        if (list == YOLO_BBOX)
            write_box(&line, (float *)out);
        else if (list == YOLO_LABEL)
            *(int64_t *)out = line.label;
        else if (list == YOLO_KEYPOINTS)
            write_points(&line, names, (float *)out);
        out += entry_size;
    }
    Shape shape = shape_of_list(count, dtype == DTYPE_FLOAT32, &row);
    *sample = sample_dense(dtype, &shape, entries);
    return true;
}

bool yolo_labels_have_polygon(Bytes text) {
    while (text.size > 0) {
        Bytes line = next_line(&text);
        size_t words = 0;
        for (size_t i = 0; i < line.size; i++)
            words += !is_space(line.data[i]) && (i == 0 || is_space(line.data[i - 1]));
        if (words > 1 + BOX_NUMBERS && words % 2 == 1)
            return true;
    }
    return false;
}
