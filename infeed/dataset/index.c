#include "infeed/dataset/index.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/parallel.h"
#include "infeed/dataset/index_file.h"
#include "infeed/store/listing.h"

bool index_add_word(FileIndex *index, uint64_t word, Error *error) {
    size_t count = index->word_count;
    if ((count & (count - 1)) == 0) {
        uint64_t *larger = realloc(index->words, (count ? 2 * count : 1) * sizeof word);
        if (!larger)
            return FAIL_NO_MEMORY(error);
        index->words = larger;
    }
    index->words[index->word_count++] = word;
    return true;
}

bool index_ascends(const uint64_t *words, size_t count, size_t stride, uint64_t most) {
    for (size_t i = 0; i < count; i++)
        if (words[i * stride] > (i + 1 < count ? words[(i + 1) * stride] : most))
            return false;
    return true;
}

typedef struct {
    Dataset *dataset;
    bool has_words; // from a kept index
    atomic_bool has_scanned;
    DataFile *copies;
    ProgressBar bar; // each file counts with its stored size
} Build;

static bool describe_copy(DataFile *copy) {
    struct stat status;
    if (stat(copy->path, &status) != 0)
        return false;
    if (status.st_mtim.tv_sec != ATOMIC_FILE_SEAL_SECONDS) {
        log_info("%s has been changed, and is unpacked again", copy->path);
        unlink(copy->path);
        return false;
    }
    copy->size = status.st_size;
    copy->modified_ns = clock_timespec_ns(status.st_mtim);
    return true;
}

static bool check_cache_limit(const Dataset *dataset, const DataFile *file, int64_t needed, Error *error) {
    int64_t limit = dataset->cache.options.limit;
    return needed <= limit ||
           FAIL(error, ERROR_IO,
                "%s must be unpacked to be shuffled, but the dataset takes %s and cache_folder_limit is "
                "%s; raise it",
                file->path, text_size(needed).chars, text_size(limit).chars);
}

// Shards are alike, so the first says at once what would otherwise show only after the cache was emptied.
static bool make_copy(Dataset *dataset, Scanner *original, DataFile *copy,
                      bool (*write)(Scanner *, AtomicFile *, Error *), Error *error) {
    const DataFile *file = original->file;
    int64_t total = files_total_size(&dataset->files);
    if (!dataset->format->repacks_a_part && !check_cache_limit(dataset, file, total, error))
        return false;
    original->bar->doing = "unpacking";
    AtomicFile atomic_file;
    bool ok = atomic_file_open(&atomic_file, &dataset->cache, copy->path, error);
    atomic_file.is_copy = true;
    ok = ok && write(original, &atomic_file, error) &&
         file_check_unchanged(file, original->descriptor, error) &&
         atomic_file_publish(&atomic_file, error) &&
         (describe_copy(copy) || FAIL(error, ERROR_IO, "cannot read %s: %m", copy->path));
    atomic_file_close(&atomic_file);
    if (!ok)
        return error->kind == ERROR_IO && FAIL_AT(error, "%s must be unpacked to be shuffled", file->path);
    // Half, since a small file says little about the rest.
    return !dataset->format->repacks_a_part ||
           check_cache_limit(dataset, file, min64(copy->size, file->size) * (total / file->size) / 2, error);
}

// A compressed file cannot be entered midway, so samples are read from a plain copy in the cache.
static bool choose_content(Dataset *dataset, Scanner *original, DataFile *copy, bool must_repack,
                           FileIndex *index, Error *error) {
    const Format *format = dataset->format;
    Bytes head;
    index->content = copy;
    if (dataset->cache.lock >= 0 && describe_copy(copy))
        return true;
    if (!scanner_head(original, &head, error))
        return false;
    uint8_t inflated[SCANNER_HEAD];
    bool is_plain = format->recognises(head);
    if (!is_plain && scanner_looks_deflated(head) && !format->repack &&
        format->recognises(scanner_inflate_head(original, inflated)))
        return make_copy(dataset, original, copy, scanner_inflate, error);
    if (format->repack &&
        (must_repack || (is_plain && format->needs_repacking && format->needs_repacking(original))))
        return make_copy(dataset, original, copy, format->repack, error);
    index->content = original->file;
    return true;
}

