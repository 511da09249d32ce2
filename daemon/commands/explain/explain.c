// `infeedd explain`: what one row of a batch was made from, and how. This file finds the row.
#include "daemon/commands/explain/explain.h"

#include <stdlib.h>

#include "base/progress.h"
#include "infeed/order/mixture.h"

typedef struct {
    uint64_t step;
    int64_t row;
} BatchRow;

static bool check_flags(const ExplainFlags *flags, Error *error) {
    bool by_row = flags->step.is_given || flags->row.is_given;
    if (flags->id.is_given == by_row || flags->step.is_given != flags->row.is_given)
        return REFUSE(error, "explain needs either --id N, or --step S and --row R");
    return !by_row || !(flags->epoch.is_given || flags->repeat.is_given) ||
           REFUSE(error, "--epoch and --repeat go with --id; a step and a row already decide them");
}

static PlanRequest choose_request(const Invocation *invocation, const Pipeline *pipeline) {
    const ExplainFlags *flags = &invocation->explain;
    PlanRequest request = plan_default_request(pipeline);
    request.block_count = max64(invocation->shards, 1);
    if (flags->seed.is_given)
        request.seed = flags->seed.value;
    if (flags->batch_size.is_given)
        request.batch_size = (int64_t)flags->batch_size.value;
    bool is_in_a_source = pipeline->source->mixture && flags->id.is_given; // whose epochs are its own
    bool is_past_the_end = request.epochs > 0 && flags->epoch.value >= request.epochs; // as a client may ask
    if (flags->epochs.is_given)
        request.epochs = flags->epochs.value;
    else if (is_in_a_source || is_past_the_end)
        request.epochs = 0;
    return request;
}

// Orders have no inverse, so this goes through the epoch. Small partitions begin theirs early.
static bool find_position(const Order *order, SampleKey wanted, uint64_t *position, Error *error) {
    enum { POSITIONS_PER_STRETCH = 1024 };
    uint64_t shortest = order->sample_count - order->sample_count % max64(order->partitions.count, 1),
             first = wanted.epoch * shortest * order->repeats,
             end = (wanted.epoch + 1) * order_epoch_size(order);
    ProgressBar bar;
    progress_begin(&bar, "looking through the epoch", end - first);
    for (*position = first; *position < end; ++*position) {
        SampleKey key = order_at(order, *position);
        if (key.id == wanted.id && key.epoch == wanted.epoch && key.repeat == wanted.repeat)
            break;
        if ((*position + 1 - first) % POSITIONS_PER_STRETCH == 0)
            progress_add(&bar, POSITIONS_PER_STRETCH);
    }
    progress_end(&bar);
    return *position < end ||
           REFUSE(error, "epoch %" PRIu64 " does not have id %" PRIu64, wanted.epoch, wanted.id);
}

static BatchRow row_of(const Plan *plan, uint64_t position) {
    BatchRow place = {position / plan->batch_size};
    while (plan_position(plan, place.step, place.row) != position)
        place.row++;
    return place;
}

static bool refuse_epoch(uint64_t epoch, Error *error) {
    return REFUSE(error, "the stream ends before epoch %" PRIu64 "; they count from 0", epoch);
}

// The epoch is that of the sample's own source.
static bool find_in_mixture(const Plan *plan, SampleKey wanted, BatchRow *found, Error *error) {
    int source = mixture_number_of(plan->pipeline->source, wanted.id);
    Order own = mixture_order_of(&plan->order, source);
    SampleKey key = wanted;
    key.id -= plan->order.mixture.sources[source].first_id;
    uint64_t position;
    if (wanted.epoch >= SIZE_SATURATED / order_epoch_size(&own))
        return refuse_epoch(wanted.epoch, error);
    if (!find_position(&own, key, &position, error))
        return false;
    position = mixture_find_position(&plan->order, source, position);
    if (position >= plan->end_position)
        return REFUSE(error, "the stream ends before source %d comes to id %" PRIu64 " in its epoch %" PRIu64,
                      source, wanted.id, wanted.epoch);
    *found = row_of(plan, position);
    return true;
}

