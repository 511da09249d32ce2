#include "daemon/commands/inspect/survey_report.h"

#include <stdio.h>
#include <string.h>

#include "daemon/commands/command.h"
#include "infeed/formats/formats.h"

static Text describe_interval(Interval interval) {
    Text text = {0};
    text_append(&text, interval.low == interval.high ? "%.10g" : "%.10g to %.10g", interval.low,
                interval.high);
    return text;
}

// "0 to 9 times 17 x 3"
static Text describe_entries(const FeatureSurvey *list) {
    double each = (double)max64(shape_elements(&list->shape, 1), 1);
    Text text = describe_interval((Interval){list->length.low / each, list->length.high / each});
    for (int axis = 1; axis < list->shape.rank; axis++)
        text_append(&text, " %s %" PRId64, axis == 1 ? "times" : "x", list->shape.sizes[axis]);
    return text;
}

static void print_strings(const FeatureSurvey *feature) {
    if (feature->dtype == DTYPE_BYTES_LIST)
        printf("a list of %s %s, each of %s bytes", describe_interval(feature->length).chars,
               feature->image_item_count == feature->total || survey_is_video(feature) ? "images"
               : survey_is_text(feature)                                               ? "texts"
                                                                                       : "strings",
               describe_interval(feature->item_length).chars);
    else if (feature->integer_count == feature->count)
        printf("a whole number as text: %s", describe_interval(feature->value).chars);
    else
        printf("%s%s bytes",
               feature->has_members      ? "JSON of "
               : survey_is_text(feature) ? "text of "
                                         : "",
               describe_interval(feature->length).chars);
}

static void print_feature(const FeatureSurvey *feature, const Survey *survey) {
    Text name = {0};
    text_append(&name, feature->array ? "%s[%s]" : "%s%s", feature->array ? feature->name : feature->title,
                feature->array ? feature->array : "");
    printf("  %-26s ", command_plain(name.chars).chars);
    if (feature->count == 0) {
        puts(command_plain(feature->failure ? feature->failure : "cannot be read").chars);
        return;
    }
    if (feature->is_tensor)
        fputs("a serialized tensor, ", stdout);
    if (feature->is_opaque_list)
        printf("a list");
    else if (survey_is_image(feature))
        printf("image (%s), %s wide, %s high", feature->codecs.chars,
               describe_interval(feature->axes[1]).chars, describe_interval(feature->axes[0]).chars);
    else if (feature->array_count > 0)
        printf("%s%s%s", feature->is_tensor ? "" : "array, ", feature->shape_varies ? "the first " : "",
               shape_describe(feature->dtype, &feature->shape).chars);
    else if (feature->total == 0)
        printf("an empty list");
    else if (dtype_is_encoded(feature->dtype))
        print_strings(feature);
    else if (shape_is_list(&feature->shape))
        printf("a list of %s %s", describe_entries(feature).chars, dtype_name(feature->dtype));
    else if (feature->shape.rank == 1 && (feature->length.low != 1 || feature->length.high != 1))
        printf("a list of %s %s", describe_interval(feature->length).chars, dtype_name(feature->dtype));
    else
        printf("%s", feature->shape.rank > 1 ? shape_describe(feature->dtype, &feature->shape).chars
                                             : dtype_name(feature->dtype));
    if (!dtype_is_encoded(feature->dtype) && feature->value.low <= feature->value.high)
        printf(": %s", describe_interval(feature->value).chars);
    if (survey_is_image(feature) && feature->deep_count > 0)
        printf("; %" PRId64 " with %s%s of %s", feature->deep_count,
               feature->unlike_count ? "several kinds of values, such as " : "",
               text_count(feature->stored.channels, "channel").chars, dtype_name(feature->stored.dtype));
    if (survey_is_video(feature))
        printf(", %s wide, %s high", describe_interval(feature->axes[1]).chars,
               describe_interval(feature->axes[0]).chars);
    if (feature->paged_count > 0)
        printf("; %" PRId64 " with several pages, of which at most the first is read", feature->paged_count);
    if (feature->turned_count > 0)
        printf("; %" PRId64 " turned by EXIF orientation", feature->turned_count);
    if (survey_is_image(feature) && feature->image_count < feature->count)
        printf("; %" PRId64 " cannot be read", feature->count - feature->image_count);
    if (feature->count < survey->sample_count - survey->bad_count)
        printf("; only in %s", text_count(feature->count, "sample").chars);
    putchar('\n');
}

void survey_report_print(const Source *source, const Source *surveyed, const Survey *survey) {
    printf("%s: %s in %s, %s\n", source->format, text_count(source->sample_count, "sample").chars,
           text_count(source->file_count, "file").chars, text_size(source->file_bytes).chars);
    if (source->classes.count == 1 && strcmp(source->format, format_image_folder.name) == 0)
        puts("no classes, as the images are not in several folders");
    else if (source->classes.count > 0)
        printf("%s: %s\n", text_count(source->classes.count, "class").chars,
               command_list_classes(source->classes).chars);
    printf("features, from %s", text_count(survey->sample_count, "sample").chars);
    if (surveyed != source)
        printf(" in %zu of the files", surveyed->file_count);
    puts(":");
    for (int i = 0; i < survey->feature_count; i++)
        print_feature(&survey->features[i], survey);
    if (survey->unexamined.count > 0)
        printf("  and %zu more, which were not examined\n", survey->unexamined.count);
    if (survey->bad_count > 0)
        printf("%" PRId64 " of them are bad, such as %s\n", survey->bad_count,
               command_plain(survey->first_bad.message).chars);
    putchar('\n');
}
