#include "transforms/ops/sample/class_index.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "transforms/kernels/cast.h"

enum { MAX_CLASSES = 1000000, MAX_NAME_BYTES = 1000 };

static const Arg args[] = {
    ARG(ClassIndex, classes, ARG_VALUE,
        "the names in order: a list, or a text file with one on each line; by default the dataset's sorted "
        "distinct values",
        .bare = true, .optional = true),
    ARG(ClassIndex, separator, ARG_TEXT,
        "what stands between several names in one text; the result is then a list", .optional = true),
    {0},
};

// The name's own slot, or the free one that it would get.
static uint32_t *find_slot(const ClassIndex *index, Bytes name) {
    for (size_t at = XXH64(name.data, name.size, 0);; at++) {
        uint32_t *slot = &index->slots[at & (index->slot_count - 1)];
        const char *own = *slot ? index->names[*slot - 1] : NULL;
        if (!own || (strlen(own) == name.size && memcmp(own, name.data, name.size) == 0))
            return slot;
    }
}

static void fill_slots(ClassIndex *index, size_t slot_count) {
    index->slot_count = slot_count;
    index->slots = arena_alloc(&index->arena, slot_count, sizeof *index->slots);
    for (size_t i = 0; i < index->count; i++)
        *find_slot(index, text_bytes(index->names[i])) = i + 1;
}

int64_t class_index_find(const ClassIndex *index, Bytes name) {
    return index->count ? (int64_t)*find_slot(index, name) - 1 : -1;
}

bool class_index_add(ClassIndex *index, Bytes name, Error *error) {
    if (name.size > MAX_NAME_BYTES || memchr(name.data, '\0', name.size))
        return FAIL_SAMPLE(error, "a class's name must be a text of at most %d bytes", MAX_NAME_BYTES);
    if (index->count == MAX_CLASSES)
        return REFUSE(error, "there may be at most %d classes", MAX_CLASSES);
    if (2 * index->count >= index->slot_count)
        fill_slots(index, index->slot_count ? 2 * index->slot_count : 64);
    *ARENA_PUSH(&index->arena, index->names, index->count) =
        arena_strndup(&index->arena, (const char *)name.data, name.size);
    *find_slot(index, name) = index->count;
    return true;
}

// pandas writes 2 as 2.0 in a column with gaps, and that split must number its classes as the others do.
static bool to_whole(const char *name, int64_t *number) {
    Bytes text = text_bytes(name);
    text.size -= text.size > 2 && strcmp(name + text.size - 2, ".0") == 0 ? 2 : 0;
    return text_to_int(text, number);
}

static int compare_names(const void *a, const void *b, void *are_numbers) {
    const char *left = *(const char *const *)a, *right = *(const char *const *)b;
    int64_t x = 0, y = 0;
    if (*(const bool *)are_numbers && to_whole(left, &x) && to_whole(right, &y) && x != y)
        return x < y ? -1 : 1;
    return strcmp(left, right);
}

void class_index_sort(ClassIndex *index) {
    bool are_numbers = true;
    for (size_t i = 0; i < index->count && are_numbers; i++)
        are_numbers = to_whole(index->names[i], &(int64_t){0});
    if (index->count == 0)
        return;
    qsort_r(index->names, index->count, sizeof *index->names, compare_names, &are_numbers);
    fill_slots(index, index->slot_count);
}

static Bytes trim(Bytes text) {
    while (text.size > 0 && isspace(text.data[0]))
        text = (Bytes){text.data + 1, text.size - 1};
    while (text.size > 0 && isspace(text.data[text.size - 1]))
        text.size--;
    return text;
}

// Goes through the names in a sample: its texts, their parts, or its integers written out.
typedef struct {
    const ClassIndex *index;
    const Sample *sample;
    int64_t next, count;
    Bytes rest;
    char digits[24];
} Names;

static bool names_start(Names *names, const ClassIndex *index, Sample *sample, SampleContext *context,
                        Error *error) {
    *names = (Names){index, sample, 0, sample->dtype == DTYPE_BYTES ? 1 : shape_elements(&sample->shape, 0)};
    if (!index->separator && !shape_is_list(&sample->shape) && names->count != 1)
        return FAIL_SAMPLE(error, "class_index got %" PRId64 " values; for several, give it a `separator`",
                           names->count);
    return sample->dtype == DTYPE_BYTES || sample_realize(sample, context, error);
}

static Bytes next_item(Names *names) {
    const Sample *sample = names->sample;
    int64_t at = names->next++;
    if (dtype_is_encoded(sample->dtype))
        return sample->dtype == DTYPE_BYTES ? sample_bytes(sample) : sample_items(sample)[at];
    int64_t number = cast_to_int64(sample->data + at * dtype_size(sample->dtype), sample->dtype);
    snprintf(names->digits, sizeof names->digits, "%" PRId64, number);
    return text_bytes(names->digits);
}

