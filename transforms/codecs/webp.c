#include <string.h>

#include <webp/decode.h>
#include <webp/demux.h>

#include "transforms/codecs/image.h"

// A lossless image is unpacked whole, as is an alpha plane, and a palette needs room beside them.
enum { LIBRARY_BYTES_PER_PIXEL = 6 };

static bool refuse(VP8StatusCode status, Error *error) {
    if (status == VP8_STATUS_OUT_OF_MEMORY)
        return FAIL_NO_MEMORY(error);
    return FAIL_SAMPLE(error, "cannot decode the WebP: the file is %s",
                       status == VP8_STATUS_NOT_ENOUGH_DATA ? "truncated" : "damaged");
}

static bool recognises(Bytes bytes) {
    return bytes.size >= 12 && memcmp(bytes.data, "RIFF", 4) == 0 && memcmp(bytes.data + 8, "WEBP", 4) == 0;
}

static bool read_size(Image *image, Error *error) {
    WebPBitstreamFeatures features;
    VP8StatusCode status = WebPGetFeatures(image->bytes.data, image->bytes.size, &features);
    if (status != VP8_STATUS_OK)
        return refuse(status, error);
    image->size[0] = features.height;
    image->size[1] = features.width;
    return true;
}

// An animation's first frame may cover only a part of the canvas. The rest is black.
static bool draw_frame(const WebPIterator *frame, const Image *image, uint8_t *canvas, Error *error) {
    WebPDecoderConfig config;
    if (!WebPInitDecoderConfig(&config) || frame->y_offset + frame->height > image->size[0] ||
        frame->x_offset + frame->width > image->size[1])
        return refuse(VP8_STATUS_BITSTREAM_ERROR, error);
    int64_t stride = image->size[1] * 3, size = stride * image->size[0];
    int64_t corner = frame->y_offset * stride + frame->x_offset * 3;
    if (frame->height < image->size[0] || frame->width < image->size[1])
        memset(canvas, 0, size);
    config.output.colorspace = MODE_RGB;
    config.output.is_external_memory = 1;
    config.output.u.RGBA = (WebPRGBABuffer){canvas + corner, (int)stride, size - corner};
    VP8StatusCode status = WebPDecode(frame->fragment.bytes, frame->fragment.size, &config);
    WebPFreeDecBuffer(&config.output);
    return status == VP8_STATUS_OK || refuse(status, error);
}

static bool decode(const Image *image, const Region *region, Pixels *pixels, Scratch *scratch, Error *error) {
    if (load_le32(image->bytes.data + 4) > image->bytes.size - 8)
        return refuse(VP8_STATUS_NOT_ENOUGH_DATA, error);
    uint8_t *canvas = image_canvas(image, region, pixels, scratch, error);
    if (!canvas || !scratch_charge(scratch, image->size[0] * image->size[1] * LIBRARY_BYTES_PER_PIXEL, error))
        return false;
    WebPDemuxer *demuxer = WebPDemux(&(WebPData){image->bytes.data, image->bytes.size});
    WebPIterator frame;
    bool ok = demuxer && WebPDemuxGetFrame(demuxer, 1, &frame) ? draw_frame(&frame, image, canvas, error)
                                                               : refuse(VP8_STATUS_BITSTREAM_ERROR, error);
    WebPDemuxDelete(demuxer);
    return ok;
}

static Bytes find_exif(Bytes bytes) {
    for (size_t at = 12, size; at + 8 <= bytes.size; at += 8 + size + size % 2) {
        size = load_le32(bytes.data + at + 4);
        if (memcmp(bytes.data + at, "EXIF", 4) == 0 && size <= bytes.size - at - 8)
            return (Bytes){bytes.data + at + 8, size};
    }
    return (Bytes){0};
}

const ImageCodec webp_codec = {
    .name = "WebP",
    .recognises = recognises,
    .read_size = read_size,
    .decode = decode,
    .find_exif = find_exif,
};
