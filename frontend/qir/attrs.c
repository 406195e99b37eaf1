/* Parsing a node's attributes, as its op's record declares them. */
#include "frontend/qir/parser.h"
#include "frontend/qir/spelling.h"

/* Returns the index of the word that comes next, or fails and lists them all. */
static int parse_one_of(qir_lexer *in, const char *const *words, const char *kind)
{
    int count = 0;
    for (; words[count]; count++)
        if (qir_accept(in, words[count]))
            return count;
    ir_text expected = {in->arena};
    ir_printf(&expected, "%s%s", kind, count ? "" : " (it has none)");
    for (int i = 0; i < count; i++)
        ir_printf(&expected, "%s%s%s",
                  i == 0          ? " ("
                  : i + 1 < count ? ", "
                                  : " or ",
                  words[i], i + 1 < count ? "" : ")");
    if (in->token.kind != QIR_WORD)
        qir_expected(in, ir_string(&expected));
    ir_loc loc = in->token.loc;
    qir_speller speller = {qir_read_name(in, kind)};
    for (int i = 0; i < count; i++)
        qir_consider(&speller, words[i]);
    qir_fail(in, loc, "expected %s, found '%s'%s", ir_string(&expected), speller.word,
             qir_suggestion(in->arena, &speller, ""));
    return 0;
}

static void parse_list(qir_lexer *in, ir_attr *attr)
{
    IR_LIST(int64_t) ints = {0};
    IR_LIST(float) reals = {0};
    IR_LIST(ir_dim) dims = {0};
    qir_expect(in, "[");
    for (attr->count = 0; qir_next_item(in, attr->count, "]"); attr->count++) {
        if (attr->kind == IR_ATTR_INTS)
            IR_PUSH(in->arena, ints, qir_read_integer(in, QCC_I64));
        else if (attr->kind == IR_ATTR_FLOATS)
            IR_PUSH(in->arena, reals, (float)qir_read_real(in, QCC_F32));
        else
            IR_PUSH(in->arena, dims, qir_parse_dim(in));
    }
    attr->ints = ints.items;
    attr->reals = reals.items;
    attr->dims = dims.items;
}

static void parse_single_dim(qir_lexer *in, ir_attr *attr)
{
    ir_dim *dim = IR_NEW(in->arena, ir_dim);
    *dim = qir_parse_dim(in);
    attr->count = 1;
    attr->dims = dim;
}

/* The kind of a record's field, by the spelling of its value or of its list's first item. */
static ir_attr_kind evident_kind(qir_lexer *in)
{
    qir_token start = in->token;
    if (start.kind == QIR_STRING)
        return IR_ATTR_TEXT;
    bool list = qir_accept(in, "["), real = qir_at_scalar(in) && qir_skip_scalar(in) == QCC_F32;
    qir_seek(in, start);
    if (list)
        return real ? IR_ATTR_FLOATS : IR_ATTR_INTS;
    return real ? IR_ATTR_FLOAT : IR_ATTR_INT;
}

static ir_attr parse_value(qir_lexer *in, const ir_attr *declared);

static void parse_record(qir_lexer *in, ir_attr *attr)
{
    IR_LIST(ir_attr) fields = {0};
    qir_expect(in, "{");
    while (qir_next_item(in, fields.count, "}")) {
        const char *name = qir_read_name(in, "the name of an attribute");
        qir_expect(in, "=");
        IR_PUSH(in->arena, fields, parse_value(in, &(ir_attr){name, evident_kind(in)}));
    }
    attr->count = fields.count;
    attr->fields = fields.items;
}

static ir_attr parse_value(qir_lexer *in, const ir_attr *declared)
{
    ir_attr attr = {declared->name, declared->kind};
    switch (attr.kind) {
    case IR_ATTR_BOOL: attr.integer = qir_read_integer(in, QCC_BOOL); break;
    case IR_ATTR_INT: attr.integer = qir_read_integer(in, QCC_I64); break;
    case IR_ATTR_CHOICE: attr.integer = parse_one_of(in, declared->choices, "a choice"); break;
    case IR_ATTR_DTYPE: attr.integer = qir_parse_dtype(in); break;
    case IR_ATTR_FLOAT: attr.real = (float)qir_read_real(in, QCC_F32); break;
    case IR_ATTR_DIM: parse_single_dim(in, &attr); break;
    case IR_ATTR_TEXT: attr.text = qir_read_string(in); break;
    case IR_ATTR_RECORD: parse_record(in, &attr); break;
    case IR_ATTR_INTS:
    case IR_ATTR_FLOATS:
    case IR_ATTR_DIMS: parse_list(in, &attr); break;
    case IR_ATTR_MEMBER: attr.text = qir_read_member_name(in); break;
    }
    return attr;
}

void qir_parse_attrs(qir_lexer *in, const ir_op *op, qir_attrs *attrs)
{
    if (!qir_accept(in, "{"))
        return;
    const char *names[IR_MAX_ATTRS + 1] = {0};
    for (int i = 0; i < ir_attr_count(op); i++)
        names[i] = op->attrs[i].name;
    const char *kind = ir_format(in->arena, "an attribute of %s", op->name);
    for (int item = 0; qir_next_item(in, item, "}"); item++) {
        ir_loc loc = in->token.loc;
        const ir_attr *declared = &op->attrs[parse_one_of(in, names, kind)];
        for (int i = 0; i < attrs->count; i++)
            if (attrs->items[i].name == declared->name)
                qir_fail(in, loc, "expected each attribute once, found '%s' again", declared->name);
        qir_expect(in, "=");
        if (qir_ok(in))
            attrs->items[attrs->count++] = parse_value(in, declared);
    }
}
