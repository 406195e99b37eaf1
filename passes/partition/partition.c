#include "ir/copy/clone.h"
#include "passes/partition/pieces.h"

static void call_region(ir_cloner *c, const ir_method *entry, const pass_piece *piece, int number)
{
    const char *stem = ir_format(c->scratch, "%s_region%d", entry->name, number);
    ir_method *region = ir_add_method(entry->owner, ir_free_member_name(entry->owner, stem));
    ir_graph_free(region->graph);
    region->graph = piece->graph;
    region->loc = entry->loc;

    ir_value **args = IR_ARRAY(c->scratch, ir_value *, piece->args.count);
    for (int i = 0; i < piece->args.count; i++)
        args[i] = c->copies[piece->args.items[i]->id];
    const ir_node *call =
        ir_build_node(c->builder, &ir_op_call_method, (ir_values){piece->args.count, args},
                      IR_ATTRS(IR_MEMBER(region->name)));
    for (int i = 0; call && i < piece->results.count; i++) {
        const ir_value *original = piece->results.items[i];
        c->copies[original->id] = ir_result(call, i);
        ir_result(call, i)->name = ir_strdup(c->builder->graph->arena, original->name);
    }
}

/* What it reads but no piece has made is a constant or an attribute. */
static void copy_with_operands(ir_cloner *c, const ir_node *n)
{
    for (int i = 0; i < n->arg_count; i++)
        if (!c->copies[ir_arg(n, i)->id] && c->builder->status == QCC_OK)
            copy_with_operands(c, ir_arg(n, i)->node);
    ir_clone_node(c, n);
}

static qcc_status run(pass_context *pc)
{
    ir_method *entry = pc->method;
    pass_pieces pieces;
    RT_TRY(pass_find_pieces(pc, &pieces));
    ir_graph *old = entry->graph;
    ir_builder b = {ir_graph_new(pc->ctx, ir_arena_parent(old->arena)), .loc = entry->loc};
    ir_cloner c = ir_cloner_new(&b, pc->arena, old, NULL);
    ir_clone_params(&c, old);
    for (int i = 0, regions = 0; i < pieces.count; i++) {
        if (pieces.items[i].host)
            copy_with_operands(&c, pieces.items[i].host);
        else
            call_region(&c, entry, &pieces.items[i], regions++);
    }
    ir_clone_node(&c, old->last);
    RT_TRY(b.status);
    entry->graph = b.graph;
    ir_graph_free(old);
    return QCC_OK;
}

const pass pass_partition = {
    .name = "partition",
    .doc = "Outlines the largest regions that qcc compiles into methods, and leaves calls to them "
           "and the nodes that the host runs.",
    .is_public = true,
    .whole_method = true,
    .run = run,
};
