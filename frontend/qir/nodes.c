/* Parsing bodies: one node a line. */
#include "frontend/qir/parser.h"
#include "frontend/qir/spelling.h"
#include "ir/region.h"

typedef struct scope {
    qir_parser *parser;
    qir_lexer *in;
    ir_builder builder;
    ir_table values; /* By name. */
    bool fused;
    const struct scope *outer; /* Around a region, which sees its values too; else NULL. */
    int depth;                 /* Of regions. */
} scope;

typedef struct result_name {
    const char *text;
    ir_loc loc;
} result_name;

/* A node's text. It is read whole before the node is made, so that a slip in syntax is not reported
 * as the wrong operand or type that it leads to. */
typedef struct statement {
    IR_LIST(result_name) results;
    const ir_op *op;
    ir_loc loc;
    IR_LIST(ir_value *) args;    /* NULL for a bare number, until its constant is made. */
    IR_LIST(qir_tensor) numbers; /* One for each NULL. */
    qir_tensor tensor;           /* Of a `constant`. */
    qir_attrs attrs;             /* A member comes first. */
    qir_written_types types;
    const char *layer;
    ir_graph *body;
    ir_builder regions[IR_MAX_REGIONS]; /* Open, until the node takes them. */
} statement;

static void parse_nodes(scope *s);
static void parse_block(qir_parser *p, ir_graph *graph, bool fused);

/* ---- Names ---- */

static ir_value *find_value(const scope *s, const char *name)
{
    ir_value *value = ir_name_find(&s->values, name);
    return value || !s->outer ? value : find_value(s->outer, name);
}

static void define(scope *s, result_name name, ir_value *value)
{
    if (find_value(s, name.text))
        qir_fail(s->in, name.loc, "expected a new name, found '%%%s', which is already defined",
                 name.text);
    value->name = ir_strdup(s->builder.graph->arena, name.text);
    *ir_name_place(&s->values, name.text) = value;
}

static void refuse_value(scope *s, const char *name, ir_loc loc)
{
    const ir_graph *graph = s->builder.graph;
    qir_speller speller = {name};
    for (int i = 0; i < graph->params.count; i++)
        if (graph->params.items[i]->name)
            qir_consider(&speller, graph->params.items[i]->name);
    IR_EACH_NODE (n, graph)
        for (int i = 0; i < n->results.count; i++)
            if (ir_result(n, i)->name)
                qir_consider(&speller, ir_result(n, i)->name);
    qir_fail(s->in, loc, "expected %s, found the undefined '%%%s'%s",
             s->fused ? "an operand of the fused group or a value made in it"
                      : "a value defined earlier",
             name, qir_suggestion(s->in->arena, &speller, "%"));
}

static ir_value *parse_value(scope *s)
{
    ir_loc loc = s->in->token.loc;
    const char *name = qir_read_value_name(s->in);
    ir_value *value = find_value(s, name);
    if (!value)
        refuse_value(s, name, loc);
    return value;
}

/* ---- Syntax ---- */

static void parse_results(qir_lexer *in, statement *st)
{
    if (!qir_at(in, "%"))
        return;
    do {
        ir_loc loc = in->token.loc;
        IR_PUSH(in->arena, st->results, (result_name){qir_read_value_name(in), loc});
    } while (qir_accept(in, ","));
    qir_expect(in, "=");
}

static const ir_op *parse_op(qir_lexer *in)
{
    ir_loc loc = in->token.loc;
    if (in->token.kind != QIR_WORD)
        qir_expected(in, "an op");
    qir_speller speller = {qir_read_name(in, "an op")};
    const ir_op *op = ir_find_op(speller.word);
    if (op)
        return op;
    for (const ir_op *const *known = ir_ops; *known; known++)
        qir_consider(&speller, (*known)->name);
    qir_fail(in, loc, "expected an op, found the unknown '%s'%s", speller.word,
             qir_suggestion(in->arena, &speller, ""));
    return NULL;
}

