// A dataset's YAML file or list of classes, the byte 0xFF, and a label file.
#include "infeed/formats/detection/yolo_labels.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const uint8_t *split = memchr(data, 0xFF, size), *rest = split ? split + 1 : data;
    Bytes description = {data, split ? split - data : 0}, labels = {rest, data + size - rest};
    Arena arena = {0};
    Scratch scratch = {&(Budget){.limit = FUZZ_MEMORY}};
    Error error;
    YoloNames names;
    const char *path = fuzz_write_data(description);
    if (memchr(description.data, ':', description.size))
        fuzz_write(path = arena_printf(&arena, "%s.yaml", path), description);
    if (!yolo_names_read(path, &arena, &names, &error))
        names = (YoloNames){0};
    for (size_t i = 0; i < names.classes.count; i++)
        assert(names.classes.at[i]);
    yolo_labels_have_polygon(labels);
    for (YoloList list = YOLO_BBOX; list <= YOLO_KEYPOINTS; list++)
        yolo_labels_feature(labels, &names, list, &(Sample){0}, &scratch, &error);
    scratch_destroy(&scratch);
    arena_destroy(&arena);
    return 0;
}
