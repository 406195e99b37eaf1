/* The samples are sorted by length, longest first. A turn takes the longest that is left, and as
 * many more as it can before their padding costs more than another turn would. */
#include "passes/skip/groups.h"

#include "ir/formula/formula.h"
#include "ir/ops/reduce.h"
#include "ir/region.h"

/* What a turn costs, in tokens. Most of that is reading every weight once more. */
enum { TOKENS_PER_TURN = 16 };
/* A group with this many tokens takes no more samples, so that what its layers pass on stays in the
 * cache. */
enum { FULL_GROUP = 512 };
/* Two values are carried ahead of the gathered ones: whether samples are left, and how many are
 * done. */
enum { FIRST_GATHERED = 2 };

static ir_value *positions(ir_builder *b, ir_dim size)
{
    return ir_build(b, &ir_op_arange, IR_NO_ARGS, IR_ATTRS(IR_DIM("size", size)));
}

static ir_value *carry(pass_group_loop *loop, ir_value *first)
{
    IR_PUSH(loop->arena, loop->first, first);
    return first ? ir_add_param(loop->body.graph, first->type, NULL) : NULL;
}

/* Where the group that starts at `done`, with that length, ends among the sorted samples. */
static ir_value *end_of_group(ir_builder *b, ir_value *sorted, ir_value *done, ir_value *length,
                              ir_dim batch)
{
    ir_value *zero = ir_scalar(b, QCC_I64, 0), *ahead = IR_BUILD(b, sub, positions(b, batch), done);
    ir_value *is_done = IR_BUILD(b, lt, ahead, zero), *padding = IR_BUILD(b, sub, length, sorted);
    padding = IR_BUILD(b, where, is_done, zero, padding);
    padding = ir_build(b, &ir_op_cumsum, IR_ARGS(padding), IR_ATTRS(IR_INT("axis", 0)));
    ir_value *pays = IR_BUILD(b, le, padding, ir_scalar(b, QCC_I64, TOKENS_PER_TURN));
    ir_value *tokens_ahead = IR_BUILD(b, mul, ahead, length);
    ir_value *has_room = IR_BUILD(b, lt, tokens_ahead, ir_scalar(b, QCC_I64, FULL_GROUP));
    ir_value *joins = IR_BUILD(b, logical_and, pays, has_room);
    return ir_reduce_rows(b, IR_SUM, ir_cast(b, joins, QCC_I64));
}

/* The sizes are clamped, so that every pass can see that the windows are in range. */
static void bind_windows(ir_builder *b, ir_value *count, ir_value *length, pass_window *samples,
                         pass_window *tokens)
{
    ir_context *ctx = b->graph->ctx;
    const ir_dim names[] = {ir_dim_fresh(ctx, "samples"), ir_dim_fresh(ctx, "tokens")};
    ir_value *sizes = ir_build(b, &ir_op_cat, IR_ARGS(count, length), IR_ATTRS(IR_INT("axis", 0)));
    ir_bind_sizes(b, sizes, names, RT_COUNT(names));
    bool is_single = ir_dim_is(samples->whole, 1);
    samples->size = is_single ? samples->whole : ir_dim_min(ctx, names[0], samples->whole);
    tokens->start = ir_dim_const(ctx, 0);
    tokens->size = ir_dim_min(ctx, names[1], tokens->whole);
}

pass_group_loop pass_begin_groups(ir_builder *outer, ir_arena *arena, ir_value *lengths,
                                  pass_window *samples, pass_window *tokens)
{
    ir_dim batch = samples->whole;
    const ir_node *sort =
        ir_build_node(outer, &ir_op_topk, IR_ARGS(lengths), IR_ATTRS(IR_DIM("k", batch)));
    ir_shape one = {1, {ir_dim_const(outer->graph->ctx, 1)}};
    ir_value *none = ir_reshape(outer, ir_scalar(outer, QCC_I64, 0), one);

    pass_group_loop loop = {outer, ir_begin_loop_body(outer), .samples = samples, .arena = arena};
    ir_builder *b = &loop.body;
    carry(&loop, ir_scalar(outer, QCC_BOOL, true));
    ir_value *done = carry(&loop, none);
    ir_value *length = IR_BUILD(b, index_select, ir_result(sort, 0), done);
    ir_value *end = end_of_group(b, ir_result(sort, 0), done, length, batch);
    ir_value *has_more = IR_BUILD(b, lt, end, ir_dim_value(b, QCC_I64, batch));
    IR_PUSH(arena, loop.next, ir_reshape(b, has_more, (ir_shape){0}));
    IR_PUSH(arena, loop.next, end);
    bind_windows(b, IR_BUILD(b, sub, end, done), length, samples, tokens);
    ir_value *places = IR_BUILD(b, add, positions(b, samples->size), done);
    samples->indices = IR_BUILD(b, index_select, ir_result(sort, 1), places);
    return loop;
}

void pass_gather_group(pass_group_loop *loop, ir_value *rows, ir_shape shape)
{
    ir_builder *b = &loop->body;
    ir_value *all =
        carry(loop, ir_expand(loop->outer, ir_scalar_like(loop->outer, rows, 0), shape));
    if (!all && b->status == QCC_OK)
        b->status = loop->outer->status;
    all = IR_BUILD(b, scatter_nd, all, ir_unsqueeze(b, loop->samples->indices, -1), rows);
    IR_PUSH(loop->arena, loop->next, all);
}

ir_values pass_end_groups(pass_group_loop *loop)
{
    ir_return(&loop->body, IR_VALUES(loop->next));
    const ir_node *n =
        ir_build_loop(loop->outer, IR_VALUES(loop->first), &loop->body,
                      IR_ATTRS(IR_DIM("turns", loop->samples->whole), IR_INT("while", true)));
    if (!n)
        return IR_NO_ARGS;
    return (ir_values){n->results.count - FIRST_GATHERED, n->results.items + FIRST_GATHERED};
}
