#include "infeed/formats/parquet/page.h"

#include <isa-l/crc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "infeed/formats/columns/snappy_blocks.h"

// Files are indexed on many threads, but only a few at a time hold pages larger than this.
#define LARGE_PAGE (16 * MIB)
enum { LARGE_PAGE_TURNS = 2 };

// Smaller values of a Snappy chunk are copied, since each would cost many times its size.
#define SMALLEST_WORTH_A_BLOCK (8 * KIB)

// Statistics in a header can hold whole values.
#define MAX_HEADER (64 * MIB)

static struct {
    pthread_mutex_t lock;
    pthread_cond_t freed;
    int taken;
} turns = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

// Those who have a turn wait for no other, so this waits at most until their chunks are read.
static void take_turn(PageReader *reader) {
    pthread_mutex_lock(&turns.lock);
    while (turns.taken == LARGE_PAGE_TURNS)
        pthread_cond_wait(&turns.freed, &turns.lock);
    turns.taken++;
    pthread_mutex_unlock(&turns.lock);
    reader->has_turn = true;
}

void page_reader_close(PageReader *reader) {
    pthread_mutex_lock(&turns.lock);
    turns.taken -= reader->has_turn;
    pthread_cond_signal(&turns.freed);
    pthread_mutex_unlock(&turns.lock);
}

bool page_reader_open(PageReader *reader, Scanner *scanner, const Chunk *chunk, int64_t memory_limit,
                      Error *error) {
    enum { LZO = 3, HADOOP_LZ4 = 5 };
    static const Compression codecs[] = {COMPRESSION_NONE,       COMPRESSION_SNAPPY,
                                         COMPRESSION_GZIP,       [4] = COMPRESSION_BROTLI,
                                         [6] = COMPRESSION_ZSTD, COMPRESSION_LZ4_RAW};
    *reader = (PageReader){scanner, .next = chunk->offset, chunk->offset + chunk->size, memory_limit,
                           chunk->unpacked_size / max64(chunk->value_count, 1) >= SMALLEST_WORTH_A_BLOCK};
    scanner->read_ahead_end = reader->end;
    if (chunk->codec < 0 || chunk->codec >= (int64_t)COUNT_OF(codecs) || chunk->codec == LZO ||
        chunk->codec == HADOOP_LZ4)
        return REFUSE(error, "%s is not supported; write the file with snappy, zstd, gzip, brotli or lz4_raw",
                      chunk->codec == LZO          ? "LZO"
                      : chunk->codec == HADOOP_LZ4 ? "Hadoop's LZ4"
                                                   : "its compression");
    reader->compression = codecs[chunk->codec];
    return true;
}

bool page_fail(const Page *page, const char *fault, Error *error) {
    return FAIL_SAMPLE(error, "the page at byte %" PRId64 " is damaged: %s", page->start, fault);
}

enum { TYPE = 1, UNPACKED_SIZE, STORED_SIZE, CHECKSUM, V1_HEADER, DICTIONARY_HEADER = 7, V2_HEADER };
enum { VALUE_COUNT = 1, ENCODING, V1_DEFINITIONS, V1_REPETITIONS };
enum { V2_ENCODING = 4, V2_DEFINITION_BYTES, V2_REPETITION_BYTES, V2_IS_COMPRESSED };

#define NO_CHECKSUM INT64_MAX

typedef struct {
    int64_t numbers[CHECKSUM + 1], details[V2_IS_COMPRESSED + 1];
    int64_t size;
} Header;

static bool parse_header(Bytes bytes, Header *header) {
    *header = (Header){.numbers[CHECKSUM] = NO_CHECKSUM, .details[V2_IS_COMPRESSED] = true};
    Thrift thrift = {bytes};
    for (ThriftField field = {0}; thrift_next_field(&thrift, &field);) {
        if (field.id >= TYPE && field.id <= CHECKSUM)
            header->numbers[field.id] = thrift_int(&thrift, field);
        else if (field.id >= V1_HEADER && field.id <= V2_HEADER && thrift_struct(&thrift, field))
            thrift_read_numbers(&thrift, header->details, COUNT_OF(header->details));
        else
            thrift_skip(&thrift, field);
    }
    header->size = (int64_t)(bytes.size - thrift.unread.size);
    return !thrift.is_damaged;
}

// Nothing says how long a header is.
static bool read_header(PageReader *reader, Page *page, Header *header, Error *error) {
    int64_t left = min64(reader->end - reader->next, min64(MAX_HEADER, reader->memory_limit));
    for (int64_t wanted = SCANNER_HEAD;; wanted *= 16) {
        int64_t size = min64(wanted, left);
        uint8_t *bytes = malloc(size + 1);
        bool is_read =
            bytes ? scanner_copy(reader->scanner, reader->next, size, bytes, error) : FAIL_NO_MEMORY(error);
        bool is_whole = is_read && parse_header((Bytes){bytes, size}, header);
        free(bytes);
        if (!is_read || is_whole)
            return is_whole;
        if (size == left)
            return page_fail(
                page, size ? "its header cannot be read" : "its chunk ends before its last value", error);
    }
}

