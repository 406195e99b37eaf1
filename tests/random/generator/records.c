/* A node for any op. Its record gives the operands' types and the attributes' kinds; their names
 * hint at shapes and values; and the op's own inference rejects the bad guesses. So a new op is
 * tested with no change here, unless it needs an operand that is never guessed. */
#include "tests/random/generator/maker.h"

/* What the guesses for one node agree on. */
typedef struct draft {
    gen_maker *m;
    const ir_op *op;
    const ir_value *x; /* The first operand; NULL if there is none. */
    ir_shape shape;    /* Its shape. */
    int axis;          /* For `axis`, and for the operands that lie along one. */
    int64_t groups;
    ir_dim kernel[2];
    ir_dim channels; /* The length of vector operands. */
    ir_shape last;   /* Of the operand before. */
} draft;

/* `names` has spaces around each. */
static bool is_one_of(const char *name, const char *names)
{
    return strstr(names, ir_format(test_ctx->arena, " %s ", name)) != NULL;
}

static bool has_attr(const ir_op *op, const char *name)
{
    return ir_attr_index(op, name) >= 0;
}

static ir_dim size_along(const draft *d, int axis)
{
    return axis >= 0 && axis < d->shape.rank ? d->shape.dims[axis] : gen_number(1);
}

static int window_axes(const draft *d)
{
    return d->shape.rank == 3 ? 1 : 2;
}

/* ---- Operands ---- */

static gen_content content_of(const char *name)
{
    if (strstr(name, "scale") || is_one_of(name, " multiplier tail "))
        return GEN_SCALE;
    if (is_one_of(name, " variance counts high old_high "))
        return GEN_POSITIVE;
    if (is_one_of(name, " low old_low "))
        return GEN_NEGATIVE;
    if (is_one_of(name, " zero_point "))
        return GEN_ZERO_POINT;
    return is_one_of(name, " indices ") ? GEN_INDEX : GEN_ANY;
}

static ir_shape filter_shape(draft *d)
{
    ir_dim inputs = size_along(d, 1), groups = gen_number(d->groups);
    ir_dim outputs = gen_one_in(3) ? gen_number(1) : gen_fixed_dim();
    d->channels = ir_dim_mul(test_ctx, outputs, groups);
    ir_shape shape =
        GEN_SHAPE(d->channels, ir_dim_div(test_ctx, inputs, groups), d->kernel[0], d->kernel[1]);
    if (has_attr(d->op, "output_padding"))
        shape = GEN_SHAPE(inputs, outputs, d->kernel[0], d->kernel[1]);
    shape.rank = 2 + window_axes(d);
    return shape;
}

static ir_shape channels_last_filter_shape(const draft *d)
{
    if (gen_one_in(2))
        return GEN_SHAPE(size_along(d, 3), d->kernel[0], d->kernel[1], gen_number(1));
    return GEN_SHAPE(gen_dim(), d->kernel[0], d->kernel[1], size_along(d, 3));
}

/* The other side of a product. */
static ir_shape matrix_shape(draft *d, bool transposed)
{
    ir_dim depth = size_along(d, d->shape.rank - 1);
    d->channels = gen_one_in(3) ? gen_dim() : gen_fixed_dim();
    if (transposed)
        return GEN_SHAPE(d->channels, depth);
    ir_shape shape = d->shape;
    shape.rank = (int)rt_max(shape.rank - 2, 0);
    shape = gen_broadcast_shape(&shape);
    shape.dims[shape.rank++] = depth;
    shape.dims[shape.rank++] = d->channels;
    return shape;
}

static ir_shape index_shape(const draft *d)
{
    ir_shape shape = gen_one_in(2) ? gen_shape(test_random(3)) : d->shape;
    if (shape.rank)
        shape.dims[has_attr(d->op, "axis") ? d->axis % shape.rank : shape.rank - 1] =
            gen_number(1 + test_random(3));
    return shape;
}

/* The slices that the indices before address. */
static ir_shape update_shape(const draft *d)
{
    ir_shape shape = d->last;
    int64_t depth = shape.rank ? shape.dims[--shape.rank]->constant : 0;
    for (int64_t i = depth; i < d->shape.rank && shape.rank < QCC_MAX_RANK; i++)
        shape.dims[shape.rank++] = d->shape.dims[i];
    return shape;
}

