#include "infeed/formats/detection/coco_index.h"

#include <stdlib.h>
#include <string.h>

#include "base/json_walk.h"
#include "infeed/dataset/index.h"

#define PARSER_MEMORY (256 * MIB)
#define WORDS_OF(type) ((int64_t)(sizeof(type) / WORD))

enum { VERSION = 1, WORD = sizeof(uint64_t), MAX_KEYPOINT_NUMBERS = 30000 };

// How deep a list such as "images", an entry of it and an entry's values lie.
enum { SECTION = 1, ENTRY, MEMBER };

typedef enum { IMAGES, ANNOTATIONS, CATEGORIES, OTHER } Section;

static const char *const section_names[] = {"images", "annotations", "categories"};

const char *const coco_key_names[] = {"id",   "image_id",     "bbox",      "category_id", "iscrowd",
                                      "area", "segmentation", "keypoints", "caption"};

CocoKey coco_key_of(Bytes name) {
    CocoKey key = 0;
    while (key < COCO_KEY_COUNT && !walk_is(&(WalkItem){.text = name}, coco_key_names[key]))
        key++;
    return key;
}

typedef struct {
    int64_t image; // its id, and later its number
    CocoSpan span;
} Annotation;

typedef enum { MEMBER_ID, MEMBER_NAME, MEMBER_HEIGHT, MEMBER_WIDTH, MEMBER_OTHER } Member;

// The members that are kept for each section. An annotation's id is that of its image.
static const char *const member_names[][MEMBER_OTHER] = {[IMAGES] = {"id", "file_name", "height", "width"},
                                                         [ANNOTATIONS] = {"image_id"},
                                                         [CATEGORIES] = {"id", "name"}};

typedef struct {
    // Each is only a growing list of words: a CocoImage, an Annotation or a CocoCategory for each entry.
    FileIndex entries[OTHER], text;
    size_t counts[OTHER];
    bool is_seen[OTHER];
    CocoHeader header;
    int64_t keypoint_votes;

    Section section;
    Member member;
    CocoKey key;
    struct Entry {
        bool has[MEMBER_OTHER];
        int64_t values[MEMBER_OTHER];
    } entry;
} Scan;

static bool add_words(FileIndex *list, const void *bytes, size_t size, Error *error) {
    for (size_t at = 0; at < size; at += WORD) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + at, min64(WORD, (int64_t)(size - at)));
        if (!index_add_word(list, word, error))
            return false;
    }
    return true;
}

static bool blame_entry(const Scan *scan, Error *error) {
    return FAIL_AT(error, "%s[%zu]", section_names[scan->section], scan->counts[scan->section]);
}

// A majority vote, so that one odd annotation does not make all the others bad.
static void count_keypoints(Scan *scan, int64_t count) {
    if (count % 3 != 0 || count > MAX_KEYPOINT_NUMBERS)
        return;
    if (scan->keypoint_votes == 0)
        scan->header.keypoint_numbers = count;
    scan->keypoint_votes += scan->header.keypoint_numbers == count ? 1 : -1;
}

static bool take_member(Scan *scan, const WalkItem *item, Error *error) {
    if (item->kind == WALK_KEY) {
        const char *const *names = member_names[scan->section];
        for (scan->member = 0; scan->member < MEMBER_OTHER; scan->member++)
            if (names[scan->member] && walk_is(item, names[scan->member]))
                break;
        scan->key = scan->section == ANNOTATIONS ? coco_key_of(item->text) : COCO_KEY_COUNT;
        return true;
    }
    if (item->kind == WALK_NULL || (item->kind == WALK_LIST && item->count == 0))
        return true;
    scan->header.keys |= 1 << scan->key;
    if (scan->key == COCO_KEYPOINTS && item->kind == WALK_LIST)
        count_keypoints(scan, item->count);
    if (scan->member == MEMBER_OTHER)
        return true;
    int64_t *value = &scan->entry.values[scan->member];
    scan->entry.has[scan->member] = true;
    if (scan->member == MEMBER_NAME) {
        *value = (int64_t)scan->text.word_count * WORD;
        scan->entry.has[MEMBER_NAME] = item->text.size > 0 && !memchr(item->text.data, 0, item->text.size);
        return add_words(&scan->text, item->text.data, item->text.size, error) &&
               (item->text.size % WORD != 0 || index_add_word(&scan->text, 0, error));
    }
    bool is_whole = walk_to_int(item, value);
    if (scan->member != MEMBER_ID && (!is_whole || *value < 0))
        *value = -1;
    if (scan->member != MEMBER_ID || is_whole)
        return true;
    error_format(error, ERROR_BAD_SAMPLE, "its %s must be a whole number of at most 64 bits, not \"%.*s\"",
                 member_names[scan->section][MEMBER_ID], (int)min64((int64_t)item->text.size, 64),
                 item->text.data);
    return blame_entry(scan, error);
}

