#include "codegen/cuda/describe.h"

#include "ir/builder.h"
#include "runtime/pack/form.h"

typedef struct describer {
    cg_planner *p;
    ir_arena *arena;
    gpu_task task;
} describer;

static const gpu_operand absent = {.argument = -1};

static int add_argument(describer *d, rt_word_rule word)
{
    IR_PUSH(d->arena, d->task.arguments, word);
    return d->task.arguments.count - 1;
}

static rt_word_rule start_of(const describer *d, int buffer)
{
    return (rt_word_rule){buffer, cg_size(d->p, ir_dim_const(d->p->ctx, 0))};
}

/* Every buffer is aligned to PTX_CHUNK, so an operand's alignment follows from its offset. */
static gpu_operand operand_at(describer *d, rt_word_rule address, qcc_dtype dtype, ir_view view)
{
    gpu_operand operand = {
        .argument = add_argument(d, address), .dtype = dtype, .view = view, .alignment = PTX_CHUNK};
    while (!gpu_is_multiple(d->p->ctx, view.offset, operand.alignment))
        operand.alignment /= 2;
    operand.view.offset = ir_dim_const(d->p->ctx, 0);
    operand.is_constant = d->p->plan->buffers.items[address.buffer].kind == RT_SLOT;
    return operand;
}

static gpu_operand operand_of(describer *d, const ir_value *value, ir_view view)
{
    return operand_at(d, cg_address_of(d->p, value), value->type->dtype, view);
}

static gpu_operand whole_operand(describer *d, const ir_value *value)
{
    return operand_of(d, value, cg_place_of(d->p, value)->view);
}

/* A layer's weights, as [channels, depth]. */
static ir_view weight_view(const describer *d, const ir_value *weight)
{
    ir_context *ctx = d->p->ctx;
    const ir_shape *shape = ir_shape_of(weight);
    ir_view view = ir_dense_view(
        ctx,
        &(ir_shape){2, {shape->dims[0], ir_dim_product(ctx, shape->dims + 1, shape->rank - 1)}});
    view.offset = cg_place_of(d->p, weight)->view.offset;
    return view;
}

/* ---- The sum of each channel's weights, which takes the input's zero point off ---- */

static int sum_constant_weights(const describer *d, const rt_tensor *weight)
{
    rt_tensor *sums = ir_tensor_new(d->arena, QCC_I32, 1, weight->dims);
    rt_weights weights = {.data = weight->data,
                          .dtype = QCC_I8,
                          .channels = weight->dims[0],
                          .depth = rt_element_count(weight->rank - 1, weight->dims + 1)};
    rt_sum_channels(&weights, sums->data);
    return cg_add_constant(d->p, sums);
}

static int sum_weights_in_run(describer *outer, const ir_value *weight)
{
    ir_context *ctx = outer->p->ctx;
    describer d = {outer->p, outer->arena};
    ir_view rows = weight_view(&d, weight), totals = {rows.shape,
                                                      ir_dim_const(ctx, 0),
                                                      {ir_dim_const(ctx, 1), ir_dim_const(ctx, 0)}};
    rt_size bytes = cg_size(d.p, ir_dim_affine(ctx, rows.shape.dims[0], sizeof(int32_t), 0));
    int buffer = cg_add_buffer(d.p, (rt_buffer_rule){.kind = RT_SCRATCH, .bytes = bytes});
    gpu_segment *segment = d.task.work.segments;
    cg_kernel *k = &segment->kernel;
    *k = (cg_kernel){ir_formula_new(ctx, d.arena), rows.shape};
    ir_term code = ir_element(&k->formula, weight);
    ir_term sum = ir_reduce(&k->formula, IR_SUM, ir_convert(&k->formula, code, QCC_I32));
    IR_PUSH(d.arena, k->accesses,
            (cg_access){
                .term = code, .writes = false, .memory = CG_TENSOR, .value = weight, .view = rows});
    IR_PUSH(d.arena, k->accesses,
            (cg_access){
                .term = sum, .writes = true, .memory = CG_TENSOR, .value = NULL, .view = totals});
    cg_schedule(k);
    segment->operands = IR_ARRAY(d.arena, gpu_operand, k->accesses.count);
    segment->operands[0] = operand_of(&d, weight, k->accesses.items[0].view);
    segment->operands[1] = operand_at(&d, start_of(&d, buffer), QCC_I32, k->accesses.items[1].view);
    outer->task.weight_sums = ir_copy(d.arena, &d.task, 1, sizeof d.task);
    return buffer;
}

/* Turns the access of the weights' sums into an ordinary one, of a vector along the last axis. */
static gpu_operand weight_sums_of(describer *d, const ir_value *weight, const cg_kernel *k,
                                  cg_access *access)
{
    ir_context *ctx = d->p->ctx;
    access->memory = CG_TENSOR;
    access->view = (ir_view){k->domain, ir_dim_const(ctx, 0)};
    for (int axis = 0; axis < k->domain.rank; axis++)
        access->view.strides[axis] = ir_dim_const(ctx, axis == k->domain.rank - 1);
    if (!k->schedule[access->term].live)
        return absent;
    int buffer = ir_constant_of(weight) ? sum_constant_weights(d, ir_constant_of(weight))
                                        : sum_weights_in_run(d, weight);
    return operand_at(d, start_of(d, buffer), QCC_I32, access->view);
}