static ir_shape joined_shape(const draft *d)
{
    ir_shape shape = d->shape;
    shape.dims[d->axis] = gen_one_in(2) ? size_along(d, d->axis) : gen_dim();
    return shape;
}

static ir_shape shape_for(draft *d, const ir_operand *operand, int index)
{
    const char *name = operand->name;
    bool weight = is_one_of(name, " weight ");
    if (weight && has_attr(d->op, "stride"))
        return has_attr(d->op, "groups") ? filter_shape(d) : channels_last_filter_shape(d);
    if (index == 1 && d->op->traits & (IR_CONTRACTION | IR_QUANTIZED) &&
        is_one_of(name, " weight b "))
        return matrix_shape(d, weight && !gen_one_in(4));
    if (is_one_of(name, " indices "))
        return index_shape(d);
    if (is_one_of(name, " updates "))
        return update_shape(d);
    if (is_one_of(name, " counts "))
        return GEN_SHAPE(gen_number(2048));
    if (is_one_of(name, " summary "))
        return GEN_SHAPE(gen_number(6), size_along(d, d->shape.rank - 1));
    if (is_one_of(name, " scales "))
        return GEN_SHAPE(gen_number(d->shape.rank));
    if (operand->flags & IR_VARIADIC)
        return joined_shape(d);
    if (index > 1 && !gen_one_in(3) && d->last.rank < 2)
        return d->last;
    if (gen_one_in(d->op->traits & IR_ELEMENTWISE ? 2 : 5))
        return gen_broadcast_shape(&d->shape);
    return gen_one_in(2) ? (ir_shape){0} : GEN_SHAPE(d->channels);
}

static ir_value *packed_weight(gen_maker *m, ir_dim depth)
{
    ir_dim rows = gen_fixed_dim();
    return gen_apply(m, &ir_op_linear_prepack,
                     gen_operand(m, (gen_tensor){QCC_I8, GEN_SHAPE(rows, depth)}));
}

static ir_value *later_operand(draft *d, int index, const ir_value *before)
{
    const ir_operand *operand = ir_operand_at(d->op, index);
    if (operand->accepts == IR_A_PACKED)
        return packed_weight(d->m, size_along(d, d->shape.rank - 1));
    bool same = operand->flags & (IR_SAME | IR_VARIADIC) || is_one_of(operand->name, " updates ");
    if (same && d->op->traits & IR_ELEMENTWISE && !gen_one_in(4))
        return gen_partner(d->m, before);
    gen_tensor t = {gen_dtype(operand->accepts), shape_for(d, operand, index),
                    content_of(operand->name), size_along(d, d->axis)};
    if (same)
        t.dtype = (operand->flags & IR_SAME ? before : d->x)->type->dtype;
    return gen_operand(d->m, t);
}

static ir_value *first_operand(gen_maker *m, const ir_op *op)
{
    const ir_operand *operand = op->operands;
    if (operand->accepts == IR_A_PACKED) {
        /* Compiled code does not check the qparams of a weight whose scales go unused. */
        gen_maker without_inputs = *m;
        without_inputs.adds_inputs = false;
        return packed_weight(&without_inputs, gen_fixed_dim());
    }
    if (op == &ir_op_hadamard)
        return gen_operand(m, (gen_tensor){QCC_F32, GEN_SHAPE(gen_dim(), gen_number(64))});
    gen_content content = content_of(operand->name);
    if (content != GEN_ANY || gen_one_in(20)) {
        ir_shape shape = shape_for(&(draft){m, op, .channels = gen_dim()}, operand, 0);
        if (!is_one_of(operand->name, " counts "))
            shape = gen_shape(test_random(GEN_USUAL_RANK + 1));
        return gen_operand(m, (gen_tensor){gen_dtype(operand->accepts), shape, content});
    }
    ir_value *x = gen_recent(m, operand->accepts);
    /* Windows need one rank or another. */
    if (!(op->traits & (IR_ELEMENTWISE | IR_MOVES_DATA)) && gen_one_in(4))
        return gen_with_rank(m, x, GEN_ONE_OF(int, 2, 3, 4, 4));
    return x;
}

/* ---- Attributes ---- */