static bool scan(const Dataset *dataset, FileIndex *index, ProgressBar *bar, int64_t *counted, Error *error) {
    Scanner scanner;
    bool ok = scanner_open(&scanner, index->content, error);
    scanner.format_state = dataset->state;
    if (!index->is_copy) { // a copy was counted as it was unpacked
        scanner.bar = bar;
        scanner.counted = *counted;
    }
    ok = ok && dataset->format->scan(&scanner, index, error) &&
         file_check_unchanged(scanner.file, scanner.descriptor, error);
    *counted = max64(*counted, scanner.counted);
    index->digest = scanner.digest | 1;
    scanner_close(&scanner);
    uint64_t *fitted = index->word_count ? realloc(index->words, index->word_count * sizeof *fitted) : NULL;
    if (fitted)
        index->words = fitted;
    return ok;
}

// A file's size and date miss an edit whose tool kept both.
static bool has_same_content(const FileIndex *index) {
    Scanner scanner;
    Error ignored; // scanning the file again reports it
    int64_t size = index->content->size;
    bool ok = scanner_open(&scanner, index->content, &ignored);
    ProgressBar bar;
    progress_begin(&bar, "checking the index", size);
    bar.counts_bytes = true;
    scanner.bar = &bar;
    for (int64_t at = 0; ok && at < size; at += SCANNER_WINDOW)
        ok = scanner_digest_at(&scanner, at, min64(size - at, SCANNER_WINDOW), &ignored);
    progress_end(&bar);
    scanner_close(&scanner);
    return ok && checksum_matches(scanner.digest | 1, index->digest);
}

static bool is_sound(const Format *format, const FileIndex *index) {
    return index->sample_count <= (uint64_t)index->content->size &&
           index->damaged_count <= index->sample_count && index->first_damaged <= index->sample_count &&
           format->accepts_index(index) && (!format->digests_all || has_same_content(index));
}

static bool index_file(Build *build, size_t number, bool must_repack, int64_t *counted, Error *error) {
    Dataset *dataset = build->dataset;
    FileIndex *index = &dataset->indexes[number];
    DataFile *file = index->content = &dataset->files.at[number];
    bool was_copy = index->is_copy, has_words = build->has_words && !must_repack;
    if (has_words && !was_copy && is_sound(dataset->format, index))
        return true;
    Scanner original;
    bool ok = scanner_open(&original, file, error);
    original.bar = &build->bar;
    original.counted = *counted;
    original.format_state = dataset->state;
    ok = ok && choose_content(dataset, &original, &build->copies[number], must_repack, index, error);
    *counted = original.counted;
    scanner_close(&original);
    index->is_copy = index->content != file;
    if (!ok || (has_words && index->is_copy == was_copy && is_sound(dataset->format, index)))
        return ok;
    build->has_scanned = true;
    free(index->words);
    *index = (FileIndex){.content = index->content, .is_copy = index->is_copy};
    return scan(dataset, index, &build->bar, counted, error) ||
           (!error->kind && dataset->format->repack && !index->is_copy &&
            index_file(build, number, true, counted, error));
}

static bool prepare_file(void *untyped, size_t number, Error *error) {
    Build *build = untyped;
    int64_t counted = 0;
    const Dataset *dataset = build->dataset;
    DataFile *file = &dataset->files.at[number];
    bool ok = index_file(build, number, false, &counted, error);
    progress_add(&build->bar, max64(file->size - counted, 0));
    if (!ok && (error->kind == ERROR_BAD_SAMPLE ||
                (error->kind == ERROR_INVALID && !strstr(error->message, file->path))))
        error_format_place(error, "%s", file->path);
    if (!ok && error->kind == ERROR_BAD_SAMPLE && dataset->advise)
        dataset->advise(file, dataset->format, error);
    return ok;
}

static void number_samples(Dataset *dataset) {
    for (size_t i = 0; i < dataset->files.count; i++) {
        FileIndex *index = &dataset->indexes[i];
        index->first_id = dataset->sample_count;
        dataset->sample_count += index->sample_count;
        dataset->damaged_count += index->damaged_count;
        if (index->damaged_count)
            log_warning("%s is damaged or cut off; %" PRIu64 " of its records cannot be read",
                        dataset->files.at[i].path, index->damaged_count);
        else if (index->sample_count == 0 && !dataset->format->repacks_a_part)
            log_warning("%s %s", dataset->files.at[i].path,
                        dataset->files.at[i].size ? "holds no samples" : "is empty");
    }
}