static void parse_operand(scope *s, statement *st)
{
    qir_lexer *in = s->in;
    bool number = qir_at_scalar(in);
    if (number)
        IR_PUSH(in->arena, st->numbers, qir_parse_tensor(in));
    IR_PUSH(in->arena, st->args, number ? NULL : parse_value(s));
}

/* `%module, @name`, and then `(arguments)` for a call. */
static void parse_member_operands(scope *s, statement *st)
{
    qir_lexer *in = s->in;
    IR_PUSH(in->arena, st->args, parse_value(s));
    qir_expect(in, ",");
    const char *name = st->op->attrs[ir_attr_index(st->op, "member")].name;
    st->attrs.items[st->attrs.count++] = (ir_attr){name, .text = qir_read_member_name(in)};
    if (st->op != &ir_op_call_method)
        return;
    qir_expect(in, "(");
    for (int i = 0; qir_next_item(in, i, ")"); i++)
        parse_operand(s, st);
}

static bool at_operand(const qir_lexer *in)
{
    if (in->token.starts_line || in->token.kind == QIR_END)
        return false;
    return !qir_at(in, "{") && !qir_at(in, "}") && !qir_at(in, ":") && !qir_at(in, "from") &&
           !qir_at(in, "do");
}

static void parse_operands(scope *s, statement *st)
{
    qir_lexer *in = s->in;
    if (st->op == &ir_op_constant)
        st->tensor = qir_parse_tensor(in);
    else if (ir_attr_index(st->op, "member") >= 0)
        parse_member_operands(s, st);
    else if (at_operand(in))
        parse_operand(s, st);
    while (st->args.count && st->op != &ir_op_call_method && qir_accept(in, ","))
        parse_operand(s, st);
}

/* Reads the `do` that comes before a body or a region. */
static bool begin_body(scope *s, const statement *st)
{
    qir_lexer *in = s->in;
    if (s->fused)
        qir_fail(in, st->loc, "%s: expected it outside any fused group", st->op->name);
    if (st->numbers.count)
        qir_fail(in, st->numbers.items[0].start.loc,
                 "expected a value such as %%x, found a number");
    qir_expect(in, "do");
    return qir_ok(in);
}

static void parse_fused_body(scope *s, statement *st)
{
    qir_lexer *in = s->in;
    st->body = ir_graph_new(in->ctx, s->builder.graph->arena);
    for (int i = 0; i < st->args.count; i++)
        ir_add_param(st->body, st->args.items[i]->type, st->args.items[i]->name);
    parse_block(s->parser, st->body, true);
}

/* `(%turn, %carried, %other: type)`. With no type, a value has that of its first value. */
static void parse_loop_params(scope *body, const statement *st)
{
    qir_lexer *in = body->in;
    ir_graph *graph = body->builder.graph;
    qir_expect(in, "(");
    for (int i = 0; qir_next_item(in, i, ")"); i++) {
        ir_loc loc = in->token.loc;
        result_name name = {qir_read_value_name(in), loc};
        if (i > st->args.count) {
            qir_fail(in, loc, "expected names for the turn and %d carried values, found more",
                     st->args.count);
            return;
        }
        if (i > 0)
            ir_add_param(
                graph, qir_accept(in, ":") ? qir_parse_type(in).type : st->args.items[i - 1]->type,
                NULL);
        define(body, name, graph->params.items[IR_TURN_PARAM + i]);
    }
}

static void parse_region(scope *s, statement *st, int index)
{
    bool is_loop = st->op == &ir_op_loop;
    scope inner = {
        s->parser,      s->in,      (is_loop ? ir_begin_loop_body : ir_begin_branch)(&s->builder),
        {s->in->arena}, .outer = s, .depth = s->depth + 1};
    if (is_loop)
        parse_loop_params(&inner, st);
    parse_nodes(&inner);
    st->regions[index] = inner.builder;
}

