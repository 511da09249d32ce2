#include <archive.h>
#include <archive_entry.h>
#include <string.h>

#include "transforms/npy.h"
#include "transforms/op.h"

#define LARGEST_ARRAY (8 * GIB)

typedef struct {
    const char *array, *layout;
} Params;

static const Arg args[] = {
    ARG(Params, array, ARG_TEXT, "its name in an .npz file that holds several", .optional = true,
        .bare = true),
    ARG(Params, layout, ARG_TEXT, "of the stored axes, by default HW, DHW or DHWC; a C is moved to the end",
        .optional = true),
    {0},
};

#define BAD(...) FAIL(error, ERROR_BAD_SAMPLE, __VA_ARGS__)

static bool extract(struct archive *zip, const char *wanted, Bytes *array, Scratch *scratch, Error *error) {
    Text names = {0};
    int found = 0, result;
    for (struct archive_entry *entry;
         (result = archive_read_next_header(zip, &entry)) == ARCHIVE_OK || result == ARCHIVE_WARN;) {
        const char *path = archive_entry_pathname(entry) ? archive_entry_pathname(entry) : "",
                   *dot = strrchr(path, '.');
        Text name = {0};
        text_append(&name, "%.*s", (int)(dot ? (size_t)(dot - path) : strlen(path)), path);
        text_list(&names, name.chars);
        if ((wanted && strcmp(name.chars, wanted) != 0) || found++ > 0)
            continue;
        int64_t size = archive_entry_size(entry);
        if (size < 0 || size > LARGEST_ARRAY)
            return BAD("the .npz file declares %s; the limit is %s", text_size(size).chars,
                       text_size(LARGEST_ARRAY).chars);
        uint8_t *bytes = scratch_alloc(scratch, size, error);
        // Asking for a byte more reaches the end, where the checksum is compared.
        if (!bytes || archive_read_data(zip, bytes, size + 1) != size)
            return bytes && BAD("the .npz file is damaged or cut off");
        *array = (Bytes){bytes, size};
    }
    if (result != ARCHIVE_EOF)
        return BAD("the .npz file is damaged or cut off");
    return found == 1 ||
           BAD("the .npz file holds %s; name one of them with decode_npy's `array`", names.chars);
}

// A field's checks and crops may decode another field's array again, so the last few are remembered.
static bool unzip(Bytes *bytes, const Params *params, SampleContext *context, Error *error) {
    for (int i = 0; i < MEMO_COUNT; i++) {
        if (context->memos[i].input == bytes->data && context->memos[i].params == params) {
            *bytes = context->memos[i].output;
            return true;
        }
    }
    Memo memo = {bytes->data, .params = params};
    struct archive *zip = archive_read_new();
    if (!zip)
        return FAIL_NO_MEMORY(error);
    archive_read_support_format_zip_seekable(zip);
    bool ok = archive_read_open_memory(zip, bytes->data, bytes->size) == ARCHIVE_OK
                  ? extract(zip, params->array, &memo.output, context->scratch, error)
                  : BAD("the .npz file is damaged or cut off");
    archive_read_free(zip);
    if (ok)
        context->memos[context->memo_count++ % MEMO_COUNT] = memo;
    *bytes = memo.output;
    return ok;
}

static void move_channels_last(Sample *sample) {
    Sample old = *sample;
    int channels = shape_find(&old.shape, 'C'), last = old.shape.rank - 1;
    for (int axis = channels; channels >= 0 && axis <= last; axis++) {
        int from = axis == last ? channels : axis + 1;
        sample->shape.sizes[axis] = old.shape.sizes[from];
        sample->shape.names[axis] = old.shape.names[from];
        sample->strides[axis] = old.strides[from];
    }
}

static bool apply(const void *untyped, Sample *sample, SampleContext *context, Error *error) {
    const Params *params = untyped;
    Bytes bytes = sample_bytes(sample);
    NpyHeader header;
    if (bytes.size >= 2 && memcmp(bytes.data, "PK", 2) == 0 && !unzip(&bytes, params, context, error))
        return false;
    if (!npy_read_header(&header, bytes, (int64_t)bytes.size, error))
        return false;
    const char *layout = params->layout ? params->layout : (header.shape.rank == 3 ? "DHW" : NULL);
    if (layout && !shape_name_axes(&header.shape, layout, error)) {
        error->kind = ERROR_BAD_SAMPLE;
        return false;
    }
    *sample = sample_dense(header.dtype, &header.shape, bytes.data + header.data_offset);
    for (int axis = 0; header.is_fortran_order && axis < header.shape.rank; axis++)
        sample->strides[axis] = axis ? size_multiply(sample->strides[axis - 1], header.shape.sizes[axis - 1])
                                     : dtype_size(header.dtype);
    move_channels_last(sample);
    return true;
}

const Op op_decode_npy = {"decode_npy",   "Reads a .npy or .npz file, like numpy.load.",
                          args,           sizeof(Params),
                          .apply = apply, .takes_bytes = true};
