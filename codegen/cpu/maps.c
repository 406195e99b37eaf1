/* The steps with no contraction: elementwise maps, row reductions and transposing copies. */
#include "codegen/cpu/back_end.h"

/* Whether the kernel copies a matrix, or a stack of them, from a source that is dense down columns
 * to a target that is dense along rows. */
static bool is_transposition(const cg_kernel *k)
{
    int last = k->domain.rank - 1;
    if (k->formula.terms.count != 1 || k->accesses.count != 2 || last < 1 || last > 2 ||
        k->formula.terms.items->primitive != IR_ELEMENT)
        return false;
    const ir_dim *from = k->accesses.items[0].view.strides, *to = k->accesses.items[1].view.strides;
    size_t size = rt_dtype_size(k->formula.terms.items->dtype);
    return (size == 1 || size == sizeof(float)) && ir_dim_is(from[last - 1], 1) &&
           ir_dim_is(to[last], 1) && !ir_dim_is(from[last], 0) && !ir_dim_is(from[last], 1);
}

static void plan_transposition(cg_planner *p, const cg_kernel *k, rt_step *step)
{
    const cg_access *from = &k->accesses.items[0], *to = from + 1;
    int last = k->domain.rank - 1;
    step->driver = RT_TRANSPOSE;
    step->dtype = k->formula.terms.items->dtype;
    rt_word_rule *args = cg_begin_args(p, step, sizeof(rt_transpose_args));
    *CG_ARG(args, rt_transpose_args, source) = cg_address_of(p, from->value);
    *CG_ARG(args, rt_transpose_args, target) = cg_address_of(p, to->value);
    *CG_ARG(args, rt_transpose_args, count) =
        cg_size_word(p, ir_dim_product(p->ctx, k->domain.dims, last - 1));
    *CG_ARG(args, rt_transpose_args, rows) = cg_size_word(p, k->domain.dims[last - 1]);
    *CG_ARG(args, rt_transpose_args, columns) = cg_size_word(p, k->domain.dims[last]);
    *CG_ARG(args, rt_transpose_args, source_stride) = cg_size_word(p, from->view.strides[0]);
    *CG_ARG(args, rt_transpose_args, source_pitch) = cg_size_word(p, from->view.strides[last]);
    *CG_ARG(args, rt_transpose_args, target_stride) = cg_size_word(p, to->view.strides[0]);
    *CG_ARG(args, rt_transpose_args, target_pitch) = cg_size_word(p, to->view.strides[last - 1]);
}

static bool plan_if_transposition(cg_planner *p, const cg_segment *segment, rt_step *step)
{
    if (segment->begin->op != &ir_op_copy || segment->begin->next != segment->end)
        return false;
    ir_arena *arena = ir_arena_new(p->scratch);
    cg_kernel k = cg_compose(p, segment, arena);
    bool transposes = is_transposition(&k);
    if (transposes)
        plan_transposition(p, &k, step);
    ir_arena_free(arena);
    return transposes;
}

void cg_plan_map(cg_cpu *cpu, const cg_segment *segment, rt_step *step)
{
    cg_planner *p = cpu->p;
    if (plan_if_transposition(p, segment, step))
        return;
    ir_shape domain = cg_plan_call(cpu, segment, step);
    step->driver = RT_MAP;
    rt_word_rule *args = cg_begin_args(p, step, sizeof(rt_map_args));
    *CG_ARG(args, rt_map_args, rows) = cg_size_word(p, cg_row_count(p->ctx, &domain));
    *CG_ARG(args, rt_map_args, columns) = cg_size_word(p, ir_last_dim(p->ctx, &domain));
}
