// Preloaded into the daemon. Each JPEG then takes as long as a photo does but little CPU, so that a few cores
// can keep hundreds of workers going.
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

#include <jpeglib.h>

enum { PHOTO_US = 1400 };

static __typeof__(jpeg_start_decompress) *start_for_real;

__attribute__((constructor)) static void find_libjpeg(void) {
    start_for_real = dlsym(RTLD_NEXT, "jpeg_start_decompress");
}

boolean jpeg_start_decompress(j_decompress_ptr cinfo) {
    usleep(PHOTO_US);
    return start_for_real(cinfo);
}
