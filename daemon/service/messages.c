#include "daemon/service/messages.h"

#include <stdlib.h>
#include <string.h>

#include "base/wire.h"

PlanRequest messages_read_open(const Infeedd__V1__Open *open, const Pipeline *pipeline) {
    PlanRequest request = plan_default_request(pipeline);
    if (open->batch_size)
        request.batch_size = open->batch_size;
    if (open->seed_override_case)
        request.seed = open->seed;
    if (open->epochs_override_case)
        request.epochs = open->epochs;
    if (open->block_count)
        request.block_count = open->block_count;
    request.first_position = open->first_position;
    request.blocks = open->n_blocks ? open->blocks : NULL;
    request.wanted_count = (int64_t)open->n_blocks;
    request.normalize_on_device = open->normalize_on_device;
    return request;
}

static Infeedd__V1__Normalization describe_normalization(const Normalization *normalization) {
    Infeedd__V1__Normalization message = INFEEDD__V1__NORMALIZATION__INIT;
    message.dtype = (char *)dtype_name(normalization->dtype);
    message.n_mean = message.n_scale = normalization->count;
    message.mean = (float *)normalization->mean;
    message.scale = (float *)normalization->scale;
    message.repeat = normalization->repeat;
    message.fill = (ProtobufCBinaryData){dtype_size(normalization->dtype), (uint8_t *)&normalization->fill};
    return message;
}

static Infeedd__V1__Field describe_output(const Output *output, char restore_layout[MAX_RANK + 1]) {
    Infeedd__V1__Field field = INFEEDD__V1__FIELD__INIT;
    field.name = (char *)output->name;
    field.dtype = (char *)dtype_name(output->dtype);
    field.n_shape = output->shape.rank;
    field.shape = (uint64_t *)output->shape.sizes;
    field.layout = (char *)output->shape.names;
    field.offset = output->offset;
    field.n_restore_shape = field.n_restore_permutation = output->restore_shape.rank;
    field.restore_shape = (uint64_t *)output->restore_shape.sizes;
    field.restore_permutation = (uint32_t *)output->restore_permutation;
    memcpy(restore_layout, output->restore_shape.names, output->restore_shape.rank);
    restore_layout[output->restore_shape.rank] = '\0';
    field.restore_layout = restore_layout;
    return field;
}

static void list_names(Paths names, ProtobufCBinaryData *list) {
    for (size_t i = 0; i < names.count; i++)
        list[i] = (ProtobufCBinaryData){strlen(names.at[i]), (uint8_t *)names.at[i]};
}

// Gives the list and its items in one allocation, or NULL.
static Infeedd__V1__ColumnDigest **list_columns(const Contents *contents) {
    Infeedd__V1__ColumnDigest **list = calloc(contents->column_count + 1, sizeof(void *) + sizeof **list);
    for (size_t i = 0; list && i < contents->column_count; i++) {
        const ColumnDigest *column = &contents->columns[i];
        list[i] = (Infeedd__V1__ColumnDigest *)(list + contents->column_count) + i;
        infeedd__v1__column_digest__init(list[i]);
        list[i]->name = (ProtobufCBinaryData){strlen(column->name), (uint8_t *)column->name};
        list[i]->digest = column->digest;
    }
    return list;
}

