/* From the nodes of a fused group to one formula. */
#include "codegen/plan/planner.h"

typedef struct composer {
    const cg_planner *p;
    const cg_stage *stage;
    cg_kernel kernel;
    ir_table terms;        /* From a value that the stage computes. */
    ir_value *weight_sums; /* Stands for the sum of each channel's weights. */
} composer;

const ir_value *cg_outer_value(const ir_node *group, const ir_value *param)
{
    return ir_arg(group, param->index);
}

static ir_term term_of(void *data, const ir_value *value)
{
    composer *c = data;
    const ir_term *term = ir_pointer_find(&c->terms, value);
    if (term)
        return *term;
    /* Constants are data, so that equal layers share code. The exception is a zero point of 0,
     * which every relu gives, and which saves a quarter of an epilogue. */
    if (!rt_dtype_is_float(value->type->dtype) &&
        ir_is_all(cg_outer_value(c->stage->group, value), 0))
        return ir_integer(&c->kernel.formula, value->type->dtype, 0);
    return ir_element(&c->kernel.formula, value);
}

static void define(composer *c, const ir_value *value, ir_term term)
{
    *ir_pointer_place(&c->terms, value) = ir_copy(c->terms.arena, &term, 1, sizeof term);
}

/* Tiles multiply the codes as they are, and the zero point comes off afterwards. */
static void define_contraction(composer *c, const ir_node *n)
{
    ir_formula *f = &c->kernel.formula;
    ir_term sum = ir_element(f, ir_result(n, 0));
    if (ir_has(n, IR_QUANTIZED)) {
        c->weight_sums->type = ir_result(n, 0)->type;
        ir_term zero_point = term_of(c, ir_arg(n, 2));
        sum = ir_binary(f, IR_SUB, sum,
                        ir_binary(f, IR_MUL, zero_point, ir_element(f, c->weight_sums)));
    }
    define(c, ir_result(n, 0), sum);
    c->kernel.domain = *ir_shape_of(ir_result(n, 0));
    c->kernel.keeps_rows = true;
}

static void define_node(composer *c, const ir_node *n)
{
    for (int i = 0; i < n->results.count; i++)
        define(c, ir_result(n, i),
               ir_apply_formula(&c->kernel.formula, ir_result(n, i), term_of, c));
}

static void add_tensor_access(composer *c, ir_term term, bool writes, const ir_value *value)
{
    cg_access access = {term, writes, CG_TENSOR, value, cg_place_of(c->p, value)->view};
    if (cg_follows_domain(&c->kernel, &access))
        ir_view_broadcast(c->p->ctx, &access.view, &c->kernel.domain);
    IR_PUSH(c->terms.arena, c->kernel.accesses, access);
}

static void add_reads(composer *c)
{
    for (ir_term term = 0; term < c->kernel.formula.steps.count; term++) {
        const ir_value *tensor = c->kernel.formula.steps.items[term].tensor;
        if (!tensor)
            continue;
        if (tensor == c->weight_sums || tensor->node)
            IR_PUSH(c->terms.arena, c->kernel.accesses,
                    (cg_access){term, false, tensor->node ? CG_SUMS : CG_WEIGHT_SUMS});
        else
            add_tensor_access(c, term, false, cg_outer_value(c->stage->group, tensor));
    }
}

static void add_writes(composer *c)
{
    const ir_node *group = c->stage->group, *results = group->body->last, *end = c->stage->end;
    for (int i = 0; i < results->arg_count; i++)
        if (ir_pointer_find(&c->terms, ir_arg(results, i)))
            add_tensor_access(c, term_of(c, ir_arg(results, i)), true, ir_result(group, i));
    if (end != results)
        IR_PUSH(c->terms.arena, c->kernel.accesses,
                (cg_access){term_of(c, ir_arg(end, 0)), true, CG_NEXT});
}

cg_kernel cg_compose(const cg_planner *p, const cg_stage *stage, ir_arena *arena)
{
    composer *c = IR_NEW(arena, composer);
    *c = (composer){p, stage, {ir_formula_new(p->ctx, arena)}, {arena}, IR_NEW(arena, ir_value)};
    const ir_node *first = stage->begin;
    c->kernel.domain =
        *ir_shape_of(first->op == &ir_op_reduce_rows ? ir_arg(first, 0) : ir_result(first, 0));
    for (const ir_node *n = first; n != stage->end; n = n->next) {
        if (n == stage->contraction)
            define_contraction(c, n);
        else
            define_node(c, n);
    }
    add_reads(c);
    add_writes(c);
    cg_schedule(&c->kernel);
    return c->kernel;
}

int cg_add_checks(cg_planner *p, const cg_kernel *k)
{
    int first = p->plan->checks.count;
    for (int i = 0; i < k->checks; i++)
        IR_PUSH(p->keep, p->plan->checks, (rt_check){0});
    for (ir_term term = 0; k->checks && term < k->formula.steps.count; term++) {
        const ir_step *step = &k->formula.steps.items[term];
        if (k->slots[term].check)
            p->plan->checks.items[first + k->slots[term].check - 1] =
                cg_blame(p, step->node, step->message);
    }
    return first;
}
