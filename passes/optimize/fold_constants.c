#include "ir/copy/clone.h"
#include "ir/interpreter/fold.h"
#include "ir/ops/fake_quantize.h"
#include "ir/region.h"
#include "passes/rewrite.h"

/* A dequantized weight is four times the size, and hides from later passes that it is int8. */
static bool hides_quantization(const ir_node *n)
{
    return n->op == &ir_op_dequantize || n->op == &ir_op_dequantize_int4 || ir_is_fake_quantize(n);
}

/* What folding would add to the constants: the results, less the operands that would then be dead.
 */
static int64_t growth_of(ir_context *ctx, const ir_node *n)
{
    int64_t made = 0, freed = 0;
    for (int i = 0; i < n->results.count; i++)
        made += ir_type_bytes(ctx, ir_result(n, i)->type)->constant;
    for (int i = 0; i < n->arg_count; i++) {
        const rt_tensor *tensor = ir_peek_constant(ir_arg(n, i));
        if (tensor->references == 1 && !ir_arg(n, i)->uses->next)
            freed += (int64_t)rt_tensor_bytes(tensor);
    }
    return made - freed;
}

/* Each fold is modest, but a chain of joins can double a constant again and again. */
static bool take_room(pass_rewriter *rw, const ir_node *n)
{
    const int64_t always_fits = 256;
    int64_t growth = growth_of(rw->pc->ctx, n);
    if (growth > always_fits && n->graph->folded_bytes + growth > rw->folding_limit)
        return false;
    n->graph->folded_bytes += growth;
    return true;
}

static ir_value *fold(pass_rewriter *rw, ir_node *n)
{
    if (!ir_can_fold(n) || hides_quantization(n) || !take_room(rw, n))
        return NULL;
    ir_builder attempt = *rw->b;
    ir_fold(&attempt, n, rw->results);
    if (!n->graph->owner) /* In a region, an error belongs to the runs that get there. */
        rw->b->status = attempt.status;
    return rw->results[0];
}

/* The symbols that an `if` bound are then bound to the sizes that its branch gives. */
static void bind_result_sizes(pass_rewriter *rw, const ir_node *n)
{
    ir_table sizes = {rw->pc->arena};
    for (int i = 0; i < n->results.count; i++)
        ir_bind_symbols(&sizes, ir_shape_of(ir_result(n, i)), ir_shape_of(rw->results[i]));
    for (int i = 0; i < ir_binds(n)->count; i++) {
        ir_dim symbol = ir_binds(n)->dims[i];
        ir_bind_sizes(rw->b, ir_dim_value(rw->b, QCC_I64, ir_pointer_find(&sizes, symbol)), &symbol,
                      1);
    }
}

static ir_value *take_branch(pass_rewriter *rw, ir_node *n)
{
    const rt_tensor *condition = ir_constant_of(ir_arg(n, 0));
    if (!condition)
        return NULL;
    ir_values params = ir_args(rw->pc->arena, n);
    ((ir_value **)params.items)[0] = n->graph->params.items[0];
    ir_values results = ir_splice(rw->b, n->regions[!rt_get_integer(condition, 0)], params, NULL);
    for (int i = 0; i < results.count; i++)
        rw->results[i] = results.items[i];
    if (rw->b->status == QCC_OK)
        bind_result_sizes(rw, n);
    return rw->results[0];
}

const pass_rule pass_folding_rules[] = {{NULL, fold}, {&ir_op_if, take_branch}, {0}};

const pass pass_fold_constants = {
    .name = "fold-constants",
    .doc = "Evaluates nodes whose operands are constants, unless that would dequantize a weight or "
           "make a small tensor large. An `if` on a constant gives way to its branch.",
    .rules = pass_folding_rules,
};
