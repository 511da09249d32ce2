#include "infeed/formats/example.h"

#include <string.h>

#include "base/wire.h"

// Field numbers. An Example's features lie where a SequenceExample has its context.
enum { FEATURES = 1, FEATURE_LISTS = 2 };
// The two maps, a FeatureList and the three lists of values each have only field 1.
enum { ONLY_FIELD = 1, ENTRY_KEY = 1, ENTRY_VALUE = 2, BYTES_LIST = 1, FLOAT_LIST = 2, INT64_LIST = 3 };

// Walks through one of the two maps.
typedef struct {
    uint64_t number;
    Bytes example, map, key, value;
    bool is_damaged;
} Entries;

static bool next_message(Bytes *unread, uint64_t number, Bytes *message, bool *is_damaged) {
    for (WireField field; wire_field(unread, &field);) {
        if (field.number == number && field.type == WIRE_BYTES) {
            *message = field.bytes;
            return true;
        }
    }
    *is_damaged |= unread->size > 0;
    return false;
}

static bool next_entry(Entries *entries) {
    Bytes entry;
    while (!next_message(&entries->map, ONLY_FIELD, &entry, &entries->is_damaged))
        if (!next_message(&entries->example, entries->number, &entries->map, &entries->is_damaged))
            return false;
    entries->key = entries->value = (Bytes){entry.data, 0};
    for (WireField field; wire_field(&entry, &field);) {
        if (field.number == ENTRY_KEY)
            entries->key = field.bytes;
        else if (field.number == ENTRY_VALUE)
            entries->value = field.bytes;
    }
    entries->is_damaged |= entry.size > 0;
    return true;
}

// Numbers come packed or one to a field, and either way their encoded bytes just follow each other.
// Returns how many there are, or -1. Writes them unless `out` is NULL.
static int64_t read_numbers(Bytes list, DType dtype, void *out) {
    int64_t count = 0;
    for (WireField field; wire_field(&list, &field);) {
        if (field.number != ONLY_FIELD)
            continue;
        if (dtype == DTYPE_FLOAT32) {
            if (field.bytes.size % sizeof(float) != 0)
                return -1;
            if (out)
                memcpy((float *)out + count, field.bytes.data, field.bytes.size);
            count += (int64_t)(field.bytes.size / sizeof(float));
            continue;
        }
        for (uint64_t value; wire_varint(&field.bytes, &value); count++)
            if (out)
                ((uint64_t *)out)[count] = value;
        if (field.bytes.size > 0)
            return -1;
    }
    return list.size > 0 ? -1 : count;
}

// The same for a list of any kind. Strings are written as `Bytes`.
static int64_t read_values(Bytes list, DType dtype, void *out) {
    if (dtype != DTYPE_BYTES)
        return read_numbers(list, dtype, out);
    int64_t count = 0;
    bool is_damaged = false;
    for (Bytes value; next_message(&list, ONLY_FIELD, &value, &is_damaged); count++)
        if (out)
            ((Bytes *)out)[count] = value;
    return is_damaged ? -1 : count;
}

static int64_t value_size(DType dtype) {
    return dtype_size(dtype == DTYPE_BYTES ? DTYPE_BYTES_LIST : dtype);
}

static bool fail_damaged(Error *error) {
    return FAIL_SAMPLE(error,
                       "the record is not a tf.Example; `from: " EXAMPLE_WHOLE_RECORD "` gives its bytes");
}

// Gives the list that a Feature holds. One without a list counts as no integers.
static bool open_feature(Bytes feature, DType *dtype, Bytes *list) {
    WireField field = {.number = INT64_LIST};
    if (feature.size > 0 &&
        (!wire_field(&feature, &field) || field.number < BYTES_LIST || field.number > INT64_LIST))
        return false;
    *dtype = field.number == BYTES_LIST   ? DTYPE_BYTES
             : field.number == FLOAT_LIST ? DTYPE_FLOAT32
                                          : DTYPE_INT64;
    *list = field.bytes;
    return true;
}

static bool read_feature(Bytes feature, Sample *sample, Scratch *scratch, Error *error) {
    DType dtype;
    Bytes list;
    if (!open_feature(feature, &dtype, &list))
        return fail_damaged(error);
    int64_t count = read_values(list, dtype, NULL);
    if (count < 0)
        return fail_damaged(error);
    void *values = scratch_alloc(scratch, count * value_size(dtype), error);
    if (!values)
        return false;
    read_values(list, dtype, values);
    Shape shape = shape_of_sample(1, &count);
    // One string is given as bytes, and any other number as a list.
    *sample = dtype != DTYPE_BYTES ? sample_dense(dtype, &shape, values)
              : count == 1         ? sample_from_bytes(*(const Bytes *)values)
                                   : sample_from_list(values, count);
    return true;
}

