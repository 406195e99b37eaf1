/* A fused group as a step for the CPU: its driver, and the words in runtime/drivers/args.h. */
#include "codegen/cpu/steps.h"

#include "codegen/cpu/kernel.h"
#include "codegen/cpu/tiles/tiles.h"
#include "ir/ops/window.h"

typedef struct back_end {
    cg_planner *p;
    cg_builder *b;
    cg_schemes float_schemes, integer_schemes;
    bool may_use_winograd, has_winograd;
    ir_table windows;   /* To the names of their functions. */
    ir_table functions; /* By cg_kernel_key. */
} back_end;

static const cg_function *function_for(back_end *cpu, const cg_kernel *k, const char *name)
{
    ir_text key = {k->formula.arena};
    cg_kernel_key(k, &key);
    void **place = ir_table_place(&cpu->functions, key.data, key.size);
    if (!*place) {
        cg_function function = cg_emit_kernel(cpu->b, k, name);
        *place = ir_copy(cpu->p->scratch, &function, 1, sizeof function);
    }
    return *place;
}

/* Emits the stage's kernel unless an equal one exists, and appends its words. The function is
 * exported to `call->kernel`, which must not move. Returns the kernel's domain. */
static ir_shape plan_call(back_end *cpu, const cg_stage *stage, const char *name, rt_call *call)
{
    cg_planner *p = cpu->p;
    ir_arena *arena = ir_arena_new(p->scratch);
    cg_kernel k = cg_compose(p, stage, arena);
    const cg_function *function = function_for(cpu, &k, name);
    *call = (rt_call){.first_word = p->plan->words.count,
                      .reduces = k.reduces,
                      .spill_size = k.spill_size,
                      .cost = k.cost,
                      .checks = cg_list_checks(p, &k),
                      .check_count = k.checks};
    IR_PUSH(cpu->b->arena, cpu->b->exports, (cg_export){function->name, (void *)&call->kernel});
    for (int i = 0; i < k.accesses.count; i++)
        if (k.accesses.items[i].memory == CG_TENSOR)
            cg_pass_address(p, k.accesses.items[i].value);
    for (int i = 0; i < function->sizes.count; i++)
        cg_pass_size(p, function->sizes.items[i]);
    ir_arena_free(arena);
    return k.domain;
}

static void begin_words(cg_planner *p, rt_step *step, rt_driver driver)
{
    step->driver = driver;
    step->first_word = p->plan->words.count;
}