static void parse_regions(scope *s, statement *st)
{
    qir_lexer *in = s->in;
    if (s->depth == IR_MAX_REGION_DEPTH)
        qir_fail_as(in, QCC_UNSUPPORTED, st->loc,
                    "expected branches and loops to nest at most %d deep, found more",
                    IR_MAX_REGION_DEPTH);
    if (st->op == &ir_op_if && st->args.count != 1)
        qir_fail(in, st->loc, "if: expected one operand, the condition, found %d", st->args.count);
    if (qir_ok(in))
        parse_region(s, st, 0);
    if (st->op == &ir_op_if) {
        qir_expect(in, "else");
        parse_region(s, st, 1);
    }
}

static void parse_statement(scope *s, statement *st)
{
    qir_lexer *in = s->in;
    parse_results(in, st);
    st->loc = in->token.loc;
    st->op = parse_op(in);
    if (!st->op)
        return;
    parse_operands(s, st);
    qir_parse_attrs(in, st->op, &st->attrs);
    if (qir_accept(in, ":")) {
        do
            IR_PUSH(in->arena, st->types, qir_parse_type(in));
        while (qir_accept(in, ","));
    }
    if (qir_accept(in, "from"))
        st->layer = ir_strdup(in->ctx->arena, qir_read_string(in));
    if ((st->op == &ir_op_fused || st->op == &ir_op_host) && begin_body(s, st))
        parse_fused_body(s, st);
    if ((st->op == &ir_op_if || st->op == &ir_op_loop) && begin_body(s, st))
        parse_regions(s, st);
    if (!in->token.starts_line && !qir_at(in, "}"))
        qir_expected(in, "the end of the line");
}

/* ---- Bare numbers ---- */

/* The module that a node's member belongs to, or NULL. */
static const ir_module *member_owner(const statement *st)
{
    return ir_attr_index(st->op, "member") < 0 ? NULL : st->args.items[0]->type->module;
}

static const ir_method *callee_of(const statement *st)
{
    const ir_module *owner = member_owner(st);
    return owner ? ir_find_method(owner, st->attrs.items[0].text) : NULL;
}

/* The parameter or attribute that an operand is passed to, if it is. */
static const ir_type *destination_type(const statement *st, int index)
{
    const ir_method *callee = callee_of(st);
    if (callee)
        return index < callee->graph->params.count ? callee->graph->params.items[index]->type
                                                   : NULL;
    const ir_module *owner = member_owner(st);
    const ir_attribute *attribute =
        owner ? ir_find_attribute(owner, st->attrs.items[0].text) : NULL;
    return attribute ? attribute->type : NULL;
}

static bool shares_type_with_previous(const statement *st, int index)
{
    const ir_operand *operand = ir_operand_at(st->op, index);
    return index > 0 && index < st->args.count && operand && operand->flags & IR_SAME;
}

/* The type for the numbers among operands `first` to `end`, which must all have one type. */
static qcc_dtype number_dtype(const statement *st, int first, int end, qcc_dtype spelled)
{
    for (int i = first; i < end; i++)
        if (st->args.items[i])
            return st->args.items[i]->type->dtype;
    if (destination_type(st, first))
        return destination_type(st, first)->dtype;
    const ir_operand *operand = ir_operand_at(st->op, first);
    unsigned accepts = operand ? operand->accepts & IR_ANY_TENSOR : 0;
    if (spelled == QCC_BOOL || !accepts)
        return spelled;
    return accepts & IR_F32 ? QCC_F32 : accepts & IR_I32 ? QCC_I32 : __builtin_ctz(accepts);
}

static ir_value *build_constant(scope *s, const qir_tensor *text, const ir_type *type)
{
    qir_tensor constant = *text;
    constant.is_constant = true;
    rt_tensor *tensor = qir_make_tensor(s->parser, &constant, type);
    return tensor ? ir_constant(&s->builder, tensor) : NULL;
}

static void build_numbers(scope *s, statement *st)
{
    for (int first = 0, end, next = 0; next < st->numbers.count; first = end) {
        for (end = first + 1; shares_type_with_previous(st, end);)
            end++;
        qcc_dtype dtype = number_dtype(st, first, end, st->numbers.items[next].dtype);
        const ir_type *type = ir_tensor_type(s->in->ctx, dtype, (ir_shape){0});
        for (int i = first; i < end; i++)
            if (!st->args.items[i])
                st->args.items[i] = build_constant(s, &st->numbers.items[next++], type);
    }
}

