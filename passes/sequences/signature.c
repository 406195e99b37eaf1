/* Inputs are known by the names that transformers gives them. Sequences of unlike lengths are seen
 * as it would batch them, padded on the left. With lengths 3 and 1, and one new token each:
 *
 *     attention_mask  1 1 1 1      position_ids  3
 *                     0 0 1 1                    1 */
#include "passes/sequences/signature.h"

#include "ir/copy/clone.h"
#include "runtime/sequence.h"

#include <string.h>

typedef struct adopter {
    pass_context *pc;
    const ir_graph *source;
    ir_builder b;
    ir_dim batch, length, past, memory;
    ir_value *tokens, *lengths; /* [batch, length] and [batch, 1]. */
    ir_table bindings;          /* Of the source's symbols. */
    pass_pasts pasts;
} adopter;

static qcc_status refuse(const adopter *a, const char *problem, const ir_value *input)
{
    return rt_fail(a->pc->ctx->error, QCC_UNSUPPORTED, a->pc->method->loc.file,
                   "expected a decoder, but its input '%s' is %s, and %s", input->name,
                   ir_type_text(a->pc->ctx, input->type), problem);
}

static bool is_named(const ir_value *input, const char *name)
{
    return input->name && strcmp(input->name, name) == 0;
}

static const ir_value *find_input(const ir_graph *graph, const char *name)
{
    for (int i = 1; i < graph->params.count; i++)
        if (is_named(graph->params.items[i], name))
            return graph->params.items[i];
    return NULL;
}

static bool is_past(const ir_value *input)
{
    return input->name && strncmp(input->name, "past", strlen("past")) == 0;
}

static bool is_memory(const ir_value *input)
{
    return is_past(input) && strstr(input->name, "encoder");
}

/* ---- The new inputs ---- */

static ir_value *add_input(adopter *a, const char *name, qcc_dtype dtype, ir_shape shape)
{
    return ir_add_param(a->b.graph, ir_tensor_type(a->pc->ctx, dtype, shape), name);
}

static ir_shape past_shape(const adopter *a, const ir_value *input, ir_dim count)
{
    const ir_dim *dims = ir_shape_of(input)->dims;
    return (ir_shape){4, {a->batch, dims[1], count, dims[3]}};
}

static qcc_status add_memory_inputs(adopter *a)
{
    for (int i = 1; i < a->source->params.count; i++) {
        const ir_value *input = a->source->params.items[i];
        const ir_shape *shape = ir_shape_of(input);
        if (!is_past(input))
            continue;
        if (input->type->dtype != QCC_F32 || shape->rank != 4 || !ir_dim_is_const(shape->dims[1]) ||
            !ir_dim_is_const(shape->dims[3]))
            return refuse(a, "not f32[batch, heads, past, width] with fixed heads and width",
                          input);
        ir_shape fresh = past_shape(a, input, ir_dim_symbol(a->pc->ctx, "new_memory"));
        pass_past past = {.fresh =
                              is_memory(input) ? add_input(a, input->name, QCC_F32, fresh) : NULL};
        IR_PUSH(a->pc->arena, a->pasts, past);
    }
    return QCC_OK;
}

/* A memory whose size is fixed, as Whisper's is, keeps that size. */
static ir_dim memory_size(const adopter *a)
{
    for (int i = 1; i < a->source->params.count; i++) {
        const ir_value *input = a->source->params.items[i];
        if (is_memory(input) && ir_shape_of(input)->rank == 4 &&
            ir_dim_is_const(ir_shape_of(input)->dims[2]))
            return ir_shape_of(input)->dims[2];
    }
    return ir_dim_symbol(a->pc->ctx, RT_MEMORY_PORT);
}

static bool allows_left_padding(const ir_graph *graph)
{
    IR_EACH_NESTED_NODE (n, graph)
        if (n->op == &ir_op_place_tokens) /* A cache that uses this op pads on the right. */
            return false;
    return find_input(graph, "attention_mask") && find_input(graph, "position_ids");
}

