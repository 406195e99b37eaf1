#include "frontend/onnx/call.h"

#include "frontend/onnx/file/tensors.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

ir_value *onnx_report(onnx_call *c, qcc_status status, const char *format, ...)
{
    qcc_error cause;
    va_list args;
    va_start(args, format);
    vsnprintf(cause.message, sizeof cause.message, format, args);
    va_end(args);
    if (onnx_ok(c))
        c->b->status = ir_fail(c->ctx, status, c->b->loc, "%s in '%s': %s", c->node->op_type,
                               c->node->name, cause.message);
    return NULL;
}

ir_value *onnx_expect_tensor(onnx_call *c, ir_value *value)
{
    if (value && onnx_facts_of(c->importer, value)->sequence)
        onnx_refuse(c, "expected a tensor, found a sequence");
    return value;
}

bool onnx_wants(const onnx_call *c, int index)
{
    return index < c->node->outputs.count && *c->node->outputs.items[index];
}

/* ---- Attributes ---- */

const onnx_attribute *onnx_attribute_of(onnx_call *c, const char *name, onnx_kind kind)
{
    static const char *const kinds[] = {
        [ONNX_A_FLOAT] = "a float",   [ONNX_AN_INT] = "an integer", [ONNX_A_STRING] = "a string",
        [ONNX_A_TENSOR] = "a tensor", [ONNX_A_GRAPH] = "a graph",   [ONNX_FLOATS] = "floats",
        [ONNX_INTS] = "integers",     [ONNX_STRINGS] = "strings"};
    const onnx_attribute *attribute = onnx_find_attribute(&c->attributes, name);
    if (!attribute || attribute->kind == (int)kind)
        return attribute;
    bool listed = attribute->kind > 0 && attribute->kind < RT_COUNT(kinds);
    onnx_invalid(c, "expected %s for '%s', found %s", kinds[kind], name,
                 listed ? kinds[attribute->kind] : "something else");
    return NULL;
}

const onnx_attribute *onnx_required(onnx_call *c, const char *name, onnx_kind kind)
{
    if (!onnx_has(c, name))
        onnx_invalid(c, "expected the attribute '%s'", name);
    return onnx_attribute_of(c, name, kind);
}

bool onnx_has(const onnx_call *c, const char *name)
{
    return onnx_find_attribute(&c->attributes, name) != NULL;
}

int64_t onnx_int(onnx_call *c, const char *name, int64_t otherwise)
{
    const onnx_attribute *attribute = onnx_attribute_of(c, name, ONNX_AN_INT);
    return attribute ? attribute->integer : otherwise;
}

int64_t onnx_count(onnx_call *c, const char *name, int64_t otherwise)
{
    if (!otherwise)
        onnx_required(c, name, ONNX_AN_INT);
    int64_t count = onnx_int(c, name, otherwise);
    if (count >= 1 && count <= INT32_MAX)
        return count;
    onnx_invalid(c, "expected 1 to 2^31 for '%s', found %" PRId64, name, count);
    return 1;
}

float onnx_float(onnx_call *c, const char *name, float otherwise)
{
    const onnx_attribute *attribute = onnx_attribute_of(c, name, ONNX_A_FLOAT);
    return attribute ? attribute->real : otherwise;
}

