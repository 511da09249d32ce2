// Preloaded into the daemon in libjpeg's place. A JPEG's header is still read, and its decoding takes as long
// as a photo's but no CPU, so that a few cores can keep hundreds of workers going.
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <jpeglib.h>

enum { PHOTO_US = 1200 };

boolean jpeg_start_decompress(j_decompress_ptr cinfo) {
    jpeg_calc_output_dimensions(cinfo);
    cinfo->output_scanline = 0;
    usleep(PHOTO_US);
    return TRUE;
}

// NOLINTNEXTLINE(readability-non-const-parameter)
void jpeg_crop_scanline(j_decompress_ptr cinfo, JDIMENSION *xoffset, JDIMENSION *width) {
    (void)xoffset;
    cinfo->output_width = *width;
}

JDIMENSION jpeg_read_scanlines(j_decompress_ptr cinfo, JSAMPARRAY scanlines, JDIMENSION max_lines) {
    for (JDIMENSION i = 0; i < max_lines; i++)
        memset(scanlines[i], 0, (size_t)cinfo->output_width * cinfo->output_components);
    cinfo->output_scanline += max_lines;
    return max_lines;
}
