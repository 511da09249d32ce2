#include "infeed/pairing.h"

#include <string.h>

static Field *find(Field *fields, int count, const char *name, Place place, Problems *problems) {
    Field *field = field_find(fields, count, name);
    if (!field)
        problems_add(problems, place, "there is no field \"%s\"", name);
    return field;
}

void pairing_find_guides(Field *fields, int count, Problems *problems) {
    for (Field *field = fields; field < fields + count; field++) {
        for (int i = 0; i < field->chain.sample_count; i++) {
            const Transform *transform = &field->chain.items[i];
            const char *name =
                transform->op->guide_name ? transform->op->guide_name(transform->params) : NULL;
            Field *guide = name ? find(fields, count, name, transform->place, problems) : NULL;
            if (!guide)
                continue;
            const char *its_own = NULL;
            int step = chain_find(&guide->chain, transform->random_key);
            if (step >= 0)
                its_own = transform->op->guide_name(guide->chain.items[step].params);
            if (!its_own || strcmp(its_own, name) != 0 || (field->guide && field->guide != guide))
                problems_add(problems, transform->place,
                             "the field \"%s\" needs the same %s, or it would not stay aligned", name,
                             transform->op->name);
            field->guide = guide;
            guide->is_guide = true;
        }
    }
}

// A resize of the whole sample at the very end keeps it aligned, whatever its size.
static int list_geometry(const Field *field, const Transform **steps) {
    int count = 0;
    for (int i = 0; i < field->chain.sample_count; i++)
        if (field->chain.items[i].op->is_geometric)
            steps[count++] = &field->chain.items[i];
    while (count > 0 && steps[count - 1]->op->only_scales)
        count--;
    for (int i = field->chain.sample_count; i < field->chain.count; i++)
        if (field->chain.items[i].mirrors)
            steps[count++] = &field->chain.items[i];
    return count;
}

static void compare_geometry(const Field *image, const Field *mask, Problems *problems) {
    const Transform *ours[CHAIN_MAX_TRANSFORMS], *theirs[CHAIN_MAX_TRANSFORMS];
    int our_count = list_geometry(mask, ours), their_count = list_geometry(image, theirs);
    for (int i = 0; i < our_count || i < their_count; i++) {
        const Transform *a = i < our_count ? ours[i] : NULL, *b = i < their_count ? theirs[i] : NULL,
                        *shown = a ? a : b;
        assert(shown);
        if (a && b && a->op == b->op &&
            args_hash_geometry(a->op->args, a->params) == args_hash_geometry(b->op->args, b->params))
            continue;
        problems_add(problems, shown->place,
                     "the mask \"%s\" would not stay aligned with \"%s\": geometric step %d is %s in one and "
                     "%s%s in the other; "
                     "give both the same, or say `mask_of: none`",
                     mask->name, image->name, i + 1, shown->op->name, a && b ? b->op->name : "missing",
                     a && b && a->op == b->op ? " with other arguments" : "");
        return;
    }
}

// A volume's decoder does not tell a mask from an image, but the first sample shows them to be of one size.
static bool is_twin(const Field *earlier, const Field *field) {
    const Shape *a = &earlier->chain.items[0].learned.shape, *b = &field->chain.items[0].learned.shape;
    int rank = op_spatial_rank(a);
    return earlier < field && a->rank >= 2 && b->rank >= 2 && rank == op_spatial_rank(b) &&
           memcmp(a->sizes, b->sizes, rank * sizeof(int64_t)) == 0 && strcmp(earlier->from, field->from) != 0;
}

void pairing_check(Field *fields, int count, Problems *problems) {
    for (Field *mask = fields; mask < fields + count; mask++) {
        if (mask->sample.shape.rank < 2 || (mask->mask_of && strcmp(mask->mask_of, "none") == 0))
            continue;
        if (mask->mask_of)
            mask->image = find(fields, count, mask->mask_of, mask->place, problems);
        for (Field *image = fields; image < fields + count && !mask->mask_of && !mask->image; image++)
            if (!image->sample.is_mask && image->sample.shape.rank >= 2 && image->chain.sample_count > 0 &&
                (mask->sample.is_mask || is_twin(image, mask)))
                mask->image = image;
        if (mask->image == mask)
            problems_add(problems, mask->place, "\"%s\" cannot be its own mask", mask->name);
        else if (mask->image)
            compare_geometry(mask->image, mask, problems);
    }
}
