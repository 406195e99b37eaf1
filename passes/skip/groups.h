/* A loop over the samples of a batch, in groups of about the same length. */
#ifndef QCC_PASSES_SKIP_GROUPS_H
#define QCC_PASSES_SKIP_GROUPS_H

#include "passes/skip/cut.h"

typedef struct pass_group_loop {
    ir_builder *outer, body;
    const pass_window *samples;
    IR_LIST(ir_value *) first, next; /* The carried values. */
    ir_arena *arena;
} pass_group_loop;

/* Starts the loop, given i64 `lengths`, one for each sample. In each turn, `samples` then holds a
 * group's samples, and `tokens` the tokens of the group's longest sample. */
pass_group_loop pass_begin_groups(ir_builder *outer, ir_arena *arena, ir_value *lengths,
                                  pass_window *samples, pass_window *tokens);
/* Has the loop gather `rows`, whose first axis is the turn's samples, into a tensor of `shape`. */
void pass_gather_group(pass_group_loop *loop, ir_value *rows, ir_shape shape);
/* Makes the loop, and gives the tensors that pass_gather_group asked for, in order. */
ir_values pass_end_groups(pass_group_loop *loop);

#endif
