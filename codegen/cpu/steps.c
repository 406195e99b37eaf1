/* A fused group as a step for the CPU: its driver, its schemes, and the arguments that
 * runtime/drivers/args.h describes. */
#include "codegen/cpu/steps.h"

#include "codegen/cpu/back_end.h"
#include "codegen/cpu/kernel.h"

#include <stddef.h>

/* ---- Kernels ---- */

typedef struct kernel {
    cg_function code;
    rt_function number;
} kernel;

static const kernel *kernel_for(cg_cpu *cpu, const cg_kernel *k, const char *name)
{
    ir_text key = {k->formula.arena};
    cg_kernel_key(k, &key);
    void **place = ir_table_place(&cpu->kernels, key.data, key.size);
    if (!*place) {
        cg_function code = cg_emit_kernel(cpu->b, k, name);
        *place = ir_copy(cpu->p->scratch, &(kernel){code, cg_export(cpu->b, code.name)}, 1,
                         sizeof(kernel));
    }
    return *place;
}

/* Emits the stage's kernel unless an equal one exists, and adds a call of it to the step. Returns
 * the kernel's domain. */
static ir_shape plan_call(cg_cpu *cpu, const cg_stage *stage, rt_step *step)
{
    cg_planner *p = cpu->p;
    ir_arena *arena = ir_arena_new(p->scratch);
    cg_kernel k = cg_compose(p, stage, arena);
    const kernel *callee =
        kernel_for(cpu, &k, step->calls.count ? "attend" : rt_string(p->plan, step->ops));
    rt_call call = {.kernel = callee->number,
                    .first_word = p->plan->words.count,
                    .first_check = cg_add_checks(p, &k),
                    .reduces = k.reduces,
                    .spill_size = k.spill_size,
                    .cost = k.cost};
    step->calls.first = p->plan->calls.count - step->calls.count++;
    IR_PUSH(p->keep, p->plan->calls, call);
    for (int i = 0; i < k.accesses.count; i++)
        if (k.accesses.items[i].memory == CG_TENSOR)
            cg_add_word(p, cg_address_of(p, k.accesses.items[i].value));
    for (int i = 0; i < callee->code.sizes.count; i++)
        cg_add_word(p, cg_size_word(p, callee->code.sizes.items[i]));
    ir_arena_free(arena);
    return k.domain;
}

/* ---- Arguments ---- */

/* Adds words for a structure of `size` bytes, all 0, and returns them. */
static rt_word_rule *begin_args(cg_planner *p, rt_step *step, size_t size)
{
    step->first_word = p->plan->words.count;
    for (size_t i = 0; i < size / sizeof(rt_word); i++)
        cg_add_word(p, (rt_word_rule){RT_NONE, cg_fixed_size(p, 0)});
    return p->plan->words.items + step->first_word;
}

/* Among the words of a structure, the first of one of its fields. */
#define FIELD(words, type, name) (&(words)[offsetof(type, name) / sizeof(rt_word)])

static void set_sizes(cg_planner *p, rt_word_rule *words, const ir_dim *dims, int count)
{
    for (int i = 0; i < count; i++)
        words[i] = cg_size_word(p, dims[i]);
}

/* A copy of a matrix, or of a stack of them, whose source is dense down columns and target along
 * rows. */
static bool is_transposition(const cg_kernel *k)
{
    int last = k->domain.rank - 1;
    if (k->formula.steps.count != 1 || k->accesses.count != 2 || last < 1 || last > 2 ||
        k->formula.steps.items->primitive != IR_ELEMENT)
        return false;
    const ir_dim *from = k->accesses.items[0].view.strides, *to = k->accesses.items[1].view.strides;
    size_t size = rt_dtype_size(k->formula.steps.items->dtype);
    return size <= sizeof(float) && ir_dim_is(from[last - 1], 1) && ir_dim_is(to[last], 1) &&
           !ir_dim_is(from[last], 0) && !ir_dim_is(from[last], 1);
}

