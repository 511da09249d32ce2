// A sample is the members of one tar file that share a name up to the first dot of its last part.
//
// The index holds the members, grouped by sample, and then where each sample's group starts. A member is its
// offset, its size and its name, whose NUL pads it to whole words.
#include <archive.h>
#include <archive_entry.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "infeed/dataset/index.h"
#include "infeed/store/listing.h"

enum { MEMBER_OFFSET, MEMBER_SIZE, MEMBER_NAME, TAR_BLOCK = 512, TAR_MAGIC_AT = 257 };

// Tar pads a file to whole records, of 10 KiB unless it is told otherwise.
#define LONGEST_PADDING (65 * KIB)
// The scanner reads through a member this small on its way to the next header.
#define LARGEST_DIGESTED (7 * KIB)

static bool recognises(Bytes head) {
    return head.size == TAR_BLOCK && memcmp(head.data + TAR_MAGIC_AT, "ustar", strlen("ustar")) == 0;
}

// Of a name that has a dot in its last part.
static const char *extension_of(const char *name) {
    return strchr(basename(name), '.') + 1;
}

static int key_length(const char *name) {
    return (int)(extension_of(name) - name) - 1;
}

typedef struct {
    const char *name;
    int64_t offset, size;
    int64_t place, sample_place; // of its header, and of that of the sample's first member
    const char *link;            // the member whose bytes a hard link shares
} Member;

typedef struct {
    Scanner *scanner;
    int64_t offset;
    Error *error;
    Arena arena;
    Member *members;
    size_t count;
} Listing;

static la_ssize_t read_block(struct archive *archive, void *untyped, const void **block) {
    (void)archive;
    Listing *listing = untyped;
    int64_t size = min64(TAR_BLOCK, listing->scanner->file->size - listing->offset);
    *block = scanner_at(listing->scanner, listing->offset, size, listing->error);
    listing->offset += size;
    return *block ? size : -1;
}

static la_int64_t skip(struct archive *archive, void *untyped, la_int64_t wanted) {
    (void)archive;
    Listing *listing = untyped;
    int64_t size = min64(wanted, listing->scanner->file->size - listing->offset);
    listing->offset += size;
    return size;
}

// libarchive takes the file's end, or any block of zeros, for the archive's end.
static bool check_end(Scanner *scanner, int64_t end, Error *error) {
    static const uint8_t zeros[TAR_BLOCK];
    int64_t size = scanner->file->size;
    if (size - end < TAR_BLOCK)
        return FAIL_SAMPLE(error,
                           "the tar file is cut off, or its writer was not closed: it has no end marker");
    for (int64_t at = end; at + TAR_BLOCK <= size && at - end <= LONGEST_PADDING; at += TAR_BLOCK) {
        const uint8_t *block = scanner_at(scanner, at, TAR_BLOCK, error);
        if (!block || memcmp(block, zeros, TAR_BLOCK) != 0)
            return block && FAIL_SAMPLE(error,
                                        "data follows the end marker at byte %" PRId64
                                        ": the tar file has a hole, or is several joined",
                                        end);
    }
    return size - end <= LONGEST_PADDING ||
           FAIL_SAMPLE(error, "zeros follow byte %" PRId64 ", as in an unfinished download", end);
}

// Leaves out times and owners, so that the same samples packed again have the same digest.
static bool digest_member(Scanner *scanner, const Member *member, Error *error) {
    scanner_digest(scanner, member->name, strlen(member->name));
    scanner_digest(scanner, &member->size, sizeof member->size);
    if (member->link)
        scanner_digest(scanner, member->link, strlen(member->link));
    return member->size <= 0 || member->size > LARGEST_DIGESTED ||
           member->size > scanner->file->size - member->offset ||
           scanner_digest_at(scanner, member->offset, member->size, error);
}

