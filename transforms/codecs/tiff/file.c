#include "transforms/codecs/tiff/file.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

#define MAX_PAGE_BYTES (4 * GIB)
// A tile may be larger than a small image.
#define ANY_TILE_BYTES (64 * MIB)
// Each costs the opening of the file; see blocks.c.
enum { MAX_JPEG_BLOCKS = 1 << 15 };

// Before libtiff 4.5 the handlers are the process's, and are not always told which file they are about.
static _Thread_local TiffFile *current;

static void on_error(const char *module, const char *format, va_list arguments) {
    (void)module;
    if (!current || current->complaint.kind)
        return;
    ErrorKind kind = errno == ENOMEM ? ERROR_MEMORY : ERROR_BAD_SAMPLE;
    Text message;
    vsnprintf(message.chars, sizeof message.chars, format, arguments);
    error_format(&current->complaint, kind, "cannot decode the TIFF: %s", message.chars);
}

// JPEG and fax data that end early are only warned of, and their pixels made up.
static void on_warning(const char *module, const char *format, va_list arguments) {
    Text message;
    vsnprintf(message.chars, sizeof message.chars, format, arguments);
    (void)module;
    if (current && !current->complaint.kind && strcasestr(message.chars, "premature"))
        error_format(&current->complaint, ERROR_BAD_SAMPLE, "cannot decode the TIFF: %s", message.chars);
}

static void set_handlers(void) {
    TIFFSetErrorHandler(on_error);
    TIFFSetWarningHandler(on_warning);
}

void tiff_forget(TiffFile *file) {
    file->complaint.kind = ERROR_NONE;
    errno = 0;
}

bool tiff_check(const TiffFile *file, bool succeeded, Error *error) {
    if (!file->complaint.kind)
        return succeeded || TIFF_REFUSE(error, "the file is damaged");
    *error = file->complaint;
    return false;
}

static tmsize_t read_bytes(thandle_t handle, void *out, tmsize_t size) {
    TiffFile *file = handle;
    if (file->position >= file->bytes.size)
        return 0;
    size = clamp64(size, 0, (int64_t)(file->bytes.size - file->position));
    memcpy(out, file->bytes.data + file->position, size);
    file->position += size;
    return size;
}

static toff_t seek(thandle_t handle, toff_t offset, int whence) {
    TiffFile *file = handle;
    return file->position = offset + (whence == SEEK_CUR   ? file->position
                                      : whence == SEEK_END ? file->bytes.size
                                                           : 0);
}

static toff_t size_of(thandle_t handle) {
    return ((TiffFile *)handle)->bytes.size;
}

static int map(thandle_t handle, void **base, toff_t *size) {
    *base = (void *)((TiffFile *)handle)->bytes.data;
    *size = size_of(handle);
    return 1;
}

static void unmap(thandle_t handle, void *base, toff_t size) {
    (void)handle;
    (void)base;
    (void)size;
}

static int close_nothing(thandle_t handle) {
    (void)handle;
    return 0;
}

static uint16_t short_tag(const TiffFile *file, uint32_t tag) {
    uint16_t value = 0;
    TIFFGetFieldDefaulted(file->tiff, tag, &value);
    return value;
}

static uint32_t long_tag(const TiffFile *file, uint32_t tag) {
    uint32_t value = 0;
    TIFFGetFieldDefaulted(file->tiff, tag, &value);
    return value;
}

