#include "infeed/inspect/survey_feature.h"

#include <string.h>

#include "transforms/geometry/box_format.h"
#include "transforms/kernels/cast.h"

static void note_text(FeatureSurvey *feature, Bytes bytes) {
    enum { SPACES_IN_SENTENCE = 3 };
    size_t spaces = 0;
    for (const uint8_t *byte = bytes.data; byte < bytes.data + bytes.size; byte++) {
        if (*byte < ' ' && *byte != '\n' && *byte != '\r' && *byte != '\t')
            return;
        spaces += *byte == ' ';
    }
    if (!bytes_are_utf8(bytes))
        return;
    feature->text_item_count++;
    feature->sentence_item_count += spaces >= SPACES_IN_SENTENCE && !strchr("[{<", bytes.data[0]);
}

static void note_stored(FeatureSurvey *feature, const StoredValues *values) {
    enum { MAX_COLOR_CHANNELS = 4 };
    feature->grey_count += values->is_grey && values->channels <= 2;
    feature->paged_count += values->has_more_pages;
    if (values->dtype == DTYPE_UINT8 && values->channels <= MAX_COLOR_CHANNELS)
        return;
    if (feature->deep_count++ == 0)
        feature->stored = *values;
    feature->unlike_count +=
        values->dtype != feature->stored.dtype || values->channels != feature->stored.channels;
    feature->colorless_count += values->dtype != DTYPE_UINT16 || values->channels > MAX_COLOR_CHANNELS;
}

static void note_bytes(FeatureSurvey *feature, Bytes bytes) {
    Image image;
    Error ignored;
    int64_t number;
    interval_widen(&feature->item_length, (double)bytes.size);
    feature->json_item_count += bytes_start_with(bytes, "[") || bytes_start_with(bytes, "{");
    if (image_open(&image, bytes, &ignored)) {
        feature->image_count++;
        feature->image_item_count++;
        feature->turned_count += image_orientation(&image) != 1;
        feature->axis_count = 2;
        if (image.codec->decode_values)
            note_stored(feature, &image.values);
        interval_widen(&feature->axes[0], (double)image.size[0]);
        interval_widen(&feature->axes[1], (double)image.size[1]);
        if (!strstr(feature->codecs.chars, image.codec->name))
            text_list(&feature->codecs, image.codec->name);
        return;
    }
    note_text(feature, bytes);
    if (text_to_int(bytes, &number)) {
        feature->integer_count++;
        interval_widen(&feature->value, (double)number);
    }
}

static void note_strings(FeatureSurvey *feature, const Sample *sample, int64_t count) {
    interval_widen(&feature->string_count, (double)count);
    for (int64_t i = 0; i < count; i++)
        note_bytes(feature, sample->dtype == DTYPE_BYTES ? sample_bytes(sample) : sample_items(sample)[i]);
    // In a tf.Example, a list of one string looks like a string.
    if (sample->dtype != DTYPE_BYTES || feature->dtype == DTYPE_BYTES_LIST) {
        feature->dtype = DTYPE_BYTES_LIST;
        feature->length = feature->string_count;
        feature->image_count = feature->integer_count = 0;
    }
}

void survey_feature_note(FeatureSurvey *feature, const Sample *sample, int64_t sample_number) {
    enum { MAX_NUMBERS = 4096 };
    int64_t length = shape_elements(&sample->shape, 0), width = dtype_size(sample->dtype),
            count = sample->dtype == DTYPE_BYTES ? 1 : length;
    feature->count++;
    feature->shape_varies |= !shape_equal(&feature->shape, &sample->shape);
    feature->total += count;
    feature->lengths_hash += mix64(sample_number + 1) * (uint64_t)count;
    interval_widen(&feature->length, (double)length);
    if (dtype_is_encoded(feature->dtype)) {
        note_strings(feature, sample, count);
        return;
    }
    double last[BOX_NUMBERS] = {0};
    for (int64_t i = 0; i < length; i += length / MAX_NUMBERS + 1) {
        double value = cast_to_double(sample->data + i * width, sample->dtype);
        interval_widen(&feature->value, value);
        last[i % BOX_NUMBERS] = value;
        feature->has_sizes |=
            length < MAX_NUMBERS && i % BOX_NUMBERS >= 2 && value < last[i % BOX_NUMBERS - 2];
    }
}

static const char *likely_layout(const Shape *shape) {
    enum { MAX_CHANNELS = 4 };
    if (shape->rank != 3 && shape->rank != 4)
        return NULL;
    if (shape->sizes[shape->rank - 1] <= MAX_CHANNELS)
        return shape->rank == 3 ? "HWC" : NULL;
    if (shape->sizes[0] <= MAX_CHANNELS)
        return shape->rank == 3 ? "CHW" : "CDHW";
    return NULL;
}

void survey_feature_note_axes(FeatureSurvey *feature, const Shape *shape) {
    if (feature->array_count++ == 0)
        feature->layout = likely_layout(shape);
    const char *layout = feature->layout ? feature->layout : shape->names;
    feature->axis_count = 0;
    for (int axis = 0; shape->rank >= 2 && shape->rank <= 4 && axis < shape->rank; axis++)
        if (layout[axis] != 'C' && feature->axis_count < (int)COUNT_OF(feature->axes))
            interval_widen(&feature->axes[feature->axis_count++], (double)shape->sizes[axis]);
}

bool survey_feature_takes(FeatureSurvey *feature, const Sample *sample) {
    if (feature->count == 0) {
        feature->dtype = sample->dtype;
        feature->shape = sample->shape;
    }
    // An empty list need not say what it is a list of.
    if (feature->total == 0 && feature->count > 0 && shape_elements(&sample->shape, 0) > 0) {
        feature->dtype = sample->dtype == DTYPE_BYTES ? DTYPE_BYTES_LIST : sample->dtype;
        feature->shape = dtype_is_encoded(sample->dtype) ? feature->shape : sample->shape;
        feature->shape_varies = true;
        feature->string_count = feature->length;
    }
    return feature->dtype == sample->dtype ||
           (dtype_is_encoded(sample->dtype) ? dtype_is_encoded(feature->dtype)
                                            : shape_elements(&sample->shape, 0) == 0);
}