static void plan_transposition(cg_planner *p, const cg_kernel *k, rt_step *step)
{
    const cg_access *from = &k->accesses.items[0], *to = from + 1;
    int last = k->domain.rank - 1;
    step->driver = RT_TRANSPOSE;
    step->dtype = k->formula.steps.items->dtype;
    rt_word_rule *args = begin_args(p, step, sizeof(rt_transpose_args));
    *FIELD(args, rt_transpose_args, source) = cg_address_of(p, from->value);
    *FIELD(args, rt_transpose_args, target) = cg_address_of(p, to->value);
    *FIELD(args, rt_transpose_args, count) =
        cg_size_word(p, ir_dim_product(p->ctx, k->domain.dims, last - 1));
    *FIELD(args, rt_transpose_args, rows) = cg_size_word(p, k->domain.dims[last - 1]);
    *FIELD(args, rt_transpose_args, columns) = cg_size_word(p, k->domain.dims[last]);
    *FIELD(args, rt_transpose_args, source_step) = cg_size_word(p, from->view.strides[0]);
    *FIELD(args, rt_transpose_args, source_pitch) = cg_size_word(p, from->view.strides[last]);
    *FIELD(args, rt_transpose_args, target_step) = cg_size_word(p, to->view.strides[0]);
    *FIELD(args, rt_transpose_args, target_pitch) = cg_size_word(p, to->view.strides[last - 1]);
}

static bool plan_if_transposition(cg_planner *p, const cg_stage *stage, rt_step *step)
{
    if (stage->begin->op != &ir_op_copy || stage->begin->next != stage->end)
        return false;
    ir_arena *arena = ir_arena_new(p->scratch);
    cg_kernel k = cg_compose(p, stage, arena);
    bool transposes = is_transposition(&k);
    if (transposes)
        plan_transposition(p, &k, step);
    ir_arena_free(arena);
    return transposes;
}

static void plan_map(cg_cpu *cpu, const cg_stage *stage, rt_step *step)
{
    cg_planner *p = cpu->p;
    if (plan_if_transposition(p, stage, step))
        return;
    ir_shape domain = plan_call(cpu, stage, step);
    step->driver = RT_MAP;
    rt_word_rule *args = begin_args(p, step, sizeof(rt_map_args));
    *FIELD(args, rt_map_args, rows) = cg_size_word(p, cg_row_count(p->ctx, &domain));
    *FIELD(args, rt_map_args, columns) = cg_size_word(p, ir_last_dim(p->ctx, &domain));
}

/* ---- Products of rows and weights ---- */

/* A packed form can stay with a tensor only if it is of all of that tensor, as it is. */
static int lasting_buffer(const cg_planner *p, const ir_value *weight)
{
    int buffer = cg_buffer_of(p, weight);
    bool whole = cg_place_of(p, weight)->root == weight && weight->node;
    return whole && p->plan->buffers.items[buffer].kind == RT_SLOT ? buffer : RT_NONE;
}

void cg_offer_row_schemes(cg_cpu *cpu, rt_step *step, ir_dim rows, ir_dim depth)
{
    bool is_float = step->dtype == QCC_F32;
    cg_schemes *schemes = is_float ? &cpu->floats : &cpu->integers;
    cg_require_tiles(cpu->b, schemes, rows, depth);
    step->schemes = (rt_items){is_float ? 0 : cpu->floats.count, schemes->count};
}

