#include "infeed/index.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/log.h"

// Scanning waits on storage more than on the CPU.
enum { SCAN_THREADS = 16, SHORT_HOP = 8 * 1024, FAR_READ = 512 };

const uint8_t *scanner_at(Scanner *scanner, int64_t offset, int64_t size, Error *error) {
    assert(size <= SCANNER_WINDOW && offset + size <= scanner->file->size);
    if (offset < scanner->offset || offset + size > scanner->offset + scanner->size) {
        // Between large records, reading ahead would read the whole file.
        bool is_near = offset - (scanner->offset + scanner->size) < SHORT_HOP;
        scanner->offset = offset;
        scanner->size = min64(max64(size, is_near ? SCANNER_WINDOW : FAR_READ), scanner->file->size - offset);
        if (!file_read(scanner->file, scanner->descriptor, offset, scanner->size, scanner->buffer, error))
            return NULL;
    }
    return scanner->buffer + (offset - scanner->offset);
}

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

typedef struct {
    Dataset *dataset;
    ScanFile scan;
    pthread_mutex_t lock;
    size_t next, failed; // the first file that failed, so that the message is always the same
    Error *error;
} Build;

static bool scan_file(Build *build, size_t number, Error *error) {
    FileIndex *index = &build->dataset->indexes[number];
    Scanner scanner = {.file = &build->dataset->files.at[number], .buffer = malloc(SCANNER_WINDOW)};
    scanner.descriptor = file_acquire(scanner.file, false, error);
    bool ok = scanner.descriptor >= 0 && (scanner.buffer || FAIL_NO_MEMORY(error)) &&
              build->scan(build->dataset, &scanner, index, error) &&
              file_check_unchanged(scanner.file, scanner.descriptor, error);
    file_release(scanner.file, scanner.descriptor);
    free(scanner.buffer);
    uint64_t *fitted = index->word_count ? realloc(index->words, index->word_count * sizeof *fitted) : NULL;
    if (fitted)
        index->words = fitted;
    return ok;
}

static void *scan_files(void *untyped) {
    Build *build = untyped;
    pthread_mutex_lock(&build->lock);
    while (build->next < build->failed) {
        size_t number = build->next++;
        Error error;
        pthread_mutex_unlock(&build->lock);
        bool ok = scan_file(build, number, &error);
        pthread_mutex_lock(&build->lock);
        if (!ok && number < build->failed) {
            build->failed = number;
            *build->error = error;
        }
    }
    pthread_mutex_unlock(&build->lock);
    return NULL;
}

bool index_build(Dataset *dataset, ScanFile scan, Error *error) {
    size_t count = dataset->files.count, started = 0;
    dataset->indexes = arena_alloc(dataset->arena, count, sizeof(FileIndex));
    Build build = {dataset, scan, PTHREAD_MUTEX_INITIALIZER, .failed = count, .error = error};
    pthread_t threads[SCAN_THREADS - 1];
    while (started < COUNT_OF(threads) && started + 1 < count &&
           pthread_create(&threads[started], NULL, scan_files, &build) == 0)
        started++;
    scan_files(&build);
    while (started > 0)
        pthread_join(threads[--started], NULL);
    if (build.failed < count)
        return false;
    for (size_t i = 0; i < count; i++) {
        FileIndex *index = &dataset->indexes[i];
        index->first_id = dataset->sample_count;
        dataset->sample_count += index->sample_count;
        dataset->damaged_count += index->damaged_count;
        if (index->damaged_count)
            log_warning("%s is damaged or cut off; %" PRIu64 " of its records cannot be read",
                        dataset->files.at[i].path, index->damaged_count);
        else if (index->sample_count == 0)
            log_warning("%s holds no samples", dataset->files.at[i].path);
    }
    return true;
}

size_t index_locate(const Dataset *dataset, Record *record) {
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
    return low;
}
