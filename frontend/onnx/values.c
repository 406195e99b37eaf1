#include "frontend/onnx/values.h"

#include "frontend/onnx/sizes/symbolic.h"
#include "ir/interpreter/fold.h"
#include "ir/region.h"

enum {
    MOST_FOLDED = 4096, /* Larger results are left to the passes, which may not need them. */
    DEEPEST_FOLD = 4,
};

onnx_scope *onnx_new_scope(ir_arena *arena, const onnx_scope *outer)
{
    onnx_scope scope = {outer, outer ? outer->depth + 1 : 0, {arena}, {arena}, {arena}};
    return ir_copy(arena, &scope, 1, sizeof scope);
}

onnx_facts *onnx_facts_of(onnx_importer *im, const ir_value *value)
{
    void **place = ir_pointer_place(&im->scope->facts, value);
    if (*place)
        return *place;
    const onnx_facts *known = NULL;
    for (const onnx_scope *s = im->scope->outer; s && !known; s = s->outer)
        known = ir_pointer_find(&s->facts, value);
    return *place = ir_copy(im->model->arena, known ? known : &(onnx_facts){0}, 1, sizeof *known);
}

bool onnx_is_fixed(onnx_importer *im, const ir_value *value)
{
    return ir_peek_constant(value) || (value && onnx_facts_of(im, value)->is_fixed);
}

static bool has_at_most(onnx_importer *im, const ir_value *value, int64_t count)
{
    const ir_shape *shape = ir_shape_of(value);
    return ir_shape_is_static(shape) && onnx_static_count(im->model->ctx, value) <= count;
}

const onnx_fraction *onnx_numbers_of(onnx_importer *im, const ir_value *value)
{
    ir_context *ctx = im->model->ctx;
    onnx_facts *facts = onnx_facts_of(im, value);
    const rt_tensor *tensor = ir_peek_constant(value);
    if (facts->numbers || facts->lacks_numbers || !tensor || tensor->count > MOST_FOLDED)
        return facts->numbers;
    onnx_fraction *numbers = IR_ARRAY(im->model->arena, onnx_fraction, tensor->count);
    for (int64_t i = 0; i < tensor->count; i++) {
        numbers[i] = rt_dtype_is_float(tensor->dtype)
                         ? onnx_fraction_of(ctx, rt_get_real(tensor, i), tensor->dtype)
                         : onnx_whole(ctx, ir_dim_const(ctx, rt_get_integer(tensor, i)));
        facts->lacks_numbers |= tensor->dtype == QCC_U64 && rt_get_integer(tensor, i) < 0;
        facts->lacks_numbers |= !numbers[i].top;
    }
    facts->numbers = facts->lacks_numbers ? NULL : numbers;
    return facts->numbers;
}

onnx_element onnx_element_of(onnx_importer *im, ir_value *value, int64_t index)
{
    enum { LONGEST_TRACE = 64 };
    for (int step = 0;; step++) {
        const onnx_fraction *numbers = onnx_numbers_of(im, value);
        numbers = numbers ? numbers : onnx_facts_of(im, value)->bound;
        onnx_element element = {value, index, numbers ? numbers[index] : (onnx_fraction){0}};
        value = element.number.top || step == LONGEST_TRACE ? NULL : onnx_trace(value, &index);
        if (!value || !has_at_most(im, value, ONNX_MOST_SYMBOLIC))
            return element;
    }
}

/* ---- Folding ---- */

/* The passes look for `dequantize` to find what can run in integers. */
static bool may_fold(const ir_node *n)
{
    return n->op != &ir_op_dequantize && n->op != &ir_op_dequantize_int4 &&
           n->results.count <= IR_MAX_EXPANDED_RESULTS && ir_can_fold(n);
}

static ir_value *fold_from(onnx_importer *im, ir_value *value, int depth)
{
    ir_node *n = value ? value->node : NULL;
    if (!n || n->constant || depth > DEEPEST_FOLD || im->builder.status != QCC_OK)
        return value;
    for (int i = 0; i < n->arg_count; i++) {
        ir_value *arg = fold_from(im, ir_arg(n, i), depth + 1);
        if (!ir_peek_constant(arg))
            return value;
        IR_PUSH(im->model->arena, im->doomed, ir_arg(n, i)->node);
        ir_set_arg(n, i, arg);
    }
    if (!may_fold(n))
        return value;
    ir_value *results[IR_MAX_EXPANDED_RESULTS];
    ir_builder b = ir_builder_before(n);
    ir_fold(&b, n, results);
    im->builder.status = b.status;
    return results[value->index];
}

ir_value *onnx_fold(onnx_importer *im, ir_value *value)
{
    return fold_from(im, value, 0);
}

/* ---- Simplifying ---- */

static ir_value *constant_from(ir_builder *b, const ir_type *type, const onnx_fraction *numbers)
{
    int64_t dims[QCC_MAX_RANK];
    for (int i = 0; i < type->shape.rank; i++)
        dims[i] = type->shape.dims[i]->constant;
    rt_tensor *tensor = ir_tensor_new(b->graph->arena, type->dtype, type->shape.rank, dims);
    for (int64_t i = 0; i < tensor->count; i++) {
        int64_t top = numbers[i].top->constant;
        if (rt_dtype_is_float(type->dtype))
            rt_set_real(tensor, i, (double)top / (double)numbers[i].bottom->constant);
        else
            rt_set_integer(tensor, i, top);
    }
    return ir_constant(b, tensor);
}

