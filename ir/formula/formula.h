/* Formulas: how one element of a result is computed, as a list of scalar terms.
 *
 * An op writes its formula once. The interpreter evaluates the terms and the code generator turns
 * them into vector instructions, so only the primitives below exist twice. Each float term rounds
 * once, to nearest even, and integer terms wrap. */
#ifndef QCC_IR_FORMULA_FORMULA_H
#define QCC_IR_FORMULA_FORMULA_H

#include "ir/op.h"
#include "runtime/sums.h"

typedef enum ir_primitive {
    IR_NUMBER,     /* `real` or `integer`. */
    IR_SIZE,       /* The value of `dim`. */
    IR_COORDINATE, /* The element's position along axis `integer`. */
    IR_ELEMENT,    /* The element of `tensor` that broadcasts to this position. */
    IR_LOAD,       /* The element of `tensor` at the coordinates `in`. */
    IR_CHECK,      /* in[1]; but if in[0] is false the run fails. See ir_check. */
    IR_REDUCE,     /* in[0] over the last axis, by the ir_reduction `integer`. */

    IR_ADD,
    IR_SUB,
    IR_MUL,
    IR_DIV, /* Integers round toward zero, and the divisor must not be 0. */
    IR_REM, /* Has the sign of the dividend, as in C. */
    IR_MIN, /* a < b ? a : b, so b if either is NaN. */
    IR_MAX, /* a > b ? a : b, so b if either is NaN. */
    IR_NEG,

    IR_FMA, /* For floats. */
    IR_ABS,
    IR_SQRT,
    IR_FLOOR,
    IR_CEIL,
    IR_ROUND, /* Ties go to even. */

    IR_AND, /* For integers and bool. */
    IR_OR,
    IR_XOR,
    IR_SHIFT_LEFT,  /* By less than the width. */
    IR_SHIFT_RIGHT, /* Keeps the sign of a signed type. */

    IR_EQUAL, /* Comparisons give bool, and false for NaN. */
    IR_LESS,
    IR_LESS_EQUAL,
    IR_SELECT, /* in[0] ? in[1] : in[2]. */

    IR_CONVERT,      /* A float becomes an integer by truncation and saturation; NaN gives 0. */
    IR_ROUND_TO_I32, /* From a float that is known to be in range; ties go to even. */
    IR_NARROW,       /* An IR_CONVERT between integers, of a value that is known to be in range. */
    IR_BITCAST,      /* Between f32 and i32, or f64 and i64. */
} ir_primitive;

typedef enum ir_reduction { IR_SUM, IR_PRODUCT, IR_MINIMUM, IR_MAXIMUM } ir_reduction;

/* A reduction gathers element i into partial result i % IR_LANES, in order, and then combines the
 * upper half of those with the lower until one is left. So it does not depend on the vector width.
 * Each partial result of an f32 sum has spans, as in runtime/sums.h.
 * A minimum or maximum is NaN if any element is, and takes -0 to be below +0, so any order gives
 * it. */
enum { IR_LANES = 16, IR_ROW_SPAN = IR_LANES * RT_SPAN };

typedef struct ir_term_def {
    ir_primitive primitive;
    qcc_dtype dtype;
    int count;
    ir_term in[QCC_MAX_RANK]; /* Earlier terms. */
    double real;
    int64_t integer;
    ir_dim dim;
    const ir_value *tensor;
    const ir_node *node; /* To blame for a failed check. */
    const char *message;
} ir_term_def;

/* An ir_term is an index into `terms`. Equal terms are made once. */
struct ir_formula {
    ir_context *ctx;
    ir_arena *arena;
    IR_LIST(ir_term_def) terms;
    ir_table known;
};

ir_formula ir_formula_new(ir_context *ctx, ir_arena *arena);
/* The term for result `y` of a node that has a formula. `term_of` gives its operands' terms. */
ir_term ir_apply_formula(ir_formula *f, const ir_value *y,
                         ir_term (*term_of)(void *data, const ir_value *arg), void *data);

qcc_dtype ir_term_dtype(const ir_formula *f, ir_term x);

ir_term ir_real(ir_formula *f, qcc_dtype dtype, double value);
ir_term ir_integer(ir_formula *f, qcc_dtype dtype, int64_t value);
/* A number of the same type as `like`. */
ir_term ir_number(ir_formula *f, ir_term like, double value);
/* The value that a reduction starts from. */
ir_term ir_identity(ir_formula *f, ir_reduction reduction, qcc_dtype dtype);

/* Sizes and coordinates are i64, as ir_load needs. */
ir_term ir_size(ir_formula *f, ir_dim dim);
ir_term ir_coordinate(ir_formula *f, const ir_value *y, int axis);
ir_term ir_element(ir_formula *f, const ir_value *tensor);
/* The coordinates must be in range even where an IR_SELECT discards the element. */
ir_term ir_load(ir_formula *f, const ir_value *tensor, const ir_term *coordinates);

/* `value`, once `ok` is known to hold. Otherwise the run fails, blaming the node of `y`. If `value`
 * is an integer, it and `bound` replace up to two "{}" in `message`, which must be a literal. */
ir_term ir_check(ir_formula *f, const ir_value *y, ir_term ok, ir_term value, ir_term bound,
                 const char *message);
/* An index in [-size, size) as a coordinate; any other fails the run. */
ir_term ir_checked_index(ir_formula *f, const ir_value *y, ir_term index, ir_dim size);
ir_term ir_reduce(ir_formula *f, ir_reduction reduction, ir_term x);

/* The operands of arithmetic must have one type. */
ir_term ir_unary(ir_formula *f, ir_primitive primitive, ir_term x);
ir_term ir_binary(ir_formula *f, ir_primitive primitive, ir_term a, ir_term b);
/* With a number as the second operand. */
ir_term ir_with(ir_formula *f, ir_primitive primitive, ir_term a, double b);
ir_term ir_fma(ir_formula *f, ir_term a, ir_term b, ir_term c);
ir_term ir_select(ir_formula *f, ir_term condition, ir_term a, ir_term b);
ir_term ir_convert(ir_formula *f, ir_term x, qcc_dtype dtype);
/* From i32 to i8 or u8, for a value that is known to be in range. */
ir_term ir_narrow_code(ir_formula *f, ir_term x, qcc_dtype dtype);
/* What an IR_BITCAST gives for this type. */
qcc_dtype ir_twin_dtype(qcc_dtype dtype);
ir_term ir_bitcast(ir_formula *f, ir_term x);
ir_term ir_not(ir_formula *f, ir_term x);
ir_term ir_is_nan(ir_formula *f, ir_term x);
/* Keeps NaN. */
ir_term ir_clamp(ir_formula *f, ir_term x, double low, double high);
/* By Horner's rule with fma; the highest power's coefficient comes first. */
ir_term ir_polynomial(ir_formula *f, ir_term x, const double *coefficients, int count);

#endif
