#include "infeed/store/remote/fetcher.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/shared.h"
#include "infeed/store/remote/blocks.h"
#include "infeed/store/remote/remote.h"

// 16 MiB. A longer range is quicker over several connections.
enum { MOST_BLOCKS = 256 };

// One request, for blocks that follow each other.
typedef struct Fetch {
    Shared shared; // its fetcher, and the reads that wait for it
    List in_queue;
    const DataFile *file;
    int64_t first, count;
    _Atomic int64_t loaded;
    atomic_bool has_ended;
    Error failure; // has no kind if its source was closed
    Block *blocks[];
} Fetch;

// Guards the cache and every fetcher. It is never held over a transfer or a copy.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Blocks cache;
static int user_count;
static int64_t loading_count;

static void destroy(Shared *shared) {
    free(CONTAINER_OF(shared, Fetch, shared));
}

static void end_fetch(Fetch *fetch) {
    for (int64_t i = fetch->loaded; i < fetch->count; i++, loading_count--)
        blocks_remove(&cache, fetch->blocks[i]);
    list_remove(&fetch->in_queue);
    fetch->has_ended = true;
    shared_release(&fetch->shared);
}

static bool store_part(void *untyped, int64_t offset, Bytes bytes, Error *error) {
    Fetch *fetch = untyped;
    while (bytes.size > 0) {
        Block *block = fetch->blocks[fetch->loaded];
        int64_t within = offset % BLOCK_BYTES;
        ssize_t size = TEMP_FAILURE_RETRY(pwrite(fileno(cache.file.file), bytes.data,
                                                 min64((int64_t)bytes.size, BLOCK_BYTES - within),
                                                 blocks_offset(&cache, block) + within));
        if (size < 0)
            return FAIL(error, ERROR_IO, "cannot write to the cache_folder %s: %m",
                        cache.entry.options.folder);
        bytes = (Bytes){bytes.data + size, bytes.size - size};
        offset += size;
        if (offset % BLOCK_BYTES == 0 || offset == fetch->file->size) {
            pthread_mutex_lock(&lock);
            block->fetch = NULL;
            loading_count--;
            fetch->loaded++;
            pthread_mutex_unlock(&lock);
        }
    }
    return true;
}

static void *run_fetches(void *untyped) {
    Fetcher *fetcher = untyped;
    pthread_mutex_lock(&lock);
    while (!fetcher->is_stopping) {
        if (fetcher->queued_count == 0) {
            pthread_cond_wait(&fetcher->has_work, &lock);
            continue;
        }
        List *queue = list_is_empty(&fetcher->awaited) ? &fetcher->ahead : &fetcher->awaited;
        Fetch *fetch = CONTAINER_OF(queue->next, Fetch, in_queue);
        list_remove(&fetch->in_queue);
        fetcher->queued_count--;
        fetcher->idle_count--;
        pthread_mutex_unlock(&lock);
        int64_t first = fetch->first * BLOCK_BYTES;
        bool ok =
            remote_read(fetch->file, first, min64(first + fetch->count * BLOCK_BYTES, fetch->file->size),
                        store_part, fetch, &fetch->failure);
        pthread_mutex_lock(&lock);
        fetcher->idle_count++;
        if (ok || fetch->file->object->remote->client.is_stopping)
            fetch->failure.kind = ERROR_NONE;
        end_fetch(fetch);
    }
    pthread_mutex_unlock(&lock);
    return NULL;
}

static bool add_thread(Fetcher *fetcher, Error *error) {
    errno = pthread_create(&fetcher->threads[fetcher->thread_count], NULL, run_fetches, fetcher);
    if (errno)
        return FAIL(error, ERROR_MEMORY, "cannot start a thread: %m");
    pthread_setname_np(fetcher->threads[fetcher->thread_count++], "fetcher");
    fetcher->idle_count++;
    return true;
}

bool fetcher_open(Fetcher *fetcher, int connections, const CacheOptions *options, Error *error) {
    *fetcher = (Fetcher){.has_work = PTHREAD_COND_INITIALIZER, .most_threads = connections};
    list_init(&fetcher->awaited);
    list_init(&fetcher->ahead);
    pthread_mutex_lock(&lock);
    fetcher->is_open = user_count > 0 || blocks_open(&cache, options, error);
    if (fetcher->is_open)
        user_count++;
    else
        blocks_close(&cache);
    bool ok = fetcher->is_open && add_thread(fetcher, error);
    pthread_mutex_unlock(&lock);
    return ok;
}

void fetcher_close(Fetcher *fetcher) {
    if (!fetcher->is_open)
        return;
    pthread_mutex_lock(&lock);
    fetcher->is_stopping = true;
    LIST_EACH (node, &fetcher->awaited)
        end_fetch(CONTAINER_OF(node, Fetch, in_queue));
    LIST_EACH (node, &fetcher->ahead)
        end_fetch(CONTAINER_OF(node, Fetch, in_queue));
    pthread_cond_broadcast(&fetcher->has_work);
    pthread_mutex_unlock(&lock);
    while (fetcher->thread_count > 0)
        pthread_join(fetcher->threads[--fetcher->thread_count], NULL);
    pthread_mutex_lock(&lock);
    if (--user_count == 0)
        blocks_close(&cache);
    pthread_mutex_unlock(&lock);
    fetcher->is_open = false;
}

