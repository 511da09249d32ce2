#include "daemon/commands/check/check_objects.h"

#include <math.h>

#include "daemon/commands/command.h"

// Hand-drawn boxes pass the edge by a few pixels, and real datasets have some tiny ones.
#define FAR_SHARE 0.1
#define MANY 0.05
#define NEARLY_ALL 0.9

static bool is_misfit(Box box, Point size) {
    return box.high.x < box.low.x || box.high.y < box.low.y ||
           fmin(box.low.x / size.x, box.low.y / size.y) < -FAR_SHARE ||
           fmax(box.high.x / size.x, box.high.y / size.y) > 1 + FAR_SHARE;
}

static void count_box(ObjectCounts *counts, const Objects *objects, Box box) {
    counts->fractions += !is_misfit(box, (Point){2, 2});
    counts->thin += box.high.x - box.low.x < 1 || box.high.y - box.low.y < 1;
    if (!objects->image)
        return;
    Point size = objects->path.start_size, scale = objects->unit == UNIT_FRACTION ? size : (Point){1, 1};
    float stored[BOX_NUMBERS];
    box_write(objects->format,
              (Box){{box.low.x / scale.x, box.low.y / scale.y}, {box.high.x / scale.x, box.high.y / scale.y}},
              stored);
    for (int format = 0; format < BOX_FORMAT_COUNT; format++)
        counts->misfits[format] +=
            is_misfit(box_read(format, (double[]){stored[0], stored[1], stored[2], stored[3]}),
                      (Point){size.x / scale.x, size.y / scale.y});
}

static ObjectCounts count_sample(const ObjectWatch *watch, const Field *field, const Objects *stored) {
    int64_t count = stored->stored_count;
    ObjectCounts counts = {
        1, count == 0, count, count, count, .format = stored->format, .unit = stored->unit};
    for (int view = 0; view < max64(field->view_count, 1); view++) {
        const SeenField *seen = object_watch_at(watch, field, view);
        int64_t cut = seen->last->truncated_count - seen->first->truncated_count;
        counts.truncated_objects = max64(counts.truncated_objects, cut);
        counts.most_before_truncation = max64(counts.most_before_truncation, seen->last->count + cut);
    }
    counts.truncated_samples = counts.truncated_objects > 0;
    for (int64_t i = 0; field_decodes_boxes(field) && i < count; i++)
        count_box(&counts, stored, stored->stored_boxes[i]);
    return counts;
}

void check_objects_count(ObjectCounts *counts, const ObjectWatch *watch) {
    for (EACH_FIELD(field, watch->fields)) {
        const SeenField *seen = object_watch_at(watch, field, 0);
        if (!field->holds_objects || !seen->last)
            continue;
        ObjectCounts one = count_sample(watch, field, seen->first);
        check_objects_add(&counts[field - watch->fields->at], &one);
    }
}

void check_objects_add(ObjectCounts *total, const ObjectCounts *more) {
    if (total->samples == 0 || more->samples == 0) {
        *total = total->samples ? *total : *more;
        return;
    }
    total->samples += more->samples;
    total->empty_samples += more->empty_samples;
    total->objects += more->objects;
    total->least = min64(total->least, more->least);
    total->most = max64(total->most, more->most);
    total->truncated_samples += more->truncated_samples;
    total->truncated_objects += more->truncated_objects;
    total->most_before_truncation = max64(total->most_before_truncation, more->most_before_truncation);
    total->fractions += more->fractions;
    total->thin += more->thin;
    for (int format = 0; format < BOX_FORMAT_COUNT; format++)
        total->misfits[format] += more->misfits[format];
}

static bool is_share(int64_t count, const ObjectCounts *counts, double share) {
    return count > 0 && (double)count >= share * (double)counts->objects;
}

static Text advise_format(const ObjectCounts *counts) {
    Text advice = {0};
    for (int format = 0; format < BOX_FORMAT_COUNT; format++)
        if (counts->misfits[format] * 4 < counts->misfits[counts->format])
            text_append(&advice, "%s`format: %s`", advice.chars[0] ? " or " : "they fit ",
                        box_format_names[format]);
    if (!advice.chars[0])
        text_append(&advice, "no other format fits, so they may be for images of another size");
    return advice;
}

static void print_doubts(const ObjectCounts *counts, const char *name) {
    int64_t far = counts->misfits[counts->format];
    if (counts->unit == UNIT_PIXELS && is_share(counts->fractions, counts, NEARLY_ALL))
        printf("  warning: field %s: %" PRId64 " of %" PRId64
               " boxes lie in the image's first pixels; decode_boxes probably needs `unit: fraction`\n",
               name, counts->fractions, counts->objects);
    else if (is_share(counts->thin, counts, NEARLY_ALL))
        printf("  warning: field %s: %" PRId64 " of %" PRId64
               " boxes are under a pixel wide or high; check decode_boxes' `format` and `unit`\n",
               name, counts->thin, counts->objects);
    else if (is_share(far, counts, MANY))
        printf("  warning: field %s: %" PRId64 " of %" PRId64
               " boxes reach far past the image's edge with `format: %s`; %s\n",
               name, far, counts->objects, box_format_names[counts->format], advise_format(counts).chars);
}

void check_objects_print(const ObjectCounts *counts, const Field *field) {
    Text name = command_plain(field->name);
    bool has_boxes = counts->samples > 0 && field_decodes_boxes(field);
    if (has_boxes)
        printf("  field %s: %s; %" PRId64 " to %" PRId64 " in an image, %.1f on average; %s with none\n",
               name.chars, text_count(counts->objects, "object").chars, counts->least, counts->most,
               (double)counts->objects / (double)counts->samples,
               text_count(counts->empty_samples, "image").chars);
    if (counts->truncated_samples > 0)
        printf("  field %s: pad_to cuts %s off %s; `size: %" PRId64 "` would have kept all\n", name.chars,
               text_count(counts->truncated_objects, "object").chars,
               text_count(counts->truncated_samples, "sample").chars, counts->most_before_truncation);
    if (has_boxes)
        print_doubts(counts, name.chars);
}
