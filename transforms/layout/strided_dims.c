#include "transforms/layout/strided_dims.h"

#include <string.h>

int64_t dims_product(const StridedDim *dims, int count) {
    int64_t product = 1;
    for (int i = 0; i < count; i++)
        product = size_multiply(product, dims[i].size);
    return product;
}

int dims_simplify(StridedDim *dims, int count) {
    int kept = 0;
    for (int i = 0; i < count; i++) {
        StridedDim dim = dims[i];
        Counters span = counters_scale(dim.stride, dim.size);
        if (dim.size == 1)
            continue;
        if (kept > 0 && memcmp(&dims[kept - 1].stride, &span, sizeof span) == 0)
            dim.size *= dims[--kept].size;
        dims[kept++] = dim;
    }
    return kept;
}

void odometer_start(Odometer *odometer, const StridedDim *dims, int count, Counters origin,
                    int64_t position) {
    odometer->dims = dims;
    odometer->count = count;
    odometer->at = origin;
    for (int i = count - 1; i >= 0; i--) {
        odometer->values[i] = position % dims[i].size;
        odometer->at = counters_add(odometer->at, dims[i].stride, odometer->values[i]);
        position /= dims[i].size;
    }
}

void odometer_advance(Odometer *odometer) {
    for (int i = odometer->count - 1; i >= 0; i--) {
        const StridedDim *dim = &odometer->dims[i];
        bool carries = ++odometer->values[i] == dim->size;
        odometer->at = counters_add(odometer->at, dim->stride, carries ? 1 - dim->size : 1);
        if (!carries)
            return;
        odometer->values[i] = 0;
    }
}
