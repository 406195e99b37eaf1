/* The steps that multiply stacks of matrices, none of which is a weight: matmuls and attention. */
#include "codegen/cpu/back_end.h"
#include "ir/ops/attention.h"

#include <string.h>

/* Sets the batch's arguments, and returns its axes: those of the result that come before a matrix's
 * two. */
static ir_shape set_batch(cg_planner *p, rt_word_rule *args, const ir_node *n)
{
    ir_shape batch = *ir_shape_of(ir_result(n, 0));
    batch.rank -= 2;
    CG_ARG(args, rt_batch_args, rank)->size = cg_fixed_size(p, batch.rank);
    cg_set_sizes(p, CG_ARG(args, rt_batch_args, dims), batch.dims, batch.rank);
    return batch;
}

static void set_view(cg_planner *p, rt_word_rule *stack, const ir_value *value, ir_view view,
                     const ir_shape *batch)
{
    int rows = view.shape.rank -= 2, columns = rows + 1;
    *CG_ARG(stack, rt_stack_args, data) = cg_address_of(p, value);
    *CG_ARG(stack, rt_stack_args, rows) = cg_size_word(p, view.shape.dims[rows]);
    *CG_ARG(stack, rt_stack_args, columns) = cg_size_word(p, view.shape.dims[columns]);
    *CG_ARG(stack, rt_stack_args, row_stride) = cg_size_word(p, view.strides[rows]);
    *CG_ARG(stack, rt_stack_args, column_stride) = cg_size_word(p, view.strides[columns]);
    ir_view_broadcast(p->ctx, &view, batch);
    cg_set_sizes(p, CG_ARG(stack, rt_stack_args, batch_strides), view.strides, batch->rank);
}

static void set_stack(cg_planner *p, rt_word_rule *stack, const ir_value *value,
                      const ir_shape *batch)
{
    set_view(p, stack, value, cg_place_of(p, value)->view, batch);
}

void cg_plan_matmul(cg_cpu *cpu, const cg_segment *segment, rt_step *step)
{
    cg_planner *p = cpu->p;
    cg_segment next = cg_next_segment(segment);
    const ir_node *first = segment->contraction, *second = next.contraction;
    const ir_shape *result = ir_shape_of(ir_result(first, 0));
    step->driver = RT_MATMUL;
    step->dtype = QCC_F32;
    cg_offer_row_schemes(cpu, step, result->dims[result->rank - 2], ir_dim_const(p->ctx, 0));
    cg_plan_call(cpu, segment, step);
    if (second)
        cg_plan_call(cpu, &next, step);
    rt_word_rule *args = cg_begin_args(p, step, sizeof(rt_matmul_args));
    ir_shape batch = set_batch(p, CG_ARG(args, rt_matmul_args, batch), first);
    set_stack(p, CG_ARG(args, rt_matmul_args, left), cg_operand(segment, first, 0), &batch);
    set_stack(p, CG_ARG(args, rt_matmul_args, right), cg_operand(segment, first, 1), &batch);
    if (second)
        set_stack(p, CG_ARG(args, rt_matmul_args, values), cg_operand(segment, second, 1), &batch);
}

/* ---- Integer attention ---- */

/* The word for one of attention's tiles. A tile is emitted once for each `number`, such as a
 * width. */
static rt_word_rule require_tile(cg_cpu *cpu, const char *name, void (*emit)(cg_builder *, int),
                                 int64_t number)
{
    name = ir_format(cpu->b->arena, "attention.%s%d", name, (int)number);
    void **known = ir_table_place(&cpu->attention_tiles, name, strlen(name));
    if (!*known) {
        rt_function function = cg_begin_tile(cpu->b, name);
        emit(cpu->b, (int)number);
        cg_return(cpu->b, NULL);
        *known = ir_copy(cpu->p->scratch, &function, 1, sizeof function);
    }
    return (rt_word_rule){RT_NONE, cg_fixed_size(cpu->p, *(const rt_function *)*known)};
}

