// The JPEG codec. libjpeg reads every header, and decodes what the project's own decoder leaves to it.
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include <jerror.h>
#include <jpeglib.h>

#include "base/text.h"
#include "transforms/codecs/jpeg/baseline.h"

enum {
    MAX_SCANS = 200,     // real files have about ten, and each costs a pass over the image
    CROP_MARGIN = 2,     // upsampling treats a crop's edge as the image's, so keep it away from the region
    NARROWEST_CROP = 16, // libjpeg switches to another upsampler for very narrow crops
    ROWS_PER_CALL = 16,
};

const char *const jpeg_decoder_names[] = {"own", "libjpeg", NULL};

static JpegDecoder chosen = JPEG_DECODER_OWN;

void image_choose_jpeg_decoder(JpegDecoder decoder) {
    chosen = decoder;
}

// Made anew for every image: a reused one keeps tables, and a damaged file could then depend on its thread.
typedef struct {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    jmp_buf escape;
    Error *error;
} Decoder;

static void on_error(j_common_ptr common) {
    Decoder *decoder = (Decoder *)common;
    char message[JMSG_LENGTH_MAX];
    common->err->format_message(common, message);
    error_format(decoder->error,
                 common->err->msg_code == JERR_OUT_OF_MEMORY ? ERROR_MEMORY : ERROR_BAD_SAMPLE,
                 "cannot decode the JPEG: %s", message);
    longjmp(decoder->escape, 1);
}

// libjpeg only warns about damage, and goes on with grey. Oddities that cost no pixel pass.
static void on_message(j_common_ptr common, int level) {
    Decoder *decoder = (Decoder *)common;
    int code = common->err->msg_code;
    bool lacks_only_end_marker = code == JWRN_JPEG_EOF && !decoder->jpeg.progressive_mode &&
                                 !decoder->jpeg.arith_code &&
                                 decoder->jpeg.comps_in_scan == decoder->jpeg.num_components;
    if (level < 0 && code != JWRN_EXTRANEOUS_DATA && code != JWRN_JFIF_MAJOR && code != JWRN_ADOBE_XFORM &&
        code != JWRN_NOT_SEQUENTIAL && !lacks_only_end_marker)
        on_error(common);
}

static void on_progress(j_common_ptr common) {
    Decoder *decoder = (Decoder *)common;
    if (decoder->jpeg.input_scan_number > MAX_SCANS) {
        error_format(decoder->error, ERROR_BAD_SAMPLE, "the JPEG has more than %d scans", MAX_SCANS);
        longjmp(decoder->escape, 1);
    }
}

typedef struct {
    const Region *region;
    Pixels *pixels;
    SeekMark *marks; // to find these instead, if there is no region
    Scratch *scratch;
} Request;

static bool has_usual_sampling(const struct jpeg_decompress_struct *jpeg) {
    const jpeg_component_info *parts = jpeg->comp_info;
    for (int i = 1; i < jpeg->num_components; i++)
        if (parts[i].h_samp_factor != 1 || parts[i].v_samp_factor != 1)
            return false;
    int widest = jpeg->num_components == 3 ? 2 : 1;
    return parts[0].h_samp_factor <= widest && parts[0].v_samp_factor <= parts[0].h_samp_factor;
}

// Where progressive scans leave coefficients rough, libjpeg guesses them from the blocks around, which a
// crop would cut off.
static bool is_smoothed(const struct jpeg_decompress_struct *jpeg) {
    for (int i = 0; jpeg->coef_bits && i < jpeg->num_components * DCTSIZE2; i++)
        if (jpeg->coef_bits[i / DCTSIZE2][i % DCTSIZE2] != 0)
            return true;
    return false;
}

// Photoshop stores the inks inverted, and Pillow takes every file to be so.
static void inverted_cmyk_to_rgb(uint8_t *corner, ptrdiff_t stride, const Region *region) {
    for (int64_t y = 0; y < region->count[0]; y++) {
        uint8_t *row = corner + y * stride;
        for (int64_t x = 0; x < region->count[1]; x++) {
            int light = row[4 * x + 3];
            for (int channel = 0; channel < 3; channel++)
                row[3 * x + channel] = light - ((255 - row[4 * x + channel]) * light + 127) / 255;
        }
    }
}

// A file that may be cut off is read to its end, so that it is bad whichever part is wanted.
static bool can_crop(const struct jpeg_decompress_struct *jpeg, Bytes bytes) {
    return bytes.data[bytes.size - 2] == 0xFF && bytes.data[bytes.size - 1] == JPEG_EOI &&
           has_usual_sampling(jpeg);
}

// What libjpeg is asked for, so that the region comes out as in the whole image.
static Region window_around(const Region *region, int64_t width, bool is_upsampled) {
    int64_t margin = is_upsampled ? CROP_MARGIN : 0,
            right = min64(max64(region->first[1] + region->count[1] + margin, NARROWEST_CROP), width),
            left = max64(min64(region->first[1] - margin, right - NARROWEST_CROP), 0);
    return (Region){{region->first[0], left}, {region->count[0], right - left}};
}

// What libjpeg allocates: some rows, and with several scans every coefficient. Little counts as nothing.
static int64_t library_bytes(struct jpeg_decompress_struct *jpeg) {
    enum { ROWS_HELD = 40 };
    int64_t bytes = (int64_t)jpeg->image_width * jpeg->num_components * ROWS_HELD;
    for (int i = 0; jpeg_has_multiple_scans(jpeg) && i < jpeg->num_components; i++) {
        const jpeg_component_info *part = &jpeg->comp_info[i];
        bytes += round_up(part->width_in_blocks, part->h_samp_factor) *
                 round_up(part->height_in_blocks, part->v_samp_factor) * (int64_t)sizeof(JBLOCK);
    }
    return bytes > 256 * KIB ? bytes : 0;
}