static int64_t integer_for(const draft *d, const ir_attr *attr)
{
    const char *name = attr->name;
    if (is_one_of(name, " axis ") && !gen_one_in(8))
        return d->axis - (gen_one_in(3) ? d->shape.rank : 0);
    if (is_one_of(name, " groups "))
        return d->groups;
    if (is_one_of(name, " low quant_min min_bound "))
        return GEN_ONE_OF(int, -128, -127, -8, 0, 0, 3);
    if (is_one_of(name, " high quant_max max_bound zero_point "))
        return GEN_ONE_OF(int, 7, 15, 100, 127, 127, 255);
    return gen_one_in(3) ? attr->integer : test_random(8) - 3;
}

static ir_dim dim_for(const draft *d, int axis)
{
    ir_dim size = size_along(d, axis), number = gen_number(test_random(4));
    switch (test_random(8)) {
    case 0: return size;
    case 1: return ir_dim_sub(test_ctx, size, number);
    case 2: return ir_dim_div(test_ctx, ir_dim_add(test_ctx, size, number), gen_number(2));
    case 3: return ir_dim_min(test_ctx, size, number);
    case 4: return gen_number(GEN_ONE_OF(int, -1, -2, -99, 99));
    case 5: return d->m->method == d->m->model->forward ? gen_dim() : number;
    default: return number;
    }
}

/* For a reshape, an expansion or a resize; which it is, inference will say. */
static ir_shape related_shape(const draft *d)
{
    ir_shape shape = d->shape;
    if (gen_one_in(2) && d->x) {
        const ir_value *view = gen_with_rank(d->m, (ir_value *)d->x, 1 + test_random(5));
        shape = view ? *ir_shape_of(view) : shape;
        if (gen_one_in(4))
            shape.dims[test_random(shape.rank)] = gen_number(-1);
        return shape;
    }
    for (int i = 0; i < shape.rank; i++) {
        if (ir_dim_is(shape.dims[i], 1) && gen_one_in(2))
            shape.dims[i] = gen_dim();
        else if (gen_one_in(4))
            shape.dims[i] = gen_one_in(2)
                                ? dim_for(d, i)
                                : ir_dim_affine(test_ctx, shape.dims[i], 2, test_random(2));
    }
    return shape;
}

static ir_shape dims_for(const draft *d, const char *name)
{
    if (is_one_of(name, " shape "))
        return related_shape(d);
    if (is_one_of(name, " kernel "))
        return GEN_SHAPE(d->kernel[0], d->kernel[1]);
    bool pads = is_one_of(name, " pads "), borders = is_one_of(name, " before after ");
    ir_shape list = {pads ? 2 * window_axes(d) : borders ? d->shape.rank : 2};
    for (int i = 0; i < list.rank; i++) {
        if (gen_one_in(pads || borders ? 16 : 2))
            list.dims[i] = dim_for(d, test_random(d->shape.rank));
        else
            list.dims[i] = gen_number(GEN_ONE_OF(int, 0, 0, 1, 1, 2) + (!pads && !borders));
    }
    return list;
}

static void choose_integers(const draft *d, ir_attr *attr)
{
    int64_t *items = IR_ARRAY(test_ctx->arena, int64_t, QCC_MAX_RANK);
    attr->ints = items;
    if (!is_one_of(attr->name, " axes ")) {
        attr->count = window_axes(d);
        for (int i = 0; i < attr->count; i++)
            items[i] = GEN_ONE_OF(int, 1, 1, 2, 2, 3) - is_one_of(attr->name, " output_padding ");
        return;
    }
    for (int i = 0; i < d->shape.rank; i++) {
        int other = test_random(i + 1);
        items[i] = items[other];
        items[other] = gen_one_in(4) ? i - d->shape.rank : i;
    }
    attr->count = attr->required ? d->shape.rank : (int)rt_min(1 + test_random(2), d->shape.rank);
}

static float float_for(const draft *d, const ir_attr *attr)
{
    if (d->m->model->wild && gen_one_in(3))
        return *(float *)gen_sample(&(gen_tensor){QCC_F32}, NULL, true)->data;
    return attr->real * GEN_ONE_OF(float, 0, 0.5F, 3, 6, -1);
}

