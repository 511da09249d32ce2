#include "infeed/formats/parquet/values.h"

#include <stdlib.h>
#include <string.h>

enum {
    ENCODING_OLD_DICTIONARY = 2,
    ENCODING_DELTAS = 5,
    ENCODING_DELTA_LENGTHS,
    ENCODING_DELTA_PREFIXES,
    ENCODING_DICTIONARY,
    ENCODING_STREAM_SPLIT,
};

static bool take_plain(Bytes *unread, const Leaf *leaf, Bytes *value) {
    if (leaf->width)
        return bytes_take(unread, leaf->width, value);
    return bytes_take(unread, sizeof(uint32_t), value) && bytes_take(unread, load_le32(value->data), value);
}

bool dictionary_open(Dictionary *dictionary, const Leaf *leaf, Error *error) {
    const Page *page = &dictionary->page;
    Bytes unread = page->data, value;
    if (page->encoding != ENCODING_PLAIN && page->encoding != ENCODING_OLD_DICTIONARY)
        return REFUSE(error, "a dictionary in encoding %" PRId64 " is not supported", page->encoding);
    if (leaf->type == PARQUET_BOOLEAN ||
        page->value_count > (int64_t)unread.size / (leaf->width ? leaf->width : 4))
        return page_fail(page, "it holds fewer values than it says", error);
    if (!leaf->width && !(dictionary->starts = malloc((page->value_count + 1) * sizeof(uint32_t))))
        return FAIL_NO_MEMORY(error);
    for (int64_t i = 0; !leaf->width && i < page->value_count; i++) {
        dictionary->starts[i] = (uint32_t)(unread.data - page->data.data);
        if (!take_plain(&unread, leaf, &value))
            return page_fail(page, "it holds fewer values than it says", error);
    }
    dictionary->count = page->value_count;
    return true;
}

void dictionary_free(Dictionary *dictionary) {
    page_free(&dictionary->page);
    free(dictionary->starts);
    *dictionary = (Dictionary){0};
}

static bool open_deltas(Deltas *deltas, Bytes *unread) {
    return deltas_open(deltas, *unread) && deltas_find_end(*deltas, unread);
}

static bool fits(int64_t encoding, ParquetType type) {
    switch (encoding) {
    case ENCODING_PLAIN:
    case ENCODING_OLD_DICTIONARY:
    case ENCODING_DICTIONARY:
        return true;
    case ENCODING_RLE:
        return type == PARQUET_BOOLEAN;
    case ENCODING_DELTAS:
        return type == PARQUET_INT32 || type == PARQUET_INT64;
    case ENCODING_DELTA_LENGTHS:
    case ENCODING_DELTA_PREFIXES:
        return type >= PARQUET_BYTE_ARRAY;
    case ENCODING_STREAM_SPLIT:
        return type != PARQUET_BOOLEAN && type != PARQUET_BYTE_ARRAY;
    default:
        return false;
    }
}

bool values_open(Values *values, const Page *page, Bytes bytes, const Leaf *leaf,
                 const Dictionary *dictionary, Error *error) {
    *values = (Values){page, leaf, dictionary, bytes};
    return fits(page->encoding, leaf->type) ||
           REFUSE(error, "encoding %" PRId64 " is not supported for its type", page->encoding);
}

// A page of nulls may hold nothing at all, so this waits for the first value.
static bool read_header(Values *values) {
    Bytes header;
    switch (values->page->encoding) {
    case ENCODING_OLD_DICTIONARY:
    case ENCODING_DICTIONARY:
        if (!bytes_take(&values->unread, 1, &header))
            return false;
        values->runs = (Runs){values->unread, header.data[0]};
        return values->runs.bits <= 32;
    case ENCODING_RLE:
        values->runs.bits = 1;
        return take_plain(&values->unread, &(Leaf){0}, &values->runs.unread);
    case ENCODING_DELTAS:
        return deltas_open(&values->deltas, values->unread);
    case ENCODING_DELTA_LENGTHS:
        return open_deltas(&values->deltas, &values->unread);
    case ENCODING_DELTA_PREFIXES:
        return open_deltas(&values->prefixes, &values->unread) &&
               open_deltas(&values->deltas, &values->unread);
    default:
        return true;
    }
}

static bool look_up(Values *values, Bytes *value) {
    const Dictionary *dictionary = values->dictionary;
    uint64_t index;
    if (!runs_next(&values->runs, &index) || index >= dictionary->count)
        return false;
    Bytes unread = dictionary->page.data;
    return bytes_take(&unread, dictionary->starts ? dictionary->starts[index] : index * values->leaf->width,
                      value) &&
           take_plain(&unread, values->leaf, value);
}

static bool take_by_length(Values *values, Bytes *value) {
    uint64_t length;
    return deltas_next(&values->deltas, &length) && bytes_take(&values->unread, (uint32_t)length, value);
}

static bool add_prefix(Values *values, Bytes *value) {
    uint64_t prefix;
    if (!deltas_next(&values->prefixes, &prefix) || (uint32_t)prefix > values->made_size ||
        !take_by_length(values, value))
        return false;
    memcpy(values->made + (uint32_t)prefix, value->data, value->size);
    *value = (Bytes){values->made, values->made_size = (uint32_t)prefix + value->size};
    return true;
}

// The page holds the first byte of every value, then the second, and so on.
static bool gather(Values *values, Bytes *value) {
    size_t width = values->leaf->width, count = values->unread.size / width;
    if (values->done >= count || values->unread.size % width != 0)
        return false;
    for (size_t i = 0; i < width; i++)
        values->made[i] = values->unread.data[i * count + values->done];
    *value = (Bytes){values->made, width};
    return true;
}

static bool take(Values *values, Bytes *value) {
    *value = (Bytes){(const uint8_t *)&values->number, values->leaf->width};
    switch (values->page->encoding) {
    case ENCODING_PLAIN:
        if (values->leaf->type != PARQUET_BOOLEAN)
            return take_plain(&values->unread, values->leaf, value);
        if (values->done / 8 >= values->unread.size)
            return false;
        values->number = values->unread.data[values->done / 8] >> values->done % 8 & 1;
        return true;
    case ENCODING_RLE:
        return runs_next(&values->runs, &values->number);
    case ENCODING_DELTAS:
        return deltas_next(&values->deltas, &values->number);
    case ENCODING_DELTA_LENGTHS:
        return take_by_length(values, value);
    case ENCODING_DELTA_PREFIXES:
        return add_prefix(values, value);
    case ENCODING_STREAM_SPLIT:
        return gather(values, value);
    default:
        return look_up(values, value);
    }
}

bool values_next(Values *values, Bytes *value, Cell *place, Error *error) {
    int64_t encoding = values->page->encoding;
    // No value is longer than its page.
    if (!values->made && (encoding == ENCODING_DELTA_PREFIXES || encoding == ENCODING_STREAM_SPLIT) &&
        !(values->made = malloc(values->unread.size + 1)))
        return FAIL_NO_MEMORY(error);
    if ((values->done == 0 && !read_header(values)) || !take(values, value) ||
        (values->leaf->width && value->size != (size_t)values->leaf->width))
        return page_fail(values->page, "it holds fewer values than it says, or wrong ones", error);
    values->done++;
    bool is_looked_up = encoding == ENCODING_DICTIONARY || encoding == ENCODING_OLD_DICTIONARY;
    *place = page_place(is_looked_up ? &values->dictionary->page : values->page, *value);
    return true;
}

void values_close(Values *values) {
    free(values->made);
}
