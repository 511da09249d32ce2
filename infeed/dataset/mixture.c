#include "infeed/dataset/mixture.h"

int mixture_count(const Source *source) {
    return source->mixture ? source->mixture->count : 1;
}

const Source *mixture_source(const Source *source, int number) {
    return source->mixture ? &source->mixture->members[number].source : source;
}

int mixture_number_of(const Source *source, uint64_t id) {
    int number = mixture_count(source) - 1;
    while (number > 0 && source->mixture->members[number].first_id > id)
        number--;
    return number;
}
