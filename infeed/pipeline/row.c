#include "infeed/pipeline/row.h"

#include <string.h>

#include "infeed/pipeline/evaluation.h"

static bool check_shape(const Field *field, const Sample *sample, Error *error) {
    if (sample->dtype == field->sample.dtype && shape_equal(&sample->shape, &field->sample.shape))
        return true;
    const char *hint = NULL;
    for (int i = 0; i < field->chain.sample_count && !hint; i++)
        hint = field->chain.items[i].op->shape_hint;
    return FAIL_SAMPLE(error, "field \"%s\" comes out as %s, not %s%s%s", field->name,
                       shape_describe(sample->dtype, &sample->shape).chars,
                       shape_describe(field->sample.dtype, &field->sample.shape).chars, hint ? "; " : "",
                       hint ? hint : "");
}

static bool is_inspected(const Row *row, const Field *field) {
    for (int i = 0; i < row->inspections->count; i++)
        if (row->inspections->at[i].field == field)
            return true;
    return false;
}

static bool write_field(Evaluation *evaluation, const Field *field, Error *error) {
    Row *row = evaluation->row;
    uint8_t **out = &row->out[field - row->fields->at];
    int64_t bytes = field_row_bytes(field), count = max64(field->view_count, 1);
    // An inspection reads a little past its input, which only scratch allows.
    uint8_t *elements = *out && !is_inspected(row, field) ? *out : scratch_alloc(row->scratch, bytes, error);
    Run run = run_begin(evaluation, field, 0, NULL);
    bool ok = elements != NULL;
    for (int view = 0; ok && view < count; view++) {
        Sample sample = progress_of(evaluation, field)->views[view].sample;
        ok = check_shape(field, &sample, error) &&
             sample_write(&sample, elements + view * (bytes / count), &run.context, error);
    }
    if (ok && *out != elements)
        *out = *out ? memcpy(*out, elements, bytes) : elements;
    for (int i = 0; ok && i < row->inspections->count; i++)
        ok = row->inspections->at[i].field != field ||
             inspection_run(&row->inspections->at[i], elements, row->scratch, error);
    return run_end(&run, ok);
}

bool row_evaluate(Row *row, Error *error) {
    Evaluation evaluation;
    evaluation_begin(&evaluation, row);
    for (EACH_FIELD(field, row->fields))
        if ((field->image && !field->leader && !evaluation_check_mask(&evaluation, field, error)) ||
            (field->output && !evaluate_field(&evaluation, field, 0, error)))
            return false;
    if (row->fields->map && !evaluation_apply_map(&evaluation, error))
        return false;
    for (EACH_FIELD(field, row->fields))
        if (field->output && !write_field(&evaluation, field, error))
            return false;
    return true;
}

bool row_try_step(Row *row, const Field *field, StepTrial *trial, Sample *result, Error *error) {
    Evaluation evaluation;
    evaluation_begin(&evaluation, row);
    return evaluation_try_step(&evaluation, field, trial, result, error);
}

bool row_try_map(Row *row, Sample *results, Error *error) {
    Evaluation evaluation;
    evaluation_begin(&evaluation, row);
    return evaluation_call_map(&evaluation, results, error);
}

bool row_read_and_evaluate(Row *row, Record *record, int64_t needed_bytes, Error *error) {
    const Row given = *row;
    // Each round is given what the last one lacked, so it gets further.
    while (needed_bytes == 0 || scratch_wait(row->scratch, needed_bytes, error)) {
        memcpy(row->out, given.out, sizeof row->out);
        row->record = record;
        error->kind = ERROR_NONE;
        if (source_read(row->source, row->sample_key.id, record, row->scratch, error) &&
            row_evaluate(row, error))
            return true;
        if (!row_ran_short(row->scratch, error))
            return false;
        needed_bytes = max64(scratch_needed(row->scratch), needed_bytes + 1);
    }
    // What the record pointed to is gone.
    memcpy(row->out, given.out, sizeof row->out);
    source_locate(row->source, row->sample_key.id, record);
    return false;
}

bool row_check(Row *row, Error *error) {
    Record record;
    bool ok = row_read_and_evaluate(row, &record, 0, error);
    row->record = NULL;
    return ok || (error->kind != ERROR_IO && record_blame(&record, error));
}
