/* One step for each fused group: its driver, and the words in runtime/drivers/args.h. */
#include "codegen/plan/planner.h"
#include "ir/ops/window.h"

static const ir_node *next_contraction(const ir_node *n)
{
    while (n->next && !ir_has(n, IR_CONTRACTION))
        n = n->next;
    return n;
}

static const ir_value *operand(const ir_node *group, const ir_node *inner, int index)
{
    return cg_outer_value(group, ir_arg(inner, index));
}

static ir_dim row_count(ir_context *ctx, const ir_shape *shape)
{
    return ir_dim_product(ctx, shape->dims, shape->rank - 1);
}

static void begin_words(cg_planner *p, rt_step *step, rt_driver driver, const char *kind)
{
    step->driver = driver;
    step->kind = kind;
    step->first_word = p->plan->words.count;
}

static void plan_map(cg_planner *p, const cg_stage *stage, rt_step *step)
{
    ir_shape domain = cg_plan_call(p, stage, step->ops, &step->calls[0]);
    begin_words(p, step, RT_MAP, step->calls[0].reduces ? "rows" : "elementwise");
    cg_pass_size(p, row_count(p->ctx, &domain));
    cg_pass_size(p, ir_last_dim(p->ctx, &domain));
}

/* A packed form can stay with a tensor only if it is of all of that tensor, as it is. */
static int lasting_buffer(const cg_planner *p, const ir_value *weight)
{
    int buffer = p->buffers[p->places[weight->id].root->id];
    bool whole = p->places[weight->id].root == weight;
    return whole && p->plan->buffers.items[buffer].kind == RT_SLOT ? buffer : -1;
}

/* Plans the epilogue, and passes what linear, convolution and window steps have in common. */
static void begin_rows(cg_planner *p, const cg_stage *stage, rt_step *step, rt_driver driver,
                       ir_dim depth)
{
    const ir_node *n = stage->contraction;
    const ir_value *x = operand(stage->group, n, 0);
    const ir_value *weight = ir_arg(n, 1) ? operand(stage->group, n, 1) : x;
    const ir_shape *result = ir_shape_of(ir_result(n, 0));
    ir_view matrix = p->places[x->id].view;
    ir_view_as_matrix(p->ctx, &matrix);
    step->dtype = x->type->dtype;
    step->weight_buffer = lasting_buffer(p, weight);
    if (driver != RT_WINDOW)
        cg_require_tiles(p->b, step->dtype == QCC_F32 ? &p->float_schemes : &p->integer_schemes,
                         row_count(p->ctx, result), depth);
    cg_plan_call(p, stage, step->ops, &step->calls[0]);
    begin_words(p, step, driver, driver == RT_WINDOW ? "window" : "contraction");
    cg_pass_address(p, x);
    cg_pass_size(p, matrix.strides[0]);
    cg_pass_address(p, weight);
    cg_pass_size(p, row_count(p->ctx, result));
    cg_pass_size(p, depth);
    cg_pass_size(p, ir_last_dim(p->ctx, result));
}

static void plan_linear(cg_planner *p, const cg_stage *stage, rt_step *step)
{
    begin_rows(p, stage, step, RT_LINEAR, ir_shape_of(ir_arg(stage->contraction, 1))->dims[1]);
}

static void require_winograd(cg_planner *p, const ir_window *w)
{
    bool suits = p->may_use_winograd && !p->has_winograd;
    for (int i = 0; i < 2; i++)
        suits &= ir_dim_is(w->kernel[i], 3) && w->stride[i] == 1 && w->dilation[i] == 1;
    if (suits)
        cg_emit_winograd(p->b, &p->plan->winograd);
    p->has_winograd |= suits;
}