static bool list_members(Listing *listing, struct archive *archive, Error *error) {
    error->kind = ERROR_NONE;
    archive_read_support_format_tar(archive);
    int result = archive_read_open2(archive, listing, NULL, read_block, skip, NULL);
    if (result != ARCHIVE_OK)
        return error->kind ? false
                           : FAIL_SAMPLE(error, listing->scanner->file->size ? "not a tar file"
                                                                             : "the file is empty");
    int64_t end = 0;
    // A warning says that a name is not ASCII. Its bytes are kept as they are.
    for (struct archive_entry *entry;
         (result = archive_read_next_header(archive, &entry)) == ARCHIVE_OK || result == ARCHIVE_WARN;) {
        const char *name = archive_entry_pathname(entry), *link = archive_entry_hardlink(entry);
        int64_t offset = archive_filter_bytes(archive, 0);
        end = size_add(offset, round_up(min64(archive_entry_size(entry), SIZE_SATURATED), TAR_BLOCK));
        if (!name || files_is_hidden(basename(name)) || !strchr(basename(name), '.') ||
            (archive_entry_filetype(entry) != AE_IFREG && !link))
            continue;
        if (archive_entry_sparse_count(entry) > 0)
            return FAIL_SAMPLE(error, "the member %s is sparse; make the tar file without --sparse", name);
        *ARENA_PUSH(&listing->arena, listing->members, listing->count) =
            (Member){arena_strdup(&listing->arena, name), offset, archive_entry_size(entry), .place = offset,
                     .link = link ? arena_strdup(&listing->arena, link) : NULL};
        if (!digest_member(listing->scanner, &listing->members[listing->count - 1], error))
            return false;
    }
    if (result == ARCHIVE_EOF || error->kind)
        return result == ARCHIVE_EOF && check_end(listing->scanner, end, error);
    return FAIL_SAMPLE(error, "the tar file is damaged or cut off after %s: %s",
                       listing->count ? listing->members[listing->count - 1].name : "its start",
                       archive_error_string(archive));
}

static int compare_keys(const char *a, const char *b) {
    int length = key_length(a);
    return length != key_length(b) ? length - key_length(b) : memcmp(a, b, length);
}

static int compare_members(const void *left, const void *right) {
    const Member *a = left, *b = right;
    if (a->sample_place != b->sample_place)
        return a->sample_place < b->sample_place ? -1 : 1;
    int order = compare_keys(a->name, b->name);
    return order ? order : strcasecmp(a->name, b->name);
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const Member *)a)->name, ((const Member *)b)->name);
}

static bool follow_links(Member *members, size_t count, Error *error) {
    qsort(members, count, sizeof *members, compare_names);
    for (Member *member = members; member < members + count; member++) {
        if (!member->link)
            continue;
        const Member *target =
            bsearch(&(Member){.name = member->link}, members, count, sizeof *members, compare_names);
        if (!target || target->link)
            return FAIL_SAMPLE(
                error, "%s links to %s, which is in no sample; make the tar file with --hard-dereference",
                member->name, member->link);
        member->offset = target->offset;
        member->size = target->size;
    }
    return true;
}

// A sample's members may lie anywhere in the file. Samples are in the order in which they first appear.
static bool group_members(Member *members, size_t count, Error *error) {
    qsort(members, count, sizeof *members, compare_members);
    for (size_t first = 0, end = 1; first < count; first = end++) {
        int64_t earliest = members[first].place;
        for (; end < count && compare_keys(members[first].name, members[end].name) == 0; end++) {
            if (strcasecmp(members[end].name, members[end - 1].name) == 0)
                return FAIL_SAMPLE(error, "it has two members named %s", members[end].name);
            earliest = min64(earliest, members[end].place);
        }
        for (size_t i = first; i < end; i++)
            members[i].sample_place = earliest;
    }
    qsort(members, count, sizeof *members, compare_members);
    return true;
}

static bool write_index(Listing *listing, FileIndex *index, Error *error) {
    uint64_t *starts = NULL;
    bool ok = true;
    for (const Member *member = listing->members; ok && member < listing->members + listing->count;
         member++) {
        if (member == listing->members || member->sample_place != member[-1].sample_place)
            *ARENA_PUSH(&listing->arena, starts, index->sample_count) = index->word_count;
        ok = index_add_word(index, member->offset, error) && index_add_word(index, member->size, error);
        for (size_t at = 0, length = strlen(member->name); ok && at <= length; at += sizeof(uint64_t)) {
            uint64_t word = 0;
            memcpy(&word, member->name + at, min64(sizeof word, (int64_t)(length - at)));
            ok = index_add_word(index, word, error);
        }
    }
    uint64_t end = index->word_count;
    for (uint64_t i = 0; ok && starts && i < index->sample_count; i++)
        ok = index_add_word(index, starts[i], error);
    return ok && index_add_word(index, end, error);
}