static bool read_pixels(struct jpeg_decompress_struct *jpeg, const Image *image, const Request *request,
                        Error *error) {
    const Region *region = request->region;
    Region window = window_around(region, image->size[1], jpeg->max_h_samp_factor > 1);
    bool crops = can_crop(jpeg, image->bytes);
    if (!scratch_charge(request->scratch, library_bytes(jpeg), error))
        return false;
    jpeg->out_color_space = jpeg->num_components == 4 ? JCS_CMYK : JCS_RGB;
    jpeg->scale_denom = 1 << image->halvings;
    jpeg_start_decompress(jpeg);

    JDIMENSION left = 0, width = jpeg->output_width, top = 0, bottom = jpeg->output_height;
    if (crops && !is_smoothed(jpeg)) {
        left = window.first[1];
        width = window.count[1];
        top = window.first[0];
        bottom = top + window.count[0];
        jpeg_crop_scanline(jpeg, &left, &width);
        if (top > 0)
            jpeg_skip_scanlines(jpeg, top);
    }
    ptrdiff_t stride = round_up((int64_t)width * jpeg->output_components, 32);
    uint8_t *rows = scratch_alloc(request->scratch, stride * (bottom - top), error);
    if (!rows)
        return false;
    while (jpeg->output_scanline < bottom) {
        JSAMPROW targets[ROWS_PER_CALL];
        int count = (int)min64(ROWS_PER_CALL, bottom - jpeg->output_scanline);
        for (int i = 0; i < count; i++)
            targets[i] = rows + (jpeg->output_scanline - top + i) * stride;
        jpeg_read_scanlines(jpeg, targets, count);
    }
    rows += (region->first[0] - top) * stride + (region->first[1] - left) * jpeg->output_components;
    if (jpeg->out_color_space == JCS_CMYK)
        inverted_cmyk_to_rgb(rows, stride, region);
    *request->pixels = (Pixels){rows, stride, .is_from_jpeg = true, .jpeg_decoder = JPEG_DECODER_LIBJPEG};
    return true;
}

static bool run_guarded(Decoder *decoder, Image *image, const Request *request) {
    if (setjmp(decoder->escape))
        return false;
    struct jpeg_decompress_struct *jpeg = &decoder->jpeg;
    jpeg_create_decompress(jpeg);
    jpeg->mem->max_memory_to_use = 0; // $JPEGMEM would make large images bad
    jpeg->progress = &decoder->progress;
    jpeg_mem_src(jpeg, image->bytes.data, image->bytes.size);
    jpeg_read_header(jpeg, TRUE);
    Scan scan;
    bool is_ours = chosen == JPEG_DECODER_OWN && scan_open(&scan, jpeg, image->bytes);
    if (request && !request->region)
        return is_ours && baseline_mark(&scan, request->marks, request->scratch);
    if (request && is_ours &&
        baseline_decode(&scan, image, request->region, request->pixels, request->scratch, decoder->error)) {
        request->pixels->is_from_jpeg = true;
        return true;
    }
    if (request)
        return !(is_ours && decoder->error->kind) && read_pixels(jpeg, image, request, decoder->error);
    image->size[0] = jpeg->image_height;
    image->size[1] = jpeg->image_width;
    image->mark_count = is_ours ? scan_mark_count(&scan) : 0;
    return true;
}

static bool run(Image *image, const Request *request, Error *error) {
    Decoder decoder = {.progress.progress_monitor = on_progress, .error = error};
    decoder.jpeg.err = jpeg_std_error(&decoder.errors);
    decoder.errors.error_exit = on_error;
    decoder.errors.emit_message = on_message;
    bool ok = run_guarded(&decoder, image, request);
    jpeg_destroy_decompress(&decoder.jpeg);
    return ok;
}

static bool recognises(Bytes bytes) {
    return bytes_start_with(bytes, "\xFF\xD8\xFF");
}

static bool read_size(Image *image, Error *error) {
    return run(image, NULL, error);
}

static bool decode(const Image *image, const Region *region, Pixels *pixels, Scratch *scratch, Error *error) {
    Image copy = *image;
    return run(&copy, &(Request){region, pixels, .scratch = scratch}, error);
}

bool image_jpeg_mark(const Image *image, SeekMark *marks, Scratch *scratch) {
    Image copy = *image;
    Error ignored;
    return run(&copy, &(Request){.marks = marks, .scratch = scratch}, &ignored);
}

static Bytes find_exif(Bytes bytes) {
    enum { START_OF_SCAN = 0xDA };
    for (size_t at = 2; at + 4 <= bytes.size;) {
        const uint8_t *segment = bytes.data + at;
        size_t size = segment[2] << 8 | segment[3];
        if (segment[0] != 0xFF || segment[1] == 0xFF || segment[1] == 0) {
            at++; // stray bytes and filling
            continue;
        }
        if (segment[1] == START_OF_SCAN || size > bytes.size - at - 2)
            break;
        if (segment[1] == JPEG_APP0 + 1 && size >= 8 && memcmp(segment + 4, "Exif\0", 6) == 0)
            return (Bytes){segment + 4, size - 2};
        at += 2 + size;
    }
    return (Bytes){0};
}

const ImageCodec jpeg_codec = {
    .name = "JPEG",
    .recognises = recognises,
    .read_size = read_size,
    .decode = decode,
    .find_exif = find_exif,
    .max_halvings = 3,
};