static qcc_status add_inputs(adopter *a)
{
    ir_context *ctx = a->pc->ctx;
    const ir_value *ids = find_input(a->source, "input_ids");
    if (!ids || ir_shape_of(ids)->rank != 2)
        return rt_fail(ctx->error, QCC_UNSUPPORTED, a->pc->method->loc.file,
                       "expected a decoder, with an input 'input_ids' of [batch, length]");
    ir_dim batch = ir_shape_of(ids)->dims[0], none = ir_dim_const(ctx, 0),
           one = ir_dim_const(ctx, 1);
    a->batch = batch == one ? one : ir_dim_symbol(ctx, "sequences");
    a->length = ir_dim_symbol(ctx, RT_TOKENS_PORT);
    a->past = ir_dim_symbol(ctx, RT_PAST_PORT);
    a->memory = memory_size(a);
    a->tokens = add_input(a, RT_TOKENS_PORT, QCC_I64, (ir_shape){2, {a->batch, a->length}});
    add_input(a, RT_PAST_PORT, QCC_U8, (ir_shape){2, {a->past, none}});
    add_input(a, RT_MEMORY_PORT, QCC_U8, (ir_shape){2, {a->memory, none}});
    ir_shape column = {2, {a->batch, one}};
    if (allows_left_padding(a->source))
        a->lengths = add_input(a, RT_LENGTHS_PORT, QCC_I64, column);
    else
        a->lengths = ir_expand(&a->b, ir_dim_value(&a->b, QCC_I64, a->past), column);
    return add_memory_inputs(a);
}

/* ---- The exporter's inputs, made from those ---- */

static ir_value *count_up(ir_builder *b, ir_dim count)
{
    return ir_build(b, &ir_op_arange, IR_NO_ARGS, IR_ATTRS(IR_DIM("size", count)));
}

/* NULL if its name is unknown. */
static ir_value *build_input(adopter *a, const ir_value *input)
{
    ir_builder *b = &a->b;
    if (is_named(input, "input_ids"))
        return a->tokens;
    if (is_named(input, "position_ids"))
        return IR_BUILD(b, add, a->lengths, count_up(b, a->length));
    if (is_named(input, "use_cache_branch"))
        return ir_expand(b, ir_scalar(b, QCC_BOOL, true), *ir_shape_of(input));
    if (is_named(input, "encoder_attention_mask"))
        return ir_expand(b, ir_scalar(b, QCC_BOOL, true), (ir_shape){2, {a->batch, a->memory}});
    ir_value *past = ir_dim_value(b, QCC_I64, a->past);
    if (is_named(input, "cache_position"))
        return IR_BUILD(b, add, past, count_up(b, a->length));
    if (!is_named(input, "attention_mask"))
        return NULL;
    ir_value *padding = IR_BUILD(b, sub, past, a->lengths);
    return IR_BUILD(b, le, padding, count_up(b, ir_dim_add(a->pc->ctx, a->past, a->length)));
}

static qcc_status build_inputs(adopter *a, ir_value **args)
{
    pass_past *past = a->pasts.items;
    for (int i = 1; i < a->source->params.count; i++) {
        const ir_value *input = a->source->params.items[i];
        if (is_past(input))
            args[i] = past++->stand_in =
                add_input(a, input->name, QCC_F32,
                          past_shape(a, input, is_memory(input) ? a->memory : a->past));
        else
            args[i] = build_input(a, input);
        RT_TRY(a->b.status);
        if (!args[i] || ir_shape_of(args[i])->rank != ir_shape_of(input)->rank)
            return refuse(a, "not one that qcc can supply", input);
        args[i] = ir_cast(&a->b, args[i], input->type->dtype);
        ir_bind_symbols(&a->bindings, ir_shape_of(input), ir_shape_of(args[i]));
    }
    for (int i = 1; i < a->source->params.count; i++) {
        const ir_value *input = a->source->params.items[i];
        if (!ir_same_storage(ir_type_substitute(a->pc->ctx, input->type, &a->bindings),
                             args[i]->type))
            return refuse(a, "not free in its batch, its length and its past", input);
    }
    return QCC_OK;
}

