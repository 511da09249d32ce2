#include "infeed/dataset/shared_dataset.h"

#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>

typedef struct SharedDataset {
    Dataset dataset;
    Arena *arena;
    uint64_t key, version;
    // Under the lock.
    int64_t checked_in; // the latest load that found the files so
    int users;
    struct SharedDataset *next;
} SharedDataset;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static SharedDataset *open_datasets;

static SharedDataset *shared_of(Dataset *dataset) {
    return CONTAINER_OF(dataset, SharedDataset, dataset);
}

Dataset *shared_dataset_new(const Dataset *dataset, uint64_t key, Arena *arena) {
    SharedDataset *shared = ARENA_NEW(arena, SharedDataset);
    *shared = (SharedDataset){.dataset = *dataset, .arena = arena, .key = key, .users = 1};
    return &shared->dataset;
}

// Of all that opening found. With the inodes, since an open descriptor would go on reading a replaced file.
static uint64_t version_of(const Dataset *dataset) {
    uint64_t hash = mix64(mix64(dataset->fingerprint + dataset->files.inodes_hash) + dataset->labels_hash);
    hash = mix64(hash + dataset->attached.inodes_hash + dataset->unlisted.inodes_hash);
    for (size_t i = 0; i < dataset->attached.count; i++)
        hash = text_hash(dataset->attached.at[i].path, hash);
    for (size_t i = 0; i < dataset->classes.count; i++)
        hash = text_hash(dataset->classes.at[i], mix64(hash));
    for (size_t i = 0; i < dataset->files.count; i++) {
        hash = mix64(text_hash(dataset->files.at[i].path, hash) + (uint64_t)dataset->files.at[i].modified_ns);
        const FileIndex *index = dataset->indexes ? &dataset->indexes[i] : &(FileIndex){0};
        for (size_t word = 0; word < index->word_count; word++)
            hash = mix64(hash + index->words[word]);
        struct stat copy;
        if (index->is_copy && stat(index->content->path, &copy) == 0)
            hash = mix64(hash + files_hash_inode(&copy));
    }
    return hash;
}

// Returns the open dataset to use in place of `own`, if there is one. If not, others may now use an open
// `own`.
static SharedDataset *find_or_add(SharedDataset *own, bool is_open) {
    int64_t load = own->dataset.environment.load;
    // A reload must read a store's credentials again.
    bool may_be_older = is_open && !own->dataset.remote->is_connected;
    pthread_mutex_lock(&lock);
    SharedDataset *found = open_datasets;
    while (found && !(found->key == own->key &&
                      (found->checked_in == load || (may_be_older && found->version == own->version))))
        found = found->next;
    if (found) {
        found->users++;
        found->checked_in = load;
    } else if (is_open) {
        own->checked_in = load;
        own->next = open_datasets;
        open_datasets = own;
    }
    pthread_mutex_unlock(&lock);
    return found;
}

bool shared_dataset_open(Dataset **dataset, Error *error) {
    SharedDataset *own = shared_of(*dataset), *found = find_or_add(own, false);
    if (!found) {
        if (!dataset_open(*dataset, error))
            return false;
        own->version = version_of(*dataset);
        found = find_or_add(own, true);
    }
    if (found) {
        shared_dataset_release(*dataset);
        *dataset = &found->dataset;
    }
    malloc_trim(0); // or what listing needed for a while would stay with the process
    return true;
}

void shared_dataset_release(Dataset *dataset) {
    SharedDataset *shared = shared_of(dataset), **link = &open_datasets;
    pthread_mutex_lock(&lock);
    bool is_last = --shared->users == 0;
    while (*link && *link != shared)
        link = &(*link)->next;
    if (is_last && *link)
        *link = shared->next;
    pthread_mutex_unlock(&lock);
    if (!is_last)
        return;
    Arena *arena = shared->arena;
    dataset_close(dataset);
    arena_destroy(arena);
    free(arena);
    malloc_trim(0);
}
