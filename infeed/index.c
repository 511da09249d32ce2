#include "infeed/index.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/parallel.h"
#include "infeed/guess.h"
#include "infeed/index_file.h"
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
} Build;

static bool describe_copy(DataFile *copy) {
    struct stat status;
    if (stat(copy->path, &status) != 0)
        return false;
    if (status.st_mtim.tv_sec != DRAFT_SEAL_SECONDS) {
        log_info("%s has been changed, and is unpacked again", copy->path);
        unlink(copy->path);
        return false;
    }
    copy->size = status.st_size;
    copy->modified_ns = clock_timespec_ns(status.st_mtim);
    return true;
}

// A compressed file cannot be entered midway, so samples are read from a plain copy in the cache.
static bool choose_content(Dataset *dataset, Scanner *original, DataFile *copy, FileIndex *index,
                           Error *error) {
    const Format *format = dataset->format;
    Bytes head;
    index->content = copy;
    if (dataset->cache.lock >= 0 && describe_copy(copy))
        return true;
    if (!scanner_head(original, &head, error))
        return false;
    uint8_t inflated[SCANNER_HEAD];
    bool is_plain = format->recognises(head);
    bool is_deflated = !is_plain && scanner_looks_deflated(head) && !format->repack &&
                       format->recognises(scanner_inflate_head(original, inflated));
    if (!is_deflated && !(is_plain && format->repack && format->needs_repacking(original))) {
        index->content = original->file;
        return true;
    }
    // Shards are alike, so this says at once what would otherwise show only after the cache was emptied.
    int64_t limit = dataset->cache.options.limit, total = files_total_size(&dataset->files);
    if (total > limit)
        return FAIL(error, ERROR_IO,
                    "%s must be unpacked to be shuffled, but the dataset takes %s and cache_folder_limit is "
                    "%s; raise it",
                    original->file->path, text_size(total).chars, text_size(limit).chars);
    Draft draft;
    bool ok = draft_open(&draft, &dataset->cache, copy->path, error);
    draft.is_copy = true;
    ok = ok && (is_deflated ? scanner_inflate : format->repack)(original, &draft, error) &&
         file_check_unchanged(original->file, original->descriptor, error) && draft_publish(&draft, error) &&
         (describe_copy(copy) || FAIL(error, ERROR_IO, "cannot read %s: %m", copy->path));
    draft_close(&draft);
    return ok || (error->kind == ERROR_IO &&
                  FAIL_AT(error, "%s must be unpacked to be shuffled", original->file->path));
}

static bool scan(const Dataset *dataset, FileIndex *index, Error *error) {
    Scanner scanner;
    bool ok = scanner_open(&scanner, index->content, error) &&
              dataset->format->scan(&scanner, index, error) &&
              file_check_unchanged(scanner.file, scanner.descriptor, error);
    scanner_close(&scanner);
    uint64_t *fitted = index->word_count ? realloc(index->words, index->word_count * sizeof *fitted) : NULL;
    if (fitted)
        index->words = fitted;
    return ok;
}

static bool is_sound(const Format *format, const FileIndex *index) {
    return index->sample_count <= (uint64_t)index->content->size &&
           index->damaged_count <= index->sample_count && index->first_damaged <= index->sample_count &&
           format->accepts_index(index);
}

static bool prepare_file(void *untyped, size_t number, Error *error) {
    Build *build = untyped;
    Dataset *dataset = build->dataset;
    FileIndex *index = &dataset->indexes[number];
    DataFile *file = index->content = &dataset->files.at[number];
    if (build->has_words && !index->is_copy && is_sound(dataset->format, index))
        return true;
    Scanner original;
    bool ok = scanner_open(&original, file, error) &&
              choose_content(dataset, &original, &build->copies[number], index, error);
    scanner_close(&original);
    index->is_copy = index->content != file;
    if (!ok || (build->has_words && is_sound(dataset->format, index)))
        return ok;
    build->has_scanned = true;
    free(index->words);
    *index = (FileIndex){.content = index->content, .is_copy = index->is_copy};
    if (scan(dataset, index, error))
        return true;
    if (error->kind == ERROR_BAD_SAMPLE) {
        error_format_place(error, "%s", file->path);
        guess_advise(file, dataset->format, error);
    }
    return false;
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
        else if (index->sample_count == 0)
            log_warning("%s %s", dataset->files.at[i].path,
                        dataset->files.at[i].size ? "holds no samples" : "is empty");
    }
}

bool index_build(Dataset *dataset, Error *error) {
    size_t count = dataset->files.count;
    dataset->indexes = arena_alloc(dataset->arena, count, sizeof(FileIndex));
    Build build = {dataset, .copies = arena_alloc(dataset->arena, count, sizeof(DataFile))};
    IndexFile kept = index_file_find(dataset);
    build.has_words = index_file_load(&kept, dataset);
    for (size_t i = 0; i < count; i++)
        build.copies[i] = (DataFile){arena_printf(dataset->arena, "%s%zu.unpacked", dataset->cache.path, i),
                                     .kept_descriptor = -1};
    dataset->copies = (Files){build.copies, count};

    if (!parallel_each(count, prepare_file, &build, "indexing file", error))
        return false;
    kept.loaded = build.has_scanned ? NULL : kept.loaded;
    index_file_save(&kept, dataset);
    number_samples(dataset);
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
