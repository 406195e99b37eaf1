/* How large a model may be; see docs/limits.md. The limits of one tensor are in runtime/array.h.
 */
#ifndef QCC_IR_LIMITS_H
#define QCC_IR_LIMITS_H

enum {
    IR_MAX_NESTING = 128,     /* Of modules, and of calls. */
    IR_MAX_REGION_DEPTH = 32, /* Of branches and loops in one another, with calls inlined. */
    IR_MAX_NODES = 1 << 20,   /* In a method, with its calls inlined. */
    IR_MAX_BULK = 256 << 20,  /* The bytes of a method's operands, results, attributes and names. */
    IR_MAX_GROWTH = 64,  /* The nodes that a pass may make of each, beyond IR_MAX_NODES in all. */
    IR_MAX_SIZES = 1024, /* The values of a `sizes`, which all enter one kernel. */

    /* Folding may add this much to the constants, and so many times their size, and then stops. */
    IR_SPARE_FOLDED_BYTES = 32 << 20,
    IR_MAX_FOLDED_COPIES = 8,

    /* A dimension that is multiplied out is a sum of terms, and each is a product of factors. */
    IR_MAX_TERMS = 128,
    IR_MAX_FACTORS = 12,
    IR_MAX_LEAVES = 1024, /* The numbers and symbols in all of it. */
};

/* For a message about a dimension that `overflows`. */
#define IR_DIM_LIMITS                                                                             \
    "it overflows 64 bits, or is too long a formula: a sum of over 128 terms, a product of over " \
    "12 factors, or over 1024 numbers and symbols"

#endif
