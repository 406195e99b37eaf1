/* Branches, loops, and sizes that come from values. Regions are filled with steps of any kind, so
 * they also nest, call methods and write attributes. */
#include "ir/ops/reduce.h"
#include "ir/region.h"
#include "tests/random/generator/maker.h"

enum { MOST_TURNS = 4, MOST_CARRIED = 2 };

typedef IR_LIST(ir_value *) value_list;

/* A symbol for a node to bind. */
static ir_dim new_size(gen_maker *m, ir_dim most)
{
    ir_dim symbol = ir_dim_fresh(test_ctx, "k");
    IR_PUSH(test_ctx->arena, m->model->late_sizes, (gen_late_size){symbol, most});
    return symbol;
}

static ir_value *total(gen_maker *m, ir_value *x, qcc_dtype dtype)
{
    return ir_reduce_axes(m->b, &ir_op_sum, ir_cast(m->b, x, dtype), ~0U, false);
}

/* The thresholds are ones that no rounding is likely to cross. */
static ir_value *above_some_threshold(gen_maker *m, ir_value *x)
{
    return IR_BUILD(m->b, gt, x,
                    ir_scalar(m->b, QCC_F32, GEN_ONE_OF(double, -0.371, 0.193, 0.877)));
}

/* A bool scalar, from values, from a size, or constant. */
static ir_value *decision(gen_maker *m)
{
    ir_value *x = gen_recent(m, IR_ANY_TENSOR);
    if (gen_one_in(12))
        return ir_scalar(m->b, QCC_BOOL, test_random(2));
    if (!gen_one_in(4))
        return above_some_threshold(m, total(m, x, QCC_F32));
    ir_dim count = ir_shape_count(test_ctx, ir_shape_of(x));
    ir_value *odd = ir_dim_value(m->b, QCC_I64, ir_dim_mod(test_ctx, count, gen_number(2)));
    return ir_cast(m->b, odd, QCC_BOOL);
}

/* ---- Regions ---- */

static gen_maker maker_for(const gen_maker *outer, ir_builder *region)
{
    gen_maker m = {outer->model, outer->method, region, .depth = outer->depth + 1};
    m.values.count = m.values.capacity = outer->values.count;
    m.values.items = (ir_value **)ir_copy(test_ctx->arena, (const void *)outer->values.items,
                                          (size_t)outer->values.count, sizeof(ir_value *));
    return m;
}

static ir_value *newest(const gen_maker *m)
{
    return m->values.items[m->values.count - 1];
}

static void fill(gen_maker *m)
{
    for (int steps = test_random(3); steps > 0 && m->b->status == QCC_OK; steps--)
        gen_step(m);
    if (gen_one_in(4)) {
        if (!ir_shape_is_static(ir_shape_of(newest(m))))
            gen_offer(m, total(m, newest(m), QCC_F32));
        gen_state(m, newest(m));
    }
}

static void finish(gen_maker *m, ir_values results)
{
    ir_return(m->b, results);
    if (m->b->status == QCC_OK)
        ir_remove_dead_nodes(m->b->graph);
}

/* A value of the type of `x`, which depends on the newest one. */
static ir_value *like(gen_maker *m, ir_value *x)
{
    ir_builder *b = m->b;
    ir_value *y = newest(m);
    if (!ir_same_shape(ir_shape_of(x), ir_shape_of(y))) {
        ir_value *shift = total(m, IR_BUILD(b, abs, ir_cast(b, y, QCC_F32)), QCC_F32);
        shift = IR_BUILD(b, tanh, shift);
        y = IR_BUILD(b, add, ir_cast(b, x, QCC_F32), shift);
    }
    return ir_cast(b, y, x->type->dtype);
}

static void offer_results(gen_maker *m, const ir_node *n)
{
    for (int i = 0; n && i < n->results.count; i++)
        gen_offer(m, ir_result(n, i));
}

/* ---- if ---- */

/* The type of two values, with a new symbol for each size in which they differ. */
static const ir_type *common_type(gen_maker *m, ir_value *const y[2], ir_dim_list *binds)
{
    ir_shape shape = *ir_shape_of(y[0]);
    for (int axis = 0; axis < shape.rank; axis++) {
        ir_dim other = ir_shape_of(y[1])->dims[axis];
        if (shape.dims[axis] == other)
            continue;
        shape.dims[axis] = new_size(m, ir_dim_max(test_ctx, shape.dims[axis], other));
        IR_PUSH(test_ctx->arena, *binds, shape.dims[axis]);
    }
    return ir_tensor_type(test_ctx, y[0]->type->dtype, shape);
}