// Queues one fetch for the missing blocks from `first` on, as far as there is room for them.
static bool request(const DataFile *file, int64_t first, int64_t end, Error *error) {
    Fetcher *fetcher = &file->object->remote->fetcher;
    int64_t most = ceil_div(end - first, ceil_div(end - first, MOST_BLOCKS));
    Fetch *fetch = malloc(sizeof *fetch + most * sizeof(Block *));
    if (!fetch)
        return FAIL_NO_MEMORY(error);
    *fetch = (Fetch){{1, destroy}, .file = file, .first = first};
    bool ok = true;
    while (fetch->count < most && !blocks_find(&cache, file->object->key, first + fetch->count)) {
        Block *block;
        ok = blocks_add(&cache, file->object->key, first + fetch->count, &block, error);
        if (!ok || !block)
            break;
        loading_count++;
        block->fetch = fetch;
        fetch->blocks[fetch->count++] = block;
    }
    if (fetch->count == 0) {
        free(fetch);
        return ok;
    }
    list_append(&fetcher->ahead, &fetch->in_queue);
    if (++fetcher->queued_count > fetcher->idle_count && fetcher->thread_count < fetcher->most_threads)
        add_thread(fetcher, &(Error){0}); // the others will get to it
    pthread_cond_signal(&fetcher->has_work);
    return true;
}

void fetcher_expect(const DataFile *file, int64_t first, int64_t end) {
    int64_t end_block = ceil_div(min64(end, file->size), BLOCK_BYTES);
    Error met_again_by_the_read;
    pthread_mutex_lock(&lock);
    // Some room always stays for the reads that workers wait for.
    for (int64_t number = first / BLOCK_BYTES; number < end_block && loading_count < cache.capacity / 8 * 7;
         number++) {
        Block *block = blocks_find(&cache, file->object->key, number);
        if (!block &&
            !request(file, number, min64(end_block, number + cache.capacity / 8 * 7 - loading_count),
                     &met_again_by_the_read))
            break;
        if (block)
            blocks_renew(&cache, block);
    }
    pthread_mutex_unlock(&lock);
}

void fetcher_abandon(Read *read) {
    if (read->awaited)
        shared_release(&read->awaited->shared);
    read->awaited = NULL;
}

static void await(Read *read, Fetch *fetch) {
    shared_retain(&(read->awaited = fetch)->shared);
    if (!list_is_empty(&fetch->in_queue)) {
        list_remove(&fetch->in_queue);
        list_append(&fetch->file->object->remote->fetcher.awaited, &fetch->in_queue);
    }
}

// Sets `loaded` to the block with the read's next byte, if that is there.
static bool find_next(Read *read, Block **loaded) {
    const DataFile *file = read->file;
    int64_t number = (read->offset + read->done) / BLOCK_BYTES;
    pthread_mutex_lock(&lock);
    bool ok = blocks_find(&cache, file->object->key, number) ||
              request(file, number, ceil_div(read->offset + read->size, BLOCK_BYTES), read->error);
    Block *block = blocks_find(&cache, file->object->key, number);
    *loaded = block && !block->fetch ? block : NULL;
    if (*loaded)
        block->readers++;
    else if (block)
        await(read, block->fetch);
    pthread_mutex_unlock(&lock);
    return ok;
}

static bool copy_from(Read *read, Block *block) {
    int64_t within = (read->offset + read->done) % BLOCK_BYTES;
    ssize_t size = TEMP_FAILURE_RETRY(pread(fileno(cache.file.file), read->buffer + read->done,
                                            min64(read->size - read->done, BLOCK_BYTES - within),
                                            blocks_offset(&cache, block) + within));
    bool ok = size > 0 || FAIL(read->error, ERROR_IO, "cannot read from the cache_folder %s: %s",
                               cache.entry.options.folder, size ? strerror(errno) : "its file was cut off");
    read->done += size;
    block->readers--;
    return ok;
}

bool fetcher_advance(Read *read) {
    const Fetch *fetch = read->awaited;
    if (fetch) {
        bool has_ended = fetch->has_ended,
             has_come = (read->offset + read->done) / BLOCK_BYTES < fetch->first + fetch->loaded;
        if (!has_ended && !has_come)
            return false;
        bool has_failed = !has_come && fetch->failure.kind;
        if (has_failed)
            *read->error = fetch->failure;
        fetcher_abandon(read);
        if (has_failed)
            return true;
    }
    if (read->offset + read->size > read->file->size) {
        file_fail_read(read->file, 0, read->error);
        return true;
    }
    for (Block *block; read->done < read->size;) {
        if (!find_next(read, &block) || (block && !copy_from(read, block)))
            return true;
        if (!block)
            return false;
    }
    return true;
}

static int64_t bytes_of(const int64_t *block_count) {
    pthread_mutex_lock(&lock);
    int64_t bytes = user_count ? *block_count * BLOCK_BYTES : 0;
    pthread_mutex_unlock(&lock);
    return bytes;
}

int64_t fetcher_capacity(void) {
    return bytes_of(&cache.most);
}

int64_t fetcher_cached(void) {
    return bytes_of(&cache.count);
}
