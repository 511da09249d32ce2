#include "transforms/codecs/jpeg/baseline.h"

#include "transforms/codecs/jpeg/pieces.h"
#include "transforms/codecs/jpeg/segments.h"

bool baseline_decode(Scan *scan, const Image *image, const Region *region, Pixels *pixels, Scratch *scratch,
                     Error *error) {
    Planes planes;
    error->kind = ERROR_NONE;
    if (!planes_create(&planes, scan, image->halvings, region, scratch, error) ||
        !scan_prepare(scan, scratch, error))
        return false;
    // As libjpeg does, this reads from the start to the region's last row, and to the end of a file that may
    // have been cut off. So the same damage goes unseen.
    int64_t rows = scan->has_end ? planes.mcus.first[0] + planes.mcus.count[0] : scan->mcus[0];
    Lanes lanes = {.scan = scan, .planes = &planes, .scratch = scratch, .error = error};
    bool ok = image->marks             ? segments_decode_marked(&lanes, image->marks, &planes.mcus)
              : scan->restart_interval ? segments_decode_restarts(&lanes, rows * scan->mcus[1])
                                       : pieces_decode(&lanes, rows * scan->mcus[1]);
    if (ok)
        *pixels = planes_to_rgb(&planes);
    return ok;
}

bool baseline_mark(Scan *scan, SeekMark *marks, Scratch *scratch) {
    Error ignored;
    Lanes lanes = {.scan = scan, .marks = marks, .scratch = scratch, .error = &ignored};
    return scan_prepare(scan, scratch, &ignored) && pieces_decode(&lanes, scan->mcus[0] * scan->mcus[1]);
}