/* ---- Nodes ---- */

static ir_node *build_constant_node(scope *s, const statement *st)
{
    ir_value *value =
        build_constant(s, &st->tensor, st->types.count ? st->types.items[0].type : NULL);
    if (!value)
        return NULL;
    value->node->key = st->tensor.key;
    value->node->name = st->layer;
    return value->node;
}

static ir_types written_types(const scope *s, const statement *st)
{
    ir_types types = {0};
    for (int i = 0; i < st->types.count; i++)
        IR_PUSH(s->in->arena, types, st->types.items[i].type);
    return types;
}

static ir_node *build_node(scope *s, statement *st)
{
    ir_builder *b = &s->builder;
    b->loc = st->loc;
    b->name = st->layer;
    if (st->op == &ir_op_constant)
        return build_constant_node(s, st);
    if (st->op == &ir_op_call_method && callee_of(st))
        qir_define_method(s->parser, callee_of(st), st->loc);
    build_numbers(s, st);
    if (!qir_ok(s->in))
        return NULL;
    ir_attrs attrs = {st->attrs.count, st->attrs.items};
    if (st->op == &ir_op_if)
        return ir_build_if(b, st->args.items[0], st->regions, written_types(s, st), attrs);
    if (st->op == &ir_op_loop)
        return ir_build_loop(b, IR_VALUES(st->args), st->regions, attrs);
    if (st->op == &ir_op_custom)
        return ir_build_custom(b, IR_VALUES(st->args), attrs, written_types(s, st));
    return st->body ? ir_build_group(b, st->op, st->body, IR_VALUES(st->args), attrs)
                    : ir_build_node(b, st->op, IR_VALUES(st->args), attrs);
}

static void bind_results(scope *s, const statement *st, const ir_node *n)
{
    qir_lexer *in = s->in;
    int count = n->results.count;
    if (st->results.count != count)
        qir_fail(in, st->loc, "expected %d name%s for the results of %s, found %d", count,
                 count == 1 ? "" : "s", n->op->name, st->results.count);
    if (st->types.count)
        qir_check_types(in, st->types, IR_VALUES(n->results), n->op->name, st->loc);
    for (int i = 0; qir_ok(in) && i < count; i++) {
        /* Inference cannot tell that the codes in a constant are quantized, but the text can. And
         * a view that a pass has given quantized codes must read back as it was printed. */
        bool is_view = ir_has(n, IR_MOVES_DATA) || n->body;
        bool may_forget = is_view && ir_result(n, i)->type->granularity == IR_PER_TENSOR;
        if (st->types.count && (st->types.items[i].type->granularity != IR_PLAIN || may_forget))
            ir_result(n, i)->type = st->types.items[i].type;
        define(s, st->results.items[i], ir_result(n, i));
    }
}

static void parse_node(scope *s)
{
    statement st = {0};
    parse_statement(s, &st);
    ir_node *n = qir_ok(s->in) ? build_node(s, &st) : NULL;
    if (qir_check(s->in, s->builder.status) && n)
        bind_results(s, &st, n);
}

static void parse_nodes(scope *s)
{
    qir_lexer *in = s->in;
    const ir_graph *graph = s->builder.graph;
    qir_expect(in, "{");
    while (qir_ok(in) && !(graph->last && graph->last->op == &ir_op_return)) {
        if (qir_at(in, "}"))
            qir_expected(in, "the body to end with 'return'");
        parse_node(s);
    }
    if (!qir_accept(in, "}"))
        qir_expected(in, "'}' after 'return'");
}

static void parse_block(qir_parser *p, ir_graph *graph, bool fused)
{
    scope s = {p, p->in, {graph}, {p->in->arena}, fused};
    for (int i = graph->params.count - 1; i >= 0; i--)
        *ir_name_place(&s.values, graph->params.items[i]->name) = graph->params.items[i];
    parse_nodes(&s);
}

void qir_parse_body(qir_parser *p, ir_graph *graph)
{
    parse_block(p, graph, false);
}