int onnx_choice(onnx_call *c, const char *name, const char *const *choices)
{
    const onnx_attribute *attribute = onnx_attribute_of(c, name, ONNX_A_STRING);
    if (!attribute)
        return 0;
    ir_text expected = {c->arena};
    for (int i = 0; choices[i]; i++) {
        if (strcmp(attribute->text, choices[i]) == 0)
            return i;
        ir_printf(&expected, "%s%s", !i ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
    }
    onnx_refuse(c, "expected %s for '%s', found '%s'", ir_string(&expected), name, attribute->text);
    return 0;
}

void onnx_refuse_any_set(onnx_call *c, const char *const *names)
{
    for (; *names; names++)
        if (onnx_int(c, *names, 0))
            onnx_refuse(c, "expected 0 for '%s'", *names);
}

bool onnx_says(onnx_call *c, const char *name, const char *text)
{
    const onnx_attribute *attribute = onnx_attribute_of(c, name, ONNX_A_STRING);
    return attribute && strcmp(attribute->text, text) == 0;
}

ir_attr onnx_same_choice(onnx_call *c, const ir_op *op, const char *key, const char *name)
{
    return (ir_attr)IR_INT(key, onnx_choice(c, name, op->attrs[ir_attr_index(op, key)].choices));
}

qcc_dtype onnx_type(onnx_call *c, const char *name, qcc_dtype otherwise)
{
    int64_t element = onnx_int(c, name, 0);
    if (element && !onnx_dtype(element, &otherwise))
        onnx_refuse(c, "the type %s is unsupported", onnx_element_name(c->arena, element));
    return otherwise;
}

/* ---- Operands that decide shapes ---- */

const onnx_fraction *onnx_known(onnx_call *c, int index, const char *name)
{
    if (ir_dim_is(onnx_element_count(c, c->x[index]), 0))
        return IR_NEW(c->arena, onnx_fraction);
    ir_value *x = onnx_fold(c->importer, c->x[index]);
    const onnx_fraction *numbers = x ? onnx_numbers_of(c->importer, x) : NULL;
    if (!numbers && ir_peek_constant(x))
        onnx_refuse(c, "expected a few finite numbers of moderate size for '%s'", name);
    else if (!numbers)
        onnx_refuse(c,
                    "expected '%s' to follow from constants and the inputs' shapes, but '%s' is "
                    "known only as the model runs",
                    name, c->node->inputs.items[index]);
    return numbers;
}

static onnx_list list_from_attribute(onnx_call *c, const char *name)
{
    const onnx_attribute *attribute = onnx_attribute_of(c, name, ONNX_INTS);
    if (!attribute)
        return (onnx_list){0};
    ir_dim *items = IR_ARRAY(c->arena, ir_dim, attribute->integers.count);
    for (int i = 0; i < attribute->integers.count; i++)
        items[i] = onnx_size(c, attribute->integers.items[i]);
    return (onnx_list){true, attribute->integers.count, items};
}

static void expect_integers(onnx_call *c, const ir_type *type, const char *name)
{
    if (type->dtype != QCC_I64 && type->dtype != QCC_I32)
        onnx_invalid(c, "expected integers for '%s', found %s", name, ir_type_text(c->ctx, type));
}

onnx_list onnx_sizes(onnx_call *c, int index, const char *name)
{
    if (index < 0 || !c->x[index])
        return list_from_attribute(c, name);
    expect_integers(c, c->x[index]->type, name);
    const onnx_fraction *numbers = onnx_known(c, index, name);
    if (!onnx_ok(c))
        return (onnx_list){0};
    int count = (int)onnx_element_count(c, c->x[index])->constant;
    ir_dim *items = IR_ARRAY(c->arena, ir_dim, count);
    for (int i = 0; i < count; i++)
        items[i] = numbers[i].top;
    return (onnx_list){true, count, items};
}

static onnx_list with_count(onnx_call *c, onnx_list list, const char *name, int count)
{
    if (!list.given || list.count == count || count < 0)
        return list;
    onnx_invalid(c, "expected %d value%s for '%s', found %d", count, count == 1 ? "" : "s", name,
                 list.count);
    return (onnx_list){0};
}

onnx_list onnx_exactly(onnx_call *c, int index, const char *name, int count)
{
    return with_count(c, onnx_sizes(c, index, name), name, count);
}

onnx_list onnx_open_sizes(onnx_call *c, int index, const char *name, int count)
{
    ir_value *x = index < 0 ? NULL : onnx_fold(c->importer, c->x[index]);
    if (!x || ir_peek_constant(x) || onnx_numbers_of(c->importer, x))
        return onnx_exactly(c, index, name, count);
    ir_dim length = onnx_element_count(c, x);
    expect_integers(c, x->type, name);
    if (!ir_dim_is_const(length) || length->constant > ONNX_MOST_SYMBOLIC)
        onnx_refuse(c, "expected a small, fixed number of values for '%s', found %s", name,
                    ir_dim_text(c->ctx, length));
    if (!onnx_ok(c))
        return (onnx_list){0};
    ir_dim *items = IR_ARRAY(c->arena, ir_dim, length->constant);
    for (int i = 0; i < length->constant; i++)
        items[i] = onnx_element_of(c->importer, x, i).number.top;
    return with_count(c, (onnx_list){true, (int)length->constant, items}, name, count);
}

int64_t onnx_fixed(onnx_call *c, ir_dim dim, const char *name)
{
    if (ir_dim_is_const(dim))
        return dim->constant;
    onnx_refuse(c, "expected a constant for '%s', found %s", name, ir_dim_text(c->ctx, dim));
    return 1;
}

/* ---- Shapes ---- */

ir_shape onnx_shape(onnx_call *c, const ir_value *x)
{
    ir_shape shape = x ? *ir_shape_of(x) : (ir_shape){0};
    for (int i = shape.rank; i < QCC_MAX_RANK; i++)
        shape.dims[i] = onnx_size(c, 1);
    return shape;
}

int onnx_rank(const ir_value *x)
{
    return x ? ir_shape_of(x)->rank : 0;
}

qcc_dtype onnx_dtype_of(const ir_value *x)
{
    return x ? x->type->dtype : QCC_F32;
}

ir_dim onnx_dim(onnx_call *c, const ir_value *x, int axis)
{
    return onnx_shape(c, x).dims[onnx_axis(c, axis, onnx_rank(x))];
}

ir_dim onnx_size(onnx_call *c, int64_t value)
{
    return ir_dim_const(c->ctx, value);
}

ir_dim onnx_element_count(onnx_call *c, const ir_value *x)
{
    return x ? ir_shape_count(c->ctx, ir_shape_of(x)) : onnx_size(c, 1);
}

bool onnx_expect_rank(onnx_call *c, int index, int least, int most)
{
    int rank = onnx_rank(c->x[index]);
    const char *bound = least == most ? "" : rank < least ? "at least " : "at most ";
    if (c->x[index] && (rank < least || rank > most))
        onnx_invalid(c, "expected rank %s%d, but '%s' is %s", bound, rank < least ? least : most,
                     c->node->inputs.items[index], ir_type_text(c->ctx, c->x[index]->type));
    return onnx_ok(c);
}

int onnx_axis(onnx_call *c, int64_t axis, int rank)
{
    if (axis >= -rank && axis < rank)
        return (int)(axis < 0 ? axis + rank : axis);
    onnx_invalid(c, "expected one of %d axes, found axis %" PRId64, rank, axis);
    return 0;
}

int onnx_axis_input(onnx_call *c, int index, int64_t otherwise, int rank)
{
    onnx_list axis = c->x[index] ? onnx_exactly(c, index, "axis", 1) : (onnx_list){0};
    return onnx_axis(c, axis.given ? onnx_fixed(c, axis.items[0], "axis") : otherwise, rank);
}

unsigned onnx_axis_set(onnx_call *c, onnx_list axes, int rank)
{
    assert(rank <= QCC_MAX_RANK);
    unsigned set = 0;
    for (int i = 0; i < axes.count; i++) {
        int axis = onnx_axis(c, onnx_fixed(c, axes.items[i], "axes"), rank);
        if (set & 1U << axis)
            onnx_invalid(c, "expected the axes to differ, found %d twice", axis);
        set |= 1U << axis;
    }
    return set;
}

void onnx_append(onnx_call *c, ir_shape *shape, ir_dim dim)
{
    if (shape->rank < QCC_MAX_RANK)
        shape->dims[shape->rank++] = dim;
    else
        onnx_refuse(c, "expected a result of at most %d axes", QCC_MAX_RANK);
}

ir_shape onnx_shape_from(onnx_call *c, const ir_dim *dims, int count)
{
    ir_shape shape = onnx_shape(c, NULL);
    for (int i = 0; i < count; i++)
        onnx_append(c, &shape, dims[i]);
    return shape;
}
