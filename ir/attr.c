#include "ir/attr.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static ir_attr *copy_fields(ir_arena *arena, const ir_attr *record)
{
    ir_attr *fields = IR_ARRAY(arena, ir_attr, record->count);
    for (int i = 0; i < record->count; i++) {
        fields[i] = ir_attr_assign(arena, &record->fields[i], &record->fields[i]);
        fields[i].name = ir_strdup(arena, fields[i].name);
    }
    return fields;
}

ir_attr ir_attr_assign(ir_arena *arena, const ir_attr *declared, const ir_attr *given)
{
    ir_attr attr = *given;
    attr.name = declared->name;
    attr.kind = declared->kind;
    attr.required = declared->required;
    attr.choices = declared->choices;
    attr.text = ir_strdup(arena, given->text);
    if (attr.kind == IR_ATTR_INTS)
        attr.ints = ir_copy(arena, given->ints, (size_t)given->count, sizeof(int64_t));
    if (attr.kind == IR_ATTR_DIM || attr.kind == IR_ATTR_DIMS)
        attr.dims = (ir_dim *)ir_copy(arena, (const void *)given->dims, (size_t)given->count,
                                      sizeof(ir_dim));
    if (attr.kind == IR_ATTR_FLOATS)
        attr.reals = ir_copy(arena, given->reals, (size_t)given->count, sizeof(float));
    if (attr.kind == IR_ATTR_RECORD)
        attr.fields = copy_fields(arena, given);
    return attr;
}

bool ir_attr_equal(const ir_attr *a, const ir_attr *b)
{
    if (a->count != b->count)
        return false;
    if (a->kind == IR_ATTR_FLOATS || a->kind == IR_ATTR_RECORD)
        return !a->count; /* Lists of floats and records meet only their defaults. */
    for (int i = 0; i < a->count; i++)
        if (a->kind == IR_ATTR_INTS ? a->ints[i] != b->ints[i] : a->dims[i] != b->dims[i])
            return false;
    if (a->kind == IR_ATTR_MEMBER || a->kind == IR_ATTR_TEXT)
        return a->text && b->text && strcmp(a->text, b->text) == 0;
    return a->integer == b->integer && a->real == b->real && !signbit(a->real) == !signbit(b->real);
}

static void put_list(ir_text *text, const ir_attr *attr)
{
    ir_puts(text, "[");
    for (int i = 0; i < attr->count; i++) {
        ir_puts(text, i ? ", " : "");
        if (attr->kind == IR_ATTR_INTS)
            ir_printf(text, "%" PRId64, attr->ints[i]);
        else if (attr->kind == IR_ATTR_FLOATS)
            ir_put_float(text, attr->reals[i]);
        else
            ir_put_dim(text, attr->dims[i]);
    }
    ir_puts(text, "]");
}

static void put_record(ir_text *text, const ir_attr *attr)
{
    ir_puts(text, "{");
    for (int i = 0; i < attr->count; i++) {
        ir_puts(text, i ? ", " : "");
        ir_put_name(text, attr->fields[i].name);
        ir_puts(text, " = ");
        ir_put_attr_value(text, &attr->fields[i]);
    }
    ir_puts(text, "}");
}

void ir_put_attr_value(ir_text *text, const ir_attr *attr)
{
    switch (attr->kind) {
    case IR_ATTR_BOOL: ir_puts(text, attr->integer ? "true" : "false"); break;
    case IR_ATTR_INT: ir_printf(text, "%" PRId64, attr->integer); break;
    case IR_ATTR_CHOICE: ir_puts(text, attr->choices[attr->integer]); break;
    case IR_ATTR_DTYPE: ir_puts(text, rt_dtype_name((qcc_dtype)attr->integer)); break;
    case IR_ATTR_FLOAT: ir_put_float(text, attr->real); break;
    case IR_ATTR_DIM:
        if (attr->count) /* An optional dimension may be absent. */
            ir_put_dim(text, attr->dims[0]);
        break;
    case IR_ATTR_TEXT: ir_put_quoted(text, attr->text); break;
    case IR_ATTR_RECORD: put_record(text, attr); break;
    case IR_ATTR_INTS:
    case IR_ATTR_FLOATS:
    case IR_ATTR_DIMS: put_list(text, attr); break;
    case IR_ATTR_MEMBER:
        ir_puts(text, "@");
        ir_put_name(text, attr->text);
        break;
    }
}