// What each step of a feature list holds.
typedef struct {
    DType dtype;
    int64_t count, width;
} Steps;

static bool measure_steps(const char *name, Bytes unread, Steps *steps, Error *error) {
    *steps = (Steps){DTYPE_INT64, .width = 1};
    bool is_damaged = false;
    for (Bytes feature, list; next_message(&unread, ONLY_FIELD, &feature, &is_damaged); steps->count++) {
        DType dtype;
        int64_t width = open_feature(feature, &dtype, &list) ? read_values(list, dtype, NULL) : -1;
        if (width < 0)
            return fail_damaged(error);
        if (steps->count == 0)
            *steps = (Steps){dtype, .width = dtype == DTYPE_BYTES ? 1 : width};
        if (width != steps->width || dtype != steps->dtype)
            return FAIL_SAMPLE(error,
                               "step %" PRId64 " of the feature list \"%s\" has %" PRId64
                               " of %s, but every step must have %" PRId64 " of %s",
                               steps->count, name, width, dtype_name(dtype), steps->width,
                               dtype_name(steps->dtype));
    }
    return !is_damaged || fail_damaged(error);
}

// Gives a list with an entry for each step: a string, a number, or several numbers.
static bool read_feature_list(const char *name, Bytes unread, Sample *sample, Scratch *scratch,
                              Error *error) {
    Steps steps;
    if (!measure_steps(name, unread, &steps, error))
        return false;
    int64_t step_bytes = steps.width * value_size(steps.dtype);
    uint8_t *values = scratch_alloc(scratch, steps.count * step_bytes, error);
    if (!values)
        return false;
    Bytes feature, list;
    for (uint8_t *out = values; next_message(&unread, ONLY_FIELD, &feature, &(bool){0}); out += step_bytes)
        if (open_feature(feature, &steps.dtype, &list))
            read_values(list, steps.dtype, out);
    Shape shape = shape_of_list(steps.count, steps.width != 1, &steps.width);
    *sample = sample_dense(steps.dtype == DTYPE_BYTES ? DTYPE_BYTES_LIST : steps.dtype, &shape, values);
    return true;
}

// The last of a key counts, as in any protobuf map. Its data is NULL if there is none.
static Bytes find_value(Entries *entries, const char *name) {
    Bytes value = {0};
    size_t length = strlen(name);
    while (next_entry(entries))
        if (entries->key.size == length && memcmp(entries->key.data, name, length) == 0)
            value = entries->value;
    return value;
}

bool example_feature(const Dataset *dataset, const Record *record, const char *name, Sample *sample,
                     Scratch *scratch, Error *error) {
    (void)dataset;
    Entries features = {FEATURES, record->content}, lists = {FEATURE_LISTS, record->content};
    Bytes feature = find_value(&features, name);
    if ((features.is_damaged || !feature.data) && strcmp(name, EXAMPLE_WHOLE_RECORD) == 0) {
        *sample = sample_from_bytes(record->content);
        return true;
    }
    if (features.is_damaged)
        return fail_damaged(error);
    if (feature.data)
        return read_feature(feature, sample, scratch, error);
    Bytes list = find_value(&lists, name);
    if (lists.is_damaged)
        return fail_damaged(error);
    return list.data && read_feature_list(name, list, sample, scratch, error);
}

// -1 after damage.
static int64_t count_entries(Entries *entries) {
    int64_t count = 0;
    while (next_entry(entries))
        count++;
    return entries->is_damaged ? -1 : count;
}

bool example_feature_name(const Dataset *dataset, const Record *record, int index, Text *name) {
    (void)dataset;
    Entries features = {FEATURES, record->content}, lists = {FEATURE_LISTS, record->content};
    int64_t feature_count = count_entries(&features), list_count = max64(count_entries(&lists), 0);
    // Short text can pass for a message of unknown fields, so anything but an empty record needs one of the
    // two.
    if (feature_count < 0 || !(features.map.data || list_count > 0 || record->content.size == 0)) {
        text_append(name, EXAMPLE_WHOLE_RECORD);
        return index == 0;
    }
    if (index >= feature_count + list_count)
        return false;
    Entries entries = {index < feature_count ? FEATURES : FEATURE_LISTS, record->content};
    for (int64_t i = index < feature_count ? 0 : feature_count; i <= index; i++)
        next_entry(&entries);
    text_append(name, "%.*s", (int)entries.key.size, (const char *)entries.key.data);
    return true;
}
