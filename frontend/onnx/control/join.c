#include "frontend/onnx/control/join.h"

#include "frontend/onnx/control/branch.h"
#include "frontend/onnx/sizes/late.h"
#include "ir/region.h"

typedef struct joiner {
    onnx_call *c;
    ir_dim condition; /* May be NULL. */
    onnx_side *sides;
    IR_LIST(ir_value *) returned[2];
    ir_types types;
    ir_dim_list binds;
    ir_table symbols; /* By the pair of sizes for which each stands. */
} joiner;

static const onnx_facts *facts_in(const onnx_side *side, const ir_value *value)
{
    static const onnx_facts none = {0};
    const onnx_facts *facts = NULL;
    for (const onnx_scope *s = side->scope; s && !facts; s = s->outer)
        facts = ir_pointer_find(&s->facts, value);
    return facts ? facts : &none;
}

bool onnx_ranks_differ(onnx_call *c, const onnx_side sides[2], int count)
{
    for (int i = 0; i < count; i++) {
        const ir_value *a = sides[0].results[i], *b = sides[1].results[i];
        if (onnx_rank(a) != onnx_rank(b) || facts_in(&sides[0], a)->sequence ||
            facts_in(&sides[1], b)->sequence)
            return true;
    }
    return false;
}

/* ---- Sizes ---- */

static ir_dim join_sizes(joiner *j, ir_dim a, ir_dim b)
{
    bool are_outer = !onnx_is_local(j->sides[0].scope, a) && !onnx_is_local(j->sides[1].scope, b);
    if (are_outer &&
        (a == b || (ir_dim_is(a, 1) && j->condition == onnx_is_one(j->c->ctx, b) && j->condition)))
        return b;
    const int pair[] = {a->id, b->id};
    void **symbol = ir_table_place(&j->symbols, pair, sizeof pair);
    if (!*symbol) {
        *symbol = (void *)onnx_new_symbol(j->c, "size");
        IR_PUSH(j->c->arena, j->binds, *symbol);
    }
    return *symbol;
}

/* Returns the index of the new result. */
static int add_result(joiner *j, ir_value *a, ir_value *b)
{
    onnx_call *c = j->c;
    ir_shape shape = onnx_shape(c, a), other = onnx_shape(c, b);
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = join_sizes(j, shape.dims[axis], other.dims[axis]);
    IR_PUSH(c->arena, j->returned[0], a);
    IR_PUSH(c->arena, j->returned[1], b);
    IR_PUSH(c->arena, j->types, ir_tensor_type(c->ctx, onnx_dtype_of(a), shape));
    return j->types.count - 1;
}

/* ---- Ranks ---- */

/* Adds axes of size 1 until the value has the rank of `model`, where that makes their sizes agree
 * best, and adds their bits to `mask`. With a mask already, the axes that it counts must stay in
 * place. */
static ir_value *raise_rank(onnx_call *c, ir_builder *b, ir_value *x, const ir_shape *model,
                            ir_dim *mask)
{
    ir_shape old = onnx_shape(c, x), shape = {0};
    bool keeps_places = !ir_dim_is(*mask, 0);
    for (int next = 0; shape.rank < rt_max(model->rank, old.rank); shape.rank++) {
        bool has_spare = model->rank - shape.rank > old.rank - next;
        bool adds = has_spare && (next == old.rank ||
                                  (!keeps_places && old.dims[next] != model->dims[shape.rank]));
        shape.dims[shape.rank] = adds ? onnx_size(c, 1) : old.dims[next++];
        *mask = ir_dim_affine(c->ctx, *mask, 1, (int64_t)adds << shape.rank);
    }
    return ir_reshape(b, x, shape);
}

typedef struct joined {
    int index;
    ir_dim mask;    /* The mask, if it is known outside the branches. */
    int mask_index; /* Otherwise the index of the result that holds the mask. */
} joined;

static joined join_result(joiner *j, int index)
{
    onnx_call *c = j->c;
    ir_value *values[2];
    ir_dim masks[2];
    for (int s = 0; s < 2; s++) {
        onnx_side *side = &j->sides[s];
        ir_dim hidden = facts_in(side, side->results[index])->hidden;
        masks[s] = hidden ? hidden : onnx_size(c, 0);
        values[s] = raise_rank(c, &side->builder, side->results[index],
                               ir_shape_of(j->sides[!s].results[index]), &masks[s]);
    }
    joined result = {add_result(j, values[0], values[1])};
    if (onnx_is_local(j->sides[0].scope, masks[0]) || onnx_is_local(j->sides[1].scope, masks[1]) ||
        (masks[0] != masks[1] && !j->condition)) {
        ir_value *first = ir_dim_value(&j->sides[0].builder, QCC_I64, masks[0]);
        result.mask_index =
            add_result(j, first, ir_dim_value(&j->sides[1].builder, QCC_I64, masks[1]));
        return result;
    }
    ir_dim change = ir_dim_sub(c->ctx, masks[0], masks[1]);
    result.mask = ir_dim_add(c->ctx, masks[1],
                             j->condition ? ir_dim_mul(c->ctx, j->condition, change) : change);
    return result;
}

void onnx_join(onnx_call *c, ir_value *flag, ir_dim size, onnx_side sides[2], int count,
               ir_value **results)
{
    joiner j = {c, size, sides, .symbols = {c->arena}};
    joined *all = IR_ARRAY(c->arena, joined, count);
    for (int i = 0; i < count; i++)
        all[i] = join_result(&j, i);
    ir_builder branches[] = {sides[0].builder, sides[1].builder};
    for (int s = 0; s < 2; s++)
        ir_return(&branches[s], IR_VALUES(j.returned[s]));
    const ir_node *n = ir_build_if(c->b, flag, branches, j.types,
                                   IR_ATTRS(IR_DIMS("binds", j.binds.count, j.binds.items)));
    for (int i = 0; n && i < count; i++) {
        ir_dim mask = all[i].mask ? all[i].mask : onnx_bind(c, ir_result(n, all[i].mask_index));
        results[i] = ir_result(n, all[i].index);
        onnx_facts_of(c->importer, results[i])->hidden = ir_dim_is(mask, 0) ? NULL : mask;
    }
}
