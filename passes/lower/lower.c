#include "ir/copy/clone.h"
#include "ir/infer.h"
#include "ir/ops/hadamard.h"
#include "ir/ops/quantize.h"
#include "ir/ops/reduce.h"
#include "passes/rewrite.h"

/* Groups written by hand, or left by an earlier run of the passes, are formed afresh. */
static ir_value *dissolve_group(pass_rewriter *rw, ir_node *n)
{
    ir_values results = ir_splice(rw->b, n->body, ir_args(rw->pc->arena, n), NULL);
    for (int i = 0; i < results.count; i++)
        rw->results[i] = results.items[i];
    return rw->results[0];
}

static ir_value *split_off_bias(pass_rewriter *rw, ir_node *n)
{
    if (!ir_arg(n, 2))
        return NULL;
    return IR_BUILD(rw->b, add, IR_BUILD(rw->b, linear, ir_arg(n, 0), ir_arg(n, 1)), ir_arg(n, 2));
}

/* Gives a prepack all four parts at their full size, which is how a run stores them. */
static ir_value *complete_parts(pass_rewriter *rw, ir_node *n)
{
    ir_value *parts[RT_PART_COUNT];
    bool changed = false;
    for (int i = 0; i < RT_PART_COUNT; i++) {
        const ir_type *type = ir_part_type(rw->pc->ctx, ir_result(n, 0)->type, (rt_part)i);
        parts[i] = ir_arg(n, i) ? ir_arg(n, i) : ir_scalar(rw->b, type->dtype, 0);
        parts[i] = ir_expand(rw->b, parts[i], type->shape);
        changed |= parts[i] != ir_arg(n, i);
    }
    ir_values args = {RT_PART_COUNT, parts};
    return changed ? ir_build(rw->b, &ir_op_linear_prepack, args, IR_NO_ATTRS) : NULL;
}

/* Compiled code only bundles a packed weight's parts, so their qparams are checked on the way
 * in. */
static ir_value *check_parts(pass_rewriter *rw, ir_node *n)
{
    ir_value *scale = ir_arg(n, RT_SCALE), *zero_point = ir_arg(n, RT_ZERO_POINT);
    if (ir_constant_of(scale) && ir_constant_of(zero_point)) {
        const char *fault =
            ir_packed_qparams_fault(ir_constant_of(scale), ir_constant_of(zero_point));
        if (fault)
            rw->b->status = ir_invalid(n, "%s", fault);
        return NULL;
    }
    if (ir_producer(scale, &ir_op_check_qparams))
        return NULL;
    scale = ir_build(rw->b, &ir_op_check_qparams, IR_ARGS(scale, zero_point),
                     IR_ATTRS(IR_INT("dtype", QCC_I8)));
    return IR_BUILD(rw->b, linear_prepack, ir_arg(n, RT_CODES), scale, zero_point,
                    ir_arg(n, RT_BIAS));
}

static ir_value *unpack_prepack(pass_rewriter *rw, ir_node *n)
{
    const ir_node *prepack = ir_producer(ir_arg(n, 0), &ir_op_linear_prepack);
    for (int i = 0; prepack && i < RT_PART_COUNT; i++)
        rw->results[i] = ir_arg(prepack, i);
    return prepack ? rw->results[0] : NULL;
}

static bool joins_first_parts(const ir_node *earlier, const ir_node *cat)
{
    bool same = earlier->op == &ir_op_cat && earlier->arg_count >= 2 &&
                earlier->arg_count < cat->arg_count &&
                ir_int_attr(earlier, "axis") == ir_int_attr(cat, "axis");
    for (int i = 0; same && i < earlier->arg_count; i++)
        same = ir_arg(earlier, i) == ir_arg(cat, i);
    return same;
}

/* A dense block joins all its earlier features before each layer. A part can be written into only
 * one `cat`, and would be copied into all the others; but one `cat` can lie within the next. */
static ir_value *extend_earlier_cat(pass_rewriter *rw, ir_node *n)
{
    enum { LONGEST_LOOK_BACK = 1024 };
    const ir_node *earlier = n->arg_count > 2 ? n->previous : NULL;
    for (int seen = 0; earlier && !joins_first_parts(earlier, n); earlier = earlier->previous)
        if (++seen > LONGEST_LOOK_BACK)
            return NULL;
    if (!earlier)
        return NULL;
    int count = n->arg_count - earlier->arg_count + 1;
    ir_value **parts = IR_ARRAY(rw->pc->arena, ir_value *, count);
    for (int i = 0; i < count; i++)
        parts[i] = i ? ir_arg(n, earlier->arg_count - 1 + i) : ir_result(earlier, 0);
    return ir_result(ir_build_like(rw->b, n, (ir_values){count, parts}, NULL), 0);
}

static ir_value *expand_all_but_attend(pass_rewriter *rw, ir_node *n)
{
    return n->op == &ir_op_attend ? NULL : pass_expand(rw, n);
}

static ir_value *spell_out_integer_matmul(pass_rewriter *rw, ir_node *n)
{
    if (ir_arg_dtype(n, 0) != QCC_I32)
        return NULL;
    pass_keep_guards(n);
    return ir_sum_products(rw->b, ir_arg(n, 0), ir_arg(n, 1));
}

static ir_value *expand_attend_for_gpu(pass_rewriter *rw, ir_node *n)
{
    if (ir_expands(n))
        return pass_expand(rw, n);
    ir_node_report(
        n, "a GPU keeps no cache: leave out 'context', and give the model its past as inputs");
    rw->b->status = QCC_UNSUPPORTED;
    return NULL;
}

static ir_value *spell_out_hadamard(pass_rewriter *rw, ir_node *n)
{
    return ir_spell_out_hadamard(rw->b, ir_arg(n, 0));
}

static ir_value *multiply_bytes(pass_rewriter *rw, ir_node *n)
{
    pass_keep_guards(n);
    ir_build_expansion(rw->b, n, ir_args(rw->pc->arena, n), rw->results);
    return rw->results[0];
}

static const pass_rule rules[] = {
    {.include = pass_folding_rules},         {.include = pass_view_rules},
    {NULL, expand_all_but_attend},           {&ir_op_fused, dissolve_group},
    {&ir_op_cat, extend_earlier_cat},        {&ir_op_linear, split_off_bias},
    {&ir_op_linear_prepack, complete_parts}, {&ir_op_linear_prepack, check_parts},
    {&ir_op_linear_unpack, unpack_prepack},  {0},
};

/* A CPU has tiles for all of `attend`. A GPU has none, but it can multiply the i32 matrices that
 * `attend` expands to. */
static const pass_rule cpu_rules[] = {
    {.include = rules},
    {&ir_op_matmul, spell_out_integer_matmul},
    {0},
};

static const pass_rule gpu_rules[] = {
    {.include = rules},
    {&ir_op_attend, expand_attend_for_gpu},
    {&ir_op_hadamard, spell_out_hadamard},
    {&ir_op_convolve_int16, multiply_bytes},
    {0},
};

const pass pass_lower = {
    .name = "lower",
    .doc = "Expands every op into formulas, views and the bare contractions that a CPU has.",
    .rules = cpu_rules,
};

const pass pass_lower_for_gpu = {
    .name = "lower-for-gpu",
    .doc = "The same for a GPU, which has integer `matmul` in place of `attend`, and products of "
           "bytes in place of `convolve_int16`.",
    .rules = gpu_rules,
};
