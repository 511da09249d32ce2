// The pages of one column chunk, read and unpacked one at a time.
#pragma once

#include "infeed/formats/decompress.h"
#include "infeed/formats/parquet/footer.h"

typedef enum { PAGE_DATA, PAGE_INDEX, PAGE_DICTIONARY, PAGE_DATA_V2 } PageType;

typedef struct {
    int64_t start; // of its header, in the file
    int64_t type, value_count, encoding;
    int64_t
        level_encodings[2]; // version 1: of the repetition and the definition levels, which start the data
    Bytes levels[2];        // version 2: those levels
    Bytes data;

    // Where the data lies in the file.
    int64_t offset;
    bool is_plain;
    uint32_t *blocks; // if it is Snappy that can be entered midway
    uint8_t *stored, *unpacked;
} Page;

typedef struct {
    Scanner *scanner;
    Compression compression;
    int64_t next, end, memory_limit;
    bool enters_snappy; // its values are large enough to be worth a block or two each
    bool has_turn;      // among the threads that hold large pages
} PageReader;

// Needs `page_reader_close` also after a failure.
bool page_reader_open(PageReader *reader, Scanner *scanner, const Chunk *chunk, int64_t memory_limit,
                      Error *error);
void page_reader_close(PageReader *reader);

// The page needs `page_free`, also after a failure.
bool page_read(PageReader *reader, Page *page, Error *error);
void page_free(Page *page);

// Where a value lies in the file, if it is a part of the page's data.
Cell page_place(const Page *page, Bytes value);

// Returns false.
bool page_fail(const Page *page, const char *fault, Error *error);
