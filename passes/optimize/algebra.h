/* Reading f32 arithmetic as algebra, so that a pattern is found however it is ordered and grouped.
 * Each function looks at a bounded number of nodes. */
#ifndef QCC_PASSES_OPTIMIZE_ALGEBRA_H
#define QCC_PASSES_OPTIMIZE_ALGEBRA_H

#include "ir/op.h"

/* Whether `value`, which may be NULL, is an f32 constant with one element. */
bool pass_read_number(const ir_value *value, double *out);

enum { PASS_MOST_FACTORS = 3, PASS_MOST_TERMS = 4 };

typedef struct pass_factor {
    ir_value *value;
    bool divides;
} pass_factor;

typedef struct pass_product {
    double coefficient;
    int count;
    pass_factor factors[PASS_MOST_FACTORS];
} pass_product;

/* Splits `value` through mul, div, reciprocal and neg. A part that is also used elsewhere stays
 * whole. With too many factors, the product has none. */
pass_product pass_read_product(ir_value *value);

typedef struct pass_polynomial {
    double terms[PASS_MOST_TERMS]; /* By power. */
} pass_polynomial;

/* Whether `value` is a polynomial in `*variable`. If that is NULL, it becomes the first value that
 * is not made by add, sub, mul, div or neg. */
bool pass_read_polynomial(ir_value *value, ir_value **variable, pass_polynomial *out);

#endif
