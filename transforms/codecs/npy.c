#include "transforms/codecs/npy.h"

#include <stdlib.h>
#include <string.h>

#define LARGEST_EXTENT ((int64_t)1 << 56)

// What follows `'key':` in the header's Python dictionary.
static const char *value_of(const char *text, const char *key) {
    const char *found = strstr(text, key);
    return found ? found + strlen(key) + strspn(found + strlen(key), ": ") : "";
}

static bool read_dtype(const char *descr, DType *dtype, Error *error) {
    static const char *const codes[] = {"b1'", "u1'", "i1'", "u2'", "i2'", "i4'",
                                        "i8'", "f2'", "V2'", "f4'", "f8'"};
    if (descr[0] != '\'' || !descr[1])
        return FAIL_SAMPLE(error, "the array's type is not a plain number");
    for (*dtype = 0; *dtype < COUNT_OF(codes); ++*dtype) {
        // NumPy saves ml_dtypes' bfloat16 as two opaque bytes.
        if (text_starts_with(descr + 2, codes[*dtype]))
            return descr[1] != '>' || dtype_size(*dtype) == 1 ||
                   FAIL_SAMPLE(error, "the array is big-endian; save it with astype(\"<%.2s\")", descr + 2);
    }
    return FAIL_SAMPLE(error,
                       "the array's type, %.*s, is not supported; save it with astype(\"int64\") or "
                       "astype(\"float32\"), for example",
                       (int)min64((int64_t)strcspn(descr + 1, "'"), 16), descr + 1);
}

static bool read_shape(const char *tuple, Shape *shape, Error *error) {
    int64_t sizes[MAX_RANK];
    int rank = 0;
    if (*tuple++ != '(')
        return FAIL_SAMPLE(error, "the .npy header has no shape");
    for (char *end; *(tuple += strspn(tuple, ", L")) != ')'; tuple = end) {
        if (rank == MAX_RANK - 1)
            return FAIL_SAMPLE(error, "the array has more than %d axes", MAX_RANK - 1);
        sizes[rank] = strtoll(tuple, &end, 10);
        if (end == tuple || sizes[rank++] < 0)
            return FAIL_SAMPLE(error, "the .npy header's shape is damaged");
    }
    // An empty axis would hide the others from every later check of the array's size.
    int64_t extent = 1;
    for (int axis = 0; axis < rank; axis++)
        extent = size_multiply(extent, max64(sizes[axis], 1));
    *shape = shape_of_sample(rank, sizes);
    return extent <= LARGEST_EXTENT || FAIL_SAMPLE(error, "the .npy header's shape is too large");
}

bool npy_read_header(NpyHeader *header, Bytes start, int64_t file_size, Error *error) {
    enum { VERSION_AT = 6, LENGTH_AT = 8, SHORTEST = 12 };
    if (start.size < SHORTEST || memcmp(start.data, NPY_MAGIC, VERSION_AT) != 0)
        return FAIL_SAMPLE(error, file_size ? "not a .npy file" : "the file is empty");
    bool is_version_1 = start.data[VERSION_AT] == 1;
    int64_t text_at = LENGTH_AT + (is_version_1 ? 2 : 4),
            length = load_le32(start.data + LENGTH_AT) & (is_version_1 ? UINT16_MAX : UINT32_MAX);
    header->data_offset = text_at + length;
    if (header->data_offset > min64((int64_t)start.size, NPY_LONGEST_HEADER))
        return FAIL_SAMPLE(error, "the .npy header is cut off, or longer than %d bytes", NPY_LONGEST_HEADER);
    char text[NPY_LONGEST_HEADER];
    memcpy(text, start.data + text_at, length);
    text[length] = '\0';
    header->is_fortran_order = text_starts_with(value_of(text, "'fortran_order'"), "True");
    if (!read_dtype(value_of(text, "'descr'"), &header->dtype, error) ||
        !read_shape(value_of(text, "'shape'"), &header->shape, error))
        return false;
    int64_t needed = size_multiply(shape_elements(&header->shape, 0), dtype_size(header->dtype));
    return needed <= file_size - header->data_offset ||
           FAIL_SAMPLE(error, "the .npy file is cut off: %s takes %s, and it has %s",
                       shape_describe(header->dtype, &header->shape).chars, text_size(needed).chars,
                       text_size(file_size - header->data_offset).chars);
}