/* Returns the form in which the function reads its weights. */
static rt_form_kind require_window(cg_planner *p, rt_window_operation operation, ir_dim taps,
                                   rt_step *step)
{
    const cg_level *level = p->b->target->level;
    bool by_nibbles = operation == RT_WINDOW_DOT && step->dtype != QCC_F32 &&
                      level->features & RT_AVX2 && ir_dim_is_const(taps) && taps->constant > 0 &&
                      taps->constant <= CG_MOST_DEPTHWISE_TAPS;
    const int key[] = {(int)operation, step->dtype == QCC_F32,
                       by_nibbles ? (int)taps->constant : 0};
    void **name = ir_table_place(&p->windows, key, sizeof key);
    if (*name) {
        IR_PUSH(p->b->arena, p->b->exports, (cg_export){*name, (void *)&step->window});
    } else {
        *name = (void *)cg_begin_tile(p->b, by_nibbles ? "depthwise" : "window", &step->window);
        if (by_nibbles)
            cg_emit_depthwise(p->b, (int)taps->constant);
        else
            cg_emit_window(p->b, operation, step->dtype);
        cg_return(p->b, NULL);
    }
    return by_nibbles ? RT_FORM_NIBBLES : cg_window_form(level, step->dtype);
}

static void pass_window(cg_planner *p, const ir_dim *input, const ir_window *w)
{
    ir_shape stride = ir_static_shape(p->ctx, 2, w->stride);
    ir_shape dilation = ir_static_shape(p->ctx, 2, w->dilation);
    const ir_dim *pairs[] = {input + 1, w->size, w->kernel, stride.dims, dilation.dims, w->before};
    cg_pass_size(p, input[3]);
    for (int i = 0; i < 2 * RT_COUNT(pairs); i++)
        cg_pass_size(p, pairs[i / 2][i % 2]);
}

static void plan_window(cg_planner *p, const cg_stage *stage, rt_step *step)
{
    const ir_node *n = stage->contraction;
    const ir_dim *input = ir_shape_of(ir_arg(n, 0))->dims;
    ir_window w = ir_window_of(n);
    ir_dim taps = ir_dim_product(p->ctx, w.kernel, 2);
    rt_window_operation operation = n->op == &ir_op_window_max   ? RT_WINDOW_MAX
                                    : n->op == &ir_op_window_sum ? RT_WINDOW_SUM
                                                                 : RT_WINDOW_DOT;
    rt_form_kind form = RT_FORM_PANELS;
    if (n->op == &ir_op_convolve || n->op == &ir_op_convolve_int8) {
        begin_rows(p, stage, step, RT_CONV, ir_dim_mul(p->ctx, taps, input[3]));
    } else {
        begin_rows(p, stage, step, RT_WINDOW, taps);
        form = require_window(p, operation, taps, step);
    }
    if (n->op == &ir_op_convolve_int8)
        require_winograd(p, &w);
    pass_window(p, input, &w);
    cg_pass_number(p, operation);
    cg_pass_number(p, form);
    if (ir_arg(n, 2))
        cg_pass_address(p, operand(stage->group, n, 2));
}

static void pass_batch(cg_planner *p, const ir_dim *dims, int rank)
{
    for (int axis = 0; axis < QCC_MAX_RANK - 2; axis++)
        cg_pass_size(p, axis < rank ? dims[axis] : ir_dim_const(p->ctx, 0));
}

static void pass_stack(cg_planner *p, const ir_value *value, const ir_shape *batch)
{
    ir_view view = p->places[value->id].view;
    view.shape.rank -= 2;
    cg_pass_address(p, value);
    for (int i = 0; i < 2; i++)
        cg_pass_size(p, view.shape.dims[view.shape.rank + i]);
    for (int i = 0; i < 2; i++)
        cg_pass_size(p, view.strides[view.shape.rank + i]);
    ir_view_broadcast(p->ctx, &view, batch);
    pass_batch(p, view.strides, batch->rank);
}