/* The cheapest way to build a value with these elements, or NULL to leave its node as it is. */
static ir_value *materialize(ir_builder *b, const ir_value *value, const onnx_fraction *numbers)
{
    int count = (int)onnx_static_count(b->graph->ctx, value);
    bool constant = true;
    ir_dim dims[ONNX_MOST_SYMBOLIC];
    for (int i = 0; i < count; i++) {
        constant &= onnx_fraction_is_const(numbers[i]);
        dims[i] = numbers[i].top;
    }
    if (constant)
        return constant_from(b, value->type, numbers);
    if (rt_dtype_is_float(value->type->dtype) || value->node->op == &ir_op_sizes)
        return NULL;
    ir_value *sizes =
        ir_build(b, &ir_op_sizes, IR_NO_ARGS, IR_ATTRS(IR_DIMS("values", count, dims)));
    return ir_cast(b, ir_reshape(b, sizes, *ir_shape_of(value)), value->type->dtype);
}

static ir_value *evaluate(onnx_importer *im, ir_builder *b, const ir_node *n)
{
    const ir_value *value = ir_result(n, 0);
    if (n->results.count != 1 || n->arg_count > ONNX_MOST_SYMBOLIC ||
        !has_at_most(im, value, ONNX_MOST_SYMBOLIC))
        return NULL;
    for (int i = 0; i < n->arg_count; i++)
        if (!ir_peek_constant(ir_arg(n, i)) && !onnx_numbers_of(im, ir_arg(n, i)))
            return NULL;
    const onnx_fraction *args[ONNX_MOST_SYMBOLIC];
    for (int i = 0; i < n->arg_count; i++) {
        args[i] = onnx_numbers_of(im, ir_arg(n, i));
        if (!args[i])
            return NULL;
    }
    onnx_fraction *numbers =
        IR_ARRAY(im->model->arena, onnx_fraction, onnx_static_count(im->model->ctx, value));
    if (!onnx_evaluate(n, args, numbers))
        return NULL;
    ir_value *simpler = materialize(b, value, numbers);
    onnx_facts_of(im, simpler ? simpler : value)->numbers = numbers;
    return simpler;
}

static bool depends_on_constants_alone(onnx_importer *im, const ir_node *n)
{
    for (int i = 0; i < n->arg_count; i++)
        if (!onnx_is_fixed(im, ir_arg(n, i)))
            return false;
    return ir_is_static(n);
}

/* Leaves NULL for each result that stays. */
static void simplify_node(onnx_importer *im, ir_node *n, bool knows_sizes, ir_value **simpler)
{
    if (ir_has(n, IR_EFFECT))
        return;
    ir_builder b = ir_builder_before(n);
    bool fixed = depends_on_constants_alone(im, n);
    for (int i = 0; i < n->results.count; i++)
        onnx_facts_of(im, ir_result(n, i))->is_fixed = fixed;
    if (!fixed)
        simpler[0] = knows_sizes ? evaluate(im, &b, n) : NULL;
    else if (may_fold(n) && has_at_most(im, ir_result(n, 0), MOST_FOLDED))
        ir_fold(&b, n, simpler);
    im->builder.status = b.status;
}

static ir_node *after(onnx_importer *im, const ir_node *mark)
{
    return mark ? mark->next : im->builder.graph->first;
}

/* What a `bind_size` tells of its operand does not yet hold for the nodes before it. */
static const ir_node *last_binding(onnx_importer *im, const ir_node *mark)
{
    const ir_node *last = NULL;
    for (const ir_node *n = after(im, mark); n; n = n->next)
        if (n->op == &ir_op_bind_size)
            last = n;
    return last;
}

void onnx_simplify(onnx_importer *im, const ir_node *mark, ir_value **results, int count)
{
    const ir_node *binding = last_binding(im, mark);
    for (ir_node *n = after(im, mark); n && im->builder.status == QCC_OK; n = n->next) {
        ir_value *simpler[IR_MAX_EXPANDED_RESULTS] = {0};
        binding = n == binding ? NULL : binding;
        if (ir_region_count(n)) { /* Moves in the captures that have just become constants. */
            ir_open_regions(n);
            ir_close_regions(n);
        }
        simplify_node(im, n, !binding, simpler);
        for (int i = 0; i < IR_MAX_EXPANDED_RESULTS && simpler[i]; i++) {
            ir_replace_uses(ir_result(n, i), simpler[i]);
            onnx_facts_of(im, ir_result(n, i))->simpler = simpler[i];
        }
    }
    for (int i = 0; i < count; i++)
        if (results[i] && onnx_facts_of(im, results[i])->simpler)
            results[i] = onnx_facts_of(im, results[i])->simpler;
}

/* ---- Freeing ---- */

static bool is_needed(onnx_importer *im, const ir_node *n)
{
    for (int i = 0; i < n->results.count; i++)
        if (ir_result(n, i)->uses || onnx_facts_of(im, ir_result(n, i))->holders)
            return true;
    return ir_has(n, IR_EFFECT);
}

static void remove_doomed(onnx_importer *im)
{
    while (im->doomed.count) {
        ir_node *n = im->doomed.items[--im->doomed.count];
        if (!n || n->graph != im->builder.graph || is_needed(im, n))
            continue;
        for (int i = 0; i < n->arg_count; i++)
            IR_PUSH(im->model->arena, im->doomed, ir_arg(n, i)->node);
        ir_remove_node(n);
    }
}

void onnx_sweep(onnx_importer *im, const ir_node *mark)
{
    for (ir_node *n = after(im, mark); n; n = n->next)
        IR_PUSH(im->model->arena, im->doomed, n);
    remove_doomed(im);
}

void onnx_release(onnx_importer *im, ir_value *value)
{
    onnx_facts_of(im, value)->holders--;
    IR_PUSH(im->model->arena, im->doomed, value->node);
    remove_doomed(im);
}
