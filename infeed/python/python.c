#include "infeed/python/python.h"

#include <errno.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"

// Importing a large library from a network disk takes long, whatever `timeout` says of one sample.
#define IMPORT_SECONDS 300.0
// A call starts again after its function is loaded, and after each library that the function imports late.
enum { MAX_STARTS = 4 };

// One call on one worker.
typedef struct {
    PythonCall *call;
    Process *process;
    SampleContext *context;
    PythonRequest request;
    PythonReply reply;
    bool has_died;
} Exchange;

static bool start_if_stopped(const Python *python, Process *process, Error *error) {
    if (process->pid || process_start(process, python->executable, python->folders, python->shared_bytes))
        return true;
    if (errno == ENOENT || errno == EACCES || errno == ENOEXEC || errno == ENOTDIR)
        return REFUSE(error, "cannot start %s: %m; name an interpreter with `python: {executable: ...}`",
                      python->executable);
    return FAIL(error, ERROR_IO, "cannot start a Python worker: %m");
}

static bool fail_unwanted(const PythonCall *call, Error *error) {
    return FAIL(error, ERROR_IO, "%s was stopped, since its stream has closed", call->function->name);
}

// Fails unless the reply is REPLY_DONE or REPLY_NOT_LOADED.
static bool ask(Exchange *exchange, int result_count, double timeout, Error *error) {
    PythonCall *call = exchange->call;
    Process *process = exchange->process;
    PythonReply *reply = &exchange->reply;
    const char *name = call->function->name;
    Bytes request = {(const uint8_t *)&exchange->request,
                     offsetof(PythonRequest, arrays) + exchange->request.count * sizeof(SharedArray)};
    size_t size = sizeof *reply;
    int64_t started_ns = clock_now();
    Answer answer = process_ask(process, request, reply, &size, timeout, call->is_unwanted);
    call->time.wait_ns += clock_now() - started_ns;
    if (answer == ANSWERED &&
        message_read_reply(reply, size, result_count, (Bytes){process->memory, process->memory_size},
                           call->results))
        return reply->status == REPLY_DONE || reply->status == REPLY_NOT_LOADED ||
               FAIL(error, reply->status == REPLY_BAD_SAMPLE ? ERROR_BAD_SAMPLE : ERROR_INVALID, "%s %s",
                    name, reply->text);
    Text how = process_stop(process);
    if (answer == UNWANTED)
        return fail_unwanted(call, error);
    python_death_count++;
    if (answer == TIMED_OUT && exchange->request.count == 0)
        return REFUSE(error, "%s was not imported after %g s, so its worker was killed", name, timeout);
    if (answer == TIMED_OUT)
        return REFUSE(error,
                      "%s did not return within %g s, so its worker was killed; if it needs longer, raise "
                      "`python: {timeout: ...}`",
                      name, timeout);
    exchange->has_died = true;
    return REFUSE(error, "the worker that ran %s %s", name,
                  answer == DIED ? how.chars : "sent a reply that makes no sense");
}

static bool load(Exchange *exchange, Error *error) {
    const PythonFunction *function = exchange->call->function;
    PythonRequest *request = &exchange->request;
    request->count = 0;
    request->used = (int64_t)strlen(function->description);
    if (request->used > exchange->process->memory_size)
        return REFUSE(error, "the arguments of %s do not fit memory_limit", function->name);
    memcpy(exchange->process->memory, function->description, request->used);
    if (!ask(exchange, 0, fmax(function->python->timeout, IMPORT_SECONDS), error)) {
        error->kind = error->kind == ERROR_BAD_SAMPLE ? ERROR_INVALID : error->kind;
        return false;
    }
    if (!function->hash || function->hash == exchange->reply.hash)
        return true;
    process_stop(exchange->process);
    return REFUSE(error,
                  "the source of %s has changed, so a new worker would give other results; undo the change, "
                  "or reload the daemon",
                  function->name);
}

static int64_t sample_size(const Sample *sample) {
    int64_t size = size_multiply(shape_elements(&sample->shape, 0), dtype_size(sample->dtype));
    for (int64_t i = 0; sample->dtype == DTYPE_BYTES_LIST && i < sample->shape.sizes[0]; i++)
        size = size_add(size, (int64_t)sample_items(sample)[i].size);
    return size;
}