static ir_attr attr_for(const draft *d, ir_attr attr)
{
    ir_shape list = {1};
    int choices = 0;
    switch (attr.kind) {
    case IR_ATTR_BOOL: attr.integer = test_random(2); return attr;
    case IR_ATTR_INT: attr.integer = integer_for(d, &attr); return attr;
    case IR_ATTR_DTYPE: attr.integer = gen_dtype(IR_ANY_TENSOR); return attr;
    case IR_ATTR_FLOAT: attr.real = float_for(d, &attr); return attr;
    case IR_ATTR_INTS: choose_integers(d, &attr); return attr;
    case IR_ATTR_CHOICE:
        while (attr.choices[choices])
            choices++;
        attr.integer = test_random(choices);
        return attr;
    case IR_ATTR_DIM: list.dims[0] = dim_for(d, d->axis); break;
    case IR_ATTR_DIMS: list = dims_for(d, attr.name); break;
    default: return attr;
    }
    attr.count = list.rank;
    attr.dims = ir_copy(test_ctx->arena, list.dims, (size_t)list.rank, sizeof(ir_dim));
    return attr;
}

/* ---- Nodes ---- */

static draft start_draft(gen_maker *m, const ir_op *op, const ir_value *x)
{
    draft d = {m, op, x, x ? *ir_shape_of(x) : gen_shape(1), .groups = 1};
    d.axis = gen_one_in(3) ? (int)rt_max(d.shape.rank - 1, 0) : test_random(d.shape.rank);
    d.channels = size_along(&d, d.axis);
    if (gen_one_in(2) && ir_dim_is_const(size_along(&d, 1)))
        d.groups = gen_one_in(3) ? 2 : rt_max(size_along(&d, 1)->constant, 1);
    d.kernel[0] = gen_number(GEN_ONE_OF(int, 1, 1, 2, 3, 3, 3, 5));
    d.kernel[1] = gen_one_in(3) ? gen_number(1 + test_random(3)) : d.kernel[0];
    return d;
}

static bool wants_operand(const ir_op *op, int index)
{
    const ir_operand *operand = index < IR_MAX_OPERANDS ? ir_operand_at(op, index) : NULL;
    return operand && !(operand->flags & (IR_OPTIONAL | IR_VARIADIC) && gen_one_in(3));
}

static ir_node *build(gen_maker *m, const ir_op *op, ir_value *x)
{
    if (m->b->status != QCC_OK)
        return NULL;
    draft d = start_draft(m, op, x);
    ir_value *args[IR_MAX_OPERANDS] = {x};
    int count = x != NULL;
    for (; x && wants_operand(op, count); count++) {
        args[count] = later_operand(&d, count, args[count - 1]);
        if (!args[count])
            return NULL;
        d.last = *ir_shape_of(args[count]);
    }
    if (count > 1 && (op->traits & IR_COMMUTATIVE || op->operands[0].flags & IR_VARIADIC)) {
        int other = test_random(count);
        args[0] = args[other];
        args[other] = x;
    }
    IR_LIST(ir_attr) attrs = {0};
    for (const ir_attr *attr = op->attrs; attr < op->attrs + ir_attr_count(op); attr++)
        if (attr->required || is_one_of(attr->name, " groups pads ") || !gen_one_in(3))
            IR_PUSH(test_ctx->arena, attrs, attr_for(&d, *attr));
    return ir_build_node(m->b, op, (ir_values){count, args}, (ir_attrs){attrs.count, attrs.items});
}

ir_value *gen_apply(gen_maker *m, const ir_op *op, ir_value *x)
{
    ir_value *y = NULL;
    for (int tries = 0; x && !y && tries < 20; tries++) {
        m->b->status = QCC_OK;
        y = ir_result(build(m, op, x), 0);
    }
    return y;
}

