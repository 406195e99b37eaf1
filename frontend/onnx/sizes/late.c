#include "frontend/onnx/sizes/late.h"

ir_dim onnx_new_symbol(onnx_call *c, const char *stem)
{
    ir_dim symbol = ir_dim_fresh(c->ctx, stem);
    *ir_pointer_place(&c->importer->scope->symbols, symbol) = c->importer;
    return symbol;
}

bool onnx_is_local(const onnx_scope *scope, ir_dim dim)
{
    if (dim->op == RT_SIZE_SYMBOL)
        return ir_pointer_find(&scope->symbols, dim) != NULL;
    return dim->a && (onnx_is_local(scope, dim->a) || onnx_is_local(scope, dim->b));
}

ir_value *onnx_i64(onnx_call *c, int64_t number)
{
    rt_tensor *tensor = ir_tensor_new(c->arena, QCC_I64, 0, NULL);
    rt_set_integer(tensor, 0, number);
    return ir_constant(c->b, tensor);
}

ir_value *onnx_item(onnx_call *c, ir_value *x, int position)
{
    x = ir_reshape(c->b, x, ONNX_SHAPE(onnx_element_count(c, x)));
    x = ir_narrow(c->b, x, 0, onnx_size(c, position), onnx_size(c, 1), 1);
    return ir_reshape(c->b, x, (ir_shape){0});
}

ir_value *onnx_size_item(onnx_call *c, onnx_list list, int index, int position)
{
    if (list.items[position])
        return ir_dim_value(c->b, QCC_I64, list.items[position]);
    return ir_cast(c->b, onnx_item(c, c->x[index], position), QCC_I64);
}

bool onnx_is_open(onnx_list list)
{
    for (int i = 0; i < list.count; i++)
        if (!list.items[i])
            return true;
    return false;
}

/* ---- Binding ---- */

ir_dim onnx_bind(onnx_call *c, ir_value *scalar)
{
    ir_dim symbol = onnx_new_symbol(c, "size");
    ir_bind_sizes(c->b, ir_cast(c->b, scalar, QCC_I64), &symbol, 1);
    return symbol;
}

ir_dim onnx_bind_limit(onnx_call *c, ir_value *scalar)
{
    scalar = IR_BUILD(c->b, relu, ir_cast(c->b, scalar, QCC_I64));
    return onnx_bind(c, IR_BUILD(c->b, minimum, scalar, onnx_i64(c, RT_MAX_ELEMENTS)));
}

static void remember(onnx_call *c, onnx_element element, ir_dim symbol)
{
    onnx_facts *facts = onnx_facts_of(c->importer, element.source);
    int64_t count = onnx_element_count(c, element.source)->constant;
    onnx_fraction *bound = IR_ARRAY(c->importer->model->arena, onnx_fraction, count);
    bool is_complete = true;
    for (int64_t i = 0; i < count; i++) {
        bound[i] = i == element.index ? onnx_whole(c->ctx, symbol)
                   : facts->bound     ? facts->bound[i]
                                      : bound[i];
        is_complete &= bound[i].top != NULL;
    }
    *(is_complete ? &facts->numbers : &facts->bound) = bound;
}

onnx_list onnx_bound_sizes(onnx_call *c, int index, const char *name, int count)
{
    onnx_list list = onnx_open_sizes(c, index, name, count);
    ir_dim *items = (ir_dim *)list.items;
    for (int i = 0; i < list.count; i++) {
        if (items[i])
            continue;
        onnx_element element = onnx_element_of(c->importer, c->x[index], i);
        items[i] = element.number.top;
        if (items[i]) /* The element came up earlier in this list. */
            continue;
        items[i] = onnx_bind(c, onnx_item(c, element.source, (int)element.index));
        remember(c, element, items[i]);
    }
    return list;
}