static void branch(gen_maker *m)
{
    ir_value *condition = decision(m), *x = gen_recent(m, IR_ANY_TENSOR), *y[2];
    bool keeps_shape = gen_one_in(2);
    ir_builder branches[2];
    for (int i = 0; i < 2; i++) {
        branches[i] = ir_begin_branch(m->b);
        gen_maker inner = maker_for(m, &branches[i]);
        fill(&inner);
        if (gen_one_in(16))
            ir_build_node(inner.b, &ir_op_fail, IR_NO_ARGS, IR_ATTRS({"message", .text = "taken"}));
        y[i] = keeps_shape
                   ? like(&inner, x)
                   : gen_with_rank(&inner, newest(&inner), (int)rt_max(ir_shape_of(x)->rank, 1));
        y[i] = ir_cast(inner.b, y[i], x->type->dtype);
        finish(&inner, IR_ARGS(y[i]));
    }
    ir_dim_list binds = {0};
    const ir_type *type = y[0] && y[1] ? common_type(m, y, &binds) : x->type;
    offer_results(m, ir_build_if(m->b, condition, branches, (ir_types){.items = &type, .count = 1},
                                 IR_ATTRS(IR_DIMS("binds", binds.count, binds.items))));
}

/* ---- Sizes from values ---- */

/* Binds how many elements of a recent value are large, or `most` if that is less. */
static ir_dim counted_size(gen_maker *m, ir_dim most)
{
    ir_value *count = total(m, above_some_threshold(m, gen_recent(m, IR_F32)), QCC_I64);
    ir_dim size = new_size(m, most);
    ir_bind_sizes(m->b, IR_BUILD(m->b, minimum, count, ir_dim_value(m->b, QCC_I64, most)), &size,
                  1);
    return size;
}

static ir_value *with_axes(gen_maker *m, ir_value *x)
{
    return x && !ir_shape_of(x)->rank ? gen_with_rank(m, x, 1) : x;
}

static void first_few(gen_maker *m)
{
    ir_value *x = with_axes(m, gen_recent(m, IR_ANY_TENSOR));
    int axis = test_random(ir_shape_of(x)->rank);
    ir_dim size = counted_size(m, ir_shape_of(x)->dims[axis]);
    gen_offer(m, ir_narrow(m->b, x, axis, gen_number(0), size, 1));
}

static void masked(gen_maker *m)
{
    ir_value *x = with_axes(m, gen_recent(m, IR_F32));
    ir_dim count = new_size(m, ir_shape_count(test_ctx, ir_shape_of(x)));
    ir_value *places = ir_build(m->b, &ir_op_nonzero, IR_ARGS(above_some_threshold(m, x)),
                                IR_ATTRS(IR_DIMS("binds", 1, &count)));
    gen_offer(m, places);
    gen_offer(m, IR_BUILD(m->b, gather_nd, x, places));
}

static void distinct(gen_maker *m)
{
    ir_value *x = with_axes(m, gen_recent(m, IR_ANY_TENSOR));
    ir_value *keys =
        rt_dtype_is_float(x->type->dtype) ? above_some_threshold(m, ir_cast(m->b, x, QCC_F32)) : x;
    ir_dim count = new_size(m, ir_shape_of(x)->dims[0]);
    const ir_node *n =
        ir_build_node(m->b, &ir_op_unique, IR_ARGS(keys),
                      IR_ATTRS(IR_INT("sorted", test_random(2)), IR_DIMS("binds", 1, &count)));
    offer_results(m, n);
    gen_offer(m, IR_BUILD(m->b, index_select, x, ir_result(n, 0)));
}

static void best_boxes(gen_maker *m)
{
    ir_dim images = gen_number(1 + test_random(2)), length = gen_dim(), most = gen_fixed_dim();
    ir_shape rows = GEN_SHAPE(images, gen_number(1 + test_random(3)), length);
    ir_value *boxes = gen_input(m, (gen_tensor){QCC_F32, GEN_SHAPE(images, length, gen_number(4))});
    ir_value *scores = gen_input(m, (gen_tensor){QCC_F32, rows});
    ir_value *overlap = ir_scalar(m->b, QCC_F32, 0.1);
    ir_value *threshold = gen_one_in(2) ? ir_scalar(m->b, QCC_F32, 0) : NULL;
    ir_dim count = new_size(m, ir_shape_count(test_ctx, &rows));
    ir_value *kept = ir_build(m->b, &ir_op_nms, IR_ARGS(boxes, scores, overlap, threshold),
                              IR_ATTRS(IR_DIM("most", most), IR_INT("centered", test_random(2)),
                                       IR_DIMS("binds", 1, &count)));
    gen_offer(m, IR_BUILD(m->b, gather_nd, scores, kept));
}

/* ---- loop ---- */

typedef struct loop_draft {
    gen_maker body;
    value_list first, params, results;
    ir_dim_list binds;
} loop_draft;

