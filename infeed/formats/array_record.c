// The footer lists the chunks. The index holds each one's offset and first record, and then the footer's.
//
// A record costs its whole chunk. So a file with large groups is rewritten once into the cache, as a
// TFRecord, and then read as that.
#include <stdlib.h>

#include "base/host.h"
#include "base/wire.h"
#include "infeed/dataset/index.h"
#include "infeed/formats/example.h"
#include "infeed/formats/formats.h"
#include "infeed/formats/riegeli.h"
#include "infeed/formats/tfrecord.h"

#define POSTSCRIPT_MAGIC 0x71930E704FDAE05E
#define LARGEST_CHEAP_GROUP (128 * KIB)
#define LARGEST_GROUP (64 * GIB)

enum {
    POSTSCRIPT_FOOTER = 1,
    POSTSCRIPT_MAGIC_FIELD = 2,
    ENTRY_OFFSET = 1,
    ENTRY_DECODED_SIZE = 2,
    ENTRY_COUNT = 3
};

// Files are read while they load, before the daemon's budget exists.
typedef struct {
    Scanner *scanner;
    Budget budget;
    Scratch scratch;
} Loader;

static void loader_init(Loader *loader, Scanner *scanner) {
    *loader = (Loader){scanner, .budget.limit = host_memory() / 2, .scratch.budget = &loader->budget};
}

static bool load_chunk(Loader *loader, int64_t offset, int64_t end, Records *records, Error *error) {
    scratch_reset(&loader->scratch);
    uint8_t *stored = scratch_alloc(&loader->scratch, end - offset, error);
    return stored &&
           file_read(loader->scanner->file, loader->scanner->descriptor, offset, end - offset, stored,
                     error) &&
           riegeli_decode(stored, end - offset, offset, LARGEST_GROUP, records, &loader->scratch, error);
}

static bool read_footer(Loader *loader, FileIndex *index, bool *has_large_groups, Error *error) {
    int64_t size = loader->scanner->file->size, last_block = size - RIEGELI_BLOCK;
    Bytes head, record;
    Records records;
    if (!scanner_head(loader->scanner, &head, error))
        return false;
    if (!riegeli_recognises(head))
        return FAIL_SAMPLE(error, size ? "not an ArrayRecord file" : "the file is empty");
    scanner_digest(loader->scanner, head.data, head.size); // it has the hash of the first chunk
    if (size % RIEGELI_BLOCK != 0 || !load_chunk(loader, last_block, size, &records, error) ||
        !riegeli_next(&records, &record, error) ||
        wire_find(record, POSTSCRIPT_MAGIC_FIELD).value != POSTSCRIPT_MAGIC)
        return FAIL_SAMPLE(
            error, "the file is cut off, or is plain Riegeli: it does not end with ArrayRecord's postscript");
    uint64_t footer = wire_find(record, POSTSCRIPT_FOOTER).value, previous = 0;
    if (footer >= (uint64_t)last_block)
        return FAIL_SAMPLE(error, "the postscript is damaged");
    if (!load_chunk(loader, (int64_t)footer, last_block, &records, error) ||
        !riegeli_next(&records, &record, error))
        return FAIL_AT(error, "the footer");
    while (records.count > 0) {
        if (!riegeli_next(&records, &record, error))
            return false;
        scanner_digest(loader->scanner, record.data, record.size);
        uint64_t offset = wire_find(record, ENTRY_OFFSET).value, count = wire_find(record, ENTRY_COUNT).value;
        // Riegeli pads a chunk to at least a byte for each record.
        if (offset <= previous || offset >= footer || count > footer - offset || index->sample_count > offset)
            return FAIL_SAMPLE(error, "the footer is damaged");
        if (!index_add_word(index, previous = offset, error) ||
            !index_add_word(index, index->sample_count, error))
            return false;
        index->sample_count += count;
        *has_large_groups |= count > 1 && wire_find(record, ENTRY_DECODED_SIZE).value > LARGEST_CHEAP_GROUP;
    }
    return index_add_word(index, footer, error) && index_add_word(index, index->sample_count, error);
}

static bool list_chunks(Scanner *scanner, FileIndex *index, bool *has_large_groups, Error *error) {
    Loader loader;
    loader_init(&loader, scanner);
    bool ok = read_footer(&loader, index, has_large_groups, error);
    scratch_destroy(&loader.scratch);
    return ok;
}

