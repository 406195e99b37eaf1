#include "passes/skip/cut.h"

#include "ir/formula/formula.h"
#include "ir/infer.h"
#include "ir/ops/attention.h"
#include "ir/ops/quantize.h"

#include <assert.h>

/* ---- Parts ---- */

/* A part goes after the others on its axis. */
static void add_part(pass_cut *cut, pass_part part)
{
    assert(cut->count < PASS_MOST_PARTS);
    int at = cut->count++;
    for (; at > 0 && cut->parts[at - 1].axis > part.axis; at--)
        cut->parts[at] = cut->parts[at - 1];
    cut->parts[at] = part;
}

static void add_part_on(pass_cut *cut, pass_part part, int axis)
{
    part.axis = axis;
    add_part(cut, part);
}

void pass_cut_axis(ir_context *ctx, pass_cut *cut, int axis, const pass_window *window)
{
    add_part(cut, (pass_part){window, axis, window->whole, ir_dim_const(ctx, 1)});
}

#define EACH_PART(part, cut) \
    for (const pass_part *part = (cut)->parts; part < (cut)->parts + (cut)->count; part++)

const pass_part *pass_part_of(const pass_cut *cut, const pass_window *window)
{
    EACH_PART (part, cut)
        if (part->window == window)
            return part;
    return NULL;
}

const pass_part *pass_part_on(const pass_cut *cut, int axis)
{
    EACH_PART (part, cut)
        if (part->axis == axis)
            return part;
    return NULL;
}

bool pass_same_cut(const pass_cut *a, const pass_cut *b)
{
    bool same = a->count == b->count;
    for (int i = 0; same && i < a->count; i++) {
        const pass_part *p = &a->parts[i], *q = &b->parts[i];
        same = p->window == q->window && p->axis == q->axis && p->axis_size == q->axis_size &&
               p->inner == q->inner;
    }
    return same;
}

static ir_shape shape_before_cut(const pass_cut *cut, const ir_value *x)
{
    ir_shape shape = *ir_shape_of(x);
    EACH_PART (part, cut)
        shape.dims[part->axis] = part->axis_size;
    return shape;
}

bool pass_cut_fits(const pass_cut *cut, const ir_value *x)
{
    ir_shape shape = shape_before_cut(cut, x);
    return ir_same_shape(&shape, ir_shape_of(x));
}

/* a / b, or NULL unless that is sure to leave no remainder. */
static ir_dim exact_quotient(ir_context *ctx, ir_dim a, ir_dim b)
{
    if (a == b && !a->overflows)
        return ir_dim_const(ctx, 1);
    if (a->overflows || b->overflows || ir_dim_is(a, 0) || ir_dim_is(b, 0))
        return NULL;
    ir_dim quotient = ir_dim_div(ctx, a, b);
    return ir_dim_mul(ctx, quotient, b) == a ? quotient : NULL;
}

/* ---- From a result to its operands ---- */

/* For an operand that broadcasts to a result of `rank` axes. */
static pass_cut broadcast_cut(const pass_cut *cut, int rank, const ir_shape *operand)
{
    pass_cut own = {0};
    EACH_PART (part, cut) {
        int axis = part->axis + operand->rank - rank;
        if (axis >= 0 && !ir_dim_is(operand->dims[axis], 1))
            add_part_on(&own, *part, axis);
    }
    return own;
}

static ir_dim stride_of(ir_context *ctx, const ir_shape *shape, int axis)
{
    return ir_dim_product(ctx, shape->dims + axis + 1, shape->rank - axis - 1);
}

/* A window shares an axis only if both sizes are plain products, which always divide exactly. */
static bool holds_part(ir_context *ctx, ir_dim size, ir_dim span, const pass_window *window)
{
    bool is_plain = size->op != RT_SIZE_ADD && window->whole->op != RT_SIZE_ADD;
    return (is_plain || size == window->whole) && exact_quotient(ctx, size, span);
}