// The length of each item, and then their bytes.
static void write_list(const Sample *list, uint8_t *out) {
    uint8_t *next = out + list->shape.sizes[0] * sizeof(int64_t);
    for (int64_t i = 0; i < list->shape.sizes[0]; i++) {
        Bytes item = sample_items(list)[i];
        ((int64_t *)out)[i] = (int64_t)item.size;
        next = item.size ? mempcpy(next, item.data, item.size) : next;
    }
}

static bool write_arguments(Exchange *exchange, Error *error) {
    const PythonCall *call = exchange->call;
    PythonRequest *request = &exchange->request;
    request->count = call->argument_count;
    request->used = 0;
    for (int i = 0; i < call->argument_count; i++) {
        const Sample *sample = &call->arguments[i];
        SharedArray *array = &request->arrays[i];
        *array = (SharedArray){(int32_t)sample->dtype, sample->shape.rank,
                               round_up(request->used, MESSAGE_ALIGNMENT)};
        memcpy(array->sizes, sample->shape.sizes, sizeof array->sizes);
        request->used = size_add(array->offset, sample_size(sample));
        if (request->used > exchange->process->memory_size)
            return FAIL(error, ERROR_MEMORY, "%s can be given at most %s", call->function->name,
                        text_size(exchange->process->memory_size).chars);
        Sample copy = *sample; // writing uses it up, and the call may start again
        if (sample->dtype == DTYPE_BYTES_LIST)
            write_list(sample, exchange->process->memory + array->offset);
        else if (!sample_write(&copy, exchange->process->memory + array->offset, exchange->context, error))
            return false;
    }
    return true;
}

// Copies them, so that the worker is free again.
static bool take_results(Exchange *exchange, Error *error) {
    PythonCall *call = exchange->call;
    int64_t bytes = 0;
    for (int i = 0; i < call->result_count; i++)
        bytes = size_add(bytes, sample_size(&call->results[i]));
    exchange->request.used += bytes;
    if (!scratch_charge(exchange->context->scratch, bytes, error))
        return false;
    for (int i = 0; i < call->result_count; i++)
        if (!sample_realize(&call->results[i], exchange->context, error))
            return false;
    return true;
}

// A call without arguments only loads the function.
static bool attempt(Exchange *exchange, Error *error) {
    PythonCall *call = exchange->call;
    const Python *python = call->function->python;
    if (call->is_unwanted && *call->is_unwanted)
        return fail_unwanted(call, error);
    if (!start_if_stopped(python, exchange->process, error))
        return false;
    if (call->argument_count == 0)
        return load(exchange, error);
    for (int i = 0; i < MAX_STARTS; i++) {
        exchange->reply.cpu_ns = 0;
        bool ok =
            write_arguments(exchange, error) && ask(exchange, call->result_count, python->timeout, error);
        if (ok || error->kind == ERROR_BAD_SAMPLE)
            call->time.cpu_ns += exchange->reply.cpu_ns;
        if (!ok)
            return false;
        if (exchange->reply.status == REPLY_DONE)
            return take_results(exchange, error);
        if (!load(exchange, error))
            return false;
    }
    return REFUSE(error, "%s does not stay loaded", call->function->name);
}

static bool run(Exchange *exchange, Process *process, Error *error) {
    exchange->process = process;
    exchange->request.function = exchange->call->function->number;
    exchange->request.used = 0;
    exchange->has_died = false;
    bool ok = attempt(exchange, error);
    if (exchange->has_died) {
        log_warning("%s; trying once more in a new worker", error->message);
        exchange->has_died = false;
        error->kind = ERROR_NONE;
        ok = attempt(exchange, error);
    }
    process_trim(process, exchange->request.used);
    return ok || (exchange->has_died && FAIL_AT(error, "on the second try too"));
}