static void plan_map(back_end *cpu, const cg_stage *stage, rt_step *step)
{
    cg_planner *p = cpu->p;
    ir_shape domain = plan_call(cpu, stage, step->ops, &step->calls[0]);
    begin_words(p, step, RT_MAP);
    cg_pass_size(p, cg_row_count(p->ctx, &domain));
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
static void begin_rows(back_end *cpu, const cg_stage *stage, rt_step *step, rt_driver driver,
                       ir_dim depth)
{
    cg_planner *p = cpu->p;
    const ir_node *n = stage->contraction;
    const ir_value *x = cg_operand(stage, n, 0);
    const ir_value *weight = ir_arg(n, 1) ? cg_operand(stage, n, 1) : x;
    const ir_shape *result = ir_shape_of(ir_result(n, 0));
    ir_view matrix = p->places[x->id].view;
    ir_view_as_matrix(p->ctx, &matrix);
    step->dtype = x->type->dtype;
    step->weight_buffer = lasting_buffer(p, weight);
    if (driver != RT_WINDOW)
        cg_require_tiles(cpu->b,
                         step->dtype == QCC_F32 ? &cpu->float_schemes : &cpu->integer_schemes,
                         cg_row_count(p->ctx, result), depth);
    plan_call(cpu, stage, step->ops, &step->calls[0]);
    begin_words(p, step, driver);
    cg_pass_address(p, x);
    cg_pass_size(p, matrix.strides[0]);
    cg_pass_address(p, weight);
    cg_pass_size(p, cg_row_count(p->ctx, result));
    cg_pass_size(p, depth);
    cg_pass_size(p, ir_last_dim(p->ctx, result));
}

static void plan_linear(back_end *cpu, const cg_stage *stage, rt_step *step)
{
    begin_rows(cpu, stage, step, RT_LINEAR, ir_shape_of(ir_arg(stage->contraction, 1))->dims[1]);
}

static void require_winograd(back_end *cpu, const ir_window *w)
{
    bool suits = cpu->may_use_winograd && !cpu->has_winograd;
    for (int i = 0; i < 2; i++)
        suits &= ir_dim_is(w->kernel[i], 3) && w->stride[i] == 1 && w->dilation[i] == 1;
    if (suits)
        cg_emit_winograd(cpu->b, &cpu->p->plan->winograd);
    cpu->has_winograd |= suits;
}

/* Returns the form in which the function reads its weights. */
static rt_form_kind require_window(back_end *cpu, rt_window_operation operation, ir_dim taps,
                                   rt_step *step)
{
    const cg_level *level = cpu->b->target->level;
    bool by_nibbles = operation == RT_WINDOW_DOT && step->dtype != QCC_F32 &&
                      level->features & RT_AVX2 && ir_dim_is_const(taps) && taps->constant > 0 &&
                      taps->constant <= CG_MOST_DEPTHWISE_TAPS;
    const int key[] = {(int)operation, step->dtype == QCC_F32,
                       by_nibbles ? (int)taps->constant : 0};
    void **name = ir_table_place(&cpu->windows, key, sizeof key);
    if (*name) {
        IR_PUSH(cpu->b->arena, cpu->b->exports, (cg_export){*name, (void *)&step->window});
    } else {
        *name = (void *)cg_begin_tile(cpu->b, by_nibbles ? "depthwise" : "window", &step->window);
        if (by_nibbles)
            cg_emit_depthwise(cpu->b, (int)taps->constant);
        else
            cg_emit_window(cpu->b, operation, step->dtype);
        cg_return(cpu->b, NULL);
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

static void plan_window(back_end *cpu, const cg_stage *stage, rt_step *step)
{
    cg_planner *p = cpu->p;
    const ir_node *n = stage->contraction;
    const ir_dim *input = ir_shape_of(ir_arg(n, 0))->dims;
    ir_window w = ir_window_of(n);
    ir_dim taps = ir_dim_product(p->ctx, w.kernel, 2);
    rt_window_operation operation = n->op == &ir_op_window_max   ? RT_WINDOW_MAX
                                    : n->op == &ir_op_window_sum ? RT_WINDOW_SUM
                                                                 : RT_WINDOW_DOT;
    rt_form_kind form = RT_FORM_PANELS;
    if (!cg_keeps_channels(n->op)) {
        begin_rows(cpu, stage, step, RT_CONV, ir_dim_mul(p->ctx, taps, input[3]));
    } else {
        begin_rows(cpu, stage, step, RT_WINDOW, taps);
        form = require_window(cpu, operation, taps, step);
    }
    if (n->op == &ir_op_convolve_int8)
        require_winograd(cpu, &w);
    pass_window(p, input, &w);
    cg_pass_number(p, operation);
    cg_pass_number(p, form);
    if (ir_arg(n, 2))
        cg_pass_address(p, cg_operand(stage, n, 2));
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

static void plan_matmul(back_end *cpu, const cg_stage *stage, rt_step *step)
{
    cg_planner *p = cpu->p;
    cg_stage next = cg_next_stage(stage);
    const ir_node *second = next.contraction;
    ir_shape batch = *ir_shape_of(ir_result(stage->contraction, 0));
    batch.rank -= 2;
    cg_require_tiles(cpu->b, &cpu->float_schemes, batch.dims[batch.rank], ir_dim_const(p->ctx, 0));
    plan_call(cpu, stage, step->ops, &step->calls[0]);
    if (second)
        plan_call(cpu, &next, "attend", &step->calls[1]);
    begin_words(p, step, RT_MATMUL);
    cg_pass_number(p, batch.rank);
    pass_batch(p, batch.dims, batch.rank);
    pass_stack(p, cg_operand(stage, stage->contraction, 0), &batch);
    pass_stack(p, cg_operand(stage, stage->contraction, 1), &batch);
    if (second)
        pass_stack(p, cg_operand(stage, second, 1), &batch);
}

static void plan_step(void *cpu, const cg_stage *stage, rt_step *step)
{
    if (!stage->contraction)
        plan_map(cpu, stage, step);
    else if (stage->contraction->op == &ir_op_matmul)
        plan_matmul(cpu, stage, step);
    else if (ir_attr_index(stage->contraction->op, "kernel") >= 0)
        plan_window(cpu, stage, step);
    else
        plan_linear(cpu, stage, step);
}

void cg_plan_cpu_steps(cg_planner *p, cg_builder *b, const cg_options *options)
{
    const cg_level *level = b->target->level;
    int optimize = options->optimize;
    back_end cpu = {p, b, .windows = {p->scratch}, .functions = {p->scratch}};
    cpu.float_schemes = cg_choose_schemes(level, QCC_F32, optimize, &p->plan->float_schemes);
    cpu.integer_schemes = cg_choose_schemes(level, QCC_I8, optimize, &p->plan->integer_schemes);
    cpu.float_schemes.any_rows = cpu.integer_schemes.any_rows = b->standalone;
    cpu.may_use_winograd = cg_winograd_pays(level) && optimize >= 2 && !options->no_winograd;
    cg_plan_steps(p, plan_step, &cpu);
}