static bool scan(Scanner *scanner, FileIndex *index, Error *error) {
    Listing listing = {scanner, .error = error};
    struct archive *archive = archive_read_new();
    bool ok = (archive || FAIL_NO_MEMORY(error)) && list_members(&listing, archive, error) &&
              (listing.count == 0 ||
               (follow_links(listing.members, listing.count, error) &&
                group_members(listing.members, listing.count, error) && write_index(&listing, index, error)));
    archive_read_free(archive);
    arena_destroy(&listing.arena);
    return ok;
}

static const char *name_of(const uint64_t *member) {
    return (const char *)(member + MEMBER_NAME);
}

static const uint64_t *member_after(const uint64_t *member) {
    return member + MEMBER_NAME + strlen(name_of(member)) / sizeof(uint64_t) + 1;
}

static bool is_member(const uint64_t *member, const uint64_t *end, uint64_t file_size) {
    return end - member > MEMBER_NAME && member[MEMBER_OFFSET] <= file_size &&
           member[MEMBER_SIZE] <= file_size - member[MEMBER_OFFSET] &&
           memchr(name_of(member), '\0', (const char *)end - name_of(member)) &&
           strchr(basename(name_of(member)), '.');
}

// With NULL, the record's first. NULL after its last.
static const uint64_t *next_member(const Record *record, const uint64_t *member) {
    const FileIndex *index = record->index;
    const uint64_t *start = index->words + index->word_count - 1 - index->sample_count + record->number;
    member = member ? member_after(member) : index->words + start[0];
    return member < index->words + start[1] ? member : NULL;
}

static bool accepts_index(const FileIndex *index) {
    if (index->word_count <= index->sample_count)
        return index->sample_count == 0;
    size_t member_words = index->word_count - 1 - index->sample_count;
    const uint64_t *starts = index->words + member_words;
    if (!index_ascends(starts, index->sample_count + 1, 1, member_words))
        return false;
    for (const uint64_t *start = starts; start < starts + index->sample_count; start++) {
        const uint64_t *member = index->words + start[0], *end = index->words + start[1];
        do {
            if (!is_member(member, end, index->content->size))
                return false;
        } while ((member = member_after(member)) < end);
    }
    return true;
}

static void locate(const Dataset *dataset, Record *record) {
    FileIndex *index = index_locate(dataset, record);
    const char *name = name_of(next_member(record, NULL));
    record->key = (Bytes){(const uint8_t *)name, key_length(name)};
    for (const uint64_t *member = NULL;
         (member = next_member(record, member)) && record->part_count < RECORD_MAX_PARTS;)
        if (record_wants(record, extension_of(name_of(member))))
            record_add_part(record, index->content, (int64_t)member[MEMBER_OFFSET],
                            (int64_t)member[MEMBER_SIZE]);
}

static bool feature(const Dataset *dataset, const Record *record, const char *name, Sample *sample,
                    Scratch *scratch, Error *error) {
    (void)dataset;
    for (const uint64_t *member = NULL; (member = next_member(record, member));) {
        if (strcasecmp(extension_of(name_of(member)), name) != 0)
            continue;
        Read range = {.file = record->index->content,
                      .offset = (int64_t)member[MEMBER_OFFSET],
                      .size = (int64_t)member[MEMBER_SIZE]};
        const uint8_t *content = record_load(record, range, scratch, error);
        *sample = sample_from_bytes((Bytes){content, range.size});
        return content != NULL;
    }
    return strcmp(name, "key") == 0 &&
           sample_from_text(sample, (const char *)record->key.data, record->key.size, scratch, error);
}

static bool feature_name(const Dataset *dataset, const Record *record, int index, Text *name) {
    (void)dataset;
    const uint64_t *member = next_member(record, NULL);
    for (; member && index > 0; index--)
        member = next_member(record, member);
    text_append(name, "%s", member ? extension_of(name_of(member)) : "key");
    return index == 0;
}

const Format format_webdataset = {
    .name = "webdataset",
    .help = "Tar files, plain or gzipped. The features are the members' extensions, and key.",
    .args = index_path_args,
    .params_size = sizeof(PathParams),
    .recognises = recognises,
    .open = index_open_paths,
    .scan = scan,
    .accepts_index = accepts_index,
    .locate = locate,
    .feature = feature,
    .feature_name = feature_name,
};