/* Plans the epilogue, and fills in the rt_linear_args with which the step's arguments start. */
static rt_word_rule *begin_rows(cg_cpu *cpu, const cg_stage *stage, rt_step *step, size_t args_size,
                                ir_dim depth)
{
    cg_planner *p = cpu->p;
    const ir_node *n = stage->contraction;
    const ir_value *x = cg_operand(stage, n, 0);
    const ir_value *weight = ir_arg(n, 1) ? cg_operand(stage, n, 1) : x;
    const ir_shape *result = ir_shape_of(ir_result(n, 0));
    ir_view matrix = cg_place_of(p, x)->view;
    ir_view_as_matrix(p->ctx, &matrix);
    step->dtype = x->type->dtype;
    step->weight_buffer = lasting_buffer(p, weight);
    plan_call(cpu, stage, step);
    rt_word_rule *args = begin_args(p, step, args_size);
    *FIELD(args, rt_linear_args, input) = cg_address_of(p, x);
    *FIELD(args, rt_linear_args, pitch) = cg_size_word(p, matrix.strides[0]);
    *FIELD(args, rt_linear_args, weights) = cg_address_of(p, weight);
    *FIELD(args, rt_linear_args, rows) = cg_size_word(p, cg_row_count(p->ctx, result));
    *FIELD(args, rt_linear_args, depth) = cg_size_word(p, depth);
    *FIELD(args, rt_linear_args, channels) = cg_size_word(p, ir_last_dim(p->ctx, result));
    return args;
}

static void plan_linear(cg_cpu *cpu, const cg_stage *stage, rt_step *step)
{
    const ir_node *n = stage->contraction;
    ir_dim depth = ir_shape_of(ir_arg(n, 1))->dims[1];
    begin_rows(cpu, stage, step, sizeof(rt_linear_args), depth);
    step->driver = RT_LINEAR;
    cg_offer_row_schemes(cpu, step, cg_row_count(cpu->p->ctx, ir_shape_of(ir_result(n, 0))), depth);
}

/* ---- Windows ---- */

static void set_window(cg_planner *p, rt_word_rule *args, const ir_dim *input, const ir_window *w)
{
    set_sizes(p, FIELD(args, rt_window_args, input_channels), input + 3, 1);
    set_sizes(p, FIELD(args, rt_window_args, input), input + 1, 2);
    set_sizes(p, FIELD(args, rt_window_args, output), w->size, 2);
    set_sizes(p, FIELD(args, rt_window_args, kernel), w->kernel, 2);
    set_sizes(p, FIELD(args, rt_window_args, before), w->before, 2);
    for (int i = 0; i < 2; i++) {
        FIELD(args, rt_window_args, stride)[i].size = cg_fixed_size(p, w->stride[i]);
        FIELD(args, rt_window_args, dilation)[i].size = cg_fixed_size(p, w->dilation[i]);
    }
}

static void plan_window(cg_cpu *cpu, const cg_stage *stage, rt_step *step)
{
    cg_planner *p = cpu->p;
    const ir_node *n = stage->contraction;
    const ir_dim *input = ir_shape_of(ir_arg(n, 0))->dims;
    ir_window w = ir_window_of(n);
    ir_dim taps = ir_dim_product(p->ctx, w.kernel, 2);
    ir_dim depth = cg_keeps_channels(n->op) ? taps : ir_dim_mul(p->ctx, taps, input[3]);
    rt_word_rule *args = begin_rows(cpu, stage, step, sizeof(rt_window_args), depth);
    cg_choose_window_driver(cpu, n, depth, step);
    set_window(p, args, input, &w);
    FIELD(args, rt_window_args, operation)->size = cg_fixed_size(p, cg_window_operation(n));
    if (ir_arg(n, 2))
        *FIELD(args, rt_window_args, zero_point) = cg_address_of(p, cg_operand(stage, n, 2));
}

/* ---- Products of two activations ---- */

static void set_stack(cg_planner *p, rt_word_rule *stack, const ir_value *value,
                      const ir_shape *batch)
{
    ir_view view = cg_place_of(p, value)->view;
    int rows = view.shape.rank -= 2, columns = rows + 1;
    *FIELD(stack, rt_stack_args, data) = cg_address_of(p, value);
    *FIELD(stack, rt_stack_args, rows) = cg_size_word(p, view.shape.dims[rows]);
    *FIELD(stack, rt_stack_args, columns) = cg_size_word(p, view.shape.dims[columns]);
    *FIELD(stack, rt_stack_args, row_stride) = cg_size_word(p, view.strides[rows]);
    *FIELD(stack, rt_stack_args, column_stride) = cg_size_word(p, view.strides[columns]);
    ir_view_broadcast(p->ctx, &view, batch);
    set_sizes(p, FIELD(stack, rt_stack_args, batch_strides), view.strides, batch->rank);
}

