/* A fused group as a step for the CPU: its driver, its schemes, and the arguments that
 * runtime/drivers/args.h describes. */
#include "codegen/cpu/steps.h"

#include "codegen/cpu/kernel.h"
#include "codegen/cpu/tiles/tiles.h"
#include "ir/ops/window.h"

#include <stddef.h>

enum { WINOGRAD_SCHEMES = 2 };

/* The plan's table of schemes has the float ones, then the integer ones, then Winograd's, which
 * only some convolutions reach; and then one for each kind of window. */
typedef struct back_end {
    cg_back_end base;
    cg_planner *p;
    cg_builder *b;
    cg_schemes floats, integers;
    bool may_use_winograd;
    ir_table windows; /* To the indices of their schemes. */
    ir_table kernels; /* By cg_kernel_key. */
} back_end;

/* ---- Kernels ---- */

typedef struct kernel {
    cg_function code;
    rt_function number;
} kernel;

static const kernel *kernel_for(back_end *cpu, const cg_kernel *k, const char *name)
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
static ir_shape plan_call(back_end *cpu, const cg_stage *stage, rt_step *step)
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
static rt_word_rule *begin_args(cg_planner *p, rt_step *step, rt_driver driver, size_t size)
{
    step->driver = driver;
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

static void plan_map(back_end *cpu, const cg_stage *stage, rt_step *step)
{
    cg_planner *p = cpu->p;
    ir_shape domain = plan_call(cpu, stage, step);
    rt_word_rule *args = begin_args(p, step, RT_MAP, sizeof(rt_map_args));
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

static void choose_schemes(back_end *cpu, rt_step *step, ir_dim rows, ir_dim depth)
{
    bool is_float = step->dtype == QCC_F32;
    cg_schemes *schemes = is_float ? &cpu->floats : &cpu->integers;
    cg_require_tiles(cpu->b, schemes, rows, depth);
    step->schemes = (rt_items){is_float ? 0 : cpu->floats.count, schemes->count};
}

/* Plans the epilogue, and fills in the rt_linear_args with which the step's arguments start. */
static rt_word_rule *begin_rows(back_end *cpu, const cg_stage *stage, rt_step *step,
                                rt_driver driver, ir_dim depth)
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
    if (driver != RT_WINDOW)
        choose_schemes(cpu, step, cg_row_count(p->ctx, result), depth);
    plan_call(cpu, stage, step);
    rt_word_rule *args = begin_args(
        p, step, driver, driver == RT_LINEAR ? sizeof(rt_linear_args) : sizeof(rt_window_args));
    *FIELD(args, rt_linear_args, input) = cg_address_of(p, x);
    *FIELD(args, rt_linear_args, pitch) = cg_size_word(p, matrix.strides[0]);
    *FIELD(args, rt_linear_args, weights) = cg_address_of(p, weight);
    *FIELD(args, rt_linear_args, rows) = cg_size_word(p, cg_row_count(p->ctx, result));
    *FIELD(args, rt_linear_args, depth) = cg_size_word(p, depth);
    *FIELD(args, rt_linear_args, channels) = cg_size_word(p, ir_last_dim(p->ctx, result));
    return args;
}

static void plan_linear(back_end *cpu, const cg_stage *stage, rt_step *step)
{
    begin_rows(cpu, stage, step, RT_LINEAR, ir_shape_of(ir_arg(stage->contraction, 1))->dims[1]);
}

/* ---- Windows ---- */

static void offer_winograd(back_end *cpu, const ir_window *w, rt_step *step)
{
    bool suits = cpu->may_use_winograd && step->dtype == QCC_U8 && step->weight_buffer != RT_NONE;
    for (int i = 0; i < 2; i++)
        suits &= ir_dim_is(w->kernel[i], 3) && w->stride[i] == 1 && w->dilation[i] == 1;
    rt_scheme *schemes = cpu->p->plan->schemes.items + step->schemes.first + step->schemes.count;
    if (suits && !schemes->prepare)
        cg_emit_winograd(cpu->b, schemes);
    step->schemes.count += suits ? WINOGRAD_SCHEMES : 0;
}

static rt_scheme emit_window(const back_end *cpu, rt_window_operation operation, qcc_dtype dtype,
                             int nibble_taps)
{
    rt_scheme scheme = {"window", nibble_taps ? RT_FORM_NIBBLES
                                              : cg_window_form(cpu->b->target->level, dtype)};
    scheme.multiply[0] = cg_begin_tile(cpu->b, nibble_taps ? "depthwise" : "window");
    if (nibble_taps)
        cg_emit_depthwise(cpu->b, nibble_taps);
    else
        cg_emit_window(cpu->b, operation, dtype);
    cg_return(cpu->b, NULL);
    return scheme;
}

static void choose_window(back_end *cpu, rt_window_operation operation, ir_dim taps, rt_step *step)
{
    cg_planner *p = cpu->p;
    bool by_nibbles = operation == RT_WINDOW_DOT && step->dtype != QCC_F32 &&
                      cpu->b->target->level->features & RT_AVX2 && ir_dim_is_const(taps) &&
                      taps->constant <= CG_MOST_DEPTHWISE_TAPS;
    int nibble_taps = by_nibbles ? (int)taps->constant : 0;
    const int key[] = {(int)operation, step->dtype == QCC_F32, nibble_taps};
    void **index = ir_table_place(&cpu->windows, key, sizeof key);
    if (!*index) {
        rt_scheme scheme = emit_window(cpu, operation, step->dtype, nibble_taps);
        *index = ir_copy(p->scratch, &p->plan->schemes.count, 1, sizeof(int));
        IR_PUSH(p->keep, p->plan->schemes, scheme);
    }
    step->schemes = (rt_items){*(const int *)*index, 1};
}

/* The tile is unrolled along a line of the window. A quad would be wasted on a single line. */
static bool suits_strips(const cg_level *level, const ir_window *w, qcc_dtype dtype)
{
    enum { MOST_TAPS = 32, MOST_STEP = 16 };
    for (int i = 0; i < 2; i++)
        if (!ir_dim_is_const(w->kernel[i]) || w->kernel[i]->constant > MOST_TAPS)
            return false;
    return rt_max(w->stride[1], w->dilation[1]) <= MOST_STEP &&
           (dtype == QCC_F32 || (cg_has_vnni(level) && w->kernel[0]->constant > 1));
}

static void choose_strips(back_end *cpu, const ir_window *w, rt_step *step)
{
    cg_planner *p = cpu->p;
    bool has_quads = step->dtype != QCC_F32;
    cg_strip_shape shape = {.has_quads = has_quads,
                            .height = w->kernel[0]->constant,
                            .width = w->kernel[1]->constant,
                            .stride = w->stride[1],
                            .dilation = w->dilation[1]};
    void **index = ir_table_place(&cpu->windows, &shape, sizeof shape);
    if (!*index) {
        rt_scheme scheme = {"strips", has_quads ? RT_FORM_QUADS : RT_FORM_PANELS};
        scheme.multiply[0] = cg_begin_tile(cpu->b, "strips");
        cg_emit_strips(cpu->b, &shape);
        cg_return(cpu->b, NULL);
        *index = ir_copy(p->scratch, &p->plan->schemes.count, 1, sizeof(int));
        IR_PUSH(p->keep, p->plan->schemes, scheme);
    }
    step->driver = RT_STRIPS;
    step->schemes = (rt_items){*(const int *)*index, 1};
}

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
    rt_word_rule *args = cg_keeps_channels(n->op) ? begin_rows(cpu, stage, step, RT_WINDOW, taps)
                                                  : begin_rows(cpu, stage, step, RT_CONV,
                                                               ir_dim_mul(p->ctx, taps, input[3]));
    if (step->driver == RT_WINDOW && operation == RT_WINDOW_DOT &&
        suits_strips(cpu->b->target->level, &w, step->dtype))
        choose_strips(cpu, &w, step);
    else if (step->driver == RT_WINDOW)
        choose_window(cpu, operation, taps, step);
    if (n->op == &ir_op_convolve_int8)
        offer_winograd(cpu, &w, step);
    set_window(p, args, input, &w);
    FIELD(args, rt_window_args, operation)->size = cg_fixed_size(p, operation);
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

static void plan_matmul(back_end *cpu, const cg_stage *stage, rt_step *step)
{
    cg_planner *p = cpu->p;
    cg_stage next = cg_next_stage(stage);
    const ir_node *first = stage->contraction, *second = next.contraction;
    ir_shape batch = *ir_shape_of(ir_result(first, 0));
    batch.rank -= 2;
    step->dtype = QCC_F32;
    choose_schemes(cpu, step, batch.dims[batch.rank], ir_dim_const(p->ctx, 0));
    plan_call(cpu, stage, step);
    if (second)
        plan_call(cpu, &next, step);
    rt_word_rule *args = begin_args(p, step, RT_MATMUL, sizeof(rt_matmul_args));
    FIELD(args, rt_matmul_args, batch_rank)->size = cg_fixed_size(p, batch.rank);
    set_sizes(p, FIELD(args, rt_matmul_args, batch_dims), batch.dims, batch.rank);
    set_stack(p, FIELD(args, rt_matmul_args, left), cg_operand(stage, first, 0), &batch);
    set_stack(p, FIELD(args, rt_matmul_args, right), cg_operand(stage, first, 1), &batch);
    if (second)
        set_stack(p, FIELD(args, rt_matmul_args, values), cg_operand(stage, second, 1), &batch);
}

static void plan_step(cg_back_end *self, const cg_stage *stage, rt_step *step)
{
    back_end *cpu = (back_end *)self;
    if (!stage->contraction)
        plan_map(cpu, stage, step);
    else if (stage->contraction->op == &ir_op_matmul)
        plan_matmul(cpu, stage, step);
    else if (ir_attr_index(stage->contraction->op, "kernel") >= 0)
        plan_window(cpu, stage, step);
    else
        plan_linear(cpu, stage, step);
}

void cg_plan_cpu_steps(cg_planner *p, cg_builder *b)
{
    const cg_level *level = b->target->level;
    int optimize = p->options->optimize;
    back_end cpu = {.base = {plan_step},
                    .p = p,
                    .b = b,
                    .floats = cg_choose_schemes(level, QCC_F32, optimize),
                    .integers = cg_choose_schemes(level, QCC_I8, optimize),
                    .may_use_winograd =
                        cg_winograd_pays(level) && optimize >= 2 && !p->options->no_winograd,
                    .windows = {p->scratch},
                    .kernels = {p->scratch}};
    cpu.floats.any_rows = cpu.integers.any_rows = b->standalone;
    for (int i = 0; i < cpu.floats.count + cpu.integers.count + WINOGRAD_SCHEMES; i++)
        IR_PUSH(p->keep, p->plan->schemes, (rt_scheme){0});
    cg_plan_blocks(p, &cpu.base);
    for (int i = 0; i < cpu.floats.count; i++)
        p->plan->schemes.items[i] = cpu.floats.planned[i];
    for (int i = 0; i < cpu.integers.count; i++)
        p->plan->schemes.items[cpu.floats.count + i] = cpu.integers.planned[i];
}
