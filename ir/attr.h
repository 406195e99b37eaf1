/* The compile-time arguments of a node. */
#ifndef QCC_IR_ATTR_H
#define QCC_IR_ATTR_H

#include "ir/type.h"

typedef enum ir_attr_kind {
    IR_ATTR_BOOL,   /* keepdim = true; in `integer` */
    IR_ATTR_INT,    /* axis = -1; in `integer` */
    IR_ATTR_CHOICE, /* kind = sum; in `integer`, an index into `choices` */
    IR_ATTR_DTYPE,  /* dtype = u8; in `integer` */
    IR_ATTR_FLOAT,  /* eps = 1e-05; in `real` */
    IR_ATTR_INTS,   /* axes = [0, 2]; in `ints` */
    IR_ATTR_DIM,    /* size = length - 1; the one item of `dims` */
    IR_ATTR_DIMS,   /* shape = [batch, 4]; in `dims` */
    IR_ATTR_MEMBER, /* @weight, written after the first operand; in `text` */
    IR_ATTR_TEXT,   /* op = "Swish"; in `text` */
    IR_ATTR_FLOATS, /* scales = [1.0, 2.0]; in `reals` */
    IR_ATTR_RECORD, /* attributes = {alpha = 1.5}; in `fields`: numbers, lists and text */
} ir_attr_kind;

/* In an op's record this declares an attribute and gives its default. */
typedef struct ir_attr {
    const char *name;
    ir_attr_kind kind;
    bool required;
    const char *const *choices; /* Ends with NULL. */

    int64_t integer;
    float real;
    const char *text;
    int count;
    const int64_t *ints;
    const ir_dim *dims;
    const float *reals;
    const struct ir_attr *fields;
} ir_attr;

typedef struct ir_attrs {
    int count;
    const ir_attr *items;
} ir_attrs;

/* For the builder, which takes each kind from the op's record. IR_INT serves all that lie in
 * `integer`: IR_ATTRS(IR_INT("dtype", QCC_U8), IR_INTS("axes", 2, axes)). */
#define IR_ATTRS(...) \
    ((ir_attrs){RT_COUNT(((const ir_attr[]){__VA_ARGS__})), (const ir_attr[]){__VA_ARGS__}})
#define IR_NO_ATTRS ((ir_attrs){0})
#define IR_INT(key, value) {key, .integer = (value)}
#define IR_FLOAT(key, value) {key, .real = (value)}
#define IR_INTS(key, length, values) {key, .count = (length), .ints = (values)}
#define IR_DIM(key, value)                        \
    {                                             \
        key, .count = 1, .dims = (const ir_dim[]) \
        {                                         \
            value                                 \
        }                                         \
    }
#define IR_DIMS(key, length, values) {key, .count = (length), .dims = (values)}
#define IR_MEMBER(value) {"member", .text = (value)}

/* `declared`, with a copy of the value in `given`. */
ir_attr ir_attr_assign(ir_arena *arena, const ir_attr *declared, const ir_attr *given);
bool ir_attr_equal(const ir_attr *a, const ir_attr *b);
void ir_put_attr_value(ir_text *text, const ir_attr *attr);

#endif
