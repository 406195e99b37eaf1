/* The steps that take rows of an input, mostly times weights: linear layers, the Hadamard
 * transform, convolutions and pools. Their arguments all start with an rt_linear_args. */
#include "codegen/cpu/back_end.h"

/* ---- Products of rows and weights ---- */

/* The buffer whose tensor can keep the weight's packed forms, or RT_NONE. The weight must be all of
 * a slot's tensor, and no view of it. */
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
static rt_word_rule *begin_rows(cg_cpu *cpu, const cg_segment *segment, rt_step *step,
                                size_t args_size, ir_dim depth)
{
    cg_planner *p = cpu->p;
    const ir_node *n = segment->contraction;
    const ir_value *x = cg_operand(segment, n, 0);
    const ir_value *weight = ir_arg(n, 1) ? cg_operand(segment, n, 1) : x;
    const ir_shape *result = ir_shape_of(ir_result(n, 0));
    ir_view matrix = cg_place_of(p, x)->view;
    ir_view_as_matrix(p->ctx, &matrix);
    step->dtype = x->type->dtype;
    step->weight_buffer = lasting_buffer(p, weight);
    cg_plan_call(cpu, segment, step);
    rt_word_rule *args = cg_begin_args(p, step, args_size);
    *CG_ARG(args, rt_linear_args, input) = cg_address_of(p, x);
    *CG_ARG(args, rt_linear_args, pitch) = cg_size_word(p, matrix.strides[0]);
    *CG_ARG(args, rt_linear_args, weights) = cg_address_of(p, weight);
    *CG_ARG(args, rt_linear_args, rows) = cg_size_word(p, cg_row_count(p->ctx, result));
    *CG_ARG(args, rt_linear_args, depth) = cg_size_word(p, depth);
    *CG_ARG(args, rt_linear_args, channels) = cg_size_word(p, ir_last_dim(p->ctx, result));
    return args;
}

void cg_plan_linear(cg_cpu *cpu, const cg_segment *segment, rt_step *step)
{
    const ir_node *n = segment->contraction;
    ir_dim depth = ir_shape_of(ir_arg(n, 1))->dims[1];
    begin_rows(cpu, segment, step, sizeof(rt_linear_args), depth);
    step->driver = RT_LINEAR;
    cg_offer_row_schemes(cpu, step, cg_row_count(cpu->p->ctx, ir_shape_of(ir_result(n, 0))), depth);
}

static void offer_int4_schemes(cg_cpu *cpu, rt_step *step, const ir_node *n, ir_dim depth)
{
    cg_planner *p = cpu->p;
    bool has_zero_points = ir_arg(n, 3) != NULL;
    cg_schemes *schemes = &cpu->int4[has_zero_points].schemes;
    rt_items *planned = &cpu->int4[has_zero_points].planned;
    if (!planned->count) {
        *schemes = cg_int4_schemes(cpu->b->target->level, has_zero_points);
        *planned = (rt_items){p->plan->schemes.count, schemes->count};
        for (int i = 0; i < schemes->count; i++)
            IR_PUSH(p->keep, p->plan->schemes, (rt_scheme){0});
    }
    cg_require_tiles(cpu->b, schemes, cg_row_count(p->ctx, ir_shape_of(ir_result(n, 0))), depth);
    for (int i = 0; i < schemes->count; i++)
        p->plan->schemes.items[planned->first + i] = schemes->planned[i];
    step->schemes = *planned;
}

void cg_plan_int4(cg_cpu *cpu, const cg_segment *segment, rt_step *step)
{
    cg_planner *p = cpu->p;
    const ir_node *n = segment->contraction;
    const ir_dim *codes = ir_shape_of(ir_arg(n, 1))->dims;
    ir_dim depth = ir_dim_const(p->ctx, codes[1]->constant * codes[2]->constant * 2);
    rt_word_rule *args = begin_rows(cpu, segment, step, sizeof(rt_int4_args), depth);
    *CG_ARG(args, rt_int4_args, blocks) = cg_size_word(p, codes[1]);
    *CG_ARG(args, rt_int4_args, scales) = cg_address_of(p, cg_operand(segment, n, 2));
    if (ir_arg(n, 3))
        *CG_ARG(args, rt_int4_args, zero_points) = cg_address_of(p, cg_operand(segment, n, 3));
    step->driver = RT_INT4;
    offer_int4_schemes(cpu, step, n, depth);
}

void cg_plan_hadamard(cg_cpu *cpu, const cg_segment *segment, rt_step *step)
{
    cg_planner *p = cpu->p;
    if (!cpu->hadamard.count) {
        cpu->hadamard = (rt_items){p->plan->schemes.count, 1};
        IR_PUSH(p->keep, p->plan->schemes, cg_emit_hadamard(cpu->b));
    }
    ir_dim length = ir_last_dim(p->ctx, ir_shape_of(ir_result(segment->contraction, 0)));
    begin_rows(cpu, segment, step, sizeof(rt_linear_args), length);
    step->driver = RT_HADAMARD;
    step->schemes = cpu->hadamard;
}

/* ---- Windows ---- */

static void set_window(cg_planner *p, rt_word_rule *args, const ir_dim *input, const ir_window *w)
{
    cg_set_sizes(p, CG_ARG(args, rt_window_args, input_channels), input + 3, 1);
    cg_set_sizes(p, CG_ARG(args, rt_window_args, input), input + 1, 2);
    cg_set_sizes(p, CG_ARG(args, rt_window_args, output), w->size, 2);
    cg_set_sizes(p, CG_ARG(args, rt_window_args, kernel), w->kernel, 2);
    cg_set_sizes(p, CG_ARG(args, rt_window_args, before), w->before, 2);
    for (int i = 0; i < 2; i++) {
        CG_ARG(args, rt_window_args, stride)[i].size = cg_fixed_size(p, w->stride[i]);
        CG_ARG(args, rt_window_args, dilation)[i].size = cg_fixed_size(p, w->dilation[i]);
    }
}

void cg_plan_window(cg_cpu *cpu, const cg_segment *segment, rt_step *step)
{
    cg_planner *p = cpu->p;
    const ir_node *n = segment->contraction;
    const ir_dim *input = ir_shape_of(ir_arg(n, 0))->dims;
    ir_window w = ir_window_of(n);
    ir_dim taps = ir_dim_product(p->ctx, w.kernel, 2);
    ir_dim depth = cg_keeps_channels(n->op) ? taps : ir_dim_mul(p->ctx, taps, input[3]);
    rt_word_rule *args = begin_rows(cpu, segment, step, sizeof(rt_window_args), depth);
    cg_choose_window_driver(cpu, n, depth, step);
    set_window(p, args, input, &w);
    if (cg_reads_planes(n))
        CG_ARG(args, rt_window_args, input_channels)->size =
            CG_ARG(args, rt_linear_args, pitch)->size = cg_fixed_size(p, 1);
    CG_ARG(args, rt_window_args, operation)->size = cg_fixed_size(p, cg_window_operation(n));
    if (ir_arg(n, 2))
        *CG_ARG(args, rt_window_args, zero_point) = cg_address_of(p, cg_operand(segment, n, 2));
}