/* A reshape keeps the distance between a window's positions. A part that would straddle two of the
 * operand's axes is left out. */
static pass_cut unreshaped_cut(const ir_node *n, const pass_cut *cut)
{
    ir_context *ctx = ir_ctx(n);
    const ir_shape *from = ir_arg_shape(n, 0), *to = ir_shape_of(ir_result(n, 0));
    pass_cut own = {0};
    EACH_PART (part, cut) {
        ir_dim distance = ir_dim_mul(ctx, part->inner, stride_of(ctx, to, part->axis));
        for (int axis = 0; axis < from->rank; axis++) {
            ir_dim inner = exact_quotient(ctx, distance, stride_of(ctx, from, axis));
            ir_dim span = inner ? ir_dim_mul(ctx, inner, part->window->whole) : NULL;
            if (span && holds_part(ctx, from->dims[axis], span, part->window)) {
                add_part(&own, (pass_part){part->window, axis, from->dims[axis], inner});
                break;
            }
        }
    }
    return own;
}

static pass_cut unpermuted_cut(const ir_node *n, const pass_cut *cut)
{
    pass_cut own = {0};
    EACH_PART (part, cut)
        add_part_on(&own, *part, (int)ir_attr_of(n, "axes")->ints[part->axis]);
    return own;
}

static bool is_reduction(const ir_node *n)
{
    return n->op == &ir_op_sum || n->op == &ir_op_mean || n->op == &ir_op_amax ||
           n->op == &ir_op_amin;
}

static bool is_reduced(const ir_node *n, int axis)
{
    const ir_attr *axes = ir_attr_of(n, "axes");
    for (int i = 0; i < axes->count; i++)
        if (axes->ints[i] == axis)
            return true;
    return axes->count == 0;
}

/* A part on an axis that was reduced is left out. */
static pass_cut unreduced_cut(const ir_node *n, const pass_cut *cut)
{
    pass_cut own = {0};
    for (int axis = 0, kept = 0; axis < ir_arg_shape(n, 0)->rank; axis++) {
        EACH_PART (part, cut)
            if (part->axis == kept && !is_reduced(n, axis))
                add_part_on(&own, *part, axis);
        kept += !is_reduced(n, axis) || ir_int_attr(n, "keepdim");
    }
    return own;
}

/* For a matrix that has the result's rows, or else its columns. */
static pass_cut factor_cut(const ir_node *n, const pass_cut *cut, int index, bool has_rows)
{
    int rank = ir_shape_of(ir_result(n, 0))->rank, others = has_rows ? rank - 1 : rank - 2;
    pass_cut shared = {0};
    EACH_PART (part, cut)
        if (part->axis != others)
            add_part(&shared, *part);
    return broadcast_cut(&shared, rank, ir_arg_shape(n, index));
}

static pass_cut indices_cut(const ir_node *n, const pass_cut *cut)
{
    pass_cut own = {0};
    EACH_PART (part, cut) {
        int axis = part->axis - (int)ir_int_attr(n, "axis");
        if (axis >= 0 && axis < ir_arg_shape(n, 1)->rank)
            add_part_on(&own, *part, axis);
    }
    return own;
}

static bool is_layer(const ir_node *n)
{
    return n->op == &ir_op_linear || n->op == &ir_op_linear_int8 || n->op == &ir_op_linear_int4 ||
           (n->op == &ir_op_linear_dynamic && ir_int_attr(n, "scheme") == IR_EACH_ROW);
}

static bool has_channel_qparams(const ir_node *n)
{
    return n->op == &ir_op_dequantize && ir_arg_shape(n, 1)->rank == 1 &&
           !ir_dim_is(ir_arg_shape(n, 1)->dims[0], 1);
}

