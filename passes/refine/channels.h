/* Which channels of a graph can be scaled, and which must be scaled together.
 *
 * A positive factor passes through a `relu`, a pool or a `cat`, and through an `add` if both sides
 * have it. So channels fall into classes. Where a layer makes or reads a class, its weights bring
 * the factor in or take it out again. Any other op needs a `mul` beside it, a *crossing*, which
 * joins that op's kernel. */
#ifndef QCC_PASSES_REFINE_CHANNELS_H
#define QCC_PASSES_REFINE_CHANNELS_H

#include "passes/refine/refine.h"

typedef struct pass_class {
    struct pass_class *parent; /* NULL in the member that stands for its class. */
    bool fixed;
    /* For the user of the classes. */
    double gain, cost, room;
} pass_class;

/* Where a factor enters, just after `value` is made; or leaves, before operand `operand` of `user`.
 */
typedef struct pass_crossing {
    ir_value *value;
    ir_node *user; /* NULL where it enters. */
    int operand;
} pass_crossing;

typedef struct pass_channels {
    const pass_context *pc;
    pass_class **of_value; /* By id: one for each index along axis 1; or NULL. */
    int value_count;
    IR_LIST(pass_crossing) crossings;
} pass_channels;

pass_channels pass_find_channels(const pass_context *pc);
/* The number of channels of `x`; 0 for a value that has no classes. */
int64_t pass_channel_count(const pass_channels *c, const ir_value *x);
pass_class *pass_class_of(const pass_channels *c, const ir_value *x, int64_t channel);
/* Reads a node as a layer that can scale its input and its result. */
bool pass_read_scaler(const pass_context *pc, ir_node *n, pass_weighted *out);

#endif