static bool take_entry(Scan *scan, const WalkItem *item, Error *error) {
    if (item->kind != WALK_MAP)
        return FAIL_SAMPLE(error, "\"%s\" must be a list of objects", section_names[scan->section]);
    struct Entry entry = scan->entry;
    scan->entry = (struct Entry){0};
    for (Member needed = MEMBER_ID; needed <= (scan->section == IMAGES ? MEMBER_NAME : MEMBER_ID); needed++)
        if (!entry.has[needed])
            return FAIL_SAMPLE(error, "it has no %s", member_names[scan->section][needed]) ||
                   blame_entry(scan, error);
    FileIndex *list = &scan->entries[scan->section];
    int64_t id = entry.values[MEMBER_ID], name = entry.has[MEMBER_NAME] ? entry.values[MEMBER_NAME] : 0;
    scan->counts[scan->section]++;
    if (scan->section == IMAGES)
        return add_words(list,
                         &(CocoImage){id, name, entry.values[MEMBER_HEIGHT], entry.values[MEMBER_WIDTH]},
                         sizeof(CocoImage), error);
    if (scan->section == CATEGORIES)
        return add_words(list, &(CocoCategory){id, name}, sizeof(CocoCategory), error);
    return add_words(list, &(Annotation){id, {item->start, item->end - item->start}}, sizeof(Annotation),
                     error);
}

static bool take_section(Scan *scan, const WalkItem *item, Error *error) {
    if (item->kind != WALK_KEY)
        return scan->section == OTHER || item->kind == WALK_LIST || item->kind == WALK_NULL ||
               FAIL_SAMPLE(error, "\"%s\" must be a list of objects", section_names[scan->section]);
    for (scan->section = 0; scan->section < OTHER && !walk_is(item, section_names[scan->section]);)
        scan->section++;
    if (scan->section == OTHER)
        return true;
    if (scan->is_seen[scan->section])
        return FAIL_SAMPLE(error, "it has \"%s\" twice", section_names[scan->section]);
    return scan->is_seen[scan->section] = true;
}

static bool visit(void *untyped, const WalkItem *item, Error *error) {
    Scan *scan = untyped;
    if (item->depth == SECTION)
        return take_section(scan, item, error);
    if (item->depth < SECTION)
        return scan->is_seen[IMAGES] ||
               FAIL_SAMPLE(error, "it has no \"images\", so it is not a COCO annotation file%s",
                           item->kind == WALK_LIST ? "; a list like this one may be a model's results" : "");
    return scan->section == OTHER || (item->depth == ENTRY ? take_entry : take_member)(scan, item, error);
}

static bool walk_file(Scanner *scanner, Scan *scan, Error *error) {
    Scratch scratch = {.budget = &(Budget){.limit = PARSER_MEMORY}};
    JsonWalk *walk = json_walk_new(visit, scan, MEMBER, SCANNER_WINDOW, &scratch, error);
    bool ok = walk != NULL;
    for (int64_t at = 0; ok && at < scanner->file->size; at += SCANNER_WINDOW) {
        int64_t size = min64(scanner->file->size - at, SCANNER_WINDOW);
        ok = scanner_digest_at(scanner, at, size, error) &&
             json_walk_feed(walk, (Bytes){scanner_at(scanner, at, size, error), size}, error);
    }
    ok = ok && json_walk_finish(walk, error);
    scratch_destroy(&scratch);
    return ok;
}

static int64_t count_words(const CocoHeader *header) {
    return WORDS_OF(CocoHeader) + header->image_count * WORDS_OF(CocoImage) +
           header->annotation_count * WORDS_OF(CocoSpan) + header->category_count * WORDS_OF(CocoCategory) +
           header->text_words;
}

CocoIndex coco_index_view(const FileIndex *index) {
    CocoIndex view = {(CocoHeader *)index->words};
    view.images = (CocoImage *)(view.header + 1);
    view.annotations = (CocoSpan *)(view.images + view.header->image_count);
    view.categories = (CocoCategory *)(view.annotations + view.header->annotation_count);
    view.text = (char *)(view.categories + view.header->category_count);
    return view;
}