static bool find_sample(const Plan *plan, const ExplainFlags *flags, BatchRow *found, Error *error) {
    const Order *order = &plan->order;
    SampleKey wanted = {order->seed, flags->epoch.value, flags->id.value, flags->repeat.value};
    if (wanted.id >= order->sample_count)
        return REFUSE(error, "there is no id %" PRIu64 " among %s; they count from 0", wanted.id,
                      text_count(order->sample_count, "sample").chars);
    if (wanted.repeat >= order->repeats)
        return REFUSE(error, "there is no repeat %" PRIu64 " among %" PRIu64 "; they count from 0",
                      wanted.repeat, order->repeats);
    if (order->mixture.count > 0)
        return find_in_mixture(plan, wanted, found, error);
    if (wanted.epoch >= (plan->epochs ? plan->epochs : SIZE_SATURATED / order_epoch_size(order)))
        return refuse_epoch(wanted.epoch, error);
    uint64_t position;
    if (!find_position(order, wanted, &position, error))
        return false;
    *found = row_of(plan, position);
    return true;
}

static bool find_row(const Plan *plan, const ExplainFlags *flags, BatchRow *found, Error *error) {
    if (flags->id.is_given)
        return find_sample(plan, flags, found, error);
    if (flags->row.value >= (uint64_t)plan->batch_size)
        return REFUSE(error,
                      "there is no row %" PRIu64 " in a batch of %" PRId64
                      "; they count from 0, and --batch-size sets another size",
                      flags->row.value, plan->batch_size);
    if (flags->step.value >= plan->step_count)
        return REFUSE(error,
                      "there is no step %" PRIu64 " among %" PRIu64
                      "; they count from 0, and --epochs sets a longer stream",
                      flags->step.value, plan->step_count);
    *found = (BatchRow){flags->step.value, (int64_t)flags->row.value};
    return true;
}

static bool set_status(json_t *result, const char *status) {
    json_object_set_new(result, "status", json_string(status));
    return true;
}

// Treats bad samples as the engine does. Fails only for what is not a sample's fault.
static bool explain_row(const Explainer *explainer, BatchRow place, uint8_t *const *out, json_t *result,
                        bool *is_valid, Error *error) {
    const Plan *plan = explainer->plan;
    uint64_t position = plan_position(plan, place.step, place.row);
    json_t *bad = json_array();
    json_object_update_new(result, json_pack("{sI sI sI so}", "step", (json_int_t)place.step, "row",
                                             (json_int_t)place.row, "position", (json_int_t)position,
                                             "bad_samples", bad));
    SampleKey key;
    *is_valid = false;
    if (place.step >= plan->step_count) {
        bool ok = explain_sample(explainer, order_at(&plan->order, position), out, result, error);
        if (!ok)
            json_array_append_new(bad, json_pack("{sO so}", "id", json_object_get(result, "id"), "error",
                                                 explain_text(error->message)));
        return (ok || error->kind == ERROR_BAD_SAMPLE) && set_status(result, "dropped");
    }
    if (!plan_sample_key(plan, position, &key)) {
        json_object_update_new(result, json_pack("{si s[]}", "id", -1, "fields"));
        return set_status(result, "padding");
    }
    for (int attempt = 0;; attempt++) {
        *is_valid = explain_sample(explainer, key, out, result, error);
        if (*is_valid)
            return set_status(result, attempt ? "replaced" : "valid");
        if (error->kind != ERROR_BAD_SAMPLE)
            return false;
        json_array_append_new(
            bad, json_pack("{sI so}", "id", (json_int_t)key.id, "error", explain_text(error->message)));
        if (plan->pipeline->on_error != ON_ERROR_REPLACE || attempt == MAX_SUBSTITUTES)
            return set_status(result, plan->pipeline->on_error == ON_ERROR_MASK ? "masked" : "failed");
        key = order_substitute(&plan->order, position, attempt);
    }
}

static void place_row(const Fields *fields, uint8_t *const *first_rows, int64_t number, uint8_t **out) {
    for (int i = 0; i < fields->count; i++)
        out[i] = first_rows[i] ? first_rows[i] + number * field_row_bytes(&fields->at[i]) : NULL;
}