static bool choose_type(TiffFile *file, Error *error) {
    static const struct {
        int format, least_bits, most_bits;
        DType dtype;
    } types[] = {
        {SAMPLEFORMAT_UINT, 1, 8, DTYPE_UINT8},       {SAMPLEFORMAT_UINT, 9, 16, DTYPE_UINT16},
        {SAMPLEFORMAT_UINT, 32, 32, DTYPE_INT64},     {SAMPLEFORMAT_INT, 8, 8, DTYPE_INT8},
        {SAMPLEFORMAT_INT, 16, 16, DTYPE_INT16},      {SAMPLEFORMAT_INT, 32, 32, DTYPE_INT32},
        {SAMPLEFORMAT_INT, 64, 64, DTYPE_INT64},      {SAMPLEFORMAT_IEEEFP, 16, 16, DTYPE_FLOAT16},
        {SAMPLEFORMAT_IEEEFP, 32, 32, DTYPE_FLOAT32}, {SAMPLEFORMAT_IEEEFP, 64, 64, DTYPE_FLOAT64},
    };
    int format = short_tag(file, TIFFTAG_SAMPLEFORMAT);
    format = format == SAMPLEFORMAT_VOID ? SAMPLEFORMAT_UINT : format;
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        file->values.dtype = types[i].dtype;
        if (format == types[i].format && file->bits >= types[i].least_bits &&
            file->bits <= types[i].most_bits)
            return true;
    }
    return TIFF_REFUSE(error, "%s of %d bits are not supported",
                       format > SAMPLEFORMAT_VOID      ? "complex numbers"
                       : format == SAMPLEFORMAT_IEEEFP ? "floats"
                       : format == SAMPLEFORMAT_INT    ? "signed integers"
                                                       : "unsigned integers",
                       file->bits);
}

// Pillow converts this with tables of its own, and leaves all other YCbCr to libtiff.
static bool is_plain_ycbcr(const TiffFile *file) {
    uint16_t across = 0, down = 0;
    return file->compression == COMPRESSION_NONE && file->values.channels == 3 && file->bits == 8 &&
           TIFFGetFieldDefaulted(file->tiff, TIFFTAG_YCBCRSUBSAMPLING, &across, &down) && across == 1 &&
           down == 1;
}

