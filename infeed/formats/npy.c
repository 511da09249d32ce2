// Arrays whose first axis counts the samples. A file's index is its header.
#include "transforms/codecs/npy.h"

#include <string.h>

#include "infeed/dataset/index.h"

enum { WORD_DATA_OFFSET, WORD_DTYPE, WORD_FIRST_SIZE };

static bool recognises(Bytes head) {
    return bytes_start_with(head, NPY_MAGIC);
}

static SampleSpec spec_of(const FileIndex *index) {
    return (SampleSpec){.dtype = index->words[WORD_DTYPE],
                        .shape = shape_of_sample((int)index->word_count - WORD_FIRST_SIZE,
                                                 (const int64_t *)index->words + WORD_FIRST_SIZE)};
}

static bool scan(Scanner *scanner, FileIndex *index, Error *error) {
    const DataFile *file = scanner->file;
    Bytes start = {.size = min64(file->size, NPY_LONGEST_HEADER)};
    NpyHeader header;
    if (!(start.data = scanner_at(scanner, 0, (int64_t)start.size, error)))
        return false;
    scanner_digest(scanner, start.data, start.size);
    if (!npy_read_header(&header, start, file->size, error))
        return false;
    if (header.shape.rank == 0 || shape_elements(&header.shape, 1) == 0)
        return REFUSE(error, "%s is %s, which holds no samples", file->path,
                      shape_describe(header.dtype, &header.shape).chars);
    if (header.is_fortran_order)
        return REFUSE(error,
                      "%s is in Fortran order, which scatters each sample over the file; save it with "
                      "numpy.ascontiguousarray",
                      file->path);
    index->sample_count = header.shape.sizes[0];
    bool ok = index_add_word(index, header.data_offset, error) && index_add_word(index, header.dtype, error);
    for (int axis = 1; ok && axis < header.shape.rank; axis++)
        ok = index_add_word(index, header.shape.sizes[axis], error);
    return ok;
}

static bool open_files(Dataset *dataset, Error *error) {
    if (!index_open_paths(dataset, error))
        return false;
    SampleSpec first = spec_of(&dataset->indexes[0]);
    for (size_t i = 1; i < dataset->files.count; i++) {
        SampleSpec other = spec_of(&dataset->indexes[i]);
        if (other.dtype != first.dtype || !shape_equal(&other.shape, &first.shape))
            return REFUSE(error, "the samples of %s are %s, but those of %s are %s",
                          dataset->files.at[i].path, shape_describe(other.dtype, &other.shape).chars,
                          dataset->files.at[0].path, shape_describe(first.dtype, &first.shape).chars);
    }
    return true;
}

static bool accepts_index(const FileIndex *index) {
    uint64_t size = index->content->size;
    if (index->word_count < WORD_FIRST_SIZE || index->word_count - WORD_FIRST_SIZE > MAX_RANK - 2 ||
        index->words[WORD_DTYPE] > DTYPE_FLOAT64 || index->words[WORD_DATA_OFFSET] > size)
        return false;
    for (size_t word = WORD_FIRST_SIZE; word < index->word_count; word++)
        if ((int64_t)index->words[word] < 1)
            return false;
    SampleSpec spec = spec_of(index);
    return size_multiply(size_multiply(shape_elements(&spec.shape, 0), dtype_size(spec.dtype)),
                         (int64_t)index->sample_count) <= (int64_t)(size - index->words[WORD_DATA_OFFSET]);
}

static void locate(const Dataset *dataset, Record *record) {
    FileIndex *index = index_locate(dataset, record);
    SampleSpec spec = spec_of(index);
    int64_t size = shape_elements(&spec.shape, 0) * dtype_size(spec.dtype);
    record_add_part(record, index->content, (int64_t)index->words[WORD_DATA_OFFSET] + record->number * size,
                    size);
}

static bool feature(const Dataset *dataset, const Record *record, const char *name, Sample *sample,
                    Scratch *scratch, Error *error) {
    (void)scratch, (void)error;
    SampleSpec spec = spec_of(&dataset->indexes[0]);
    *sample = sample_dense(spec.dtype, &spec.shape, record_part(record, 0).data);
    return strcmp(name, "data") == 0;
}

static const char *const features[] = {"data", NULL};

const Format format_npy = {
    .name = "npy",
    .help = "NumPy arrays. The one feature, data, is a slice along the first axis.",
    .args = index_path_args,
    .params_size = sizeof(PathParams),
    .open = open_files,
    .recognises = recognises,
    .scan = scan,
    .accepts_index = accepts_index,
    .locate = locate,
    .feature = feature,
    .features = features,
};
