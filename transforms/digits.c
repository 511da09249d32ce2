#include "transforms/digits.h"

#include <string.h>

int64_t digits_product(const Digit *digits, int count) {
    int64_t product = 1;
    for (int i = 0; i < count; i++)
        product = size_multiply(product, digits[i].size);
    return product;
}

int digits_simplify(Digit *digits, int count) {
    int kept = 0;
    for (int i = 0; i < count; i++) {
        Digit digit = digits[i];
        Counters span = counters_scale(digit.stride, digit.size);
        if (digit.size == 1)
            continue;
        if (kept > 0 && memcmp(&digits[kept - 1].stride, &span, sizeof span) == 0)
            digit.size *= digits[--kept].size;
        digits[kept++] = digit;
    }
    return kept;
}

void odometer_start(Odometer *odometer, const Digit *digits, int count, Counters origin, int64_t position) {
    odometer->digits = digits;
    odometer->count = count;
    odometer->at = origin;
    for (int i = count - 1; i >= 0; i--) {
        odometer->values[i] = position % digits[i].size;
        odometer->at = counters_add(odometer->at, digits[i].stride, odometer->values[i]);
        position /= digits[i].size;
    }
}

void odometer_advance(Odometer *odometer) {
    for (int i = odometer->count - 1; i >= 0; i--) {
        const Digit *digit = &odometer->digits[i];
        bool carries = ++odometer->values[i] == digit->size;
        odometer->at = counters_add(odometer->at, digit->stride, carries ? 1 - digit->size : 1);
        if (!carries)
            return;
        odometer->values[i] = 0;
    }
}
