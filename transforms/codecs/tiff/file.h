// A TIFF's first page, opened in memory with libtiff. It belongs to the thread that opened it, which opens
// one at a time.
#pragma once

#include <tiffio.h>

#include "transforms/codecs/image.h"

typedef struct {
    TIFF *tiff;
    Bytes bytes;
    uint64_t position;
    Error complaint; // libtiff's first since `tiff_forget`

    int64_t size[2], block[2]; // of the page as it is stored, and of a strip or a tile
    int64_t block_row_bytes;
    uint16_t bits, photometric, compression, orientation, first_extra;
    bool is_planar;
    bool is_subsampled; // YCbCr that only libtiff's own conversion to RGB reads
    StoredValues values;
} TiffFile;

// Checks the page's sizes against the limits. Close it even after a failure.
bool tiff_open(TiffFile *file, Bytes bytes, Error *error);
void tiff_close(TiffFile *file);

// Whether the next page is of the same size, so no preview or mask. The first can no longer be read.
bool tiff_has_more_pages(TiffFile *file);

void tiff_forget(TiffFile *file);

// Fails with libtiff's complaint if it has made one since `tiff_forget`, or if the call did not succeed.
bool tiff_check(const TiffFile *file, bool succeeded, Error *error);

#define TIFF_REFUSE(error, ...) FAIL_SAMPLE(error, "cannot decode the TIFF: " __VA_ARGS__)