int coco_compare_ids(const void *a, const void *b) {
    int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

// `by_id` is a copy of the images, whose `first_annotation` this uses for their numbers.
static bool group_annotations(const CocoIndex *view, CocoImage *by_id, Annotation *annotations,
                              Error *error) {
    int64_t image_count = view->header->image_count, count = view->header->annotation_count;
    for (int64_t i = 0; i < image_count; i++)
        by_id[i].first_annotation = i;
    qsort(by_id, image_count, sizeof *by_id, coco_compare_ids);
    for (int64_t i = 1; i < image_count; i++)
        if (by_id[i].id == by_id[i - 1].id)
            return FAIL_SAMPLE(error, "two images have the id %" PRId64 ": %s and %s", by_id[i].id,
                               view->text + by_id[i - 1].name, view->text + by_id[i].name);
    for (int64_t i = 0; i < count; i++) {
        const CocoImage *image =
            bsearch(&annotations[i], by_id, image_count, sizeof *by_id, coco_compare_ids);
        if (!image)
            return FAIL_SAMPLE(
                error, "annotations[%" PRId64 "] has the image_id %" PRId64 ", and no image has that id", i,
                annotations[i].image);
        annotations[i].image = image->first_annotation;
        view->images[annotations[i].image].annotation_count++;
    }
    for (int64_t i = 0, end = 0; i < image_count; i++)
        view->images[i].first_annotation = end += view->images[i].annotation_count;
    for (int64_t i = count; i-- > 0;)
        view->annotations[--view->images[annotations[i].image].first_annotation] = annotations[i].span;
    return true;
}

static bool sort_categories(const CocoIndex *view, Error *error) {
    CocoCategory *categories = view->categories;
    qsort(categories, view->header->category_count, sizeof *categories, coco_compare_ids);
    for (int64_t i = 1; i < view->header->category_count; i++)
        if (categories[i].id == categories[i - 1].id)
            return FAIL_SAMPLE(error, "two categories have the id %" PRId64 ": \"%s\" and \"%s\"",
                               categories[i].id, view->text + categories[i - 1].name,
                               view->text + categories[i].name);
    return true;
}

static void copy_words(void *out, const FileIndex *list) {
    if (list->word_count > 0)
        memcpy(out, list->words, list->word_count * WORD);
}

static bool assemble(Scan *scan, FileIndex *index, Error *error) {
    CocoHeader *header = &scan->header;
    if (scan->counts[IMAGES] == 0)
        return FAIL_SAMPLE(error, "its \"images\" is empty");
    header->image_count = (int64_t)scan->counts[IMAGES];
    header->annotation_count = (int64_t)scan->counts[ANNOTATIONS];
    header->category_count = (int64_t)scan->counts[CATEGORIES];
    header->text_words = (int64_t)scan->text.word_count;
    if (!(index->words = calloc(count_words(header), WORD)))
        return FAIL_NO_MEMORY(error);
    index->word_count = count_words(header);
    index->sample_count = header->image_count;
    memcpy(index->words, header, sizeof *header);
    CocoIndex view = coco_index_view(index);
    copy_words(view.images, &scan->entries[IMAGES]);
    copy_words(view.categories, &scan->entries[CATEGORIES]);
    copy_words(view.text, &scan->text);
    return sort_categories(&view, error) &&
           group_annotations(&view, (CocoImage *)scan->entries[IMAGES].words,
                             (Annotation *)scan->entries[ANNOTATIONS].words, error);
}

bool coco_index_scan(Scanner *scanner, FileIndex *index, Error *error) {
    Scan scan = {.header.version = VERSION, .section = OTHER, .member = MEMBER_OTHER, .key = COCO_KEY_COUNT};
    // The text starts with an empty name.
    bool ok = index_add_word(&scan.text, 0, error) && walk_file(scanner, &scan, error) &&
              assemble(&scan, index, error);
    for (Section section = 0; section < OTHER; section++)
        free(scan.entries[section].words);
    free(scan.text.words);
    return ok;
}

static bool is_within(int64_t first, int64_t count, int64_t total) {
    return first >= 0 && first <= total && count >= 0 && count <= total - first;
}

bool coco_index_accepts(const FileIndex *index) {
    const CocoHeader *header = (const CocoHeader *)index->words;
    int64_t words = (int64_t)index->word_count;
    if (words < WORDS_OF(CocoHeader) || header->version != VERSION ||
        !is_within(0, header->image_count, words) || !is_within(0, header->annotation_count, words) ||
        !is_within(0, header->category_count, words) || !is_within(0, header->text_words, words) ||
        header->text_words == 0 || count_words(header) != words ||
        (uint64_t)header->image_count != index->sample_count || header->image_count == 0 ||
        index->damaged_count > 0 || !is_within(0, header->keypoint_numbers, MAX_KEYPOINT_NUMBERS))
        return false;
    CocoIndex view = coco_index_view(index);
    int64_t text_size = header->text_words * WORD;
    bool ok = view.text[text_size - 1] == '\0';
    for (const CocoImage *image = view.images; image < view.images + header->image_count; image++)
        ok &= is_within(image->name, 1, text_size) &&
              is_within(image->first_annotation, image->annotation_count, header->annotation_count);
    for (int64_t i = 0; i < header->annotation_count; i++)
        ok &= is_within(view.annotations[i].offset, view.annotations[i].size, index->content->size);
    for (int64_t i = 0; i < header->category_count; i++)
        ok &= is_within(view.categories[i].name, 1, text_size);
    return ok;
}
