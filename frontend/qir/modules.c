/* Parsing a file: its header, and its tree of modules. */
#include "frontend/qir/parser.h"
#include "frontend/qir/qir.h"
#include "ir/print.h"
#include "ir/verify.h"

#include <inttypes.h>

static void parse_members(qir_parser *p, ir_module *module, int depth);

static void parse_attribute(qir_parser *p, ir_module *module, const char *name)
{
    qir_lexer *in = p->in;
    qir_expect(in, ":");
    qir_written_type written = qir_parse_type(in);
    if (!ir_shape_is_static(&written.type->shape))
        qir_fail(in, written.loc, "expected fixed sizes for an attribute, found %s",
                 ir_type_text(in->ctx, written.type));
    qir_tensor value = {0};
    rt_tensor *tensor = NULL;
    if (qir_accept(in, "=")) {
        value = qir_parse_tensor(in);
        tensor = qir_make_tensor(p, &value, written.type);
    }
    if (qir_ok(in))
        ir_add_attribute(module, name, written.type, tensor)->key = value.key;
}

static void parse_member(qir_parser *p, ir_module *module, int depth)
{
    qir_lexer *in = p->in;
    qir_token keyword = in->token;
    if (!qir_accept(in, "attr") && !qir_accept(in, "module") && !qir_accept(in, "method"))
        qir_expected(in, ir_format(in->arena, "'attr', 'module', 'method', or '}' to close @%s",
                                   module->name));
    ir_loc loc = in->token.loc;
    const char *name = qir_read_member_name(in);
    if (ir_has_member(module, name))
        qir_fail(in, loc, "expected a new name, found '@%s', which is already defined in @%s", name,
                 module->name);
    if (!qir_ok(in))
        return;
    if (qir_token_is(keyword, "attr")) {
        parse_attribute(p, module, name);
    } else if (qir_token_is(keyword, "method")) {
        ir_method *method = ir_add_method(module, name);
        method->loc = loc;
        qir_declare_method(p, method);
    } else if (qir_check_depth(in, loc, depth + 1, "modules")) {
        ir_module *child = ir_module_new(in->ctx, module, name);
        child->loc = loc;
        parse_members(p, child, depth + 1);
    }
}

/* What follows a module's name. */
static void parse_members(qir_parser *p, ir_module *module, int depth)
{
    qir_lexer *in = p->in;
    if (qir_accept(in, "observer"))
        module->observer = ir_strdup(in->ctx->arena, qir_read_name(in, "the kind of observer"));
    qir_expect(in, "{");
    while (qir_ok(in) && !qir_accept(in, "}"))
        parse_member(p, module, depth);
}

static void parse_version(qir_lexer *in)
{
    ir_loc loc = in->token.loc;
    int64_t version = qir_read_integer(in, QCC_I64);
    if (version > IR_FORMAT_VERSION)
        qir_fail_as(in, QCC_UNSUPPORTED, loc,
                    "expected QIR version %d, found %" PRId64 ", which needs a newer qcc",
                    IR_FORMAT_VERSION, version);
    if (version < 1)
        qir_fail(in, loc, "expected QIR version %d, found %" PRId64, IR_FORMAT_VERSION, version);
}

static ir_module *parse_file(qir_parser *p)
{
    qir_lexer *in = p->in;
    if (qir_accept(in, "qir"))
        parse_version(in);
    if (qir_accept(in, "weights")) {
        p->weights_loc = in->token.loc;
        p->weights_file = ir_strdup(in->ctx->arena, qir_read_string(in));
        if (qir_accept(in, "id"))
            p->weights_id = ir_strdup(in->ctx->arena, qir_read_string(in));
    }
    in->ctx->is_tabular = qir_accept(in, "tabular");
    qir_expect(in, "module");
    ir_loc loc = in->token.loc;
    ir_module *root = ir_module_new(in->ctx, NULL, qir_read_member_name(in));
    root->loc = loc;
    root->weights_file = p->weights_file;
    root->weights_id = p->weights_id;
    parse_members(p, root, 1);
    if (in->token.kind != QIR_END)
        qir_expected(in, "the end of the file after the outermost module");
    ir_method_list methods = ir_all_methods(in->arena, root);
    for (int i = 0; qir_ok(in) && i < methods.count; i++)
        qir_define_method(p, methods.items[i], methods.items[i]->loc);
    return root;
}

static qcc_status parse(ir_context *ctx, const char *path, fe_chunk text, fe_safetensors *weights,
                        ir_module **out)
{
    *out = NULL;
    qir_lexer in = qir_lexer_new(ctx, ir_arena_new(ctx->arena), path, text.data, text.size);
    qir_parser p = {&in, .weights = weights, .methods = {in.arena}};
    p.weights_file = weights ? ir_strdup(ctx->arena, fe_base_name(path)) : NULL;
    ir_module *module = parse_file(&p);
    ir_arena_free(in.arena);
    RT_TRY(in.status);
    RT_TRY(ir_verify_module(module));
    *out = module;
    return QCC_OK;
}

qcc_status fe_parse_qir(ir_context *ctx, const char *path, const char *text, size_t size,
                        ir_module **out)
{
    return parse(ctx, path, (fe_chunk){text, size}, NULL, out);
}

qcc_status fe_parse_qir_in(ir_context *ctx, fe_safetensors *weights, fe_chunk text, ir_module **out)
{
    return parse(ctx, weights->path, text, weights, out);
}

qcc_status fe_load_qir(ir_context *ctx, const char *path, ir_module **out)
{
    ir_arena *arena = ir_arena_new(ctx->arena);
    fe_chunk text;
    qcc_status status = fe_read_file(arena, path, QIR_MOST_GIB, &text, ctx->error);
    if (status == QCC_OK)
        status = fe_parse_qir(ctx, path, text.data, text.size, out);
    ir_arena_free(arena);
    return status;
}
