/* A *cut* selects some rows of a tensor, such as the first token of each sample. For most ops, a
 * cut of the result is the same op on cuts of the operands, to the bit. This file knows which ops
 * those are, and which cuts they need. */
#ifndef QCC_PASSES_SKIP_CUT_H
#define QCC_PASSES_SKIP_CUT_H

#include "ir/builder.h"

/* `size` of `whole` positions: consecutive from `start` on, or else as `indices` lists them. */
typedef struct pass_window {
    ir_dim whole, start, size;
    ir_value *indices;
} pass_window;

/* Where a window lies in a tensor. A reshape may have merged it with other axes, so its axis is
 * seen as [outer, whole, inner]. In [batch * heads, ...], a window of samples has inner = heads. */
typedef struct pass_part {
    const pass_window *window;
    int axis;
    ir_dim axis_size, inner; /* A tensor with another size on that axis is broadcast first. */
} pass_part;

enum { PASS_MOST_PARTS = 4 };

/* A cut's parts are in order, outermost first. A cut with none is the whole tensor. */
typedef struct pass_cut {
    int count;
    pass_part parts[PASS_MOST_PARTS];
} pass_cut;

/* Adds a window that spans a whole axis, on which the cut has no part yet. There must be room. */
void pass_cut_axis(ir_context *ctx, pass_cut *cut, int axis, const pass_window *window);
/* The first part with that window, or on that axis; else NULL. */
const pass_part *pass_part_of(const pass_cut *cut, const pass_window *window);
const pass_part *pass_part_on(const pass_cut *cut, int axis);
bool pass_same_cut(const pass_cut *a, const pass_cut *b);
/* Whether `x` needs no broadcasting before the cut. */
bool pass_cut_fits(const pass_cut *cut, const ir_value *x);

/* Whether a cut of the node's one result follows from cuts of its operands, with no check lost. */
bool pass_can_cut(const ir_node *n, const pass_cut *cut);
/* The cut of an operand of a node that pass_can_cut accepts; for an `index_select`, the cut of its
 * indices. */
pass_cut pass_operand_cut(const ir_node *n, const pass_cut *cut, int index);
/* Builds a node that pass_can_cut accepts on its cut operands. */
ir_value *pass_build_cut(ir_builder *b, const ir_node *n, const pass_cut *cut, ir_values args);

/* The shape [before, whole, after] in which the part's window is a whole axis. */
ir_shape pass_shape_around(ir_context *ctx, const ir_shape *shape, const pass_part *part);
/* Takes a cut from a tensor that has been computed whole. */
ir_value *pass_apply_cut(ir_builder *b, ir_value *x, const pass_cut *cut);

/* The window of its first operand's "axis" that a `narrow` reads, or a lookup with constant
 * indices. Those indices are valid within the window too. False for any other node. */
bool pass_window_read_by(const ir_node *n, pass_window *window);

#endif
