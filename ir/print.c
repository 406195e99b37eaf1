#include "ir/print.h"

#include "ir/lazy.h"
#include "ir/region.h"

#include <inttypes.h>

typedef struct printer {
    ir_text *text;
    const ir_print_options *options;
    ir_arena *arena;
    int depth;
    ir_table names; /* From values, by address. */
    ir_table taken; /* From each name in the method to the next suffix to try for it. */
} printer;

static void start_line(printer *p)
{
    ir_printf(p->text, "%*s", 2 * p->depth, "");
}

static void put_sigil_name(printer *p, const char *sigil, const char *name)
{
    ir_puts(p->text, sigil);
    ir_put_name(p->text, name);
}

/* ---- Tensors ---- */

static void put_element(printer *p, const rt_tensor *tensor, int64_t index)
{
    if (tensor->dtype == QCC_F32)
        ir_put_float(p->text, ((const float *)tensor->data)[index]);
    else if (tensor->dtype == QCC_F64)
        ir_put_double(p->text, rt_get_real(tensor, index));
    else if (tensor->dtype == QCC_BOOL)
        ir_puts(p->text, rt_get_integer(tensor, index) ? "true" : "false");
    else if (tensor->dtype == QCC_U64)
        ir_printf(p->text, "%" PRIu64, (uint64_t)rt_get_integer(tensor, index));
    else
        ir_printf(p->text, "%" PRId64, rt_get_integer(tensor, index));
}

static void put_literal(printer *p, const rt_tensor *tensor, int axis, int64_t *index)
{
    if (axis == tensor->rank) {
        put_element(p, tensor, (*index)++);
        return;
    }
    ir_puts(p->text, "[");
    for (int64_t i = 0; tensor->count && i < tensor->dims[axis]; i++) {
        ir_puts(p->text, i ? ", " : "");
        put_literal(p, tensor, axis + 1, index);
    }
    ir_puts(p->text, "]");
}

static void put_plain_tensor(printer *p, rt_tensor *tensor, const char *key, const char *hint)
{
    bool large = tensor->count > IR_LARGEST_LITERAL;
    if (p->options->store)
        key = large ? p->options->store(p->options->data, tensor, key ? key : hint) : NULL;
    if (key) {
        ir_puts(p->text, "weights(");
        ir_put_quoted(p->text, key);
        ir_puts(p->text, ")");
    } else if (large && p->options->elide) {
        ir_puts(p->text, "...");
    } else {
        put_literal(p, tensor, 0, &(int64_t){0});
    }
}

static void put_tensor(printer *p, rt_tensor *tensor, const char *key, const char *hint)
{
    static const char *const parts[RT_PART_COUNT] = {"codes", "scale", "zero_point", "bias"};
    if (!tensor->parts[0]) {
        put_plain_tensor(p, tensor, key, hint);
        return;
    }
    for (int i = 0; i < RT_PART_COUNT; i++) {
        ir_puts(p->text, i ? ", " : "packed(");
        put_plain_tensor(p, tensor->parts[i], NULL, ir_format(p->arena, "%s.%s", hint, parts[i]));
    }
    ir_puts(p->text, ")");
}

/* ---- Nodes ---- */

/* Hints may clash, and many values have none. */
static const char *unique_name(printer *p, const char *hint)
{
    const char *name = hint && *hint ? hint : NULL, *stem = name ? name : "";
    void **place = ir_name_place(&p->taken, stem);
    bool first = !*place;
    if (first)
        *place = IR_NEW(p->arena, int);
    if (first && name)
        return name;
    int *suffix = *place;
    do
        name = *stem ? ir_format(p->arena, "%s.%d", stem, ++*suffix)
                     : ir_format(p->arena, "%d", (*suffix)++);
    while (ir_name_find(&p->taken, name));
    *ir_name_place(&p->taken, name) = IR_NEW(p->arena, int);
    return name;
}

static const char *name_of(printer *p, const ir_value *value)
{
    void **place = ir_pointer_place(&p->names, value);
    if (!*place)
        *place = (void *)unique_name(p, value->name);
    return *place;
}

