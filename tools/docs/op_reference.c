/* Prints docs/ops.md from the ops' records. */
#include "ir/op.h"

#include <stdio.h>
#include <stdlib.h>

static const char preface[] =
    "# Ops\n"
    "\n"
    "<!-- Made from the records in ir/ops/ by: build/bin/qcc-op-reference > docs/ops.md -->\n"
    "\n"
    "A node of QIR names its op, then its operands in order, then any attributes:\n"
    "\n"
    "```qir\n"
    "%y = pad %x, 0.5 {before = [0, 1], after = [0, length % 2]}\n"
    "```\n"
    "\n"
    "The operands of an elementwise op broadcast as in NumPy. Integer arithmetic wraps. A "
    "negative\n"
    "axis counts from the end. A *dimension* is a number or an expression of named sizes. An\n"
    "attribute with no default is required. `ir/formula/math.h` gives the accuracy of `exp`,\n"
    "`gelu` and their like. Later releases [keep](compatibility.md) every op but the\n"
    "[internal ones](#internal).\n";

/* ---- Operands ---- */

static void put_operand(ir_text *text, const ir_op *op, int index)
{
    const ir_operand *operand = &op->operands[index];
    ir_printf(text, "`%s`%s%s: ", operand->name, operand->flags & IR_VARIADIC ? "..." : "",
              operand->flags & IR_OPTIONAL ? " (optional)" : "");
    if (index > 0 && operand->flags & IR_SAME)
        ir_printf(text, "as `%s`", op->operands[index - 1].name);
    else if (operand->accepts == IR_ANY_TENSOR)
        ir_puts(text, "any tensor");
    else if (operand->accepts == IR_NUMBERS)
        ir_puts(text, "any but bool");
    else if (operand->accepts == IR_INTEGERS)
        ir_puts(text, "any integer");
    else if (operand->accepts == IR_ANY_DATA)
        ir_puts(text, "any tensor, or a packed weight");
    else
        ir_put_accepted(text, operand->accepts);
}

/* ---- Attributes ---- */

static void put_attr(ir_text *text, const ir_attr *attr)
{
    static const char *const kinds[] = {
        [IR_ATTR_BOOL] = "bool",     [IR_ATTR_INT] = "integer",
        [IR_ATTR_CHOICE] = "",       [IR_ATTR_DTYPE] = "element type",
        [IR_ATTR_FLOAT] = "float",   [IR_ATTR_INTS] = "integers",
        [IR_ATTR_DIM] = "dimension", [IR_ATTR_DIMS] = "dimensions",
        [IR_ATTR_MEMBER] = "@name",  [IR_ATTR_TEXT] = "string",
        [IR_ATTR_FLOATS] = "floats", [IR_ATTR_RECORD] = "named numbers, lists and strings",
    };
    ir_printf(text, "`%s", attr->name);
    if (attr->kind == IR_ATTR_DIM && !attr->required && !attr->count) {
        ir_puts(text, "` (optional): dimension");
        return;
    }
    if (!attr->required) {
        ir_puts(text, " = ");
        ir_put_attr_value(text, attr);
    }
    ir_printf(text, "`: %s", kinds[attr->kind]);
    for (int i = 0; attr->choices && attr->choices[i]; i++)
        ir_printf(text, "%s%s",
                  i == 0                 ? ""
                  : attr->choices[i + 1] ? ", "
                                         : " or ",
                  attr->choices[i]);
}

/* ---- Tables ---- */

static void put_row(ir_text *text, const ir_op *op)
{
    ir_printf(text, "| `%s` | ", op->name);
    for (int i = 0; i < IR_MAX_OPERANDS && op->operands[i].name; i++) {
        ir_puts(text, i ? "<br>" : "");
        put_operand(text, op, i);
    }
    ir_puts(text, " | ");
    for (int i = 0; i < ir_attr_count(op); i++) {
        ir_puts(text, i ? "<br>" : "");
        put_attr(text, &op->attrs[i]);
    }
    ir_puts(text, " | ");
    bool in_code = false;
    for (const char *c = op->doc; *c; c++) {
        in_code ^= *c == '`';
        ir_printf(text, "%s%c", *c == '|' || (*c == '*' && !in_code) ? "\\" : "", *c);
    }
    ir_puts(text, " |\n");
}

/* An op goes under the first heading with which it shares a trait, unless it is internal. */
static const struct {
    const char *title;
    unsigned traits;
} headings[] = {
    {"Elementwise", IR_ELEMENTWISE},
    {"Moving data", IR_MOVES_DATA},
    {"Contractions", IR_CONTRACTION},
    {"Quantized", IR_QUANTIZED},
    {"State and calls", IR_STATEFUL | IR_EFFECT},
    {"Reductions and the rest", 0},
    {"Internal\n\nOnly lowering makes these, so they show in `--print-after` but never in a model "
     "that qcc\nsaves. Any release may change or remove them.",
     IR_INTERNAL},
};

static int heading_of(const ir_op *op)
{
    if (op->traits & IR_INTERNAL)
        return RT_COUNT(headings) - 1;
    int heading = 0;
    while (headings[heading].traits && !(op->traits & headings[heading].traits))
        heading++;
    return heading;
}

static qcc_status print_reference(void *arena)
{
    ir_text text = {arena};
    ir_puts(&text, preface);
    for (int heading = 0; heading < RT_COUNT(headings); heading++) {
        ir_printf(&text, "\n## %s\n\n", headings[heading].title);
        ir_puts(&text, "| Op | Operands | Attributes | Result |\n|---|---|---|---|\n");
        for (const ir_op *const *op = ir_ops; *op; op++)
            if (heading_of(*op) == heading)
                put_row(&text, *op);
    }
    return fputs(ir_string(&text), stdout) < 0 || fflush(stdout) ? QCC_IO_ERROR : QCC_OK;
}

int main(void)
{
    ir_arena *arena = ir_arena_root((rt_allocator){0});
    qcc_status status = arena ? ir_protect(arena, print_reference, arena, NULL) : QCC_NO_MEMORY;
    ir_arena_free(arena);
    if (status != QCC_OK)
        perror("qcc-op-reference");
    return status == QCC_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