pass_cut pass_operand_cut(const ir_node *n, const pass_cut *cut, int index)
{
    if (n->op == &ir_op_reshape)
        return unreshaped_cut(n, cut);
    if (n->op == &ir_op_permute)
        return unpermuted_cut(n, cut);
    if (n->op == &ir_op_matmul)
        return factor_cut(n, cut, index, index == 0);
    if (n->op == &ir_op_attention)
        return factor_cut(n, cut, index, index != IR_KEYS && index != IR_VALUES);
    if (n->op == &ir_op_index_select)
        return index == 1 ? indices_cut(n, cut) : (pass_cut){0};
    if (is_reduction(n))
        return unreduced_cut(n, cut);
    bool has_weight_qparams = n->op == &ir_op_linear_int4 || has_channel_qparams(n);
    if ((is_layer(n) && index == 1) || (has_weight_qparams && index > 0))
        return (pass_cut){0};
    return broadcast_cut(cut, ir_shape_of(ir_result(n, 0))->rank, ir_arg_shape(n, index));
}

/* ---- Which nodes can be cut ---- */

static ir_term element_of(void *formula, const ir_value *arg)
{
    return ir_element(formula, arg);
}

/* Such as an integer division, which must still fail on a row that nothing reads. */
static bool checks_elements(const ir_node *n)
{
    ir_arena *arena = ir_arena_new(n->graph->arena);
    ir_formula f = ir_formula_new(ir_ctx(n), arena);
    ir_apply_formula(&f, ir_result(n, 0), element_of, &f);
    bool checks = false;
    for (int i = 0; i < f.terms.count; i++)
        checks |= f.terms.items[i].primitive == IR_CHECK;
    ir_arena_free(arena);
    return checks;
}

static bool works_along_axis(const ir_node *n)
{
    return n->op == &ir_op_softmax || n->op == &ir_op_log_softmax || n->op == &ir_op_narrow ||
           n->op == &ir_op_cat || has_channel_qparams(n);
}

bool pass_can_cut(const ir_node *n, const pass_cut *cut)
{
    if (n->results.count != 1)
        return false;
    if (ir_has(n, IR_ELEMENTWISE))
        return n->op->formula && !checks_elements(n);
    if (is_layer(n) || n->op == &ir_op_hadamard || n->op == &ir_op_layer_norm ||
        n->op == &ir_op_rms_norm)
        return !pass_part_on(cut, ir_arg_shape(n, 0)->rank - 1);
    if (n->op == &ir_op_attention)
        return !pass_part_on(cut, ir_shape_of(ir_result(n, 0))->rank - 1) &&
               !(ir_has_cache(n) && (pass_part_on(cut, 0) || pass_part_on(cut, 1)));
    if (works_along_axis(n))
        return !pass_part_on(cut, (int)ir_int_attr(n, "axis")) &&
               (n->op != &ir_op_cat || !n->guards.count);
    if (n->op == &ir_op_reshape || is_reduction(n))
        return !n->guards.count && pass_operand_cut(n, cut, 0).count == cut->count;
    return n->op == &ir_op_permute || n->op == &ir_op_expand || n->op == &ir_op_matmul ||
           n->op == &ir_op_quantize_per_tensor || n->op == &ir_op_dequantize;
}

/* ---- Building ---- */

/* The size of the part's axis after the cut, given what it is before. */
static ir_dim size_after(ir_context *ctx, const pass_part *part, ir_dim before)
{
    return ir_dim_mul(ctx, exact_quotient(ctx, before, part->window->whole), part->window->size);
}

ir_value *pass_build_cut(ir_builder *b, const ir_node *n, const pass_cut *cut, ir_values args)
{
    if (n->op != &ir_op_reshape && n->op != &ir_op_expand)
        return ir_result(ir_build_like(b, n, args, NULL), 0);
    ir_shape shape = *ir_shape_of(ir_result(n, 0));
    EACH_PART (part, cut)
        shape.dims[part->axis] = size_after(ir_ctx(n), part, shape.dims[part->axis]);
    return (n->op == &ir_op_reshape ? ir_reshape : ir_expand)(b, args.items[0], shape);
}

