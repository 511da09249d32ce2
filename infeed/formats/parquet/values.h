// The values of one page, in any encoding.
#pragma once

#include "infeed/formats/parquet/integers.h"
#include "infeed/formats/parquet/page.h"

enum { ENCODING_PLAIN = 0, ENCODING_RLE = 3 };

typedef struct {
    Page page;
    uint32_t *starts; // of byte arrays
    uint64_t count;
} Dictionary;

// Of its `page`, which has been read. It needs `dictionary_free`, also after a failure.
bool dictionary_open(Dictionary *dictionary, const Leaf *leaf, Error *error);
void dictionary_free(Dictionary *dictionary);

typedef struct {
    const Page *page;
    const Leaf *leaf;
    const Dictionary *dictionary;
    Bytes unread;
    uint64_t done;
    Runs runs;
    Deltas deltas, prefixes;
    uint64_t number; // the latest value, or else
    uint8_t *made;   // the latest that had to be put together
    size_t made_size;
} Values;

// `bytes` is the part of the page's data after its levels. Needs `values_close`, also after a failure.
bool values_open(Values *values, const Page *page, Bytes bytes, const Leaf *leaf,
                 const Dictionary *dictionary, Error *error);
void values_close(Values *values);

// The value is valid until the next call.
bool values_next(Values *values, Bytes *value, Cell *place, Error *error);
