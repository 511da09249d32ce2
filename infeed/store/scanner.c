#include "infeed/store/scanner.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#define ZLIB_CONST
#include <zlib.h>

// A request costs as much time as several megabytes.
#define REMOTE_WINDOW (16 * MIB)

enum { SHORT_HOP = 8 * 1024, GZIP_OR_ZLIB = MAX_WBITS + 32 };

bool scanner_open(Scanner *scanner, DataFile *file, Error *error) {
    *scanner = (Scanner){file, file_acquire(file, false, error),
                         .buffer = malloc(file->object ? REMOTE_WINDOW : SCANNER_WINDOW)};
    return (scanner->descriptor >= 0 || file->object) && (scanner->buffer || FAIL_NO_MEMORY(error));
}

void scanner_close(Scanner *scanner) {
    file_release(scanner->file, scanner->descriptor);
    free(scanner->buffer);
}

const uint8_t *scanner_at(Scanner *scanner, int64_t offset, int64_t size, Error *error) {
    assert(size <= SCANNER_WINDOW && offset + size <= scanner->file->size);
    if (offset < scanner->offset || offset + size > scanner->offset + scanner->size) {
        // Between large records, reading ahead would read the whole file.
        bool is_near = offset > 0 && offset - (scanner->offset + scanner->size) < SHORT_HOP;
        int64_t ahead = offset > 0 && scanner->file->object ? REMOTE_WINDOW
                        : is_near                           ? SCANNER_WINDOW
                                                            : SCANNER_HEAD;
        ahead = scanner->read_ahead_end ? min64(ahead, scanner->read_ahead_end - offset) : ahead;
        scanner->offset = offset;
        scanner->size = min64(max64(size, ahead), scanner->file->size - offset);
        if (!file_read(scanner->file, scanner->descriptor, offset, scanner->size, scanner->buffer, error)) {
            scanner->size = 0;
            return NULL;
        }
        // Some formats look at the file's end first, which is no progress.
        if (scanner->bar && offset > scanner->counted && offset + scanner->size < scanner->file->size) {
            progress_add(scanner->bar, offset - scanner->counted);
            scanner->counted = offset;
        }
    }
    return scanner->buffer + (offset - scanner->offset);
}

bool scanner_copy(Scanner *scanner, int64_t offset, int64_t size, uint8_t *out, Error *error) {
    for (int64_t done = 0, piece; done < size; done += piece) {
        int64_t held = offset + done < scanner->offset ? 0 : scanner->offset + scanner->size - offset - done;
        piece = min64(min64(size - done, SCANNER_WINDOW), held > 0 ? held : INT64_MAX);
        const uint8_t *bytes = scanner_at(scanner, offset + done, piece, error);
        if (!bytes)
            return false;
        memcpy(out + done, bytes, piece);
    }
    return true;
}

void scanner_digest(Scanner *scanner, const void *bytes, size_t size) {
    scanner->digest = XXH64(bytes, size, scanner->digest);
}

bool scanner_digest_at(Scanner *scanner, int64_t offset, int64_t size, Error *error) {
    const uint8_t *bytes = scanner_at(scanner, offset, size, error);
    if (bytes)
        scanner_digest(scanner, bytes, size);
    return bytes != NULL;
}

bool scanner_head(Scanner *scanner, Bytes *head, Error *error) {
    head->size = min64(scanner->file->size, SCANNER_HEAD);
    head->data = scanner_at(scanner, 0, (int64_t)head->size, error);
    return head->data != NULL;
}

bool scanner_looks_deflated(Bytes head) {
    const uint8_t *bytes = head.data;
    return head.size >= 2 && ((bytes[0] == 0x1F && bytes[1] == 0x8B) ||
                              ((bytes[0] & 0x8F) == Z_DEFLATED && (bytes[0] << 8 | bytes[1]) % 31 == 0));
}

Bytes scanner_inflate_head(Scanner *scanner, uint8_t out[SCANNER_HEAD]) {
    Error ignored;
    z_stream stream = {
        .avail_in = min64(scanner->file->size, SCANNER_WINDOW), .next_out = out, .avail_out = SCANNER_HEAD};
    stream.next_in = scanner_at(scanner, 0, stream.avail_in, &ignored);
    if (stream.next_in && inflateInit2(&stream, GZIP_OR_ZLIB) == Z_OK) {
        inflate(&stream, Z_NO_FLUSH);
        inflateEnd(&stream);
    }
    return (Bytes){out, SCANNER_HEAD - stream.avail_out};
}

static bool inflate_all(z_stream *stream, Scanner *scanner, AtomicFile *atomic_file, Error *error) {
    uint8_t out[64 * 1024];
    int64_t offset = 0, size = scanner->file->size;
    for (;;) {
        if (stream->avail_in == 0 && offset < size) {
            stream->avail_in = min64(size - offset, SCANNER_WINDOW);
            if (!(stream->next_in = scanner_at(scanner, offset, stream->avail_in, error)))
                return false;
            offset += stream->avail_in;
        }
        stream->next_out = out;
        stream->avail_out = sizeof out;
        int result = inflate(stream, Z_NO_FLUSH);
        if (result != Z_OK && result != Z_STREAM_END)
            return REFUSE(error, "%s cannot be unpacked: %s", scanner->file->path,
                          stream->msg ? stream->msg : "it is cut off");
        if (!atomic_file_write(atomic_file, out, sizeof out - stream->avail_out, error))
            return false;
        // Gzip files may be joined end to end, and tar pads the last with zeros.
        if (result == Z_STREAM_END && (stream->avail_in == 0 ? offset == size : stream->next_in[0] == 0))
            return true;
        if (result == Z_STREAM_END)
            inflateReset(stream);
    }
}

bool scanner_inflate(Scanner *scanner, AtomicFile *atomic_file, Error *error) {
    z_stream stream = {0};
    if (inflateInit2(&stream, GZIP_OR_ZLIB) != Z_OK)
        return FAIL_NO_MEMORY(error);
    bool ok = inflate_all(&stream, scanner, atomic_file, error);
    inflateEnd(&stream);
    return ok;
}
