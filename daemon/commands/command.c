#include "daemon/commands/command.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "base/log.h"
#include "daemon/commands/object_watch.h"
#include "infeed/pipeline/classes.h"
#include "transforms/kernels/cast.h"

Config *command_load(const ConfigSource *source, int *status) {
    // Every worker has a ring and every client two sockets, and nothing here uses select().
    struct rlimit descriptors;
    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){descriptors.rlim_max, descriptors.rlim_max});
    ConfigSource first = *source;
    first.configures_process = true;
    Config *config = config_load(&first);
    image_choose_jpeg_decoder(config->jpeg_decoder);
    if (!kernels_select(config->cpu))
        problems_add(&config->problems, (ConfigLocation){.file = "cpu"}, "this CPU does not have %s",
                     cpu_level_names[config->cpu]);
    for (size_t i = 0; i < config->problems.count; i++)
        fprintf(stderr, "%s\n", config->problems.items[i].text);
    for (size_t i = 0; i < config->waiting_count; i++)
        log_warning("pipeline %s is waiting for its data: %s", config->waiting[i].name,
                    config->waiting[i].reason.message);
    if (config->problems.count == 0)
        return config;
    *status = config->problems.may_pass ? EXIT_FAILURE : EXIT_USAGE;
    config_release(config);
    return NULL;
}

int command_fail(const Error *error) {
    log_error("%s", error->message);
    return error->kind == ERROR_INVALID ? EXIT_USAGE : EXIT_FAILURE;
}

PlanRequest command_request(const Invocation *invocation, const Pipeline *pipeline) {
    static const uint32_t first = 0;
    PlanRequest request = plan_default_request(pipeline);
    request.block_count = max64(invocation->shards, 1);
    request.blocks = &first;
    request.wanted_count = 1;
    return request;
}

static bool reads_label(const Field *field) {
    return strcmp(field_root(field)->source.name.text, "label") == 0;
}

const Field *command_class_field(const Fields *fields) {
    const Field *found = NULL;
    int count = 0;
    for (EACH_FIELD(field, fields)) {
        if (!field->output || field->holds_objects || dtype_is_float(field->sample.dtype) ||
            shape_elements(&field->sample.shape, 0) != 1)
            continue;
        if (strcmp(field->name, "label") == 0 || reads_label(field))
            return field;
        found = field;
        count++;
    }
    // Beside objects, a lone integer is their count or the image's id.
    return count == 1 && !fields_hold_objects(fields) ? found : NULL;
}

SampleClass command_sample_class(const Row *row) {
    const Field *field = command_class_field(row->fields);
    SampleClass class = {.is_known = field != NULL};
    if (!field)
        return class;
    class.number = cast_to_int64(row->out[field - row->fields->at], field->sample.dtype);
    Paths named = classes_of_field(field);
    if (named.count > 0) {
        class.name = (uint64_t) class.number < named.count ? named.at[class.number] : NULL;
        return class;
    }
    // The names are those of the stored labels, so they do not fit one that a transform has changed.
    Sample stored;
    Error error;
    if (reads_label(field) && (uint64_t) class.number < row->source->classes.count &&
        source_try_feature(row->source, row->record, "label", &stored, row->scratch, &error) &&
        stored.dtype == DTYPE_INT64 && shape_elements(&stored.shape, 0) == 1 &&
        memcmp(stored.data, &class.number, sizeof class.number) == 0)
        class.name = row->source->classes.at[class.number];
    return class;
}

Text command_plain(const char *name) {
    Text text;
    text_escape(text.chars, sizeof text.chars, name);
    return text;
}

Text command_list_classes(Paths classes) {
    enum { MAX_SHOWN = 8 };
    Text names = {0};
    for (size_t i = 0; i < classes.count && i <= MAX_SHOWN; i++)
        text_list(&names, i < MAX_SHOWN ? classes.at[i] : "...");
    return command_plain(names.chars);
}
