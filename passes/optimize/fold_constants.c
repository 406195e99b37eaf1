#include "ir/fold.h"
#include "ir/ops/fake_quantize.h"
#include "passes/rewrite.h"

/* A dequantized weight is four times the size, and hides from later passes that it is int8. */
static bool hides_quantization(const ir_node *n)
{
    return n->op == &ir_op_dequantize || ir_is_fake_quantize(n);
}

/* What folding would add to the constants: the results, less the operands that would then be dead.
 */
static int64_t growth_of(ir_context *ctx, const ir_node *n)
{
    int64_t made = 0, freed = 0;
    for (int i = 0; i < n->results.count; i++)
        made += ir_type_bytes(ctx, ir_result(n, i)->type)->constant;
    for (int i = 0; i < n->arg_count; i++) {
        const rt_tensor *tensor = ir_constant_of(ir_arg(n, i));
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
    ir_fold(rw->b, n, rw->results);
    return rw->results[0];
}

const pass_rule pass_folding_rules[] = {{NULL, fold}, {0}};

const pass pass_fold_constants = {
    .name = "fold-constants",
    .doc = "Evaluates nodes whose operands are constants, unless that would dequantize a weight or "
           "make a small tensor large.",
    .rules = pass_folding_rules,
};
