#include "frontend/samples/inputs.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

static bool is_batch_name(const char *name)
{
    return strcasestr(name, "batch") || strcasecmp(name, "n") == 0 || strcasecmp(name, "b") == 0;
}

static fe_input describe(ir_arena *arena, ir_context *ctx, const ir_value *param)
{
    const ir_shape *shape = ir_shape_of(param);
    fe_input input = {ir_strdup(arena, param->name ? param->name : ""),
                      ir_type_text(ctx, param->type), param->type->dtype, shape->rank};
    for (int axis = 0; axis < shape->rank; axis++) {
        ir_dim dim = shape->dims[axis];
        input.dims[axis] = ir_dim_is_const(dim) ? dim->constant : FE_FREE_SIZE;
    }
    input.names_batch = shape->rank > 0 && shape->dims[0]->op == RT_SIZE_SYMBOL &&
                        is_batch_name(shape->dims[0]->name);
    return input;
}

fe_inputs fe_inputs_of(ir_arena *arena, const ir_method *method)
{
    const ir_graph *graph = method->graph;
    fe_inputs inputs = {0};
    for (int i = 1; i < graph->params.count; i++)
        IR_PUSH(arena, inputs, describe(arena, graph->ctx, graph->params.items[i]));
    return inputs;
}

void fe_input_report(qcc_error *error, const char *path, const fe_input *input, const char *format,
                     ...)
{
    qcc_error cause;
    va_list args;
    va_start(args, format);
    vsnprintf(cause.message, sizeof cause.message, format, args);
    va_end(args);
    rt_report(error, path, "input '%.500s': %s", input->name, cause.message);
}

qcc_array fe_fill_input(ir_arena *arena, const fe_input *input, qcc_array data)
{
    qcc_array filled = {input->name, data.dtype, input->rank, .data = data.data};
    int missing = input->rank - data.rank;
    for (int axis = 0; axis < input->rank; axis++)
        filled.shape[axis] = axis < missing ? 1 : data.shape[axis - missing];
    if (input->rank == 0 || filled.shape[0] >= input->dims[0])
        return filled;

    filled.shape[0] = input->dims[0];
    rt_tensor *batch = ir_tensor_new(arena, filled.dtype, filled.rank, filled.shape);
    int64_t size = (int64_t)rt_tensor_bytes(batch);
    int64_t period = rt_element_count(data.rank, data.shape) * (int64_t)rt_dtype_size(data.dtype);
    for (int64_t at = 0; at < size; at += period)
        memcpy((char *)batch->data + at, data.data, (size_t)rt_min(period, size - at));
    return rt_tensor_array(batch, input->name);
}
