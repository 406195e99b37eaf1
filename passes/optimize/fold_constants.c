#include "ir/fold.h"
#include "ir/ops/fake_quantize.h"
#include "passes/rewrite.h"

/* A dequantized weight is four times the size, and hides from later passes that it is int8. */
static bool hides_quantization(const ir_node *n)
{
    return n->op == &ir_op_dequantize || ir_is_fake_quantize(n);
}

static ir_value *fold(pass_rewriter *rw, ir_node *n)
{
    if (!ir_can_fold(n) || hides_quantization(n))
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