static void put_args(printer *p, const ir_node *n, int first, int end)
{
    for (int i = first; i < end; i++)
        put_sigil_name(p, i > first ? ", %" : "%", name_of(p, ir_arg(n, i)));
}

static void put_operands(printer *p, const ir_node *n)
{
    int written = n->regions[0] ? n->first_capture : n->arg_count;
    ir_puts(p->text, written ? " " : "");
    if (ir_attr_index(n->op, "member") < 0) {
        put_args(p, n, 0, written);
        return;
    }
    bool call = n->op == &ir_op_call_method;
    put_args(p, n, 0, 1);
    put_sigil_name(p, ", @", ir_attr_of(n, "member")->text);
    ir_puts(p->text, call ? "(" : n->arg_count > 1 ? ", " : "");
    put_args(p, n, 1, n->arg_count);
    ir_puts(p->text, call ? ")" : "");
}

static void put_attrs(printer *p, const ir_node *n)
{
    bool any = false;
    for (int i = 0; i < ir_attr_count(n->op); i++) {
        const ir_attr *attr = &n->attrs[i];
        if (attr->kind == IR_ATTR_MEMBER ||
            (!attr->required && ir_attr_equal(attr, &n->op->attrs[i])))
            continue;
        ir_printf(p->text, "%s%s = ", any ? ", " : " {", attr->name);
        ir_put_attr_value(p->text, attr);
        any = true;
    }
    ir_puts(p->text, any ? "}" : "");
}

static void put_result_types(printer *p, const ir_node *n)
{
    for (int i = 0; i < n->results.count && ir_result(n, i)->type->kind != IR_MODULE; i++) {
        ir_puts(p->text, i ? ", " : " : ");
        ir_put_type(p->text, ir_result(n, i)->type);
    }
}

static void put_body(printer *p, const ir_graph *graph);

static void put_loop_params(printer *p, const ir_node *n)
{
    const ir_graph *body = n->regions[0];
    put_sigil_name(p, " (%", name_of(p, body->params.items[IR_TURN_PARAM]));
    for (int i = 0; i < ir_carried_count(n); i++) {
        put_sigil_name(p, ", %", name_of(p, ir_param_for(body, i)));
        ir_puts(p->text, ": ");
        ir_put_type(p->text, ir_param_for(body, i)->type);
    }
    ir_puts(p->text, ")");
}

static void share_name(printer *p, const ir_value *inner, const ir_value *outer)
{
    *ir_pointer_place(&p->names, inner) = (void *)name_of(p, outer);
}

/* The text shows no captures: a region seems to use the outer values themselves. */
static void put_region(printer *p, const ir_node *n, int index)
{
    const ir_graph *region = n->regions[index];
    share_name(p, region->params.items[0], n->graph->params.items[0]);
    for (int i = n->first_capture; i < n->arg_count; i++)
        share_name(p, ir_param_for(region, i), ir_arg(n, i));
    ir_puts(p->text, index ? " else" : " do");
    if (n->op == &ir_op_loop)
        put_loop_params(p, n);
    put_body(p, region);
}

static void put_node(printer *p, const ir_node *n)
{
    start_line(p);
    for (int i = 0; i < n->results.count; i++)
        put_sigil_name(p, i ? ", %" : "%", name_of(p, ir_result(n, i)));
    ir_printf(p->text, "%s%s", n->results.count ? " = " : "", n->op->name);
    put_operands(p, n);
    if (n->constant) {
        ir_puts(p->text, " ");
        ir_load_tensor(n->graph, *n->constant);
        put_tensor(p, *n->constant, n->key, name_of(p, ir_result(n, 0)));
    }
    put_attrs(p, n);
    put_result_types(p, n);
    if (n->name && n->op != &ir_op_return) {
        ir_puts(p->text, " from ");
        ir_put_quoted(p->text, n->name);
    }
    if (n->body) {
        /* Inside, each parameter goes by the name of its operand. */
        for (int i = 0; i < n->arg_count; i++)
            share_name(p, n->body->params.items[i], ir_arg(n, i));
        ir_puts(p->text, " do");
        put_body(p, n->body);
    }
    for (int i = 0; i < ir_region_count(n); i++)
        put_region(p, n, i);
    ir_puts(p->text, "\n");
}

