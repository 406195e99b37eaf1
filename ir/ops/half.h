#ifndef QCC_IR_OPS_HALF_H
#define QCC_IR_OPS_HALF_H

/* The `format` of a `round_to_half`. */
typedef enum ir_half_format { IR_F16, IR_BF16 } ir_half_format;

#endif
