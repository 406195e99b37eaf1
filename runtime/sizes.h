/* Checked arithmetic on sizes, and the conditions that a run's sizes must meet. */
#ifndef QCC_RUNTIME_SIZES_H
#define QCC_RUNTIME_SIZES_H

#include <stdbool.h>
#include <stdint.h>

typedef enum rt_size_op {
    RT_SIZE_CONSTANT,
    RT_SIZE_SYMBOL,
    RT_SIZE_ADD,
    RT_SIZE_MUL,
    RT_SIZE_DIV, /* Rounds down. Dividing by 0 gives 0, which is right for an empty tensor. */
    RT_SIZE_MOD, /* The remainder of RT_SIZE_DIV. */
    RT_SIZE_MIN,
    RT_SIZE_MAX,
    RT_SIZE_BROADCAST, /* The second operand if the first is 1, else the first. */
} rt_size_op;

/* Applies a binary operation. Returns false on overflow. */
bool rt_size_apply(rt_size_op op, int64_t a, int64_t b, int64_t *result);

typedef enum rt_relation {
    RT_EQUAL,
    RT_AT_MOST,
    RT_AT_LEAST,
    RT_BROADCASTS_TO, /* `a` equals `b`, or is 1. */
} rt_relation;

bool rt_relation_holds(rt_relation relation, int64_t a, int64_t b);
/* Completes "a must ... b". */
const char *rt_relation_text(rt_relation relation);

#endif
