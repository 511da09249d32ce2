// A pipeline's `map`: a function that gets all the fields of a row.
#include "infeed/pipeline/evaluation.h"

static bool stack_views(const Field *field, const Traced *views, Sample *stack, SampleContext *context,
                        Error *error) {
    const Sample *first = &views->sample;
    int64_t bytes = size_multiply(shape_elements(&first->shape, 0), dtype_size(first->dtype));
    uint8_t *elements = scratch_alloc(context->scratch, size_multiply(bytes, field->view_count), error);
    for (int i = 0; elements && i < field->view_count; i++) {
        Sample view = views[i].sample;
        if (dtype_is_encoded(view.dtype) || !shape_equal(&view.shape, &first->shape))
            return REFUSE(error,
                          "`map` gets the views of \"%s\" as one array, so they must be arrays of one size",
                          field->name);
        if (!sample_write(&view, elements + i * bytes, context, error))
            return false;
    }
    Shape shape = shape_with_axis(&first->shape, 'V', field->view_count);
    *stack = sample_dense(first->dtype, &shape, elements);
    return elements != NULL;
}

bool evaluation_call_map(Evaluation *evaluation, Sample *results, Error *error) {
    Row *row = evaluation->row;
    const Fields *fields = row->fields;
    Sample *arguments = scratch_alloc(row->scratch, fields->count * (int64_t)sizeof *arguments, error);
    PythonCall python = {fields->map->function, arguments, results, fields->count};
    Run run = run_begin(evaluation, fields->at, 0, NULL);
    run.context.random = (Random){row->sample_key, .key = text_hash("map", 0)};
    for (int i = 0; arguments && i < fields->count; i++) {
        const Field *field = &fields->at[i];
        const Traced *views = evaluate_field(evaluation, field, 0, error);
        if (!views || (field->view_count && !stack_views(field, views, &arguments[i], &run.context, error)))
            return false;
        if (!field->view_count)
            arguments[i] = views->sample;
        python.result_count += field->output;
    }
    return run_end(&run, arguments && row_call_python(row, &python, &run.context, error));
}

static void observe_map(const FieldsMap *map, const Traced *view) {
    Text name = {0};
    text_append(&name, "map %s", map->function->name);
    view->observer->step(view->observer, (ObservedStep){name.chars}, &view->sample, &view->trace);
}

bool evaluation_apply_map(Evaluation *evaluation, Error *error) {
    const Fields *fields = evaluation->row->fields;
    Sample *result = scratch_alloc(evaluation->row->scratch, fields->count * (int64_t)sizeof *result, error);
    if (!result || !evaluation_call_map(evaluation, result, error))
        return false;
    for (EACH_FIELD(field, fields)) {
        if (!field->output)
            continue;
        Shape wanted = field_row_shape(field);
        shape_keep_names(&result->shape, &wanted);
        if (result->dtype != field->sample.dtype || !shape_equal(&result->shape, &wanted))
            return REFUSE(error, "%s returned %s for \"%s\" here, but %s for the first samples",
                          fields->map->function->name, shape_describe(result->dtype, &result->shape).chars,
                          field->name, shape_describe(field->sample.dtype, &wanted).chars);
        int64_t count = max64(field->view_count, 1);
        for (int i = 0; i < count; i++) {
            Traced *view = &progress_of(evaluation, field)->views[i];
            view->sample = sample_dense(result->dtype, &field->sample.shape,
                                        result->data + i * (field_row_bytes(field) / count));
            if (view->observer)
                observe_map(fields->map, view);
        }
        result++;
    }
    return true;
}
