// A record is a length, its checksum, the data and its checksum. The index holds where each one starts.
#include "infeed/formats/tfrecord.h"

#include <isa-l/crc.h>

#include "infeed/dataset/index.h"
#include "infeed/formats/example.h"

enum { LENGTH_BYTES = 8, HEADER_BYTES = 12, FOOTER_BYTES = 4 };

static uint32_t checksum(const void *bytes, size_t size) {
    uint32_t crc = ~crc32_iscsi((uint8_t *)bytes, (int)min64((int64_t)size, INT32_MAX), UINT32_MAX);
    return (crc >> 15 | crc << 17) + 0xA282EAD8;
}

static bool checksum_follows(const uint8_t *bytes, size_t size) {
    return checksum_matches(checksum(bytes, size), load_le32(bytes + size));
}

bool tfrecord_write(AtomicFile *atomic_file, Bytes data, bool sound, Error *error) {
    uint64_t length = htole64(data.size);
    uint32_t sums[] = {htole32(checksum(&length, LENGTH_BYTES)),
                       htole32(checksum(data.data, data.size) + !sound)};
    return atomic_file_write(atomic_file, &length, LENGTH_BYTES, error) &&
           atomic_file_write(atomic_file, &sums[0], FOOTER_BYTES, error) &&
           atomic_file_write(atomic_file, data.data, data.size, error) &&
           atomic_file_write(atomic_file, &sums[1], FOOTER_BYTES, error);
}

static bool is_header(const uint8_t *bytes) {
    return checksum_follows(bytes, LENGTH_BYTES);
}

static bool recognises(Bytes head) {
    return head.size >= HEADER_BYTES && is_header(head.data);
}

// Damage costs one record: it stretches to the next sound header, or to the file's end.
static bool skip_damage(Scanner *scanner, int64_t *offset, Error *error) {
    while (++*offset + HEADER_BYTES <= scanner->file->size) {
        const uint8_t *bytes = scanner_at(scanner, *offset, HEADER_BYTES, error);
        if (!bytes)
            return false;
        if (load_le64(bytes) <= (uint64_t)scanner->file->size && is_header(bytes))
            return true;
    }
    *offset = scanner->file->size;
    return true;
}

static bool scan(Scanner *scanner, FileIndex *index, Error *error) {
    int64_t size = scanner->file->size;
    bool has_header = false;
    for (int64_t offset = 0; offset < size; index->sample_count++) {
        int64_t room = size - offset - HEADER_BYTES - FOOTER_BYTES;
        const uint8_t *header = scanner_at(scanner, offset, min64(HEADER_BYTES, size - offset), error);
        if (!header || !index_add_word(index, offset, error))
            return false;
        bool is_sound = size - offset >= HEADER_BYTES && is_header(header);
        has_header |= is_sound;
        if (is_sound && room >= 0 && load_le64(header) <= (uint64_t)room) {
            offset += HEADER_BYTES + (int64_t)load_le64(header) + FOOTER_BYTES;
            // The data's checksum comes with the next header, in one read.
            if (!scanner_digest_at(scanner, offset - FOOTER_BYTES, FOOTER_BYTES, error))
                return false;
            continue;
        }
        if (index->damaged_count++ == 0)
            index->first_damaged = index->sample_count;
        if (!skip_damage(scanner, &offset, error))
            return false;
    }
    if (size > 0 && !has_header)
        return FAIL_SAMPLE(error, "not a TFRecord file");
    return index_add_word(index, size, error);
}

static bool accepts_index(const FileIndex *index) {
    return index->word_count == index->sample_count + 1 &&
           index_ascends(index->words, index->word_count, 1, index->content->size);
}

static void locate(const Dataset *dataset, Record *record) {
    FileIndex *index = index_locate(dataset, record);
    const uint64_t *starts = index->words + record->number;
    record_add_part(record, index->content, (int64_t)starts[0], (int64_t)(starts[1] - starts[0]));
}

static bool unpack(const Dataset *dataset, Record *record, Scratch *scratch, Error *error) {
    (void)dataset;
    (void)scratch;
    Bytes bytes = record_part(record, 0);
    if (bytes.size < HEADER_BYTES + FOOTER_BYTES)
        return FAIL_SAMPLE(error, "the record is cut off");
    if (!is_header(bytes.data))
        return FAIL_SAMPLE(error, "the record's length is corrupt: it fails its CRC");
    record->content = (Bytes){bytes.data + HEADER_BYTES, bytes.size - HEADER_BYTES - FOOTER_BYTES};
    if (load_le64(bytes.data) != record->content.size)
        return FAIL_SAMPLE(error, "the record is cut off: it declares %" PRIu64 " bytes and has %zu",
                           load_le64(bytes.data), record->content.size);
    return checksum_follows(record->content.data, record->content.size) ||
           FAIL_SAMPLE(error, "the record's data is corrupt: it fails its CRC");
}

const Format format_tfrecord = {
    .name = "tfrecord",
    .help = "TFRecord files. The features are the keys of each tf.Example or tf.SequenceExample.",
    .args = index_path_args,
    .params_size = sizeof(PathParams),
    .has_lists = true,
    .open = index_open_paths,
    .recognises = recognises,
    .scan = scan,
    .accepts_index = accepts_index,
    .locate = locate,
    .unpack = unpack,
    .feature = example_feature,
    .feature_name = example_feature_name,
};
