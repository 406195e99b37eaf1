#include "runtime/sizes.h"

#include "runtime/memory.h"

static bool divide(rt_size_op op, int64_t a, int64_t b, int64_t *result)
{
    if (a == INT64_MIN && b == -1)
        return false;
    int64_t quotient = b ? a / b : 0, remainder = b ? a % b : a;
    if (b && remainder && (remainder < 0) != (b < 0)) {
        quotient--;
        remainder += b;
    }
    *result = op == RT_SIZE_DIV ? quotient : remainder;
    return true;
}

bool rt_size_apply(rt_size_op op, int64_t a, int64_t b, int64_t *result)
{
    switch (op) {
    case RT_SIZE_ADD: return !__builtin_add_overflow(a, b, result);
    case RT_SIZE_MUL: return !__builtin_mul_overflow(a, b, result);
    case RT_SIZE_DIV:
    case RT_SIZE_MOD: return divide(op, a, b, result);
    case RT_SIZE_MIN: *result = rt_min(a, b); return true;
    case RT_SIZE_MAX: *result = rt_max(a, b); return true;
    case RT_SIZE_BROADCAST: *result = a == 1 ? b : a; return true;
    default: return false;
    }
}

bool rt_relation_holds(rt_relation relation, int64_t a, int64_t b)
{
    if (relation == RT_AT_MOST || relation == RT_AT_LEAST)
        return relation == RT_AT_MOST ? a <= b : a >= b;
    return a == b || (relation == RT_BROADCASTS_TO && a == 1);
}

const char *rt_relation_text(rt_relation relation)
{
    static const char *const texts[] = {[RT_EQUAL] = "equal",
                                        [RT_AT_MOST] = "be at most",
                                        [RT_AT_LEAST] = "be at least",
                                        [RT_BROADCASTS_TO] = "be 1 or equal"};
    return texts[relation];
}