/* The shapes of its four operands depend on each other too much to be guessed. */
static ir_node *build_int4(gen_maker *m, const ir_op *op)
{
    bool is_layer = op == &ir_op_linear_int4;
    ir_dim channels = gen_fixed_dim(), blocks = gen_number(1 + test_random(2));
    ir_shape qparams = is_layer ? GEN_SHAPE(blocks, channels) : GEN_SHAPE(channels, blocks);
    ir_shape rows = GEN_SHAPE(gen_dim(), gen_number(16 * blocks->constant));
    ir_value *args[4] = {is_layer ? gen_operand(m, (gen_tensor){QCC_F32, rows}) : NULL};
    args[1] = gen_operand(m, (gen_tensor){QCC_U8, GEN_SHAPE(channels, blocks, gen_number(8))});
    args[2] = gen_operand(m, (gen_tensor){QCC_F32, qparams, GEN_SCALE});
    args[3] = gen_one_in(2) ? gen_operand(m, (gen_tensor){QCC_U8, qparams}) : NULL;
    return ir_build_node(m->b, op, (ir_values){3 + is_layer, args + !is_layer}, IR_NO_ATTRS);
}

/* Likewise. It has no cache, which only a decoder's sequences can give it. */
static ir_node *build_attention(gen_maker *m, const ir_op *op)
{
    ir_dim heads = gen_dim(), queries = gen_dim(), keys = gen_dim(), width = gen_fixed_dim();
    ir_dim shared = gen_one_in(3) ? gen_number(1) : heads;
    ir_shape scores = GEN_SHAPE(heads, queries, keys),
             rows = GEN_SHAPE(heads, queries, gen_number(1));
    ir_value *args[IR_MAX_OPERANDS] = {
        gen_operand(m, (gen_tensor){QCC_F32, GEN_SHAPE(heads, queries, width)})};
    args[1] = gen_operand(m, (gen_tensor){QCC_F32, GEN_SHAPE(shared, keys, width)});
    args[2] = gen_operand(m, (gen_tensor){QCC_F32, GEN_SHAPE(shared, keys, gen_fixed_dim())});
    int count = 3;
    for (bool has_mask = !gen_one_in(3); has_mask && ir_operand_at(op, count); count++) {
        qcc_dtype dtype = gen_dtype(op->operands[count].accepts);
        args[count] = gen_operand(
            m, (gen_tensor){dtype, gen_broadcast_shape(dtype == QCC_F32 ? &scores : &rows)});
    }
    return ir_build_node(m->b, op, (ir_values){count, args},
                         IR_ATTRS(IR_FLOAT("scale", GEN_ONE_OF(float, 0.125F, 1, -2)),
                                  IR_FLOAT("cap", 3.0F * gen_one_in(4))));
}

static ir_node *build_placing(gen_maker *m)
{
    ir_shape past = GEN_SHAPE(gen_dim(), gen_fixed_dim(), gen_fixed_dim(), gen_fixed_dim()),
             fresh = past;
    fresh.dims[2] = gen_dim();
    ir_value *args[3] = {gen_operand(m, (gen_tensor){QCC_F32, past})};
    args[1] = gen_operand(m, (gen_tensor){QCC_F32, fresh});
    args[2] =
        gen_operand(m, (gen_tensor){QCC_I64, GEN_SHAPE(past.dims[0]), GEN_INDEX, past.dims[2]});
    return ir_build_node(m->b, &ir_op_place_tokens, (ir_values){3, args},
                         IR_ATTRS(IR_DIM("room", gen_dim())));
}

static ir_node *build_any(gen_maker *m, const ir_op *op)
{
    if (op == &ir_op_linear_int4 || op == &ir_op_dequantize_int4)
        return build_int4(m, op);
    if (op == &ir_op_place_tokens)
        return build_placing(m);
    if (op == &ir_op_attention || op == &ir_op_attend)
        return build_attention(m, op);
    return build(m, op, op->operands[0].name ? first_operand(m, op) : NULL);
}

void gen_from_record(gen_maker *m, const ir_op *op)
{
    const ir_node *n = build_any(m, op);
    for (int i = n ? n->results.count - 1 : -1; i >= 0; i--)
        if (ir_result(n, i)->type->kind == IR_TENSOR)
            gen_offer(m, ir_result(n, i));
}

/* Those that need no operand have a body, end one, or are for the host. Those that bind sizes
 * or fail are left to control.c. */
bool gen_builds_from_record(const ir_op *op)
{
    return !(op->traits & (IR_STATEFUL | IR_BINDS)) && op != &ir_op_fail &&
           !(op->operands[0].flags & IR_OPTIONAL) && op != &ir_op_constant &&
           op != &ir_op_linear_prepack;
}
