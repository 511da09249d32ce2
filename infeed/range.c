#include "infeed/range.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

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

bool range_resolve(const char *text, uint64_t total, uint64_t *first, uint64_t *count, Error *error) {
    const char *rest = text;
    uint64_t end = total;
    *first = 0;
    if (!read_bound(&rest, ':', total, first) || !read_bound(&rest, '\0', total, &end))
        return REFUSE(error, "range must be like [99%%, 100%%], [0, 5000] or \"-1%%:\", not \"%s\"", text);
    *count = end - *first;
    return end > *first || REFUSE(error, "the range %s holds none of the %" PRIu64 " samples", text, total);
}
