/* Embedding tables as int8 codes, with a scale for each row. A lookup then reads both. */
#include "passes/refine/rounding.h"

#include <math.h>
#include <string.h>

static bool is_lookup(const pass_context *pc, const ir_node *n)
{
    const rt_tensor *table = n->op == &ir_op_index_select ? ir_peek_constant(ir_arg(n, 0)) : NULL;
    return table && table->dtype == QCC_F32 && table->rank == 2 && table->dims[0] > 0 &&
           table->dims[1] > (int64_t)sizeof(float) && ir_int_attr(n, "axis") == 0 &&
           pass_qconfig_of(pc->qconfigs, n)->quantize_tables;
}

/* ---- Tables that are tied to a layer ---- */

/* What each column of `weight` must be multiplied by to give the table's; or NULL. Exporters store
 * a tied weight as a copy, and `smooth-outliers` has since scaled its columns. */
static float *column_ratios(ir_arena *arena, const rt_tensor *table, const rt_tensor *weight)
{
    const float tolerance = 1e-6F;
    int64_t width = table->dims[1];
    const float *wanted = table->data, *found = weight->data;
    float *ratios = IR_ARRAY(arena, float, width);
    bool *is_settled = IR_ARRAY(arena, bool, width);
    for (int64_t at = 0; at < table->count; at += width)
        for (int64_t i = 0; i < width; i++) {
            if (!is_settled[i] && found[at + i] != 0) {
                ratios[i] = wanted[at + i] / found[at + i];
                is_settled[i] = true;
            }
            float error = fabsf(found[at + i] * ratios[i] - wanted[at + i]);
            if (!(error <= tolerance * fabsf(wanted[at + i])))
                return NULL;
        }
    return ratios;
}

typedef IR_LIST(ir_node *) node_list;

/* The layers that could be tied to a table, by the shape of their weight. A real model has few with
 * the shape of a vocabulary, so only the last few of each shape are kept. */
static ir_table list_candidates(const pass_context *pc)
{
    const int most = 16;
    ir_table by_shape = {pc->arena};
    IR_EACH_NODE_REVERSED (n, pc->method->graph) {
        pass_weighted l;
        if (n->op != &ir_op_linear || !pass_read_layer(n, &l) || !pass_is_refined(pc, n))
            continue;
        void **place = ir_table_place(&by_shape, l.weight->dims, 2 * sizeof(int64_t));
        node_list *layers = *place = *place ? *place : IR_NEW(pc->arena, node_list);
        if (layers->count < most)
            IR_PUSH(pc->arena, *layers, n);
    }
    return by_shape;
}

static float *find_tied_layer(const ir_table *candidates, ir_arena *arena, const rt_tensor *table,
                              pass_weighted *l)
{
    const node_list *layers = ir_table_find(candidates, table->dims, 2 * sizeof(int64_t));
    for (int i = layers ? layers->count - 1 : -1; i >= 0; i--) {
        if (!pass_read_layer(layers->items[i], l))
            continue;
        ir_arena *own = ir_arena_new(arena);
        *l = pass_with_elements(l, own);
        float *ratios = column_ratios(own, table, l->weight);
        if (ratios)
            return ratios;
        ir_arena_free(own);
    }
    return NULL;
}

/* Leaves the layer as `fold-prepack` expects a dynamic one, which then packs the same tensor. */
static qcc_status share_codes(const pass_weighted *l, const pass_rounded *rounded, bool rotates,
                              ir_arena *arena)
{
    ir_builder b = ir_builder_before(l->node);
    rt_tensor *zeros = ir_tensor_new(arena, QCC_I32, 1, &l->outputs);
    memset(zeros->data, 0, rt_tensor_bytes(zeros));
    ir_value *codes = ir_constant(&b, rounded->codes), *scales = ir_constant(&b, rounded->scales);
    ir_value *weight =
        ir_build(&b, &ir_op_dequantize, IR_ARGS(codes, scales, ir_constant(&b, zeros)),
                 IR_ATTRS(IR_INT("axis", 0)));
    ir_value *input = rotates ? IR_BUILD(&b, hadamard, ir_arg(l->node, 0)) : ir_arg(l->node, 0);
    const ir_node *n = ir_build_node(&b, &ir_op_quantize_dynamic, IR_ARGS(input), IR_NO_ATTRS);
    ir_value *x = IR_BUILD(&b, dequantize, ir_result(n, 0), ir_result(n, 1), ir_result(n, 2));
    RT_TRY(b.status);
    ir_set_arg(l->node, 0, x);
    ir_set_arg(l->node, 1, weight);
    return QCC_OK;
}