static bool unpack(PageReader *reader, Page *page, int64_t size, Error *error) {
    Bytes packed = page->data;
    if (!(page->unpacked = malloc(size + 1)))
        return FAIL_NO_MEMORY(error);
    page->data = (Bytes){page->unpacked, size};
    if (size > 0 && !decompress(reader->compression, packed, page->unpacked, size))
        return page_fail(page, "it does not decompress", error);
    if (size == 0 || reader->compression != COMPRESSION_SNAPPY || !reader->enters_snappy)
        return true;
    if (!(page->blocks = malloc((ceil_div(size, SNAPPY_BLOCK) + 1) * sizeof *page->blocks)))
        return FAIL_NO_MEMORY(error);
    if (!snappy_blocks_find(packed, size, page->blocks)) {
        free(page->blocks);
        page->blocks = NULL;
    }
    return true;
}

bool page_read(PageReader *reader, Page *page, Error *error) {
    *page = (Page){reader->next};
    Header header;
    if (!read_header(reader, page, &header, error))
        return false;
    const int64_t *details = header.details;
    bool is_v2 = (page->type = header.numbers[TYPE]) == PAGE_DATA_V2;
    int64_t stored = header.numbers[STORED_SIZE], unpacked = header.numbers[UNPACKED_SIZE];
    int64_t repetitions = is_v2 ? details[V2_REPETITION_BYTES] : 0,
            definitions = is_v2 ? details[V2_DEFINITION_BYTES] : 0;
    page->offset = reader->next + header.size;
    page->value_count = details[VALUE_COUNT];
    page->encoding = details[is_v2 ? V2_ENCODING : ENCODING];
    memcpy(page->level_encodings, (int64_t[]){details[V1_REPETITIONS], details[V1_DEFINITIONS]},
           sizeof page->level_encodings);
    if (stored < 0 || stored > reader->end - page->offset || unpacked < 0 ||
        max64(stored, unpacked) > INT32_MAX || page->value_count < 0 || repetitions < 0 || definitions < 0 ||
        size_add(repetitions, definitions) > min64(stored, unpacked))
        return page_fail(page, "its sizes do not fit its chunk", error);
    if (max64(stored, unpacked) > reader->memory_limit)
        return FAIL_SAMPLE(error, "the page at byte %" PRId64 " takes %s, and memory_limit is %s",
                           page->start, text_size(max64(stored, unpacked)).chars,
                           text_size(reader->memory_limit).chars);
    if (max64(stored, unpacked) > LARGE_PAGE && !reader->has_turn)
        take_turn(reader);
    if (!(page->stored = malloc(stored + 1)))
        return FAIL_NO_MEMORY(error);
    if (!scanner_copy(reader->scanner, page->offset, stored, page->stored, error))
        return false;
    reader->next = page->offset + stored;
    if (header.numbers[CHECKSUM] != NO_CHECKSUM &&
        !checksum_matches(crc32_gzip_refl(0, page->stored, stored), (uint32_t)header.numbers[CHECKSUM]))
        return page_fail(page, "it fails its checksum", error);
    int64_t levels = repetitions + definitions;
    page->levels[0] = (Bytes){page->stored, repetitions};
    page->levels[1] = (Bytes){page->stored + repetitions, definitions};
    page->data = (Bytes){page->stored + levels, stored - levels};
    page->offset += levels;
    page->is_plain = reader->compression == COMPRESSION_NONE || (is_v2 && !details[V2_IS_COMPRESSED]);
    if (page->is_plain)
        return true;
    bool ok = unpack(reader, page, unpacked - levels, error);
    if (levels == 0) { // nothing points into it any more
        free(page->stored);
        page->stored = NULL;
    }
    return ok;
}

void page_free(Page *page) {
    free(page->stored);
    free(page->unpacked);
    free(page->blocks);
    *page = (Page){0};
}

Cell page_place(const Page *page, Bytes value) {
    uint64_t first = (uintptr_t)value.data - (uintptr_t)page->data.data;
    if (first >= page->data.size || value.size == 0)
        return (Cell){0};
    if (page->is_plain)
        return cell_plain(page->offset + (int64_t)first);
    if (!page->blocks)
        return (Cell){0};
    int64_t start = (int64_t)page->blocks[first / SNAPPY_BLOCK] - SNAPPY_HEADROOM;
    int64_t span = page->blocks[(first + value.size - 1) / SNAPPY_BLOCK + 1] - start;
    return span > CELL_MAX_SPAN ? (Cell){0}
                                : (Cell){.offset = page->offset + start,
                                         .skip = first % SNAPPY_BLOCK,
                                         .kind = CELL_SNAPPY,
                                         .span = span};
}
