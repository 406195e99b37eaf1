#include "runtime/context.h"

#include "ir/interpreter/interpret.h"
#include "tools/libqcc/handles.h"

#include <string.h>

qcc_status qcc_context_new(const qcc_program *program, qcc_context **out, qcc_error *error)
{
    API_REQUIRE(out != NULL, error);
    *out = NULL;
    API_REQUIRE(program != NULL, error);
    rt_allocator allocator = ir_arena_allocator(program->arena);
    size_t timings = (size_t)program->kernels.count * sizeof(qcc_timing);
    qcc_context *context = rt_alloc_zeroed(allocator, sizeof *context + timings);
    if (!context)
        return rt_no_memory(error);
    context->program = program;
    context->runtime =
        rt_context_new(allocator, &program->code.runnable, program->threads, program->profile);
    if (!context->runtime) {
        qcc_context_free(context);
        return rt_no_memory(error);
    }
    *out = context;
    return QCC_OK;
}

void qcc_context_free(qcc_context *context)
{
    if (!context)
        return;
    rt_context_free(context->runtime);
    ir_arena_free(context->results);
    rt_free(context);
}

int qcc_context_threads(const qcc_context *context)
{
    return context->program->interpreted ? 1 : context->program->threads.count;
}

void qcc_context_cancel(qcc_context *context)
{
    context->runtime->cancelled = true;
}

void qcc_context_resume(qcc_context *context)
{
    context->runtime->cancelled = false;
}

/* ---- On the interpreter ---- */

typedef struct interpretation {
    const ir_method *method;
    rt_context *runtime;
    ir_arena *arena;
} interpretation;

rt_tensor *api_tensor_of(ir_arena *arena, const qcc_array *array)
{
    rt_tensor *tensor = ir_tensor_new(arena, array->dtype, array->rank, array->shape);
    memcpy(tensor->data, array->data, rt_tensor_bytes(tensor));
    return tensor;
}

static qcc_status interpret_bound(void *data)
{
    interpretation *in = data;
    const rt_plan *plan = in->runtime->plan;
    in->arena = ir_arena_new(in->method->graph->ctx->arena);
    rt_tensor **args = IR_ARRAY(in->arena, rt_tensor *, plan->inputs.count);
    rt_tensor **results = IR_ARRAY(in->arena, rt_tensor *, plan->outputs.count);
    for (int i = 0; i < plan->inputs.count; i++)
        args[i] = api_tensor_of(in->arena, &in->runtime->inputs[i]);
    RT_TRY(ir_interpret(in->method, args, in->arena, results));
    for (int i = 0; i < plan->outputs.count; i++) {
        qcc_array *output = &in->runtime->outputs[i];
        void *destination = in->runtime->destinations[i].data;
        *output = rt_tensor_array(results[i], output->name);
        RT_TRY(rt_check_room(in->runtime, i, in->method->graph->ctx->error));
        if (destination)
            output->data = memcpy(destination, output->data, rt_array_bytes(output));
    }
    return QCC_OK;
}

static qcc_status interpret(qcc_context *context, qcc_error *error)
{
    interpretation in = {context->program->interpreted, context->runtime};
    ir_context *ctx = in.method->graph->ctx;
    if (context->program->revision != ctx->revision)
        return rt_fail(
            error, QCC_BAD_USAGE, in.method->loc.file,
            "this program interprets a model that has been quantized since; compile it again");
    ctx->error = error;
    ctx->stop = &context->runtime->cancelled;
    ctx->host_runner = context->program->host_runner;
    qcc_status status = ir_protect(ctx->arena, interpret_bound, &in, error);
    ctx->stop = NULL;
    ctx->host_runner = NULL;
    ir_arena_free(context->results);
    context->results = in.arena;
    if (in.arena)
        ir_arena_detach(in.arena);
    return status;
}

/* ---- Running ---- */

static qcc_timing timing_of(const rt_context *runtime, int step)
{
    const rt_record *record = &runtime->records[step];
    const rt_workload *workload = &runtime->plan->workloads.items[step];
    if (!record->runs)
        return (qcc_timing){.algorithm = "not run"};
    qcc_timing timing = {.algorithm = record->algorithm,
                         .seconds = record->seconds,
                         .multiply_adds = record->multiply_adds,
                         .bytes = runtime->sizes[workload->bytes] * record->runs,
                         .rank = workload->rank,
                         .runs = record->runs};
    for (int axis = 0; axis < workload->rank; axis++)
        timing.shape[axis] = runtime->sizes[workload->dims[axis]];
    return timing;
}

void api_record_timings(qcc_context *context)
{
    const qcc_program *program = context->program;
    for (int i = 0; program->profile && i < program->kernels.count; i++)
        context->timings[i] = program->interpreted ? (qcc_timing){.algorithm = "not timed"}
                                                   : timing_of(context->runtime, i);
}

static qcc_status execute(qcc_context *context, qcc_error *error)
{
    RT_TRY(context->program->interpreted ? interpret(context, error)
                                         : rt_execute(context->runtime, error));
    api_record_timings(context);
    return QCC_OK;
}

/* The interpreter checks sizes only as it runs, so binding may leave negative ones. */
static qcc_status check_output_shapes(const rt_context *runtime, qcc_error *error)
{
    for (int i = 0; i < runtime->plan->outputs.count; i++) {
        const qcc_array *output = &runtime->outputs[i];
        for (int axis = 0; axis < output->rank; axis++)
            if (output->shape[axis] < 0 && !runtime->plan->outputs.items[i].is_late)
                return rt_fail(error, QCC_BAD_DATA, output->name,
                               "the inputs do not fit: axis %d of this output would have size %lld",
                               axis, (long long)output->shape[axis]);
    }
    return QCC_OK;
}

qcc_status qcc_infer_shapes(qcc_context *context, const qcc_array *inputs, size_t input_count,
                            qcc_error *error)
{
    API_REQUIRE(context != NULL, error);
    RT_TRY(rt_bind(context->runtime, inputs, input_count, error));
    return rt_conclude(context->runtime, check_output_shapes(context->runtime, error));
}

qcc_status qcc_run_into(qcc_context *context, const qcc_array *inputs, size_t input_count,
                        const qcc_buffer *outputs, size_t output_count, qcc_error *error)
{
    API_REQUIRE(context != NULL, error);
    RT_TRY(rt_bind_into(context->runtime, inputs, input_count, outputs, output_count, error));
    RT_TRY(rt_check_cancelled(&context->runtime->cancelled, error));
    return rt_conclude(context->runtime, execute(context, error));
}

qcc_status qcc_run(qcc_context *context, const qcc_array *inputs, size_t input_count,
                   qcc_error *error)
{
    return qcc_run_into(context, inputs, input_count, NULL, 0, error);
}

const qcc_array *qcc_context_output(const qcc_context *context, size_t index)
{
    return rt_output(context->runtime, index);
}

double qcc_context_gpu_seconds(const qcc_context *context)
{
    return context->runtime->succeeded ? context->runtime->device_seconds : 0;
}

const qcc_timing *qcc_context_timing(const qcc_context *context, size_t kernel)
{
    const qcc_program *program = context->program;
    bool exists =
        context->runtime->succeeded && program->profile && kernel < (size_t)program->kernels.count;
    return exists ? &context->timings[kernel] : NULL;
}