static void require_tiles(cg_cpu *cpu, const ir_node *n, rt_word_rule *args)
{
    int64_t keys = ir_last_dim(cpu->p->ctx, ir_shape_of(ir_arg(n, IR_KEYS)))->constant;
    int64_t values = ir_last_dim(cpu->p->ctx, ir_shape_of(ir_arg(n, IR_VALUES)))->constant;
    *CG_ARG(args, rt_attention_args, quantize_keys) =
        require_tile(cpu, "keys", cg_emit_quantize_keys, keys);
    *CG_ARG(args, rt_attention_args, quantize_values) =
        require_tile(cpu, "values", cg_emit_quantize_values, values);
    if (ir_has_cache(n))
        *CG_ARG(args, rt_attention_args, quantize_value_rows) =
            require_tile(cpu, "value_rows", cg_emit_quantize_value_rows, values);
    *CG_ARG(args, rt_attention_args, weigh) =
        require_tile(cpu, "weigh", cg_emit_weigh, ir_attr_of(n, "cap")->real != 0);
    *CG_ARG(args, rt_attention_args, rescale) =
        require_tile(cpu, "rescale", cg_emit_rescale, values);
}

static rt_size bits_of(cg_planner *p, float number)
{
    uint32_t bits;
    memcpy(&bits, &number, sizeof bits);
    return cg_fixed_size(p, bits);
}

static void set_attributes(cg_planner *p, const ir_node *n, rt_word_rule *args)
{
    CG_ARG(args, rt_attention_args, scale)->size = bits_of(p, ir_attr_of(n, "scale")->real);
    CG_ARG(args, rt_attention_args, cap)->size = bits_of(p, ir_attr_of(n, "cap")->real);
    CG_ARG(args, rt_attention_args, cache)->size =
        cg_fixed_size(p, ir_has_cache(n) ? ir_int_attr(n, "cache") : RT_NONE);
    *CG_ARG(args, rt_attention_args, past) = cg_size_word(p, ir_past_keys(n));
    CG_ARG(args, rt_attention_args, is_memory)->size =
        cg_fixed_size(p, ir_int_attr(n, "keeps") == IR_KEEPS_MEMORY);
}

static rt_items require_scheme(cg_cpu *cpu)
{
    if (!cpu->attention_schemes.count) {
        rt_scheme scheme = cg_emit_pair_scheme(cpu->b, "attention16");
        cpu->attention_schemes = (rt_items){cpu->p->plan->schemes.count, 1};
        IR_PUSH(cpu->p->keep, cpu->p->plan->schemes, scheme);
    }
    return cpu->attention_schemes;
}

/* Sets the arguments for an operand that broadcasts to one number for each query. */
static void set_column(cg_planner *p, rt_word_rule *stack, const cg_segment *segment, int operand)
{
    const ir_value *value = cg_operand(segment, segment->contraction, operand);
    ir_shape shape = *ir_shape_of(ir_result(segment->contraction, 0));
    ir_view view = cg_place_of(p, value)->view;
    shape.dims[shape.rank - 1] = ir_dim_const(p->ctx, 1);
    ir_view_broadcast(p->ctx, &view, &shape);
    shape.rank -= 2;
    set_view(p, stack, value, view, &shape);
}

/* The nodes before the `attend` make its bias, and the nodes after it are its epilogue. */
void cg_plan_attention(cg_cpu *cpu, const cg_segment *segment, rt_step *step)
{
    cg_planner *p = cpu->p;
    const ir_node *n = segment->contraction;
    step->driver = RT_ATTENTION;
    step->dtype = QCC_F32;
    step->schemes = require_scheme(cpu);
    cg_plan_call(
        cpu,
        &(cg_segment){.group = segment->group, .begin = n, .contraction = n, .end = segment->end},
        step);
    if (ir_arg(n, IR_BIAS))
        cg_plan_call(
            cpu,
            &(cg_segment){
                .group = segment->group, .begin = segment->begin, .contraction = NULL, .end = n},
            step);
    rt_word_rule *args = cg_begin_args(p, step, sizeof(rt_attention_args));
    ir_shape batch = set_batch(p, CG_ARG(args, rt_attention_args, batch), n);
    set_stack(p, CG_ARG(args, rt_attention_args, queries), cg_operand(segment, n, IR_QUERIES),
              &batch);
    set_stack(p, CG_ARG(args, rt_attention_args, keys), cg_operand(segment, n, IR_KEYS), &batch);
    set_stack(p, CG_ARG(args, rt_attention_args, values), cg_operand(segment, n, IR_VALUES),
              &batch);
    if (ir_arg(n, IR_BIAS)) {
        set_column(p, CG_ARG(args, rt_attention_args, first_key), segment, IR_FIRST_KEY);
        set_column(p, CG_ARG(args, rt_attention_args, end_key), segment, IR_END_KEY);
        set_column(p, CG_ARG(args, rt_attention_args, is_biased), segment, IR_IS_BIASED);
    }
    set_attributes(p, n, args);
    require_tiles(cpu, n, args);
}
