/* Parsing methods: their signatures first, and their bodies in order of need. */
#include "frontend/qir/parser.h"

/* ---- Signatures ---- */

/* Reads `%name` and adds it to the names that are taken. */
static const char *parse_new_name(qir_lexer *in, ir_table *taken)
{
    ir_loc loc = in->token.loc;
    const char *name = ir_strdup(in->ctx->arena, qir_read_value_name(in));
    if (ir_name_find(taken, name))
        qir_fail(in, loc, "expected a new name, found '%%%s', which is already defined", name);
    *ir_name_place(taken, name) = (void *)name;
    return name;
}

static void parse_params(qir_lexer *in, ir_graph *graph)
{
    ir_table taken = {in->arena};
    qir_expect(in, "(");
    qir_token first = in->token;
    if (qir_at(in, "%"))
        graph->params.items[0]->name = parse_new_name(in, &taken);
    if (!taken.count || qir_at(in, ":")) {
        qir_seek(in, first);
        qir_expected(in, "%self, with no type, as the first parameter");
    }
    while (qir_next_item(in, graph->params.count, ")")) {
        const char *name = parse_new_name(in, &taken);
        qir_expect(in, ":");
        ir_add_param(graph, qir_parse_type(in).type, name);
    }
}

static void parse_results(qir_lexer *in, qir_method *m)
{
    if (!qir_accept(in, "(")) {
        IR_PUSH(in->arena, m->results, qir_parse_type(in));
        return;
    }
    ir_table taken = {in->arena};
    bool named = qir_at(in, "%");
    while (qir_next_item(in, m->results.count, ")")) {
        if (named != qir_at(in, "%"))
            qir_expected(in, "names for all of the results or for none");
        if (named) {
            IR_PUSH(in->ctx->arena, m->method->result_names, parse_new_name(in, &taken));
            qir_expect(in, ":");
        }
        IR_PUSH(in->arena, m->results, qir_parse_type(in));
    }
}

/* ---- Skipping a body ----
 * A missing brace should be blamed where it shows first, not at the end of the file. */

static bool at_next_member(qir_lexer *in)
{
    return in->token.starts_line &&
           (qir_at(in, "method") || qir_at(in, "module") || qir_at(in, "attr")) &&
           qir_token_is(qir_peek(in), "@");
}

static bool at_attribute(qir_lexer *in)
{
    return in->token.kind == QIR_WORD && qir_token_is(qir_peek(in), "=");
}

static void skip_attributes(qir_lexer *in, ir_loc opening)
{
    for (int open = 1; open && qir_ok(in);) {
        open += qir_at(in, "{") - qir_at(in, "}");
        bool next_node = in->token.starts_line && (qir_at(in, "%") || qir_at(in, "return"));
        if (next_node || in->token.kind == QIR_END)
            qir_fail(in, opening, "expected '}' to close these attributes");
        qir_advance(in);
    }
}

static void skip_body(qir_lexer *in, const ir_method *method)
{
    qir_expect(in, "{");
    for (int open = 1; open && qir_ok(in);) {
        qir_token token = in->token;
        if (token.kind == QIR_END || at_next_member(in))
            qir_expected(in, ir_format(in->arena, "'}' to close @%s", method->name));
        qir_advance(in);
        if (qir_token_is(token, "{") && !in->token.starts_line && at_attribute(in))
            skip_attributes(in, token.loc);
        else
            open += qir_token_is(token, "{") - qir_token_is(token, "}");
    }
}

void qir_declare_method(qir_parser *p, ir_method *method)
{
    qir_lexer *in = p->in;
    qir_method *m = IR_NEW(in->arena, qir_method);
    m->method = method;
    *ir_pointer_place(&p->methods, method) = m;
    parse_params(in, method->graph);
    m->declares_results = qir_accept(in, "->");
    if (m->declares_results)
        parse_results(in, m);
    m->body = in->token;
    skip_body(in, method);
}

/* ---- Bodies ---- */

/* Only a method's own module can lead back to it, so the plain names are enough. */
static void refuse_cycle(qir_parser *p, const qir_method *m, ir_loc loc)
{
    ir_text cycle = {p->in->arena};
    for (int i = 0; i < p->callers.count; i++)
        if (cycle.size || p->callers.items[i] == m)
            ir_printf(&cycle, "@%s -> ", p->callers.items[i]->method->name);
    qir_fail(p->in, loc, "expected no recursive calls, found the cycle %s@%s", ir_string(&cycle),
             m->method->name);
}

static void parse_definition(qir_parser *p, qir_method *m)
{
    qir_lexer *in = p->in;
    ir_graph *graph = m->method->graph;
    qir_token resume = in->token;
    m->state = QIR_IN_PROGRESS;
    IR_PUSH(in->arena, p->callers, m);
    qir_seek(in, m->body);
    qir_parse_body(p, graph);
    qir_seek(in, resume);
    p->callers.count--;
    m->state = QIR_DEFINED;
    if (qir_ok(in) && m->declares_results)
        qir_check_types(in, m->results, ir_args(in->arena, graph->last),
                        ir_format(in->arena, "@%s", m->method->name), graph->last->loc);
}

void qir_define_method(qir_parser *p, const ir_method *method, ir_loc loc)
{
    qir_method *m = ir_pointer_find(&p->methods, method);
    if (m->state == QIR_IN_PROGRESS)
        refuse_cycle(p, m, loc);
    if (!qir_check_depth(p->in, loc, p->callers.count + 1 + m->height, "calls"))
        return;
    if (m->state == QIR_WAITING)
        parse_definition(p, m);
    if (p->callers.count) {
        qir_method *caller = p->callers.items[p->callers.count - 1];
        caller->height = (int)rt_max(caller->height, m->height + 1);
    }
}