static bool check_again(const Exchange *first, Process *process, const char *where, Error *error) {
    Sample results[MESSAGE_MAX_ARRAYS] = {0};
    PythonCall call = *first->call;
    Exchange second = {.call = &call, .context = first->context, .request = first->request};
    call.results = results;
    bool is_same = run(&second, process, error);
    if (!is_same && error->kind != ERROR_BAD_SAMPLE)
        return false;
    for (int i = 0; is_same && i < call.result_count; i++) {
        const Sample *a = &first->call->results[i], *b = &results[i];
        is_same = a->dtype == b->dtype && shape_equal(&a->shape, &b->shape) &&
                  memcmp(a->data, b->data, sample_size(a)) == 0;
    }
    return is_same || REFUSE(error,
                             "%s gave a different result when it ran again %s; take every random number from "
                             "`rng`, and keep nothing between calls",
                             call.function->name, where);
}

bool python_call(PythonCall *call, SampleContext *context, Error *error) {
    Python *python = call->function->python;
    int64_t bytes = 0;
    for (Sample *sample = call->arguments; sample < call->arguments + call->argument_count; sample++) {
        // A worker that others wait for must not wait for the decoding. Otherwise this would only add a copy.
        if (python->is_scarce && sample->dtype != DTYPE_BYTES &&
            !(sample->resize.method ? sample_realize(sample, context, error) != NULL
                                    : sample_finish_decoding(sample, context, error)))
            return false;
        bytes = size_add(bytes, sample_size(sample));
    }
    if (!scratch_charge(context->scratch, bytes, error))
        return false;
    Exchange exchange;
    exchange.call = call;
    exchange.context = context;
    for (size_t i = 0; i < COUNT_OF(exchange.request.key); i++)
        exchange.request.key[i] = random_bits(&context->random);
    int64_t started_ns = clock_now();
    Process *process = python_take_worker(python);
    call->time.wait_ns += clock_now() - started_ns;
    bool ok = run(&exchange, process, error) &&
              (!python->is_checking ||
               (check_again(&exchange, process, "on the same sample", error) &&
                check_again(&exchange, python_checker(python), "in another process", error)));
    python_give_back(python, process);
    call->time.wait_ns = max64(call->time.wait_ns - call->time.cpu_ns, 0);
    python_cpu_ns += call->time.cpu_ns;
    return ok;
}

// What a scalar means is left to worker.py, which needs to know whether it was quoted.
static const char *mark_scalar(const Value *value, Arena *arena) {
    return arena_printf(arena, "%c%s", value->is_quoted ? '"' : ' ', value->text);
}

static json_t *to_json(const Value *value, Arena *arena) {
    if (!value || value->kind == VALUE_NULL)
        return json_null();
    if (value->kind == VALUE_SCALAR)
        return json_string(mark_scalar(value, arena));
    json_t *json = value->kind == VALUE_MAP ? json_object() : json_array();
    for (const ValueItem *item = value->items; item < value->items + value->count; item++)
        if (value->kind == VALUE_MAP)
            json_object_set_new(json, mark_scalar(item->key, arena), to_json(item->value, arena));
        else
            json_array_append_new(json, to_json(item->value, arena));
    return json;
}

const PythonFunction *python_load(Python *python, const char *name, const char *script, const Value *args,
                                  const PythonField *fields, int field_count, Arena *arena, Error *error) {
    json_t *names = json_object();
    for (int i = 0; i < field_count; i++)
        json_object_set_new(names, fields[i].name, json_boolean(fields[i].is_sent));
    json_t *json = json_pack("{ss ss? sf so so}", "function", name, "script", script, "timeout",
                             python->timeout, "args", to_json(args, arena), "fields", names);
    char *text = json_dumps(json, JSON_COMPACT);
    json_decref(json);
    if (!text) {
        error_no_memory(error);
        return NULL;
    }
    PythonFunction *function = ARENA_NEW(arena, PythonFunction);
    *function = (PythonFunction){python, name, arena_strdup(arena, text), python->function_count++};
    free(text);
    // It starts while the first worker does. If it cannot, the call that needs it says why.
    if (python->is_checking && !script)
        start_if_stopped(python, python_checker(python), &(Error){0});
    Exchange exchange = {.call = &(PythonCall){function}};
    Process *process = python_take_worker(python);
    bool ok = run(&exchange, process, error);
    python_give_back(python, process);
    function->hash = exchange.reply.hash;
    return ok ? function : NULL;
}