static void plan_matmul(cg_planner *p, const cg_stage *stage, rt_step *step)
{
    const ir_node *group = stage->group, *second = stage->end->next ? stage->end : NULL;
    ir_shape batch = *ir_shape_of(ir_result(stage->contraction, 0));
    batch.rank -= 2;
    cg_require_tiles(p->b, &p->float_schemes, batch.dims[batch.rank], ir_dim_const(p->ctx, 0));
    cg_plan_call(p, stage, step->ops, &step->calls[0]);
    if (second)
        cg_plan_call(p, &(cg_stage){group, second, second, group->body->last}, "attend",
                     &step->calls[1]);
    begin_words(p, step, RT_MATMUL, second ? "attention" : "contraction");
    cg_pass_number(p, batch.rank);
    pass_batch(p, batch.dims, batch.rank);
    pass_stack(p, operand(group, stage->contraction, 0), &batch);
    pass_stack(p, operand(group, stage->contraction, 1), &batch);
    if (second)
        pass_stack(p, operand(group, second, 1), &batch);
}

static void pass_array(cg_planner *p, const ir_value *value)
{
    cg_pass_address(p, value);
    cg_pass_number(p, value->type->dtype);
    cg_pass_number(p, ir_shape_of(value)->rank);
    for (int axis = 0; axis < ir_shape_of(value)->rank; axis++)
        cg_pass_size(p, ir_shape_of(value)->dims[axis]);
}

static void plan_routine(cg_planner *p, const ir_node *group, rt_step *step)
{
    const ir_node *n = group->body->first;
    rt_check blame = cg_blame(p, n, NULL);
    step->calls[0].checks = ir_copy(p->keep, &blame, 1, sizeof blame);
    step->calls[0].check_count = 1;
    begin_words(p, step, RT_ROUTINE, "routine");
    cg_pass_number(p, n->op->routine);
    cg_pass_number(p, n->arg_count + n->results.count);
    cg_pass_number(p, ir_attr_count(n->op));
    for (int i = 0; i < n->arg_count; i++)
        pass_array(p, operand(group, n, i));
    for (int i = 0; i < group->results.count; i++)
        pass_array(p, ir_result(group, i));
    for (const ir_attr *attr = n->attrs; attr < n->attrs + ir_attr_count(n->op); attr++)
        cg_pass_size(p, attr->kind == IR_ATTR_DIM ? attr->dims[0]
                                                  : ir_dim_const(p->ctx, attr->integer));
}

static const char *list_ops(cg_planner *p, const ir_graph *body)
{
    ir_text text = {p->scratch};
    for (const ir_node *n = body->first; n != body->last; n = n->next)
        ir_printf(&text, "%s%s", text.size ? "+" : "", n->op->name);
    return ir_strdup(p->keep, ir_string(&text));
}

static void plan_step(cg_planner *p, const ir_node *group, rt_step *step)
{
    const ir_node *first = group->body->first, *contraction = next_contraction(first);
    cg_stage stage = {group, first, NULL, group->body->last};
    if (contraction->next)
        stage = (cg_stage){group, first, contraction, next_contraction(contraction->next)};
    step->name = ir_strdup(p->keep, ir_node_label(group));
    step->weight_buffer = -1;
    step->ops = list_ops(p, group->body);
    if (first->op->routine)
        plan_routine(p, group, step);
    else if (!stage.contraction)
        plan_map(p, &stage, step);
    else if (contraction->op == &ir_op_matmul)
        plan_matmul(p, &stage, step);
    else if (ir_attr_index(contraction->op, "kernel") >= 0)
        plan_window(p, &stage, step);
    else
        plan_linear(p, &stage, step);
}

void cg_plan_steps(cg_planner *p)
{
    IR_EACH_NODE (n, p->method->graph)
        p->plan->steps.count += n->body != NULL;
    rt_step *step = p->plan->steps.items = IR_ARRAY(p->keep, rt_step, p->plan->steps.count);
    IR_EACH_NODE (n, p->method->graph)
        if (n->body)
            plan_step(p, n, step++);
}
