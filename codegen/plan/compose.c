/* From the nodes of a fused group to one formula. */
#include "codegen/plan/planner.h"
#include "ir/ops/attention.h"

typedef struct composer {
    const cg_planner *p;
    const cg_segment *segment;
    cg_kernel kernel;
    ir_table terms;        /* From each value that the segment computes to its term. */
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
        ir_is_all(cg_outer_value(c->segment->group, value), 0))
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
    if (ir_has(n, IR_QUANTIZED) && ir_result(n, 0)->type->dtype == QCC_I32) {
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
    cg_access access = {.term = term,
                        .writes = writes,
                        .memory = CG_TENSOR,
                        .value = value,
                        .view = cg_place_of(c->p, value)->view};
    if (cg_follows_domain(&c->kernel, &access))
        ir_view_broadcast(c->p->ctx, &access.view, &c->kernel.domain);
    IR_PUSH(c->terms.arena, c->kernel.accesses, access);
}

static void add_reads(composer *c)
{
    for (ir_term term = 0; term < c->kernel.formula.terms.count; term++) {
        const ir_value *tensor = c->kernel.formula.terms.items[term].tensor;
        if (!tensor)
            continue;
        if (tensor == c->weight_sums || tensor->node)
            IR_PUSH(c->terms.arena, c->kernel.accesses,
                    (cg_access){.term = term,
                                .writes = false,
                                .memory = tensor->node ? CG_SUMS : CG_WEIGHT_SUMS});
        else
            add_tensor_access(c, term, false, cg_outer_value(c->segment->group, tensor));
    }
}

/* The term that the segment hands to the contraction that ends it, or RT_NONE. */
static ir_term next_term(composer *c)
{
    const ir_node *end = c->segment->end;
    return end->next ? term_of(c, ir_arg(end, end->op == &ir_op_attend ? IR_BIAS : 0)) : RT_NONE;
}

static void add_writes(composer *c, ir_term next)
{
    const ir_node *group = c->segment->group, *results = group->body->last;
    for (int i = 0; i < results->arg_count; i++)
        if (ir_pointer_find(&c->terms, ir_arg(results, i)))
            add_tensor_access(c, term_of(c, ir_arg(results, i)), true, ir_result(group, i));
    if (next != RT_NONE)
        IR_PUSH(c->terms.arena, c->kernel.accesses,
                (cg_access){.term = next, .writes = true, .memory = CG_NEXT});
}

cg_kernel cg_compose(const cg_planner *p, const cg_segment *segment, ir_arena *arena)
{
    composer *c = IR_NEW(arena, composer);
    *c = (composer){.p = p,
                    .segment = segment,
                    .kernel = {ir_formula_new(p->ctx, arena)},
                    .terms = {arena},
                    .weight_sums = IR_NEW(arena, ir_value)};
    const ir_node *first = segment->begin;
    c->kernel.domain =
        *ir_shape_of(first->op == &ir_op_reduce_rows ? ir_arg(first, 0) : ir_result(first, 0));
    if (segment->end->op == &ir_op_attend) {
        c->kernel.domain = ir_scores_shape(segment->end);
        c->kernel.keeps_rows = true;
    }
    for (const ir_node *n = first; n != segment->end; n = n->next) {
        if (n == segment->contraction)
            define_contraction(c, n);
        else if (!n->op->view)
            define_node(c, n);
    }
    ir_term next = next_term(c);
    add_reads(c);
    add_writes(c, next);
    cg_schedule(&c->kernel);
    return c->kernel;
}

int cg_add_checks(cg_planner *p, const cg_kernel *k)
{
    int first = p->plan->checks.count;
    for (int i = 0; i < k->checks; i++)
        IR_PUSH(p->keep, p->plan->checks, (rt_check){0});
    for (ir_term term = 0; k->checks && term < k->formula.terms.count; term++) {
        const ir_term_def *def = &k->formula.terms.items[term];
        if (k->schedule[term].check)
            p->plan->checks.items[first + k->schedule[term].check - 1] =
                cg_blame(p, def->node, def->message);
    }
    return first;
}