static void put_body(printer *p, const ir_graph *graph)
{
    ir_puts(p->text, " {\n");
    p->depth++;
    IR_EACH_NODE (n, graph)
        put_node(p, n);
    p->depth--;
    start_line(p);
    ir_puts(p->text, "}");
}

/* ---- Modules ---- */

static void put_results(printer *p, const ir_method *method)
{
    const ir_node *last = method->graph->last;
    bool named = method->result_names.count > 0, listed = named || last->arg_count > 1;
    for (int i = 0; i < last->arg_count; i++) {
        ir_puts(p->text, i ? ", " : listed ? " -> (" : " -> ");
        if (named) {
            put_sigil_name(p, "%", method->result_names.items[i]);
            ir_puts(p->text, ": ");
        }
        ir_put_type(p->text, ir_arg(last, i)->type);
    }
    ir_puts(p->text, listed ? ")" : "");
}

static void put_method(printer *p, const ir_method *method)
{
    const ir_graph *graph = method->graph;
    p->names = p->taken = (ir_table){p->arena};
    for (int i = 1; i < graph->params.count; i++)
        name_of(p, graph->params.items[i]); /* Inputs keep their names, even against %self. */
    start_line(p);
    put_sigil_name(p, "method @", method->name);
    put_sigil_name(p, "(%", name_of(p, graph->params.items[0]));
    for (int i = 1; i < graph->params.count; i++) {
        put_sigil_name(p, ", %", name_of(p, graph->params.items[i]));
        ir_puts(p->text, ": ");
        ir_put_type(p->text, graph->params.items[i]->type);
    }
    ir_puts(p->text, ")");
    put_results(p, method);
    put_body(p, graph);
    ir_puts(p->text, "\n");
}

static void put_attribute(printer *p, const ir_attribute *attribute)
{
    start_line(p);
    put_sigil_name(p, "attr @", attribute->name);
    ir_puts(p->text, ": ");
    ir_put_type(p->text, attribute->type);
    rt_tensor *tensor = attribute->slot->tensor;
    if (tensor) {
        ir_puts(p->text, " = ");
        put_tensor(p, tensor, attribute->slot->changed ? NULL : attribute->key,
                   ir_member_path(p->arena, attribute->owner, attribute->name));
    }
    ir_puts(p->text, "\n");
}

static void put_module(printer *p, const ir_module *module)
{
    start_line(p);
    put_sigil_name(p, "module @", module->name);
    if (module->observer)
        put_sigil_name(p, " observer ", module->observer);
    ir_puts(p->text, " {\n");
    p->depth++;
    for (int i = 0; i < module->attributes.count; i++)
        put_attribute(p, module->attributes.items[i]);
    for (int i = 0; i < module->modules.count; i++)
        put_module(p, module->modules.items[i]);
    for (int i = 0; i < module->methods.count; i++)
        put_method(p, module->methods.items[i]);
    p->depth--;
    start_line(p);
    ir_puts(p->text, "}\n");
}

static void put_weights_line(ir_text *text, const char *file, const char *id)
{
    if (!file)
        return;
    ir_puts(text, "weights ");
    ir_put_quoted(text, file);
    if (id) {
        ir_puts(text, " id ");
        ir_put_quoted(text, id);
    }
    ir_puts(text, "\n");
}

void ir_print_module(ir_text *text, const ir_module *module, const ir_print_options *options)
{
    printer p = {text, options, ir_arena_new(text->arena)};
    ir_printf(text, "qir %d\n", IR_FORMAT_VERSION);
    if (options->store)
        put_weights_line(text, options->weights_file, options->weights_id);
    else
        put_weights_line(text, module->weights_file, module->weights_id);
    if (module->ctx->is_tabular)
        ir_puts(text, "tabular\n");
    ir_puts(text, "\n");
    put_module(&p, module);
    ir_arena_free(p.arena);
}

void ir_print_method(ir_text *text, const ir_method *method, const ir_print_options *options)
{
    printer p = {text, options, ir_arena_new(text->arena)};
    put_method(&p, method);
    ir_arena_free(p.arena);
}
