/* Types. They are interned, so equal types are the same pointer. */
#ifndef QCC_IR_TYPE_H
#define QCC_IR_TYPE_H

#include "ir/dims/dim.h"

typedef struct ir_module ir_module;

typedef enum ir_type_kind {
    IR_TENSOR, /* f32[batch, 64] */
    IR_PACKED, /* packed[128, 64]: i8 codes with a scale, zero point and bias for each row. */
    IR_MODULE, /* Each module has a type of its own, so members are resolved statically. */
} ir_type_kind;

/* Which codes share a scale. The scales themselves are values, and no part of the type. */
typedef enum ir_granularity {
    IR_PLAIN,      /* u8[4, 8]: not known to be quantized. */
    IR_PER_TENSOR, /* qu8[4, 8] */
    IR_PER_ROW,    /* qu8<per_row>[4, 8]: all that differ in the last index alone. */
    IR_PER_AXIS,   /* qi8<axis = 0>[4, 8] */
} ir_granularity;

typedef struct ir_shape {
    int rank;
    ir_dim dims[QCC_MAX_RANK];
} ir_shape;

typedef struct ir_type {
    ir_type_kind kind;
    qcc_dtype dtype;
    ir_shape shape;
    ir_granularity granularity;
    int axis; /* For IR_PER_AXIS. */
    ir_module *module;
} ir_type;

typedef IR_LIST(const ir_type *) ir_types;

const ir_type *ir_tensor_type(ir_context *ctx, qcc_dtype dtype, ir_shape shape);
const ir_type *ir_quantized_type(ir_context *ctx, qcc_dtype dtype, ir_shape shape,
                                 ir_granularity granularity, int axis);
const ir_type *ir_packed_type(ir_context *ctx, ir_shape shape);
const ir_type *ir_module_type(ir_context *ctx, ir_module *module);
const ir_type *ir_type_of_tensor(ir_context *ctx, const rt_tensor *tensor);
/* The type of one part of a packed type. */
const ir_type *ir_part_type(ir_context *ctx, const ir_type *packed, rt_part part);
const ir_type *ir_type_substitute(ir_context *ctx, const ir_type *type, const ir_table *bindings);

/* Whether they differ at most in granularity, which does not affect what a value holds. */
bool ir_same_storage(const ir_type *a, const ir_type *b);

ir_shape ir_static_shape(ir_context *ctx, int rank, const int64_t *dims);
bool ir_same_shape(const ir_shape *a, const ir_shape *b);
bool ir_shape_is_static(const ir_shape *shape);
ir_dim ir_shape_count(ir_context *ctx, const ir_shape *shape);
ir_dim ir_type_bytes(ir_context *ctx, const ir_type *tensor);
/* The last dimension; 1 for a scalar. */
ir_dim ir_last_dim(ir_context *ctx, const ir_shape *shape);

void ir_put_type(ir_text *text, const ir_type *type);
const char *ir_type_text(ir_context *ctx, const ir_type *type);

#endif