bool messages_send_opened(Call *call, Stream *stream, const ShmSocket *shm_socket, const Offer *offer,
                          Error *error) {
    const Plan *plan = stream_plan(stream);
    const Source *source = plan->pipeline->source;
    Infeedd__V1__Opened opened = INFEEDD__V1__OPENED__INIT;
    Infeedd__V1__Field fields[PLAN_MAX_OUTPUTS], *listed[PLAN_MAX_OUTPUTS];
    Infeedd__V1__Normalization normalizations[PLAN_MAX_OUTPUTS];
    char restore_layouts[PLAN_MAX_OUTPUTS][MAX_RANK + 1];
    for (int i = 0; i < plan->output_count; i++) {
        fields[i] = describe_output(&plan->outputs[i], restore_layouts[i]);
        if (plan->outputs[i].normalization) {
            normalizations[i] = describe_normalization(plan->outputs[i].normalization);
            fields[i].normalization = &normalizations[i];
        }
        listed[i] = &fields[i];
    }
    opened.fields = listed;
    opened.n_fields = plan->output_count;
    opened.n_classes = plan->pipeline->classes.count;
    opened.n_file_names = source->contents.file_names.count;
    opened.classes = calloc(opened.n_classes + opened.n_file_names + 1, sizeof *opened.classes);
    opened.n_column_digests = source->contents.column_count;
    if (!opened.classes || !(opened.column_digests = list_columns(&source->contents))) {
        free(opened.classes);
        return FAIL_NO_MEMORY(error);
    }
    opened.file_names = opened.classes + opened.n_classes;
    list_names(plan->pipeline->classes, opened.classes);
    list_names(source->contents.file_names, opened.file_names);
    Text digest = {0}, former = {0};
    if (source->contents.digest)
        text_append(&digest, "%016" PRIx64, source->contents.digest);
    opened.content_digest = digest.chars;
    if (opened.n_file_names)
        opened.file_hashes = (char *)source->contents.file_hashes;
    if (source->former.advice) {
        text_append(&former, "%016" PRIx64, source->former.fingerprint);
        opened.former_fingerprint = former.chars;
        opened.former_advice = (char *)source->former.advice;
    }
    Text order = order_name(&plan->order), fingerprint = {0}, hash = {0};
    text_append(&fingerprint, "%016" PRIx64, source->fingerprint);
    text_append(&hash, "%016" PRIx64, plan->pipeline->hash);
    opened.batch_bytes = plan->batch_bytes;
    opened.sample_count = source->sample_count;
    opened.batch_size = plan->batch_size;
    opened.seed = plan->order.seed;
    opened.epochs = plan->epochs;
    opened.step_count = plan->epochs ? plan->step_count : 0;
    opened.steps_per_epoch = plan_steps_per_epoch(plan);
    opened.order = order.chars;
    opened.epoch_size = order_epoch_size(&plan->order);
    opened.dataset_fingerprint = fingerprint.chars;
    opened.pipeline_hash = hash.chars;
    opened.slot_count = stream_memory(stream)->slot_count;

    Infeedd__V1__SharedMemory memory = INFEEDD__V1__SHARED_MEMORY__INIT;
    memory.abstract_socket = (char *)shm_socket->abstract_name;
    memory.token = (ProtobufCBinaryData){TOKEN_BYTES, offer ? (uint8_t *)offer->token : NULL};
    memory.slot_stride = stream_memory(stream)->slot_stride;
    opened.shared_memory = offer ? &memory : NULL;

    Infeedd__V1__Reply reply = INFEEDD__V1__REPLY__INIT;
    reply.kind_case = INFEEDD__V1__REPLY__KIND_OPENED;
    reply.opened = &opened;
    call_send(call, &reply.base);
    free(opened.classes);
    free(opened.column_digests);
    return true;
}

typedef struct {
    char texts[BATCH_MAX_WARNINGS][sizeof((Error){0}).message];
    char *list[BATCH_MAX_WARNINGS];
} Warnings;

static Infeedd__V1__Batch describe_batch(const Batch *batch, int64_t offset, Warnings *warnings) {
    Infeedd__V1__Batch message = INFEEDD__V1__BATCH__INIT;
    message.step = batch->step;
    message.offset = offset;
    message.warnings = warnings->list;
    message.n_warnings = offset == 0 ? batch->warning_count : 0;
    for (size_t i = 0; i < message.n_warnings; i++)
        text_escape(warnings->list[i] = warnings->texts[i], sizeof warnings->texts[i],
                    batch->warnings[i].message);
    return message;
}

bool messages_announce_batch(Call *call, Offer *offer, const Batch *batch, Error *error) {
    Warnings warnings;
    Infeedd__V1__Batch message = describe_batch(batch, 0, &warnings);
    Infeedd__V1__Reply reply = INFEEDD__V1__REPLY__INIT;
    message.slot = batch->slot;
    reply.kind_case = INFEEDD__V1__REPLY__KIND_BATCH;
    reply.batch = &message;
    if (offer->kept)
        return shm_socket_send(offer, &reply.base, error);
    call_send(call, &reply.base);
    return true;
}

void messages_send_chunk(Call *call, const Batch *batch, int64_t offset, int64_t size, RefCount *lender) {
    enum { REPLY_BATCH = 2, BATCH_DATA = 5, HEADER_ROOM = 16, OTHER_FIELDS_ROOM = 128 };
    Warnings warnings;
    Infeedd__V1__Batch message = describe_batch(batch, offset, &warnings);
    // protobuf-c would copy the data, so it goes last, behind headers written here.
    uint8_t head[sizeof warnings + OTHER_FIELDS_ROOM], data_header[HEADER_ROOM];
    size_t data_header_size = wire_put_header(data_header, BATCH_DATA, size);
    size_t used = wire_put_header(head, REPLY_BATCH,
                                  infeedd__v1__batch__get_packed_size(&message) + data_header_size + size);
    used += infeedd__v1__batch__pack(&message, head + used);
    memcpy(head + used, data_header, data_header_size);
    call_send_lent(call, (Bytes){head, used + data_header_size}, (Bytes){batch->data + offset, size}, lender);
}

grpc_status_code messages_status(const Error *error) {
    static const grpc_status_code statuses[] = {
        [ERROR_INVALID] = GRPC_STATUS_INVALID_ARGUMENT,
        [ERROR_BAD_SAMPLE] = GRPC_STATUS_DATA_LOSS,
        [ERROR_IO] = GRPC_STATUS_ABORTED,
        [ERROR_MEMORY] = GRPC_STATUS_RESOURCE_EXHAUSTED,
    };
    return statuses[error->kind];
}
