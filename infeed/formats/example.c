#include "infeed/formats/example.h"

#include <string.h>

#include "base/wire.h"

// Field numbers. Example, Features and the three lists each have only field 1.
enum { ONLY_FIELD = 1, ENTRY_KEY = 1, ENTRY_VALUE = 2, BYTES_LIST = 1, FLOAT_LIST = 2, INT64_LIST = 3 };

typedef struct {
    Bytes example, features, key, value;
    bool is_damaged;
} Entries;

static bool next_message(Bytes *unread, Bytes *message, bool *is_damaged) {
    for (WireField field; wire_field(unread, &field);) {
        if (field.number == ONLY_FIELD && field.type == WIRE_BYTES) {
            *message = field.bytes;
            return true;
        }
    }
    *is_damaged |= unread->size > 0;
    return false;
}

static bool next_entry(Entries *entries) {
    Bytes entry;
    while (!next_message(&entries->features, &entry, &entries->is_damaged))
        if (!next_message(&entries->example, &entries->features, &entries->is_damaged))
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

static bool fail_damaged(Error *error) {
    return FAIL_SAMPLE(error,
                       "the record is not a tf.Example; `from: " EXAMPLE_WHOLE_RECORD "` gives its bytes");
}

static bool read_bytes(Bytes list, const char *name, Sample *sample, Error *error) {
    int count = 0;
    bool is_damaged = false;
    for (Bytes value; next_message(&list, &value, &is_damaged); count++)
        *sample = sample_from_bytes(value);
    if (is_damaged)
        return fail_damaged(error);
    return count == 1 || FAIL_SAMPLE(error, "feature \"%s\" holds %d strings, not one", name, count);
}

bool example_feature(const Dataset *dataset, const Record *record, const char *name, Sample *sample,
                     Scratch *scratch, Error *error) {
    (void)dataset;
    Entries entries = {.example = record->content};
    Bytes feature = {0};
    size_t length = strlen(name);
    while (next_entry(&entries)) // the last of a key counts, as in any protobuf map
        if (entries.key.size == length && memcmp(entries.key.data, name, length) == 0)
            feature = entries.value;
    if ((entries.is_damaged || !feature.data) && strcmp(name, EXAMPLE_WHOLE_RECORD) == 0) {
        *sample = sample_from_bytes(record->content);
        return true;
    }
    if (entries.is_damaged)
        return fail_damaged(error);
    if (!feature.data)
        return false;
    WireField list = {.number = INT64_LIST};
    if (feature.size > 0 &&
        (!wire_field(&feature, &list) || list.number < BYTES_LIST || list.number > INT64_LIST))
        return fail_damaged(error);
    if (list.number == BYTES_LIST)
        return read_bytes(list.bytes, name, sample, error);
    DType dtype = list.number == FLOAT_LIST ? DTYPE_FLOAT32 : DTYPE_INT64;
    int64_t count = read_numbers(list.bytes, dtype, NULL);
    if (count < 0)
        return fail_damaged(error);
    void *numbers = scratch_alloc(scratch, count * dtype_size(dtype), error);
    if (!numbers)
        return false;
    read_numbers(list.bytes, dtype, numbers);
    Shape shape = shape_of_sample(1, &count);
    *sample = sample_dense(dtype, &shape, numbers);
    return true;
}

// Short text can pass for a message of unknown fields, so anything but an empty record needs `features`.
static bool is_example(Bytes content) {
    Entries entries = {.example = content};
    while (next_entry(&entries))
        continue;
    return !entries.is_damaged && (entries.features.data || content.size == 0);
}

bool example_feature_name(const Dataset *dataset, const Record *record, int index, Text *name) {
    (void)dataset;
    if (!is_example(record->content)) {
        text_append(name, EXAMPLE_WHOLE_RECORD);
        return index == 0;
    }
    Entries entries = {.example = record->content};
    for (int i = 0; i <= index; i++)
        if (!next_entry(&entries))
            return false;
    text_append(name, "%.*s", (int)entries.key.size, (const char *)entries.key.data);
    return true;
}