// With a separator, an empty part is no name.
static bool names_next(Names *names, Bytes *name) {
    const char *separator = names->index->separator;
    while (names->rest.size > 0 || names->next < names->count) {
        Bytes rest = names->rest.size > 0 ? names->rest : next_item(names);
        const uint8_t *end =
            separator && rest.size ? memmem(rest.data, rest.size, separator, strlen(separator)) : NULL;
        size_t size = end ? (size_t)(end - rest.data) : rest.size;
        names->rest =
            end ? (Bytes){end + strlen(separator), rest.size - size - strlen(separator)} : (Bytes){0};
        *name = trim((Bytes){rest.data, size});
        if (name->size > 0 || !separator)
            return true;
    }
    return false;
}

static bool refuse_empty(Error *error) {
    return FAIL_SAMPLE(error, "class_index got an empty name");
}

bool class_index_collect(ClassIndex *index, Sample *sample, SampleContext *context, Error *error) {
    Names names;
    if (!names_start(&names, index, sample, context, error))
        return false;
    for (Bytes name; names_next(&names, &name);) {
        if (name.size == 0)
            return refuse_empty(error);
        if (class_index_find(index, name) < 0 && !class_index_add(index, name, error))
            return false;
    }
    return true;
}

static bool prepare(void *untyped, uint64_t *content_hash, Error *error) {
    (void)content_hash;
    const Value *classes = ((const ClassIndex *)untyped)->classes;
    bool is_valid = !classes || (classes->kind != VALUE_MAP && value_length(classes) > 0);
    for (size_t i = 0; is_valid && i < value_length(classes); i++)
        is_valid = value_at(classes, i)->kind == VALUE_SCALAR && value_at(classes, i)->text[0];
    return is_valid || REFUSE(error, "classes must be a list of names, or the path of a file of them; put a "
                                     "name such as null in quotes");
}

static void destroy(void *index) {
    arena_destroy(&((ClassIndex *)index)->arena);
}

static bool infer(const void *untyped, SampleSpec *spec, Error *error) {
    const ClassIndex *index = untyped;
    if (dtype_is_float(spec->dtype) || spec->shape.rank > 1)
        return REFUSE(error, "this takes a text or an integer, or a list of them");
    if (index->separator && spec->objects)
        return REFUSE(error, "each object has one class, so this takes no separator here");
    bool is_list = index->separator || shape_is_list(&spec->shape);
    *spec = (SampleSpec){DTYPE_INT64, is_list ? shape_of_list(SIZE_VARIES, 0, NULL) : (Shape){0},
                         .objects = spec->objects};
    return true;
}

static bool refuse_name(const ClassIndex *index, Bytes name, Error *error) {
    enum { MAX_COMPARED = 1000 };
    Text text = {0};
    text_append(&text, "%.*s", (int)min64((int64_t)name.size, 100), name.data);
    return FAIL_SAMPLE(
        error, "\"%s\" is not among the classes of class_index; %s", text.chars,
        text_suggest(text.chars, index->names, min64((int64_t)index->count, MAX_COMPARED)).chars);
}

static bool apply(const void *untyped, Sample *sample, SampleContext *context, Error *error) {
    const ClassIndex *index = untyped;
    Names names;
    Bytes name;
    if (!names_start(&names, index, sample, context, error))
        return false;
    int64_t count = 0;
    for (Names counted = names; names_next(&counted, &name);)
        count++;
    int64_t *numbers = scratch_alloc(context->scratch, count * (int64_t)sizeof *numbers, error);
    if (!numbers)
        return false;
    for (int64_t *number = numbers; names_next(&names, &name); number++) {
        if (name.size == 0)
            return refuse_empty(error);
        if ((*number = class_index_find(index, name)) < 0)
            return refuse_name(index, name, error);
    }
    Shape shape =
        index->separator || shape_is_list(&sample->shape) ? shape_of_list(count, 0, NULL) : (Shape){0};
    *sample = sample_dense(DTYPE_INT64, &shape, numbers);
    if (!context->trace->objects)
        *context->trace = trace_start(sample);
    return true;
}

static bool takes_list(const void *index) {
    return ((const ClassIndex *)index)->separator != NULL;
}

const Op op_class_index = {
    .name = "class_index",
    .help = "Turns a class's name into its number, as an int64, and a list of names into a list of numbers.",
    .args = args,
    .params_size = sizeof(ClassIndex),
    .prepare = prepare,
    .destroy = destroy,
    .infer = infer,
    .apply = apply,
    .takes_anything = true,
    .takes_list = takes_list,
};
