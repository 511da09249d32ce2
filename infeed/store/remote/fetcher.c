#include "infeed/store/remote/fetcher.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/refcount.h"
#include "infeed/store/remote/blocks.h"

// 16 MiB. A longer range is quicker over several connections.
enum { MAX_BLOCKS = 256 };

// In sixteenths. Some room always stays for the reads that workers wait for.
enum { SHARE_AHEAD = 14, SHARE_AWAITED = 15 };

// One request, for blocks that follow each other.
typedef struct Fetch {
    RefCount refcount; // its fetcher, and the reads that wait for it
    List in_queue;
    Fetcher *fetcher;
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

static void destroy(RefCount *refcount) {
    free(CONTAINER_OF(refcount, Fetch, refcount));
}

static void count_loading(Fetcher *fetcher, int64_t change) {
    fetcher->loading_count += change;
    loading_count += change;
}

// How many more blocks a source may wait for. It gets only a share of what the other sources have left, so
// one whose server hangs never holds them all.
static int64_t allowance(const Fetcher *fetcher, int64_t sixteenths) {
    int64_t left = cache.capacity - (loading_count - fetcher->loading_count);
    return max64(left * sixteenths / 16, 1) - fetcher->loading_count;
}

static void end_fetch(Fetch *fetch) {
    for (int64_t i = fetch->loaded; i < fetch->count; i++, count_loading(fetch->fetcher, -1))
        blocks_remove(&cache, fetch->blocks[i]);
    list_remove(&fetch->in_queue);
    fetch->has_ended = true;
    refcount_release(&fetch->refcount);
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
            count_loading(fetch->fetcher, -1);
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
        bool ok = server_read(fetcher->server, fetch->file, first,
                              min64(first + fetch->count * BLOCK_BYTES, fetch->file->size), store_part, fetch,
                              &fetch->failure);
        pthread_mutex_lock(&lock);
        fetcher->idle_count++;
        if (ok || fetcher->server->client.is_stopping)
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

bool fetcher_open(Fetcher *fetcher, Server *server, const CacheOptions *options, Error *error) {
    *fetcher = (Fetcher){.server = server,
                         .has_work = PTHREAD_COND_INITIALIZER,
                         .max_threads = (int)server->settings.connections};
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
static bool request(Fetcher *fetcher, const DataFile *file, int64_t first, int64_t end, Error *error) {
    int64_t max_count = ceil_div(end - first, ceil_div(end - first, MAX_BLOCKS));
    Fetch *fetch = malloc(sizeof *fetch + max_count * sizeof(Block *));
    if (!fetch)
        return FAIL_NO_MEMORY(error);
    *fetch = (Fetch){.refcount = {1, destroy}, .fetcher = fetcher, .file = file, .first = first};
    bool ok = true;
    while (fetch->count < max_count && allowance(fetcher, SHARE_AWAITED) > 0 &&
           !blocks_find(&cache, file->object->key, first + fetch->count)) {
        Block *block;
        ok = blocks_add(&cache, file->object->key, first + fetch->count, &block, error);
        if (!ok || !block)
            break;
        count_loading(fetcher, 1);
        block->fetch = fetch;
        fetch->blocks[fetch->count++] = block;
    }
    if (fetch->count == 0) {
        free(fetch);
        return ok;
    }
    list_append(&fetcher->ahead, &fetch->in_queue);
    if (++fetcher->queued_count > fetcher->idle_count && fetcher->thread_count < fetcher->max_threads)
        add_thread(fetcher, &(Error){0}); // the others will get to it
    pthread_cond_signal(&fetcher->has_work);
    return true;
}

void fetcher_expect(Fetcher *fetcher, const DataFile *file, int64_t first, int64_t end) {
    int64_t end_block = ceil_div(min64(end, file->size), BLOCK_BYTES);
    Error met_again_by_the_read;
    pthread_mutex_lock(&lock);
    for (int64_t number = first / BLOCK_BYTES; number < end_block && allowance(fetcher, SHARE_AHEAD) > 0;
         number++) {
        Block *block = blocks_find(&cache, file->object->key, number);
        if (!block &&
            !request(fetcher, file, number, min64(end_block, number + allowance(fetcher, SHARE_AHEAD)),
                     &met_again_by_the_read))
            break;
        if (block)
            blocks_renew(&cache, block);
    }
    pthread_mutex_unlock(&lock);
}

void fetcher_abandon(Read *read) {
    Fetch *fetch = read->awaited;
    if (fetch)
        refcount_release(&fetch->refcount);
    read->awaited = NULL;
}

static void await(Read *read, Fetch *fetch) {
    refcount_retain(&fetch->refcount);
    read->awaited = fetch;
    if (!list_is_empty(&fetch->in_queue)) {
        list_remove(&fetch->in_queue);
        list_append(&fetch->fetcher->awaited, &fetch->in_queue);
    }
}

// Sets `loaded` to the block with the read's next byte, if that is there.
static bool find_next(Fetcher *fetcher, Read *read, Block **loaded) {
    const DataFile *file = read->file;
    int64_t number = (read->offset + read->done) / BLOCK_BYTES;
    pthread_mutex_lock(&lock);
    bool ok = blocks_find(&cache, file->object->key, number) ||
              request(fetcher, file, number, ceil_div(read->offset + read->size, BLOCK_BYTES), read->error);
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

bool fetcher_advance(Fetcher *fetcher, Read *read) {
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
        if (!find_next(fetcher, read, &block) || (block && !copy_from(read, block)))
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
    return bytes_of(&cache.capacity);
}

int64_t fetcher_cached(void) {
    return bytes_of(&cache.count);
}