static bool explain_partners(const Explainer *explainer, BatchRow place, uint8_t *const *first_rows,
                             json_t *answer, Error *error) {
    const Plan *plan = explainer->plan;
    const BatchTransform *transform = &plan->pipeline->batch_transform;
    int64_t own = place.row % plan->group_rows, first = place.row - own;
    json_t *partners = json_array(), *result = json_pack("{so}", "partners", partners);
    json_object_set_new(answer, transform->op->name, result);
    bool are_valid = true;
    for (int64_t i = 0; i < plan->group_rows; i++) {
        if (i == own)
            continue;
        uint8_t *out[MAX_FIELDS] = {0};
        place_row(&plan->pipeline->fields, first_rows, i, out);
        json_t *partner = json_object();
        json_array_append_new(partners, partner);
        bool is_valid;
        if (!explain_row(explainer, (BatchRow){place.step, first + i}, out, partner, &is_valid, error))
            return false;
        are_valid &= is_valid;
    }
    RowGroup group = {transform->fields, first_rows, plan_group_random(plan, place.step, first)};
    if (are_valid)
        explain_group(explainer, &group, own, result);
    else
        json_object_update_new(result, json_pack("{s[] s[]}", "draws", "changed"));
    return true;
}

static bool add_tensor_transforms(const Explainer *explainer, json_t *answer, Error *error) {
    const Plan *plan = explainer->plan;
    json_t *list = json_array();
    json_object_set_new(answer, "tensor_transforms", list);
    for (EACH_FIELD(field, &plan->pipeline->fields)) {
        for (int i = field->chain.sample_count; field->output && i < field->chain.count; i++) {
            View view;
            bool ok = field_view(field, i + 1, plan->block_rows, explainer->memory_limit, &view, error);
            view_destroy(&view);
            if (!ok)
                return false;
            json_t *step = explain_shape(field->chain.items[i].op->name, view.dtype, &view.shape);
            json_object_set_new(step, "field", explain_text(field->name));
            json_array_append_new(list, step);
        }
    }
    return true;
}

static bool explain(const Explainer *explainer, BatchRow place, json_t *answer, Error *error) {
    const Plan *plan = explainer->plan;
    const Fields *fields = &plan->pipeline->fields;
    int64_t rows = max64(plan->group_rows, 1);
    Budget budget = {.limit = explainer->memory_limit};
    Scratch scratch = {.budget = &budget};
    uint8_t *first_rows[MAX_FIELDS] = {0}, *out[MAX_FIELDS] = {0};
    bool ok = true, is_valid;
    for (int i = 0; ok && i < fields->count; i++)
        ok = !fields->at[i].output ||
             (first_rows[i] = scratch_alloc(&scratch, rows * field_row_bytes(&fields->at[i]), error));
    place_row(fields, first_rows, place.row % rows, out);
    // A seed may not fit the integers of a JSON reader.
    json_object_update_new(answer, json_pack("{so so sI}", "pipeline", explain_text(plan->pipeline->name),
                                             "seed", json_sprintf("%" PRIu64, plan->order.seed), "batch_size",
                                             (json_int_t)plan->batch_size));
    ok = ok && explain_row(explainer, place, out, answer, &is_valid, error) &&
         (!is_valid || !plan->group_rows || explain_partners(explainer, place, first_rows, answer, error)) &&
         add_tensor_transforms(explainer, answer, error);
    scratch_destroy(&scratch);
    return ok;
}

int command_explain(const Invocation *invocation) {
    Error error;
    if (!check_flags(&invocation->explain, &error))
        return command_fail(&error);
    int refusal;
    Config *config = command_load(&invocation->source, &refusal);
    if (!config)
        return refusal;
    Plan plan;
    PlanRequest request = choose_request(invocation, config->pipelines);
    Pictures pictures = {0};
    Explainer explainer = {&plan, config->memory_limit, invocation->output ? &pictures : NULL};
    json_t *answer = json_object();
    BatchRow place = {0};
    bool ok = plan_create(&plan, config->pipelines, &request, config->memory_limit, &error) &&
              find_row(&plan, &invocation->explain, &place, &error) &&
              explain(&explainer, place, answer, &error) &&
              (!invocation->output || explain_draw(answer, &pictures, invocation->output, &error));
    if (ok && invocation->json) {
        json_dumpf(answer, stdout, 0);
        putchar('\n');
    } else if (ok) {
        explain_print(answer);
    }
    json_decref(answer);
    for (size_t i = 0; i < pictures.count; i++)
        thumbnails_destroy(&pictures.at[i]);
    arena_destroy(&pictures.arena);
    plan_destroy(&plan);
    config_release(config);
    return ok ? EXIT_SUCCESS : command_fail(&error);
}
