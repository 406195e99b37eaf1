/* From the nodes of a fused group to one formula, and a call of the kernel that computes it. */
#include "codegen/plan/planner.h"

typedef struct composer {
    cg_planner *p;
    const cg_stage *stage;
    cg_kernel kernel;
    ir_table terms;       /* From a value that the stage computes. */
    ir_value weight_sums; /* Stands for rt_block.weight_sums. */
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
    if (value->type->dtype != QCC_F32 && ir_is_all(cg_outer_value(c->stage->group, value), 0))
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
        c->weight_sums.type = ir_result(n, 0)->type;
        ir_term zero_point = term_of(c, ir_arg(n, 2));
        sum = ir_binary(f, IR_SUB, sum,
                        ir_binary(f, IR_MUL, zero_point, ir_element(f, &c->weight_sums)));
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
    cg_access access = {term, writes, CG_TENSOR, value, c->p->places[value->id].view};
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
        if (tensor == &c->weight_sums || tensor->node)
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

static void compose(composer *c)
{
    const cg_stage *stage = c->stage;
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
}

static const rt_check *list_checks(cg_planner *p, const cg_kernel *k)
{
    rt_check *checks = k->checks ? IR_ARRAY(p->keep, rt_check, k->checks) : NULL;
    for (ir_term term = 0; checks && term < k->formula.steps.count; term++) {
        const ir_step *step = &k->formula.steps.items[term];
        if (k->slots[term].check)
            checks[k->slots[term].check - 1] = cg_blame(p, step->node, step->message);
    }
    return checks;
}

static const cg_function *function_for(cg_planner *p, const cg_kernel *k, const char *name)
{
    ir_text key = {k->formula.arena};
    cg_kernel_key(k, &key);
    void **place = ir_table_place(&p->functions, key.data, key.size);
    if (!*place) {
        cg_function function = cg_emit_kernel(p->b, k, name);
        *place = ir_copy(p->scratch, &function, 1, sizeof function);
    }
    return *place;
}

ir_shape cg_plan_call(cg_planner *p, const cg_stage *stage, const char *name, rt_call *call)
{
    ir_arena *arena = ir_arena_new(p->scratch);
    composer c = {p, stage, {ir_formula_new(p->ctx, arena)}, {arena}};
    const cg_kernel *k = &c.kernel;
    compose(&c);
    const cg_function *function = function_for(p, k, name);
    *call = (rt_call){NULL,    p->plan->words.count, k->reduces, k->spill_size,
                      k->cost, list_checks(p, k),    k->checks};
    IR_PUSH(p->b->arena, p->b->exports, (cg_export){function->name, (void *)&call->kernel});
    for (int i = 0; i < k->accesses.count; i++)
        if (k->accesses.items[i].memory == CG_TENSOR)
            cg_pass_address(p, k->accesses.items[i].value);
    for (int i = 0; i < function->sizes.count; i++)
        cg_pass_size(p, function->sizes.items[i]);
    ir_arena_free(arena);
    return k->domain;
}