static ir_dim any_turns(gen_maker *m)
{
    ir_dim most = gen_number(test_random(MOST_TURNS + 1));
    if (gen_one_in(4))
        return counted_size(m, most);
    ir_dim count = ir_shape_count(test_ctx, ir_shape_of(gen_recent(m, IR_ANY_TENSOR)));
    return gen_one_in(3) ? ir_dim_mod(test_ctx, count, gen_number(MOST_TURNS + 1)) : most;
}

static void carry(loop_draft *l, ir_value *x, bool grows)
{
    ir_shape shape = *ir_shape_of(x);
    if (grows && shape.rank) {
        shape.dims[0] =
            new_size(&l->body, ir_dim_affine(test_ctx, shape.dims[0], MOST_TURNS + 1, 0));
        IR_PUSH(test_ctx->arena, l->binds, shape.dims[0]);
    }
    ir_value *param =
        ir_add_param(l->body.b->graph, ir_tensor_type(test_ctx, x->type->dtype, shape), NULL);
    IR_PUSH(test_ctx->arena, l->first, x);
    IR_PUSH(test_ctx->arena, l->params, param);
    gen_offer(&l->body, param);
}

/* The next turn's condition, which is false after MOST_TURNS. */
static ir_value *goes_on(gen_maker *body, ir_value *turn)
{
    ir_value *last = ir_scalar(body->b, QCC_I64, test_random(MOST_TURNS));
    ir_value *is_early = IR_BUILD(body->b, lt, turn, last);
    return gen_one_in(2) ? is_early : IR_BUILD(body->b, logical_and, is_early, decision(body));
}

static ir_value *next_value(loop_draft *l, int index)
{
    ir_value *first = l->first.items[index], *param = l->params.items[index];
    if (ir_same_shape(ir_shape_of(first), ir_shape_of(param)))
        return like(&l->body, param);
    return ir_build(l->body.b, &ir_op_cat, IR_ARGS(param, like(&l->body, first)),
                    IR_ATTRS(IR_INT("axis", 0)));
}

/* Its shape must be the same at each turn. */
static ir_value *value_to_stack(gen_maker *body)
{
    ir_value *y = gen_recent(body, IR_ANY_TENSOR);
    bool is_fixed = gen_count(ir_shape_of(y), &body->model->sizes) < INT64_MAX;
    return is_fixed ? y : total(body, y, QCC_F32);
}

static void fill_body(loop_draft *l, bool has_while)
{
    ir_value *turn = l->body.b->graph->params.items[IR_TURN_PARAM];
    if (gen_one_in(3))
        gen_offer(&l->body, IR_BUILD(l->body.b, add, gen_recent(&l->body, IR_F32),
                                     ir_cast(l->body.b, turn, QCC_F32)));
    fill(&l->body);
    for (int i = 0; i < l->params.count && l->body.b->status == QCC_OK; i++)
        IR_PUSH(test_ctx->arena, l->results,
                has_while && i == 0 ? goes_on(&l->body, turn) : next_value(l, i));
    if (l->body.b->status == QCC_OK && (!l->params.count || gen_one_in(2)))
        IR_PUSH(test_ctx->arena, l->results, value_to_stack(&l->body));
    finish(&l->body, IR_VALUES(l->results));
}

static void loop(gen_maker *m)
{
    bool has_while = gen_one_in(3);
    ir_dim turns = has_while && gen_one_in(2) ? NULL : any_turns(m);
    ir_value *condition = has_while ? decision(m) : NULL;
    if (m->b->status != QCC_OK)
        return;
    ir_builder body = ir_begin_loop_body(m->b);
    loop_draft l = {maker_for(m, &body)};
    if (has_while)
        carry(&l, condition, false);
    for (int count = gen_one_in(8) ? 0 : 1 + test_random(MOST_CARRIED); count > 0; count--)
        carry(&l, gen_recent(m, IR_ANY_TENSOR), gen_one_in(4));
    if (has_while || gen_one_in(8))
        IR_PUSH(test_ctx->arena, l.binds, new_size(m, gen_number(MOST_TURNS)));
    fill_body(&l, has_while);
    ir_attrs attrs =
        IR_ATTRS(IR_INT("while", has_while), IR_DIMS("binds", l.binds.count, l.binds.items),
                 IR_DIM("turns", turns));
    attrs.count -= !turns;
    offer_results(m, ir_build_loop(m->b, IR_VALUES(l.first), &body, attrs));
}

void gen_control(gen_maker *m)
{
    static void (*const kinds[])(gen_maker *) = {branch,    branch, branch,   branch,
                                                 loop,      loop,   loop,     loop,
                                                 first_few, masked, distinct, best_boxes};
    GEN_PICK(kinds)(m);
}