/* ---- The body ---- */

/* A merged decoder has a branch for an empty past, which the other one serves as well. */
static void take_branch(adopter *a, ir_cloner *c, const ir_node *n)
{
    ir_values args = ir_cloned_args(c, n);
    ((ir_value **)args.items)[0] = a->b.graph->params.items[0];
    ir_values results = ir_splice(&a->b, n->regions[0], args, &a->bindings);
    for (int i = 0; a->b.status == QCC_OK && i < results.count; i++)
        ir_bind_symbols(&a->bindings, ir_shape_of(ir_result(n, i)), ir_shape_of(results.items[i]));
    ir_map_values(c, IR_VALUES(n->results), results);
}

static bool chooses_branch(const ir_node *n)
{
    const ir_value *condition = n->op == &ir_op_if ? ir_arg(n, 0) : NULL;
    while (condition && condition->node && ir_has(condition->node, IR_MOVES_DATA))
        condition = ir_arg(condition->node, 0);
    return condition && !condition->node && is_named(condition, "use_cache_branch");
}

static ir_value *copy_logits(adopter *a, ir_value **args)
{
    ir_cloner c = ir_cloner_new(&a->b, a->pc->arena, a->source, &a->bindings);
    ir_map_values(&c, IR_VALUES(a->source->params), (ir_values){a->source->params.count, args});
    for (const ir_node *n = a->source->first; n != a->source->last; n = n->next)
        if (chooses_branch(n))
            take_branch(a, &c, n);
        else
            ir_clone_node(&c, n);
    return a->source->last->arg_count ? c.copies[ir_arg(a->source->last, 0)->id] : NULL;
}

static qcc_status return_last_logits(adopter *a, ir_value *logits)
{
    ir_context *ctx = a->pc->ctx;
    RT_TRY(a->b.status);
    const ir_shape *shape = logits ? ir_shape_of(logits) : NULL;
    if (!shape || logits->type->dtype != QCC_F32 || shape->rank < 2 || shape->rank > 3 ||
        !ir_dim_is_const(ir_last_dim(ctx, shape)))
        return rt_fail(
            ctx->error, QCC_UNSUPPORTED, a->pc->method->loc.file,
            "expected a decoder, whose first output is logits: f32[batch, length, words]");
    if (shape->rank == 3)
        logits = ir_narrow(&a->b, logits, 1, ir_dim_affine(ctx, shape->dims[1], 1, -1),
                           ir_dim_const(ctx, 1), 1);
    ir_return(&a->b, IR_ARGS(ir_reshape(&a->b, logits,
                                        (ir_shape){2, {a->batch, ir_last_dim(ctx, shape)}})));
    return a->b.status;
}

qcc_status pass_adopt_decoder(pass_context *pc, pass_pasts *pasts)
{
    ir_method *method = pc->method;
    adopter a = {
        .pc = pc,
        .source = method->graph,
        .b = {ir_graph_new(pc->ctx, ir_arena_parent(method->graph->arena)), .loc = method->loc},
        .bindings = {pc->arena}};
    ir_value **args = IR_ARRAY(pc->arena, ir_value *, a.source->params.count);
    args[0] =
        ir_add_param(a.b.graph, a.source->params.items[0]->type, a.source->params.items[0]->name);
    RT_TRY(add_inputs(&a));
    RT_TRY(build_inputs(&a, args));
    RT_TRY(return_last_logits(&a, copy_logits(&a, args)));
    ir_graph_free(method->graph);
    method->graph = a.b.graph;
    method->result_names.count = method->result_names.capacity = 0;
    IR_PUSH(pc->ctx->arena, method->result_names, "logits");
    *pasts = a.pasts;
    return QCC_OK;
}