static bool scan(Scanner *scanner, FileIndex *index, Error *error) {
    return index->is_copy ? format_tfrecord.scan(scanner, index, error)
                          : list_chunks(scanner, index, &(bool){false}, error);
}

static bool needs_repacking(Scanner *scanner) {
    FileIndex index = {0};
    Error reported_by_scan;
    bool has_large_groups = false, ok = list_chunks(scanner, &index, &has_large_groups, &reported_by_scan);
    free(index.words);
    return ok && has_large_groups;
}

static bool repack_chunk(Loader *loader, const uint64_t *words, AtomicFile *atomic_file, Error *error) {
    Records records;
    bool sound = load_chunk(loader, (int64_t)words[0], (int64_t)words[2], &records, error);
    if (!sound && error->kind != ERROR_BAD_SAMPLE)
        return FAIL_AT(error, "%s", loader->scanner->file->path);
    // A damaged chunk's records keep their places, so that no id moves.
    for (uint64_t number = words[1]; number < words[3]; number++) {
        Bytes record = {(const uint8_t *)"", 0};
        sound = sound && riegeli_next(&records, &record, error);
        if (!tfrecord_write(atomic_file, record, sound, error))
            return false;
    }
    return true;
}

static bool repack(Scanner *scanner, AtomicFile *atomic_file, Error *error) {
    // One file at a time, since a group can take gigabytes.
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    FileIndex index = {0};
    Loader loader;
    loader_init(&loader, scanner);
    pthread_mutex_lock(&turn);
    bool ok = read_footer(&loader, &index, &(bool){false}, error);
    for (size_t word = 0; ok && word + 2 < index.word_count; word += 2)
        ok = repack_chunk(&loader, index.words + word, atomic_file, error);
    scratch_destroy(&loader.scratch);
    pthread_mutex_unlock(&turn);
    free(index.words);
    return ok;
}

static const uint64_t *chunk_of(const Record *record) {
    const FileIndex *index = record->index;
    size_t low = 0, high = index->word_count / 2 - 1;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if (index->words[2 * middle + 1] <= (uint64_t)record->number)
            low = middle;
        else
            high = middle;
    }
    return index->words + 2 * low;
}

static bool accepts_index(const FileIndex *index) {
    if (index->is_copy)
        return format_tfrecord.accepts_index(index);
    size_t pairs = index->word_count / 2;
    return pairs > 0 && index->words[1] == 0 && index->words[2 * pairs - 1] == index->sample_count &&
           index_ascends(index->words, pairs, 2, index->content->size) &&
           index_ascends(index->words + 1, pairs, 2, index->sample_count);
}

static void locate(const Dataset *dataset, Record *record) {
    FileIndex *index = index_locate(dataset, record);
    if (index->is_copy) {
        format_tfrecord.locate(dataset, record);
        return;
    }
    const uint64_t *chunk = chunk_of(record);
    record_add_part(record, index->content, (int64_t)chunk[0], (int64_t)(chunk[2] - chunk[0]));
}

static bool unpack(const Dataset *dataset, Record *record, Scratch *scratch, Error *error) {
    if (record->index->is_copy)
        return format_tfrecord.unpack(dataset, record, scratch, error);
    const Read *part = &record->parts[0];
    Records records;
    bool ok =
        riegeli_decode(part->buffer, part->size, part->offset, RECORD_MAX_BYTES, &records, scratch, error);
    for (uint64_t number = chunk_of(record)[1]; ok && number <= (uint64_t)record->number; number++)
        ok = riegeli_next(&records, &record->content, error);
    return ok;
}

const Format format_array_record = {
    .name = "array_record",
    .help = "ArrayRecord files. The features are the keys of each tf.Example.",
    .args = index_path_args,
    .params_size = sizeof(PathParams),
    .has_lists = true,
    .recognises = riegeli_recognises,
    .open = index_open_paths,
    .scan = scan,
    .accepts_index = accepts_index,
    .needs_repacking = needs_repacking,
    .repack = repack,
    .locate = locate,
    .unpack = unpack,
    .feature = example_feature,
    .feature_name = example_feature_name,
};
