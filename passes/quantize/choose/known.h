/* Values that are known before any run: constants, attributes that no method writes, and what is
 * computed from those alone. The quantizing passes take such values for weights, so that each works
 * whether or not the others, or constant folding, ran before it. */
#ifndef QCC_PASSES_QUANTIZE_CHOOSE_KNOWN_H
#define QCC_PASSES_QUANTIZE_CHOOSE_KNOWN_H

#include "passes/pass.h"

typedef struct pass_known {
    ir_table written;  /* Attributes. */
    ir_table verdicts; /* By node. */
} pass_known;

pass_known pass_known_new(const pass_context *pc);
bool pass_is_known(pass_known *known, const ir_value *value);
/* Evaluates a known value. The tensor lives at least as long as `arena`. */
qcc_status pass_known_value(const ir_value *value, ir_arena *arena, rt_tensor **out);

#endif