/* ---- Lookups ---- */

typedef struct stored_table {
    ir_value *codes, *scales, *ratios; /* The last is NULL if all are 1. */
    bool is_rotated; /* For the sake of a tied layer. A lookup rotates its rows back. */
} stored_table;

static qcc_status store(ir_node *table, const pass_rounded *rounded, const float *ratios,
                        ir_arena *arena, stored_table *out)
{
    ir_builder b = ir_builder_before(table);
    const int64_t *dims = rounded->codes->dims;
    rt_tensor *column = ir_tensor_new(arena, QCC_F32, 2, (int64_t[]){dims[0], 1});
    memcpy(column->data, rounded->scales->data, rt_tensor_bytes(column));
    out->codes = ir_constant(&b, rounded->codes);
    out->scales = ir_constant(&b, column);
    out->ratios = ratios ? pass_vector(&b, ratios, dims[1]) : NULL;
    if (ir_is_all(out->ratios, 1))
        out->ratios = NULL;
    return b.status;
}

/* Selects from `table` the rows that `lookup` selects from its own. */
static ir_value *select_like(ir_builder *b, const ir_node *lookup, ir_value *table)
{
    return ir_build(b, &ir_op_index_select, IR_ARGS(table, ir_arg(lookup, 1)),
                    IR_ATTRS(IR_INT("wrap", ir_int_attr(lookup, "wrap"))));
}

static qcc_status look_up(ir_node *lookup, const stored_table *table)
{
    ir_builder b = ir_builder_before(lookup);
    ir_value *scales = select_like(&b, lookup, table->scales);
    ir_value *codes = select_like(&b, lookup, table->codes);
    ir_value *rows = IR_BUILD(&b, mul, ir_cast(&b, codes, QCC_F32), scales);
    rows = table->is_rotated ? IR_BUILD(&b, hadamard, rows) : rows;
    rows = table->ratios ? IR_BUILD(&b, mul, rows, table->ratios) : rows;
    RT_TRY(b.status);
    ir_replace_uses(ir_result(lookup, 0), rows);
    ir_remove_node(lookup);
    return QCC_OK;
}

static bool is_looked_up(const pass_context *pc, const ir_value *table)
{
    IR_EACH_USE (use, table)
        if (is_lookup(pc, use->user) && ir_arg(use->user, 0) == table)
            return true;
    return false;
}

/* Codes would only add to a table that has to stay in float for another reader. */
static bool can_go(const pass_context *pc, const ir_value *table, const ir_node *tied)
{
    IR_EACH_USE (use, table)
        if (use->user != tied && !is_lookup(pc, use->user))
            return false;
    return true;
}

static qcc_status quantize_table(const pass_context *pc, const ir_table *candidates,
                                 ir_value *table, ir_arena *arena)
{
    pass_weighted tied;
    pass_rounded rounded;
    const rt_tensor *floats = ir_read_tensor(pc->ctx, arena, ir_peek_constant(table));
    const float *ratios = find_tied_layer(candidates, arena, floats, &tied);
    if (!can_go(pc, table, ratios ? tied.node : NULL))
        return QCC_OK;
    stored_table stored = {.is_rotated = ratios && pass_would_rotate(pc, &tied)};
    floats = ratios ? tied.weight : floats;
    if (stored.is_rotated)
        floats = ir_edit_rows(pc->ctx, arena, floats, pass_rotation);
    if (!pass_round_rows(pc->ctx, arena, floats, 1, &rounded))
        return QCC_OK;
    if (ratios)
        RT_TRY(share_codes(&tied, &rounded, stored.is_rotated, arena));
    RT_TRY(store(table->node, &rounded, ratios, arena, &stored));
    while (table->uses)
        RT_TRY(look_up(table->uses->user, &stored));
    return QCC_OK;
}

static qcc_status run(pass_context *pc)
{
    ir_values tables = pass_first_operands(pc, &ir_op_index_select);
    ir_table candidates = list_candidates(pc);
    for (int i = 0; i < tables.count; i++) {
        ir_arena *arena = ir_arena_new(pc->arena);
        if (is_looked_up(pc, tables.items[i]))
            RT_TRY(quantize_table(pc, &candidates, tables.items[i], arena));
        ir_arena_free(arena);
    }
    ir_remove_dead_nodes(pc->method->graph);
    return QCC_OK;
}

const pass pass_quantize_tables = {
    .name = "quantize-tables",
    .doc = "Stores an embedding table as int8, with a scale for each row, where the qconfig says "
           "so. A layer that is tied to the table shares its codes. This changes results.",
    .fidelity = PASS_QUANTIZES,
    .run = run,
};
