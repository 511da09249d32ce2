#include "infeed/index_file.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/log.h"

#define MAGIC 0x78646E6964656566 // "feedindx"

enum { VERSION = 1, HEADER_WORDS = 3, FILE_WORDS = 5, WORD = sizeof(uint64_t) };

IndexFile index_file_find(Dataset *dataset) {
    const Files *files = &dataset->files;
    size_t prefix = files_common_prefix(files);
    uint64_t names = args_hash_text(dataset->format->name, 0), stamp = 0;
    for (const DataFile *file = files->at; file < files->at + files->count; file++) {
        names = args_hash_text(file->path + prefix, names);
        stamp = mix64(mix64(stamp + (uint64_t)file->size) + (uint64_t)file->modified_ns);
    }
    stamp ^= names;
    const char *folder = arena_strndup(dataset->arena, files->at[0].path, prefix);
    char absolute[PATH_MAX];
    cache_open(&dataset->cache, &dataset->environment.cache,
               args_hash_text(realpath(prefix ? folder : ".", absolute) ? absolute : folder, stamp),
               dataset->arena);
    return (IndexFile){arena_printf(dataset->arena, "%s.infeedd-%016" PRIx64 ".index", folder, names),
                       arena_printf(dataset->arena, "%sindex", dataset->cache.path), .stamp = stamp};
}

static bool read_words(FILE *file, uint64_t *words, size_t count, uint64_t *hash) {
    bool ok = fread(words, WORD, count, file) == count;
    *hash = ok ? XXH64(words, count * WORD, *hash) : 0;
    return ok;
}

static bool read_index(FILE *file, uint64_t stamp, Dataset *dataset) {
    uint64_t header[HEADER_WORDS], hash = 0, stored;
    struct stat status;
    if (fstat(fileno(file), &status) != 0 || !read_words(file, header, HEADER_WORDS, &hash) ||
        header[0] != MAGIC || header[1] != VERSION || header[2] != stamp)
        return false;
    for (FileIndex *index = dataset->indexes; index < dataset->indexes + dataset->files.count; index++) {
        uint64_t counts[FILE_WORDS];
        if (!read_words(file, counts, FILE_WORDS, &hash) || counts[4] > (uint64_t)status.st_size / WORD)
            return false;
        *index = (FileIndex){.sample_count = counts[0],
                             .damaged_count = counts[1],
                             .first_damaged = counts[2],
                             .is_copy = counts[3],
                             .words = malloc(counts[4] * WORD + 1),
                             .word_count = counts[4]};
        if (!index->words || !read_words(file, index->words, index->word_count, &hash))
            return false;
    }
    return fread(&stored, WORD, 1, file) == 1 && stored == hash;
}

bool index_file_load(IndexFile *kept, Dataset *dataset) {
    const char *const places[] = {kept->beside, kept->in_cache};
    for (size_t place = 0; place < COUNT_OF(places) && dataset->settings.index != INDEX_OFF && !kept->loaded;
         place++) {
        FILE *file = fopen(places[place], "rbe");
        if (!file)
            continue;
        kept->loaded = read_index(file, kept->stamp, dataset) ? places[place] : NULL;
        fclose(file);
        if (kept->loaded)
            break;
        log_info("%s is stale or damaged, and is not used", places[place]);
        for (size_t i = 0; i < dataset->files.count; i++) {
            free(dataset->indexes[i].words);
            dataset->indexes[i] = (FileIndex){0};
        }
    }
    if (kept->loaded)
        log_debug("using the index %s", kept->loaded);
    return kept->loaded != NULL;
}

static bool write_words(Draft *draft, const uint64_t *words, size_t count, uint64_t *hash, Error *error) {
    *hash = XXH64(words, count * WORD, *hash);
    return draft_write(draft, words, count * WORD, error);
}

static bool save(const char *path, CacheEntry *entry, uint64_t stamp, const Dataset *dataset, Error *error) {
    Draft draft;
    uint64_t hash = 0;
    bool ok = draft_open(&draft, entry, path, error) &&
              write_words(&draft, (uint64_t[]){MAGIC, VERSION, stamp}, HEADER_WORDS, &hash, error);
    for (const FileIndex *index = dataset->indexes; ok && index < dataset->indexes + dataset->files.count;
         index++)
        ok = write_words(&draft,
                         (uint64_t[]){index->sample_count, index->damaged_count, index->first_damaged,
                                      index->is_copy, index->word_count},
                         FILE_WORDS, &hash, error) &&
             write_words(&draft, index->words, index->word_count, &hash, error);
    ok = ok && draft_write(&draft, &hash, WORD, error) && draft_publish(&draft, error);
    draft_close(&draft);
    return ok;
}

void index_file_save(const IndexFile *kept, Dataset *dataset) {
    Error error;
    if (dataset->settings.index == INDEX_OFF || kept->loaded == kept->beside)
        return;
    if (dataset->settings.index == INDEX_BESIDE) {
        if (save(kept->beside, NULL, kept->stamp, dataset, &error))
            return;
        log_info("%s; keeping the index in the cache instead", error.message);
    }
    if (!kept->loaded && !save(kept->in_cache, &dataset->cache, kept->stamp, dataset, &error))
        log_warning("the index will be built again at the next start: %s", error.message);
}
