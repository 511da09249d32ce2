#include "infeed/pipeline/batch_transform.h"

#include "infeed/pipeline/mask_alignment.h"

static_assert(MAX_FIELDS <= 64, "a BatchField has a bit for each");

void batch_transform_parse(BatchTransform *transform, const Value *pipeline, Fields *fields,
                           Problems *problems) {
    for (const BatchOp *const *op = batch_ops; *op; op++) {
        const Value *given = value_get(pipeline, (*op)->name);
        if (!given || given->kind == VALUE_NULL)
            continue;
        *transform = (BatchTransform){*op, arena_alloc(problems->arena, 1, (*op)->params_size), given->place,
                                      arena_alloc(problems->arena, fields->count, sizeof(BatchField))};
        for (int i = 0; i < fields->count; i++)
            transform->fields[i] = (BatchField){
                .name = fields->at[i].name, .chain = &fields->at[i].chain, .is_output = fields->at[i].output};
        if (args_parse((*op)->args, given, (*op)->name, transform->params, problems))
            transform->finished_field =
                (*op)->prepare(transform->params, transform->fields, fields->count, given->place, problems);
    }
}

void batch_transform_check(BatchTransform *transform, const Fields *fields, int64_t batch_size,
                           Problems *problems) {
    if (!transform->op)
        return;
    for (int i = 0; i < fields->count; i++) {
        const Field *field = &fields->at[i];
        BatchField *known = &transform->fields[i];
        if (!field->output)
            continue;
        known->dtype = field->sample.dtype;
        known->shape = field_row_shape(field);
        known->is_mask = field->sample.is_mask;
        known->image = field->image ? field->image->name : NULL;
        for (int j = 0; j < fields->count; j++)
            known->masks |= (uint64_t)(fields->at[j].output && mask_alignment_fits(&fields->at[j], field))
                            << j;
    }
    Error error;
    if (!transform->op->check(transform->params, transform->fields, fields->count, &error))
        problems_add(problems, transform->place, "%s", error.message);
    if (!batch_transform_divides(transform, batch_size, "batch_size", &error))
        problems_add(problems, transform->place, "%s", error.message);
}

bool batch_transform_divides(const BatchTransform *transform, int64_t rows, const char *owner, Error *error) {
    const BatchOp *op = transform->op;
    if (!op || rows % op->group_rows == 0)
        return true;
    return op->group_rows == 2
               ? REFUSE(error, "%s pairs the rows, so %s must be even, not %" PRId64, op->name, owner, rows)
               : REFUSE(error, "%s groups the rows, so %s must be a multiple of %d, not %" PRId64, op->name,
                        owner, op->group_rows, rows);
}

uint64_t batch_transform_hash(const BatchTransform *transform, uint64_t hash) {
    return transform->op ? args_hash(transform->op->args, transform->params, hash) : hash;
}
