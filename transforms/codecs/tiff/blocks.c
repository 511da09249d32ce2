#include "transforms/codecs/tiff/blocks.h"

#include <string.h>

// Most significant bit first. It may read into the buffer's slack.
static uint16_t packed_value(const uint8_t *row, int64_t index, int bits) {
    const uint8_t *at = row + index * bits / 8;
    return (at[0] << 16 | at[1] << 8 | at[2]) >> (24 - bits - index * bits % 8) & ((1 << bits) - 1);
}

static ALWAYS_INLINE void spread(uint8_t *out, int64_t step, const uint8_t *in, int64_t count, int width) {
    for (int64_t i = 0; i < count; i++)
        memcpy(out + i * step, in + i * width, width);
}

// Puts `count` of a row's values, from `first` on, `step` bytes apart.
static void unpack(const TiffFile *file, uint8_t *out, int64_t step, const uint8_t *row, int64_t first,
                   int64_t count) {
    int width = dtype_size(file->values.dtype);
    const uint8_t *in = row + first * file->bits / 8;
    if (file->bits != 8 * width) {
        for (int64_t i = 0; i < count; i++, out += step) {
            if (width == 1)
                *out = packed_value(row, first + i, file->bits);
            else if (width == 2)
                *(uint16_t *)out = packed_value(row, first + i, file->bits);
            else
                *(int64_t *)out = ((const uint32_t *)in)[i];
        }
    } else if (step == width) {
        memcpy(out, in, count * width);
    } else if (width == 1) {
        spread(out, step, in, count, 1);
    } else if (width == 2) {
        spread(out, step, in, count, 2);
    } else {
        spread(out, step, in, count, width);
    }
}

static bool read_block(TiffFile *file, int64_t top, int64_t left, int plane, uint8_t *block, Error *error) {
    // libjpeg keeps the previous block's tables, so a faulty block's pixels would depend on the crop.
    if (file->compression == COMPRESSION_JPEG) {
        tiff_close(file);
        if (!tiff_open(file, file->bytes, error))
            return false;
    }
    TIFF *tiff = file->tiff;
    bool is_tiled = TIFFIsTiled(tiff);
    uint32_t number =
        is_tiled ? TIFFComputeTile(tiff, left, top, 0, plane) : TIFFComputeStrip(tiff, top, plane);
    if (TIFFGetStrileOffset(tiff, number) == 0)
        return TIFF_REFUSE(error, "its %s %u is missing", is_tiled ? "tile" : "strip", number);
    int64_t size =
        (is_tiled ? file->block[0] : min64(file->block[0], file->size[0] - top)) * file->block_row_bytes;
    // Some of libtiff's decoders leave out what a damaged block lacks.
    memset(block, 0, size);
    tiff_forget(file);
    tmsize_t got = (is_tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(tiff, number, block, size);
    return tiff_check(file, got == size, error);
}

static void copy_block(const TiffFile *file, int64_t top, int64_t left, int plane, const uint8_t *block,
                       const Region *region, Pixels out) {
    int64_t width = dtype_size(file->values.dtype), channels = file->values.channels;
    int64_t together = file->is_planar ? 1 : channels, first = max64(left, region->first[1]);
    int64_t count = min64(left + file->block[1], region->first[1] + region->count[1]) - first;
    int64_t bottom = min64(top + file->block[0], region->first[0] + region->count[0]);
    uint8_t *column = out.data + ((first - region->first[1]) * channels + plane) * width;
    for (int64_t y = max64(top, region->first[0]); y < bottom; y++)
        unpack(file, column + (y - region->first[0]) * out.stride, channels / together * width,
               block + (y - top) * file->block_row_bytes, (first - left) * together, count * together);
}

// Such files are rare, so this reads the whole page.
static bool read_subsampled(TiffFile *file, const Region *region, Pixels out, Scratch *scratch,
                            Error *error) {
    int64_t count = file->size[0] * file->size[1];
    uint32_t *page = scratch_alloc(scratch, count * (int64_t)sizeof *page, error);
    if (!page || !scratch_charge(scratch, 3 * file->block[0] * file->block[1], error))
        return false;
    memset(page, 0, count * sizeof *page);
    tiff_forget(file);
    // Asking for the file's own orientation leaves the pixels as they are stored.
    bool ok =
        TIFFReadRGBAImageOriented(file->tiff, file->size[1], file->size[0], page, file->orientation, true);
    if (!tiff_check(file, ok, error))
        return false;
    for (int64_t y = 0; y < region->count[0]; y++) {
        const uint32_t *in = page + (region->first[0] + y) * file->size[1] + region->first[1];
        for (int64_t x = 0; x < region->count[1]; x++)
            memcpy(out.data + y * out.stride + 3 * x,
                   (uint8_t[]){TIFFGetR(in[x]), TIFFGetG(in[x]), TIFFGetB(in[x])}, 3);
    }
    return true;
}

// What libtiff allocates to decode a block.
static int64_t library_bytes(const TiffFile *file) {
    switch (file->compression) {
    case COMPRESSION_NONE:
    case COMPRESSION_LZW:
    case COMPRESSION_PACKBITS:
    case COMPRESSION_DEFLATE:
    case COMPRESSION_ADOBE_DEFLATE:
        return file->block_row_bytes;
    case COMPRESSION_CCITTRLE:
    case COMPRESSION_CCITTFAX3:
    case COMPRESSION_CCITTFAX4:
        return 16 * file->block[1]; // two rows of run lengths
    default:
        return 2 * file->block[0] * file->block_row_bytes;
    }
}

bool tiff_read_blocks(TiffFile *file, const Region *region, Pixels *pixels, Scratch *scratch, Error *error) {
    int channels = file->values.channels;
    if (!image_allocate(region, (int64_t)channels * dtype_size(file->values.dtype), pixels, scratch, error) ||
        !scratch_charge(scratch, library_bytes(file), error))
        return false;
    if (file->is_subsampled)
        return read_subsampled(file, region, *pixels, scratch, error);
    uint8_t *block = scratch_alloc(scratch, file->block[0] * file->block_row_bytes, error);
    if (!block)
        return false;
    const int64_t *first = region->first, *count = region->count, step[2] = {file->block[0], file->block[1]};
    for (int64_t top = first[0] / step[0] * step[0]; top < first[0] + count[0]; top += step[0]) {
        for (int64_t left = first[1] / step[1] * step[1]; left < first[1] + count[1]; left += step[1]) {
            for (int plane = 0; plane < (file->is_planar ? channels : 1); plane++) {
                if (!read_block(file, top, left, plane, block, error))
                    return false;
                copy_block(file, top, left, plane, block, region, *pixels);
            }
        }
    }
    return true;
}
