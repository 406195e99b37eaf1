/* Ops whose result is their operand. */
#include "ir/infer.h"

static qcc_status infer_identity(ir_node *n)
{
    return ir_yield(n, ir_arg(n, 0)->type);
}

static void expand_identity(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    y[0] = x[0];
}

const ir_op ir_op_detach = {
    .name = "detach",
    .doc = "x itself.",
    .operands = {{"x", IR_ANY_TENSOR}},
    .traits = IR_MOVES_DATA,
    .infer = infer_identity,
    .expand = expand_identity,
};

static const char *const relations[] = {
    [RT_EQUAL] = "equal", [RT_AT_MOST] = "at_most", [RT_AT_LEAST] = "at_least", NULL};

static qcc_status infer_check_size(ir_node *n)
{
    ir_dim size = ir_attr_of(n, "size")->dims[0], bound = ir_attr_of(n, "bound")->dims[0];
    rt_relation relation = (rt_relation)ir_int_attr(n, "relation");
    const char *subject = ir_attr_of(n, "subject")->text;
    RT_TRY(ir_expect(n, *subject ? subject : ir_dim_text(ir_ctx(n), size), size, relation, bound));
    return infer_identity(n);
}

/* `check_size` is no view, since `simplify` would expand a view, and a saved model lose the
 * check. */
const ir_op ir_op_check_size = {
    .name = "check_size",
    .doc = "x itself; but an error unless `size` stands in that relation to `bound`. The message "
           "calls the size `subject`, if that is given.",
    .operands = {{"x", IR_ANY_TENSOR}},
    .attrs = {{"size", IR_ATTR_DIM, .required = true},
              {"relation", IR_ATTR_CHOICE, .choices = relations},
              {"bound", IR_ATTR_DIM, .required = true},
              {"subject", IR_ATTR_TEXT, .text = ""}},
    .traits = IR_EFFECT,
    .infer = infer_check_size,
    .expand = expand_identity,
};
