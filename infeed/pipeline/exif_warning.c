#include "infeed/pipeline/exif_warning.h"

#include "base/log.h"

enum { PROBES = 15 };

// Only decode_image can turn an image.
static bool leaves_exif_open(const Field *image) {
    const Transform *decoder = image->chain.items;
    return image->source.is_image && decoder->op->image_use == IMAGE_AS_RGB &&
           !value_find(decoder->given, "exif");
}

static bool is_followed_by_objects(const Fields *fields, const Field *image) {
    for (EACH_FIELD(field, fields))
        if (field->holds_objects && field_origin(field) == image)
            return true;
    return false;
}

// Where the annotations state a size, decoding compares it with the image's. A sample that cannot be read is
// left for the stream to report.
static bool is_turned(const Field *image, const Source *source, uint64_t id, Scratch *scratch) {
    Record record;
    Sample sample;
    Error ignored;
    return source_read(source, id, &record, scratch, &ignored) &&
           feature_read(&image->source.name, source, &record, &sample, scratch, &ignored) &&
           sample.dtype == DTYPE_BYTES && !sample.stated_size[0] &&
           image_open(&sample.image, sample_bytes(&sample), &ignored) && image_orientation(&sample.image) > 1;
}

void exif_warning_check(const Fields *fields, const Source *source, int64_t memory_limit,
                        const char *pipeline) {
    Budget budget = {.limit = memory_limit};
    Scratch scratch = {.budget = &budget};
    uint64_t total = source->sample_count, tries = total < PROBES ? total : PROBES;
    for (EACH_FIELD(image, fields)) {
        if (!leaves_exif_open(image) || !is_followed_by_objects(fields, image))
            continue;
        for (uint64_t i = 0; i < tries; i++) {
            uint64_t id = total / tries * i;
            scratch_reset(&scratch);
            if (is_turned(image, source, id, &scratch)) {
                log_warning("pipeline %s: objects follow \"%s\", and sample %" PRIu64
                            " has an EXIF orientation, which is ignored; give decode_image `exif: true` if "
                            "they were marked on the upright photo, as is usual, and otherwise `exif: false`",
                            pipeline, image->name, id);
                break;
            }
        }
    }
    scratch_destroy(&scratch);
}