static ir_value *apply_window(ir_builder *b, ir_value *x, int axis, const pass_window *window)
{
    if (!window->indices)
        return ir_narrow(b, x, axis, window->start, window->size, 1);
    return ir_build(b, &ir_op_index_select, IR_ARGS(x, window->indices),
                    IR_ATTRS(IR_INT("axis", axis)));
}

ir_shape pass_shape_around(ir_context *ctx, const ir_shape *shape, const pass_part *part)
{
    ir_dim whole = part->window->whole, span = ir_dim_mul(ctx, whole, part->inner);
    ir_dim outer = exact_quotient(ctx, shape->dims[part->axis], span);
    ir_dim before = ir_dim_mul(ctx, ir_dim_product(ctx, shape->dims, part->axis), outer);
    ir_dim after = ir_dim_mul(ctx, part->inner, stride_of(ctx, shape, part->axis));
    return (ir_shape){3, {before, whole, after}};
}

static ir_value *apply_part(ir_builder *b, ir_value *x, const pass_part *part)
{
    ir_context *ctx = b->graph->ctx;
    ir_shape shape = *ir_shape_of(x);
    if (shape.dims[part->axis] == part->window->whole)
        return apply_window(b, x, part->axis, part->window);
    x = apply_window(b, ir_reshape(b, x, pass_shape_around(ctx, &shape, part)), 1, part->window);
    shape.dims[part->axis] = size_after(ctx, part, shape.dims[part->axis]);
    return ir_reshape(b, x, shape);
}

ir_value *pass_apply_cut(ir_builder *b, ir_value *x, const pass_cut *cut)
{
    if (!x || !cut->count)
        return x;
    x = ir_expand(b, x, shape_before_cut(cut, x));
    /* Windows that are views of a whole axis come first, so that the others copy less. */
    pass_cut rest = {0};
    EACH_PART (part, cut) {
        if (part->window->indices || part->axis_size != part->window->whole)
            add_part(&rest, *part);
        else
            x = apply_window(b, x, part->axis, part->window);
    }
    EACH_PART (part, &rest)
        x = x ? apply_part(b, x, part) : NULL;
    return x;
}

/* ---- What a node reads ---- */

/* Indices from the start need a window at the start, and negative ones a window at the end. */
static bool window_of_indices(ir_context *ctx, const rt_tensor *indices, pass_window *window)
{
    int64_t low = INT64_MAX, high = INT64_MIN;
    for (int64_t i = 0; i < indices->count; i++) {
        low = rt_min(low, rt_get_integer(indices, i));
        high = rt_max(high, rt_get_integer(indices, i));
    }
    if (low > high || (low < 0 && high >= 0) || low < -RT_MAX_ELEMENTS || high > RT_MAX_ELEMENTS)
        return false;
    window->size = ir_dim_min(ctx, window->whole, ir_dim_const(ctx, low < 0 ? -low : high + 1));
    window->start = low < 0 ? ir_dim_sub(ctx, window->whole, window->size) : ir_dim_const(ctx, 0);
    return true;
}

bool pass_window_read_by(const ir_node *n, pass_window *window)
{
    bool looks_up = n->op == &ir_op_index_select || n->op == &ir_op_gather;
    if (looks_up ? !ir_constant_of(ir_arg(n, 1))
                 : n->op != &ir_op_narrow || ir_int_attr(n, "step") != 1)
        return false;
    *window = (pass_window){ir_arg_shape(n, 0)->dims[ir_int_attr(n, "axis")]};
    if (window->whole->high < 2)
        return false;
    if (looks_up)
        return window_of_indices(ir_ctx(n), ir_constant_of(ir_arg(n, 1)), window);
    window->start = ir_attr_of(n, "start")->dims[0];
    window->size = ir_attr_of(n, "size")->dims[0];
    return true;
}
