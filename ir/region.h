/* Regions: the branches of an `if`, and the body of a `loop`.
 *
 * A region is a graph like a method's, so that passes need no more than they know of those. It is
 * *closed*: whatever it uses from outside is an operand of its owner, a *capture*, for which it has
 * a parameter.
 *
 *              operands of the owner         parameters of each region
 *     if       condition, captures           %self, captures
 *     loop     first values, captures        %self, turn, carried values, captures
 *
 * While it is built, a region is *open*: it has no captures yet, and its nodes use outer values
 * directly. Making the owner closes it. */
#ifndef QCC_IR_REGION_H
#define QCC_IR_REGION_H

#include "ir/builder.h"

/* Among a loop's parameters. */
enum { IR_TURN_PARAM = 1, IR_FIRST_CARRIED_PARAM = 2 };

/* Each starts an open region, for a node that `outer` will make. A loop's has the parameter for its
 * turn, and the caller adds one for each carried value. */
ir_builder ir_begin_branch(const ir_builder *outer);
ir_builder ir_begin_loop_body(const ir_builder *outer);
/* Frees an open region that no node will take. */
void ir_discard_region(ir_graph *region);

/* ir_build_if and ir_build_loop take over complete, open regions, and fail if a region's builder
 * has. With no `types`, an `if` has the result types of its first branch. */
ir_node *ir_build_if(ir_builder *b, ir_value *condition, const ir_builder branches[2],
                     ir_types types, ir_attrs attrs);
ir_node *ir_build_loop(ir_builder *b, ir_values first_values, const ir_builder *body,
                       ir_attrs attrs);

/* Ends a branch that cannot run: it fails with `message`, and has zeros to return for `types`, in
 * which the symbols of `binds` are 0. */
void ir_fail_branch(ir_builder *branch, const char *message, ir_types types, const ir_attr *binds);

/* To change a node's regions, open them and close them again. Closing also moves constants inside,
 * and drops the captures that are not used. */
void ir_open_regions(ir_node *n);
void ir_close_regions(ir_node *n);

/* Removes the results of an `if` that nothing uses and that give it no size, and the work that only
 * they need. */
void ir_drop_unused_results(ir_node *n);

int ir_region_count(const ir_node *n);
/* How many values a loop carries from turn to turn. They are its first operands and results. */
int ir_carried_count(const ir_node *loop);
/* The parameter for a capture or a carried value, given its index among the operands. */
ir_value *ir_param_for(const ir_graph *region, int operand);
/* The symbol that a loop binds to the number of turns that it made; or NULL. */
ir_dim ir_turns_symbol(const ir_node *loop);
/* Whether the node is the one that defines `dim`. */
bool ir_is_bound_by(const ir_node *n, ir_dim dim);

#endif
