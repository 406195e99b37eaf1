/* A fused group as a step for the CPU: its driver, its schemes, and the arguments that
 * runtime/drivers/args.h describes. */
#include "codegen/cpu/steps.h"

#include "codegen/cpu/back_end.h"
#include "codegen/cpu/kernel.h"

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

ir_shape cg_plan_call(cg_cpu *cpu, const cg_segment *segment, rt_step *step)
{
    cg_planner *p = cpu->p;
    ir_arena *arena = ir_arena_new(p->scratch);
    cg_kernel k = cg_compose(p, segment, arena);
    const kernel *callee =
        kernel_for(cpu, &k, step->calls.count ? "attention" : rt_string(p->plan, step->ops));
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

rt_word_rule *cg_begin_args(cg_planner *p, rt_step *step, size_t size)
{
    step->first_word = p->plan->words.count;
    for (size_t i = 0; i < size / sizeof(rt_word); i++)
        cg_add_word(p, (rt_word_rule){RT_NONE, cg_fixed_size(p, 0)});
    return p->plan->words.items + step->first_word;
}

void cg_set_sizes(cg_planner *p, rt_word_rule *words, const ir_dim *dims, int count)
{
    for (int i = 0; i < count; i++)
        words[i] = cg_size_word(p, dims[i]);
}

/* ---- Steps ---- */

static void require_transposer(cg_cpu *cpu, const rt_step *step)
{
    bool transposes = step->driver == RT_TRANSPOSE || step->driver == RT_PLANES ||
                      step->driver == RT_MATMUL || step->driver == RT_ATTENTION;
    rt_transposer *transposer = &cpu->p->plan->head.transposer;
    if (transposes && rt_dtype_size(step->dtype) > 1 && !transposer->function)
        *transposer = cg_emit_transposer(cpu->b);
}

static void plan_step(cg_back_end *self, const cg_segment *segment, rt_step *step)
{
    cg_cpu *cpu = (cg_cpu *)self;
    if (!segment->contraction)
        cg_plan_map(cpu, segment, step);
    else if (segment->contraction->op == &ir_op_matmul)
        cg_plan_matmul(cpu, segment, step);
    else if (segment->contraction->op == &ir_op_attend)
        cg_plan_attention(cpu, segment, step);
    else if (segment->contraction->op == &ir_op_linear_int4)
        cg_plan_int4(cpu, segment, step);
    else if (segment->contraction->op == &ir_op_hadamard)
        cg_plan_hadamard(cpu, segment, step);
    else if (ir_attr_index(segment->contraction->op, "kernel") >= 0)
        cg_plan_window(cpu, segment, step);
    else
        cg_plan_linear(cpu, segment, step);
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
                  .attention_tiles = {p->scratch},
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