static void plan_matmul(cg_cpu *cpu, const cg_stage *stage, rt_step *step)
{
    cg_planner *p = cpu->p;
    cg_stage next = cg_next_stage(stage);
    const ir_node *first = stage->contraction, *second = next.contraction;
    ir_shape batch = *ir_shape_of(ir_result(first, 0));
    batch.rank -= 2;
    step->dtype = QCC_F32;
    cg_offer_row_schemes(cpu, step, batch.dims[batch.rank], ir_dim_const(p->ctx, 0));
    plan_call(cpu, stage, step);
    if (second)
        plan_call(cpu, &next, step);
    step->driver = RT_MATMUL;
    rt_word_rule *args = begin_args(p, step, sizeof(rt_matmul_args));
    FIELD(args, rt_matmul_args, batch_rank)->size = cg_fixed_size(p, batch.rank);
    set_sizes(p, FIELD(args, rt_matmul_args, batch_dims), batch.dims, batch.rank);
    set_stack(p, FIELD(args, rt_matmul_args, left), cg_operand(stage, first, 0), &batch);
    set_stack(p, FIELD(args, rt_matmul_args, right), cg_operand(stage, first, 1), &batch);
    if (second)
        set_stack(p, FIELD(args, rt_matmul_args, values), cg_operand(stage, second, 1), &batch);
}

static void require_transposer(cg_cpu *cpu, const rt_step *step)
{
    bool transposes =
        step->driver == RT_TRANSPOSE || step->driver == RT_PLANES || step->driver == RT_MATMUL;
    rt_transposer *transposer = &cpu->p->plan->head.transposer;
    if (transposes && rt_dtype_size(step->dtype) > 1 && !transposer->function)
        *transposer = cg_emit_transposer(cpu->b);
}

static void plan_step(cg_back_end *self, const cg_stage *stage, rt_step *step)
{
    cg_cpu *cpu = (cg_cpu *)self;
    if (!stage->contraction)
        plan_map(cpu, stage, step);
    else if (stage->contraction->op == &ir_op_matmul)
        plan_matmul(cpu, stage, step);
    else if (ir_attr_index(stage->contraction->op, "kernel") >= 0)
        plan_window(cpu, stage, step);
    else
        plan_linear(cpu, stage, step);
    require_transposer(cpu, step);
}

void cg_plan_cpu_steps(cg_planner *p, cg_builder *b)
{
    const cg_level *level = b->target->level;
    int optimize = p->options->optimize;
    cg_cpu cpu = {.base = {plan_step},
                  .p = p,
                  .b = b,
                  .floats = cg_choose_schemes(level, QCC_F32, optimize),
                  .integers = cg_choose_schemes(level, QCC_I8, optimize),
                  .may_use_winograd =
                      cg_winograd_pays(level) && optimize >= 2 && !p->options->no_winograd,
                  .windows = {p->scratch},
                  .kernels = {p->scratch}};
    cpu.floats.any_rows = cpu.integers.any_rows = b->standalone;
    for (int i = 0; i < cpu.floats.count + cpu.integers.count + CG_WINOGRAD_SCHEMES; i++)
        IR_PUSH(p->keep, p->plan->schemes, (rt_scheme){0});
    cg_plan_blocks(p, &cpu.base);
    for (int i = 0; i < cpu.floats.count; i++)
        p->plan->schemes.items[i] = cpu.floats.planned[i];
    for (int i = 0; i < cpu.integers.count; i++)
        p->plan->schemes.items[cpu.floats.count + i] = cpu.integers.planned[i];
}
