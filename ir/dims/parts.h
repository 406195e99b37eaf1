/* What the files that implement ir/dims/dim.h share. */
#ifndef QCC_IR_DIMS_PARTS_H
#define QCC_IR_DIMS_PARTS_H

#include "ir/dims/dim.h"

/* The one dimension that stands for everything too large; it absorbs any operation. */
ir_dim ir_dim_overflow(void);
/* The expression just as it is given. */
ir_dim ir_dim_intern(ir_context *ctx, rt_size_op op, ir_dim a, ir_dim b);
/* Like strcmp. It goes by structure, not by age, so that every context spells a dimension alike. */
int ir_dim_order(ir_dim a, ir_dim b);

/* `a * b + c`. */
ir_dim ir_dim_multiply_add(ir_context *ctx, ir_dim a, ir_dim b, ir_dim c);
/* For RT_SIZE_DIV and RT_SIZE_MOD. */
ir_dim ir_dim_divide(ir_context *ctx, rt_size_op op, ir_dim a, ir_dim b);
/* For RT_SIZE_MIN and RT_SIZE_MAX. */
ir_dim ir_dim_extreme(ir_context *ctx, rt_size_op op, ir_dim a, ir_dim b);
ir_dim ir_dim_broadcast(ir_context *ctx, ir_dim a, ir_dim b);

#endif
