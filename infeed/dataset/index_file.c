#include "infeed/dataset/index_file.h"

#include <stdlib.h>
#include <xxhash.h>

#include "base/log.h"
#include "infeed/store/listing.h"

#define MAGIC 0x78646E6964656566 // "feedindx"

enum { VERSION = 2, HEADER_WORDS = 4, FILE_WORDS = 6, WORD = sizeof(uint64_t) };

IndexFile index_file_find(Dataset *dataset) {
    const Files *files = &dataset->files;
    size_t prefix = files_common_prefix(files);
    uint64_t names = text_hash(dataset->format->name, 0), sizes = 0, stamp = 0;
    for (const DataFile *file = files->at; file < files->at + files->count; file++) {
        names = text_hash(file->path + prefix, names);
        sizes = mix64(sizes + (uint64_t)file->size);
        stamp = mix64(stamp + (file->object ? file->object->key : (uint64_t)file->modified_ns));
    }
    sizes ^= names;
    stamp ^= sizes;
    const char *folder = arena_strndup(dataset->arena, files->at[0].path, prefix);
    char absolute[PATH_MAX];
    cache_open(&dataset->cache, &dataset->environment.cache,
               text_hash(realpath(prefix ? folder : ".", absolute) ? absolute : folder, stamp),
               dataset->arena);
    return (IndexFile){arena_printf(dataset->arena, "%s.infeedd-%016" PRIx64 ".index", folder, names),
                       arena_printf(dataset->arena, "%sindex", dataset->cache.path), .stamp = stamp, sizes};
}

static bool read_words(FILE *file, uint64_t *words, size_t count, uint64_t *hash) {
    bool ok = fread(words, WORD, count, file) == count;
    *hash = ok ? XXH64(words, count * WORD, *hash) : 0;
    return ok;
}

// `is_upload` if the index lies in a store and is no older than any of the data.
static bool read_index(FILE *file, int64_t size, bool is_upload, const IndexFile *kept, Dataset *dataset) {
    uint64_t header[HEADER_WORDS], hash = 0, stored;
    if (!read_words(file, header, HEADER_WORDS, &hash) || header[0] != MAGIC || header[1] < 1 ||
        header[1] > VERSION || (header[2] != kept->stamp && !(is_upload && header[3] == kept->sizes)))
        return false;
    for (FileIndex *index = dataset->indexes; index < dataset->indexes + dataset->files.count; index++) {
        uint64_t counts[FILE_WORDS] = {0};
        if (!read_words(file, counts, FILE_WORDS - (header[1] == 1), &hash) ||
            counts[4] > (uint64_t)size / WORD)
            return false;
        *index = (FileIndex){.sample_count = counts[0],
                             .damaged_count = counts[1],
                             .first_damaged = counts[2],
                             .is_copy = counts[3],
                             .words = malloc(counts[4] * WORD + 1),
                             .word_count = counts[4],
                             .digest = counts[5]};
        if (!index->words || !read_words(file, index->words, index->word_count, &hash))
            return false;
    }
    return fread(&stored, WORD, 1, file) == 1 && checksum_matches(hash, stored);
}

static bool try_place(IndexFile *kept, const char *place, Dataset *dataset) {
    Arena arena = {0};
    Files found = {0};
    Error error;
    Bytes content;
    FILE *file = NULL;
    bool is_upload = text_is_url(place);
    if (!is_upload && files_add(place, &arena, &found, &error))
        file = fopen(place, "rbe");
    else if (is_upload && remote_find(dataset->remote, &(Paths){&place, 1}, &found, &error) &&
             file_load(found.at, &arena, &content, &error))
        file = fmemopen((void *)content.data, content.size, "rb");
    for (size_t i = 0; file && i < dataset->files.count; i++)
        is_upload &= found.at->modified_ns >= dataset->files.at[i].modified_ns;
    if (file && read_index(file, found.at->size, is_upload, kept, dataset)) {
        kept->loaded = place;
        log_debug("using the index %s", place);
    } else if (file) {
        log_info("%s is stale or damaged, and is not used", place);
        for (size_t i = 0; i < dataset->files.count; i++) {
            free(dataset->indexes[i].words);
            dataset->indexes[i] = (FileIndex){0};
        }
    }
    if (file)
        fclose(file);
    arena_destroy(&arena);
    return kept->loaded != NULL;
}

bool index_file_load(IndexFile *kept, Dataset *dataset) {
    return dataset->index_place != INDEX_OFF &&
           (try_place(kept, kept->beside, dataset) || try_place(kept, kept->in_cache, dataset));
}

static bool write_words(AtomicFile *atomic_file, const uint64_t *words, size_t count, uint64_t *hash,
                        Error *error) {
    *hash = XXH64(words, count * WORD, *hash);
    return atomic_file_write(atomic_file, words, count * WORD, error);
}

static bool write_index(AtomicFile *atomic_file, const IndexFile *kept, const Dataset *dataset,
                        Error *error) {
    uint64_t hash = 0, sizes = dataset->remote->is_connected ? 0 : kept->sizes;
    bool ok = write_words(atomic_file, (uint64_t[]){MAGIC, VERSION, kept->stamp, sizes}, HEADER_WORDS, &hash,
                          error);
    for (const FileIndex *index = dataset->indexes; ok && index < dataset->indexes + dataset->files.count;
         index++)
        ok = write_words(atomic_file,
                         (uint64_t[]){index->sample_count, index->damaged_count, index->first_damaged,
                                      index->is_copy, index->word_count, index->digest},
                         FILE_WORDS, &hash, error) &&
             write_words(atomic_file, index->words, index->word_count, &hash, error);
    return ok && atomic_file_write(atomic_file, &hash, WORD, error);
}

static bool save(const char *path, CacheEntry *entry, const IndexFile *kept, const Dataset *dataset,
                 Error *error) {
    AtomicFile atomic_file;
    bool ok = atomic_file_open(&atomic_file, entry, path, error) &&
              write_index(&atomic_file, kept, dataset, error) && atomic_file_publish(&atomic_file, error);
    atomic_file_close(&atomic_file);
    return ok;
}

static bool upload(const IndexFile *kept, const Dataset *dataset, Error *error) {
    char *content = NULL;
    size_t size;
    AtomicFile atomic_file = {.path = kept->beside, .file = open_memstream(&content, &size)};
    bool ok = atomic_file.file ? write_index(&atomic_file, kept, dataset, error) : FAIL_NO_MEMORY(error);
    if (atomic_file.file && (fclose(atomic_file.file) != 0 || !content))
        ok = FAIL_NO_MEMORY(error);
    ok = ok && remote_upload(dataset->remote, kept->beside, (Bytes){(const uint8_t *)content, size}, error);
    free(content);
    return ok;
}

void index_file_save(const IndexFile *kept, Dataset *dataset) {
    Error error;
    if (dataset->index_place == INDEX_OFF || kept->loaded == kept->beside)
        return;
    if (dataset->index_place == INDEX_BESIDE) {
        if (dataset->remote->is_connected ? upload(kept, dataset, &error)
                                          : save(kept->beside, NULL, kept, dataset, &error))
            return;
        log_info("%s; keeping the index in the cache instead", error.message);
    }
    if (!kept->loaded && !save(kept->in_cache, &dataset->cache, kept, dataset, &error))
        log_warning("the index will be built again at the next start: %s", error.message);
}