/* ---- Segments ---- */

static void add_checks(describer *d, gpu_segment *segment)
{
    cg_planner *p = d->p;
    int *fault_buffer = &p->plan->head.gpu.fault_buffer;
    if (*fault_buffer == RT_NONE)
        *fault_buffer = cg_add_buffer(p, (rt_buffer_rule){RT_VARIABLE});
    segment->fault_argument = add_argument(d, start_of(d, *fault_buffer));
    rt_size first_check = cg_fixed_size(p, cg_add_checks(p, &segment->kernel));
    segment->check_argument = add_argument(d, (rt_word_rule){RT_NONE, first_check});
}

static gpu_segment describe_segment(describer *d, const cg_segment *nodes)
{
    gpu_segment segment = {cg_compose(d->p, nodes, d->arena)};
    cg_kernel *k = &segment.kernel;
    segment.operands = IR_ARRAY(d->arena, gpu_operand, k->accesses.count);
    for (int i = 0; i < k->accesses.count; i++) {
        cg_access *access = &k->accesses.items[i];
        if (access->memory == CG_WEIGHT_SUMS)
            segment.operands[i] =
                weight_sums_of(d, cg_operand(nodes, nodes->contraction, 1), k, access);
        else
            segment.operands[i] =
                access->memory == CG_TENSOR ? operand_of(d, access->value, access->view) : absent;
    }
    if (k->checks)
        add_checks(d, &segment);
    return segment;
}

static void describe_contraction(describer *d, const cg_segment *segment)
{
    gpu_work *work = &d->task.work;
    const ir_node *n = segment->contraction;
    work->op = n->op;
    work->result = *ir_shape_of(ir_result(n, 0));
    work->left = whole_operand(d, cg_operand(segment, n, 0));
    work->right = work->zero_point = work->scales = work->values = absent;
    if (ir_arg(n, 1)) {
        const ir_value *right = cg_operand(segment, n, 1);
        work->right = n->op == &ir_op_matmul ? whole_operand(d, right)
                                             : operand_of(d, right, weight_view(d, right));
    }
    if (n->op == &ir_op_linear_int4) {
        work->scales = whole_operand(d, cg_operand(segment, n, 2));
        work->zero_point = ir_arg(n, 3) ? whole_operand(d, cg_operand(segment, n, 3)) : absent;
    }
    work->has_window = ir_attr_index(n->op, "kernel") >= 0;
    if (work->has_window)
        work->window = ir_window_of(n);
    if (work->has_window && ir_arg(n, 2) && !ir_is_all(cg_operand(segment, n, 2), 0))
        work->zero_point = whole_operand(d, cg_operand(segment, n, 2));
}

gpu_task gpu_describe(cg_planner *p, const cg_segment *segment, ir_arena *arena)
{
    describer d = {p, arena};
    cg_segment next = cg_next_segment(segment);
    d.task.work.segments[0] = describe_segment(&d, segment);
    if (segment->contraction)
        describe_contraction(&d, segment);
    if (next.contraction) {
        d.task.work.segments[1] = describe_segment(&d, &next);
        d.task.work.values = whole_operand(&d, cg_operand(&next, next.contraction, 1));
    }
    return d.task;
}

/* ---- Keys. Equal dimensions are one pointer. ---- */

static void put_dims(ir_text *key, const ir_dim *dims, int count)
{
    ir_printf(key, "[%d]", count);
    ir_write(key, (const void *)dims, (size_t)count * sizeof(ir_dim));
}

static void put_operand(ir_text *key, const gpu_operand *o, bool with_view)
{
    ir_printf(key, "(%d %d %d %d)", o->argument, o->dtype, o->alignment, o->is_constant);
    put_dims(key, o->view.shape.dims, with_view ? o->view.shape.rank : 0);
    put_dims(key, o->view.strides, with_view ? o->view.shape.rank : 0);
}

void gpu_work_key(const gpu_work *work, ir_text *key)
{
    const gpu_operand *operands[] = {&work->left, &work->right, &work->zero_point, &work->scales,
                                     &work->values};
    for (const gpu_segment *s = work->segments; s < work->segments + 2 && s->operands; s++) {
        cg_kernel_key(&s->kernel, key);
        for (int i = 0; i < s->kernel.accesses.count; i++)
            put_operand(key, &s->operands[i], false);
    }
    ir_puts(key, work->op ? work->op->name : "");
    put_dims(key, work->result.dims, work->result.rank);
    for (int i = 0; i < RT_COUNT(operands); i++)
        put_operand(key, operands[i], true);
    ir_write(key, &work->window, sizeof work->window);
}