static void describe_contents(Dataset *dataset) {
    const Files *files = &dataset->files;
    size_t prefix = files_common_prefix(files),
           listed = files->count <= CONTENTS_MAX_FILES ? files->count : 0;
    const char **names = arena_alloc(dataset->arena, listed + 1, sizeof *names);
    char *hashes = arena_alloc(dataset->arena, listed + 1, CONTENTS_HASH_DIGITS);
    uint64_t digest = 0;
    bool is_known = true;
    for (size_t i = 0; i < files->count; i++) {
        uint64_t own = dataset->indexes[i].digest;
        is_known &= own != 0;
        digest = mix64(digest + own);
        if (i >= listed)
            continue;
        names[i] = files->at[i].path + prefix;
        snprintf(hashes + i * CONTENTS_HASH_DIGITS, CONTENTS_HASH_DIGITS + 1, "%08" PRIx32 "%04" PRIx16,
                 (uint32_t)mix64(text_hash(names[i], 0) + (uint64_t)files->at[i].size), (uint16_t)own);
    }
    dataset->contents = (Contents){is_known ? digest : 0, {names, listed}, hashes};
}

// One for each version of each file, whatever else is in the dataset.
static uint64_t *copy_keys(const Dataset *dataset) {
    const Files *files = &dataset->files;
    uint64_t *keys = arena_alloc(dataset->arena, files->count, sizeof *keys);
    for (size_t i = 0; i < files->count; i++) {
        const DataFile *file = &files->at[i];
        char absolute[PATH_MAX];
        const char *path = !file->object && realpath(file->path, absolute) ? absolute : file->path;
        keys[i] = mix64(mix64(text_hash(path, text_hash(dataset->format->name, 0)) + (uint64_t)file->size) +
                        (file->object ? file->object->key : (uint64_t)file->modified_ns));
    }
    return keys;
}

// A failure only means that the files are unpacked again when one of them changes.
static void offer_copies(CacheEntry *entry, const uint64_t *keys, size_t count, Arena *arena) {
    const char *path = arena_printf(arena, "%s" CACHE_COPY_KEYS, entry->path);
    if (access(path, F_OK) == 0)
        return;
    AtomicFile atomic_file;
    Error error;
    if (!atomic_file_open(&atomic_file, entry, path, &error) ||
        !atomic_file_write(&atomic_file, keys, count * sizeof *keys, &error) ||
        !atomic_file_publish(&atomic_file, &error))
        log_debug("%s", error.message);
    atomic_file_close(&atomic_file);
}

bool index_build(Dataset *dataset, Error *error) {
    size_t count = dataset->files.count;
    dataset->indexes = arena_alloc(dataset->arena, count, sizeof(FileIndex));
    Build build = {dataset, .copies = arena_alloc(dataset->arena, count, sizeof(DataFile))};
    IndexFile kept = index_file_find(dataset);
    build.has_words = index_file_load(&kept, dataset);
    for (size_t i = 0; i < count; i++)
        build.copies[i] =
            (DataFile){arena_printf(dataset->arena, "%s" CACHE_COPY_NAME, dataset->cache.path, i),
                       .kept_descriptor = -1};
    dataset->copies = (Files){build.copies, count};
    bool needs_copies = !build.has_words;
    for (size_t i = 0; i < count; i++)
        needs_copies |= dataset->indexes[i].is_copy;
    const uint64_t *keys = needs_copies ? copy_keys(dataset) : NULL;
    if (keys)
        cache_adopt_copies(&dataset->cache, keys, count);

    progress_begin(&build.bar, "indexing", files_total_size(&dataset->files));
    build.bar.counts_bytes = true;
    bool ok = parallel_each(count, prepare_file, &build, error);
    progress_end(&build.bar);
    if (!ok)
        return false;
    kept.loaded = build.has_scanned ? NULL : kept.loaded;
    index_file_save(&kept, dataset);
    bool has_copies = false;
    for (size_t i = 0; i < count; i++)
        has_copies |= dataset->indexes[i].is_copy;
    if (keys && has_copies)
        offer_copies(&dataset->cache, keys, count, dataset->arena);
    number_samples(dataset);
    describe_contents(dataset);
    if (kept.loaded && !dataset->contents.digest)
        log_info(
            "%s has no digest of the content, so changes that keep a file's size go unnoticed; delete it "
            "to get one",
            kept.loaded);
    return true;
}

const Arg index_path_args[] = {
    ARG(PathParams, path, ARG_VALUE, "a file, a folder, a glob or a list of them"),
    {0},
};

bool index_open_paths(Dataset *dataset, Error *error) {
    const PathParams *params = dataset->params;
    return files_find(params->path, dataset->remote, dataset->arena, &dataset->files, error) &&
           index_build(dataset, error);
}

FileIndex *index_locate(const Dataset *dataset, Record *record) {
    size_t low = 0, high = dataset->files.count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if (dataset->indexes[middle].first_id <= record->id)
            low = middle;
        else
            high = middle;
    }
    record->file = &dataset->files.at[low];
    record->number = (int64_t)(record->id - dataset->indexes[low].first_id);
    return record->index = &dataset->indexes[low];
}
