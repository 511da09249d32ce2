#include "infeed/dataset/range.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "infeed/dataset/file_source.h"

typedef struct {
    Source source;
    Source *whole;
    const char *text; // NULL for the dataset's selection
    Span resolved;
    const Span *spans;
    const uint64_t *starts;
    size_t span_count;
} Range;

// Reads up to `stop`. Leaves `bound` alone if there is nothing before that.
static bool read_bound(const char **text, char stop, uint64_t total, uint64_t *bound) {
    char *end;
    double number = strtod(*text, &end);
    bool is_given = end != *text, is_share = is_given && *end == '%';
    end += is_share + strspn(end + is_share, " ");
    // 1.0 could mean one sample or all of them.
    if (*end != stop ||
        (is_share ? !(fabs(number) <= 100)
                  : number != floor(number) || (fabs(number) == 1 && memchr(*text, '.', end - *text))))
        return false;
    *text = end + 1;
    // Shares become positive first, so that -1% and 99% are the same sample.
    if (is_share)
        number = floor((number < 0 ? number + 100 : number) * (double)total / 100 + 0.5);
    if (is_given)
        *bound = (uint64_t)fmin(fmax(number < 0 ? number + (double)total : number, 0), (double)total);
    return true;
}

bool range_resolve(const char *text, uint64_t total, Span *span, Error *error) {
    const char *rest = text;
    uint64_t first = 0, end = total;
    if (!read_bound(&rest, ':', total, &first) || !read_bound(&rest, '\0', total, &end))
        return REFUSE(error, "range must be like [99%%, 100%%], [0, 5000] or \"-1%%:\", not \"%s\"", text);
    *span = (Span){first, end - first};
    return end > first || REFUSE(error, "the range %s holds none of the %" PRIu64 " samples", text, total);
}

void selection_add(Selection *selection, Span span, Arena *arena) {
    size_t count = selection->count;
    uint64_t start = count ? selection->starts[count - 1] + selection->spans[count - 1].count : 0;
    *ARENA_PUSH(arena, selection->starts, count) = start;
    *ARENA_PUSH(arena, selection->spans, selection->count) = span;
}

static Source *whole_of(const Source *source) {
    return ((const Range *)source)->whole;
}

static uint64_t fingerprint_of(const Span *spans, size_t count, uint64_t total, uint64_t fingerprint) {
    if (count == 1 && spans->count == total)
        return fingerprint;
    for (const Span *span = spans; span < spans + count; span++)
        fingerprint = mix64(mix64(fingerprint + span->first) + span->count);
    return fingerprint;
}

static void describe_former(Range *range, const Selection *selection) {
    Source *source = &range->source, *whole = range->whole;
    Span span;
    if (selection) {
        source->former.advice = selection->former_advice;
        source->former.sample_count = selection->former.count;
        source->former.fingerprint =
            fingerprint_of(&selection->former, 1, whole->sample_count, whole->fingerprint);
    } else if (range->text && whole->former.advice &&
               range_resolve(range->text, whole->former.sample_count, &span, &(Error){0})) {
        source->former.sample_count = span.count;
        source->former.fingerprint =
            fingerprint_of(&span, 1, whole->former.sample_count, whole->former.fingerprint);
    } else {
        source->former.advice = NULL;
    }
}

static bool open_whole(Source *source, Paths wanted, Error *error) {
    Range *range = (Range *)source;
    Source *whole = range->whole;
    if (!source_open(whole, wanted, error) ||
        (range->text && !range_resolve(range->text, whole->sample_count, &range->resolved, error)))
        return false;
    const Selection *selection = range->text ? NULL : file_source_dataset(whole)->selection;
    range->spans = selection ? selection->spans : &range->resolved;
    static const uint64_t only_start = 0;
    range->starts = selection ? selection->starts : &only_start;
    range->span_count = selection ? selection->count : 1;
    const SourceKind *kind = source->kind;
    *source = *whole;
    source->kind = kind;
    source->fingerprint =
        fingerprint_of(range->spans, range->span_count, whole->sample_count, whole->fingerprint);
    source->sample_count = 0;
    source->first_damaged = SOURCE_NO_SAMPLE;
    for (const Span *span = range->spans; span < range->spans + range->span_count; span++) {
        if (whole->first_damaged >= span->first && whole->first_damaged < span->first + span->count)
            source->first_damaged = source->sample_count + whole->first_damaged - span->first;
        source->sample_count += span->count;
    }
    describe_former(range, selection);
    return true;
}

static void close_whole(Source *source) {
    source_close(whole_of(source));
}

static uint64_t hash_settings(const Source *source, uint64_t hash) {
    return source_hash_settings(whole_of(source), hash);
}

static uint64_t identity(const Source *source) {
    return source_identity(whole_of(source));
}

// From the sample `id` to the end of its span, in the whole's ids.
static Span rest_of_span(const Source *source, uint64_t id) {
    const Range *range = (const Range *)source;
    size_t low = 0;
    for (size_t high = range->span_count; high - low > 1;) {
        size_t middle = (low + high) / 2;
        *(range->starts[middle] <= id ? &low : &high) = middle;
    }
    id -= range->starts[low];
    return (Span){range->spans[low].first + id, range->spans[low].count - id};
}

static void expect(const Source *source, uint64_t first, uint64_t count) {
    for (uint64_t end = min64((int64_t)(first + count), (int64_t)source->sample_count); first < end;) {
        Span rest = rest_of_span(source, first);
        source_expect(whole_of(source), rest.first, min64((int64_t)rest.count, (int64_t)(end - first)));
        first += rest.count;
    }
}

static void locate(const Source *source, uint64_t id, Record *record) {
    source_locate(whole_of(source), rest_of_span(source, id).first, record);
}

static bool unpack(const Source *source, Record *record, Scratch *scratch, Error *error) {
    return source_unpack(whole_of(source), record, scratch, error);
}

static bool feature(const Source *source, const Record *record, const char *name, Sample *sample,
                    Scratch *scratch, Error *error) {
    return source_try_feature(whole_of(source), record, name, sample, scratch, error);
}

static bool feature_name(const Source *source, const Record *record, int index, Text *name) {
    return source_feature_name(whole_of(source), record, index, name);
}

static const Source *view_whole(const Source *source, Paths wanted, Arena *arena) {
    return source_whole(whole_of(source), wanted, arena);
}

static const SourceKind range_kind = {
    .open = open_whole,
    .close = close_whole,
    .hash_settings = hash_settings,
    .identity = identity,
    .expect = expect,
    .locate = locate,
    .unpack = unpack,
    .feature = feature,
    .feature_name = feature_name,
    .whole = view_whole,
};

Source *range_new(Source *whole, const char *text, Arena *arena) {
    Range *range = ARENA_NEW(arena, Range);
    *range = (Range){.source.kind = &range_kind, .whole = whole, .text = text};
    return &range->source;
}

Source *range_new_selected(Source *whole, Arena *arena) {
    return range_new(whole, NULL, arena);
}
