#include "ir/op.h"

#include <string.h>

const ir_op *const ir_ops[] = {
#define IR_OP(name) &ir_op_##name,
#include "ir/ops.def"
#undef IR_OP
    NULL,
};

const ir_op *ir_find_op(const char *name)
{
    const ir_op *const *op = ir_ops;
    while (*op && strcmp((*op)->name, name) != 0)
        op++;
    return *op;
}

int ir_attr_count(const ir_op *op)
{
    int count = 0;
    while (count < IR_MAX_ATTRS && op->attrs[count].name)
        count++;
    return count;
}

int ir_attr_index(const ir_op *op, const char *name)
{
    for (int i = 0; i < ir_attr_count(op); i++)
        if (strcmp(op->attrs[i].name, name) == 0)
            return i;
    return -1;
}

const ir_operand *ir_operand_at(const ir_op *op, int index)
{
    for (int i = 0; i < IR_MAX_OPERANDS && op->operands[i].name; i++)
        if (i == index || op->operands[i].flags & IR_VARIADIC)
            return &op->operands[i];
    return NULL;
}

static const char *accepted_name(unsigned member)
{
    if (member == IR_A_PACKED)
        return "a packed weight";
    return member == IR_A_MODULE ? "a module" : rt_dtype_name((qcc_dtype)__builtin_ctz(member));
}

void ir_put_accepted(ir_text *text, unsigned accepts)
{
    while (accepts) {
        unsigned member = accepts & -accepts;
        accepts -= member;
        ir_puts(text, accepted_name(member));
        ir_puts(text, !accepts ? "" : accepts & (accepts - 1) ? ", " : " or ");
    }
}