static void describe_colours(TiffFile *file) {
    StoredValues *values = &file->values;
    uint16_t extra_count = 0, *extras = NULL;
    TIFFGetFieldDefaulted(file->tiff, TIFFTAG_EXTRASAMPLES, &extra_count, &extras);
    file->first_extra = extra_count && extras ? extras[0] : EXTRASAMPLE_UNSPECIFIED;
    TIFFGetField(file->tiff, TIFFTAG_PHOTOMETRIC, &file->photometric);
    if (file->photometric == PHOTOMETRIC_YCBCR && values->channels == 1) {
        file->photometric = PHOTOMETRIC_MINISBLACK;
    } else if (file->photometric == PHOTOMETRIC_YCBCR && !is_plain_ycbcr(file)) {
        file->photometric = PHOTOMETRIC_RGB;
        file->is_subsampled = file->compression != COMPRESSION_JPEG || file->is_planar;
        if (!file->is_subsampled)
            TIFFSetField(file->tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    }
    // Pillow passes over a second channel of 8 bits whatever it is.
    bool has_alpha =
        values->channels == 2 && (file->first_extra != EXTRASAMPLE_UNSPECIFIED || file->bits == 8);
    values->is_grey = (values->channels == 1 || has_alpha) && (file->photometric <= PHOTOMETRIC_MINISBLACK ||
                                                               file->photometric == PHOTOMETRIC_PALETTE);
    // It also leaves deeper values as they are.
    if (file->photometric == PHOTOMETRIC_MINISWHITE && values->dtype == DTYPE_UINT8)
        values->black = (1 << file->bits) - 1;
}

static bool check_support(const TiffFile *file, Error *error) {
    if (!TIFFIsCODECConfigured(file->compression) || file->compression == COMPRESSION_SGILOG ||
        file->compression == COMPRESSION_SGILOG24)
        return TIFF_REFUSE(error,
                           "its compression, number %d, is not supported; decode it in a `python` step",
                           file->compression);
    if (long_tag(file, TIFFTAG_IMAGEDEPTH) > 1)
        return TIFF_REFUSE(error, "it is a volume; decode it in a `python` step");
    if (file->is_subsampled &&
        (file->values.channels != 3 || file->values.dtype != DTYPE_UINT8 || file->bits != 8))
        return TIFF_REFUSE(error, "YCbCr must have 3 channels of 8 bits");
    return (file->values.channels >= 1 && file->values.channels <= IMAGE_MAX_CHANNELS) ||
           TIFF_REFUSE(error, "it declares %d channels; the limit is %d", file->values.channels,
                       IMAGE_MAX_CHANNELS);
}

static bool measure_blocks(TiffFile *file, Error *error) {
    bool is_tiled = TIFFIsTiled(file->tiff);
    int64_t pixels = size_multiply(file->size[0], file->size[1]), channels = file->values.channels;
    int64_t pixel_bytes = channels * dtype_size(file->values.dtype);
    if (pixels < 1 || pixels > IMAGE_MAX_PIXELS)
        return true; // for `image_open` to refuse
    if (pixels * pixel_bytes > MAX_PAGE_BYTES)
        return TIFF_REFUSE(error, "it declares %s of values; the limit is %s",
                           text_size(pixels * pixel_bytes).chars, text_size(MAX_PAGE_BYTES).chars);
    file->block[0] = is_tiled ? long_tag(file, TIFFTAG_TILELENGTH)
                              : min64(long_tag(file, TIFFTAG_ROWSPERSTRIP), file->size[0]);
    file->block[1] = is_tiled ? long_tag(file, TIFFTAG_TILEWIDTH) : file->size[1];
    int64_t block_bytes = size_multiply(size_multiply(file->block[0], file->block[1]), pixel_bytes);
    if (block_bytes < 1 || block_bytes > max64(4 * pixels * pixel_bytes, ANY_TILE_BYTES))
        return TIFF_REFUSE(error,
                           "it declares tiles of %" PRId64 "x%" PRId64 " pixels for %" PRId64 "x%" PRId64,
                           file->block[1], file->block[0], file->size[1], file->size[0]);
    file->block_row_bytes = ceil_div(file->block[1] * (file->is_planar ? 1 : channels) * file->bits, 8);
    uint32_t count = is_tiled ? TIFFNumberOfTiles(file->tiff) : TIFFNumberOfStrips(file->tiff);
    if (file->compression == COMPRESSION_JPEG && count > MAX_JPEG_BLOCKS)
        return TIFF_REFUSE(error, "it is made of %u JPEGs; the limit is %d", count, MAX_JPEG_BLOCKS);
    uint64_t library_bytes = is_tiled ? TIFFTileSize64(file->tiff) : TIFFStripSize64(file->tiff);
    return file->is_subsampled || library_bytes == (uint64_t)(file->block[0] * file->block_row_bytes) ||
           TIFF_REFUSE(error, "its header is damaged");
}

bool tiff_open(TiffFile *file, Bytes bytes, Error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_handlers);
    *file = (TiffFile){.bytes = bytes};
    current = file;
    tiff_forget(file);
    file->tiff =
        TIFFClientOpen("file", "r", file, read_bytes, read_bytes, seek, close_nothing, size_of, map, unmap);
    // It complains of bad tags that it then does without.
    if (!file->tiff || file->complaint.kind == ERROR_MEMORY)
        return tiff_check(file, false, error);
    file->size[0] = long_tag(file, TIFFTAG_IMAGELENGTH);
    file->size[1] = long_tag(file, TIFFTAG_IMAGEWIDTH);
    file->bits = short_tag(file, TIFFTAG_BITSPERSAMPLE);
    file->compression = short_tag(file, TIFFTAG_COMPRESSION);
#if defined(TIFFTAG_DEFLATE_SUBCODEC) && TIFFLIB_VERSION < 20221213
    // With the libdeflate of their time, releases before 4.5 fill in a block that ends early and report
    // nothing.
    if (file->compression == COMPRESSION_DEFLATE || file->compression == COMPRESSION_ADOBE_DEFLATE)
        TIFFSetField(file->tiff, TIFFTAG_DEFLATE_SUBCODEC, DEFLATE_SUBCODEC_ZLIB);
#endif
    file->orientation = short_tag(file, TIFFTAG_ORIENTATION);
    file->values.channels = short_tag(file, TIFFTAG_SAMPLESPERPIXEL);
    file->is_planar = short_tag(file, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
    if (!choose_type(file, error))
        return false;
    describe_colours(file);
    return check_support(file, error) && measure_blocks(file, error);
}

void tiff_close(TiffFile *file) {
    if (file->tiff)
        TIFFClose(file->tiff);
    file->tiff = NULL;
    current = NULL;
}

bool tiff_has_more_pages(TiffFile *file) {
    return !TIFFLastDirectory(file->tiff) && TIFFReadDirectory(file->tiff) &&
           !(long_tag(file, TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) &&
           long_tag(file, TIFFTAG_IMAGELENGTH) == file->size[0] &&
           long_tag(file, TIFFTAG_IMAGEWIDTH) == file->size[1];
}
