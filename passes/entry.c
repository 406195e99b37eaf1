#include "passes/entry.h"

#include "ir/builder.h"
#include "ir/copy/clone.h"
#include "ir/infer.h"

#include <string.h>

ir_table pass_dim_bindings(ir_context *ctx, ir_arena *arena, pass_fixed_dims dims)
{
    ir_table bindings = {arena};
    for (int i = 0; i < dims.count; i++) {
        ir_dim symbol = ir_dim_symbol(ctx, dims.items[i].name);
        if (!dims.items[i].is_bound)
            *ir_pointer_place(&bindings, symbol) = (void *)ir_dim_const(ctx, dims.items[i].size);
    }
    return bindings;
}

static qcc_status check_has_dim(const ir_method *method, const char *name, ir_arena *arena)
{
    const ir_graph *graph = method->graph;
    ir_dim symbol = ir_dim_symbol(graph->ctx, name);
    ir_text inputs = {arena};
    for (int i = 1; i < graph->params.count; i++) {
        const ir_value *param = graph->params.items[i];
        for (int axis = 0; axis < ir_shape_of(param)->rank; axis++)
            if (ir_shape_of(param)->dims[axis] == symbol)
                return QCC_OK;
        ir_printf(&inputs, "%s'%s' ", i > 1 ? ", " : "", param->name);
        ir_put_type(&inputs, param->type);
    }
    return rt_fail(graph->ctx->error, QCC_BAD_USAGE, method->loc.file,
                   "there is no dimension '%s'; the model takes %s", name,
                   inputs.size ? ir_string(&inputs) : "no inputs");
}

qcc_status pass_copy_with_dims(const ir_method *method, pass_fixed_dims dims, ir_arena *arena,
                               ir_method **out)
{
    for (int i = 0; i < dims.count; i++)
        RT_TRY(check_has_dim(method, dims.items[i].name, arena));
    ir_table bindings = pass_dim_bindings(method->graph->ctx, arena, dims);
    *out = ir_copy(arena, method, 1, sizeof *method);
    return ir_clone_graph(method->graph, arena, &bindings, &(*out)->graph);
}

static ir_dim size_called(ir_context *ctx, pass_fixed_dims dims, const char *name)
{
    for (int i = dims.count - 1; i >= 0; i--) {
        const pass_fixed_dim *dim = &dims.items[i];
        if (!dim->is_bound && strcmp(dim->name, name) == 0)
            return ir_dim_const(ctx, dim->size);
    }
    return ir_dim_symbol(ctx, name);
}

qcc_status pass_add_bound_checks(ir_method *method, pass_fixed_dims dims)
{
    ir_context *ctx = method->graph->ctx;
    ir_builder b = ir_builder_before(method->graph->first);
    for (int i = 0; i < dims.count; i++) {
        const pass_fixed_dim *dim = &dims.items[i];
        if (dim->is_bound)
            ir_build(&b, &ir_op_check_size, IR_ARGS(ir_scalar(&b, QCC_BOOL, true)),
                     IR_ATTRS(IR_DIM("size", size_called(ctx, dims, dim->name)),
                              IR_INT("relation", RT_AT_MOST),
                              IR_DIM("bound", ir_dim_const(ctx, dim->size))));
    }
    return b.status;
}

qcc_status pass_set_seed(ir_method *method, int64_t seed, bool as_input)
{
    static const pass *const flatten[] = {&pass_inline, NULL};
    RT_TRY(pass_run(flatten, method, &(pass_options){0}));
    ir_graph *graph = method->graph;
    const ir_type *type = ir_tensor_type(graph->ctx, QCC_I64, (ir_shape){0});
    ir_value *input = NULL;
    IR_EACH_NESTED_NODE (n, graph) {
        if (n->op != &ir_op_seed)
            continue;
        n->attrs[ir_attr_index(n->op, "value")].integer = seed;
        if (!as_input)
            continue;
        if (n->graph != graph)
            return rt_fail(graph->ctx->error, QCC_UNSUPPORTED, method->loc.file,
                           "a `seed` node in a branch or a loop cannot become an input");
        input = input ? input : ir_add_param(graph, type, "seed");
        ir_replace_uses(ir_result(n, 0), input);
    }
    return QCC_OK;
}
