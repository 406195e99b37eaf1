/* Running totals in generated code, with the spans of runtime/sums.h where a sum may be long. */
#ifndef QCC_CODEGEN_FORMULA_SUMS_H
#define QCC_CODEGEN_FORMULA_SUMS_H

#include "codegen/emit.h"
#include "ir/formula/formula.h"

/* A running sum, of scalars or vectors. New terms are added to `span`. */
typedef struct cg_sum {
    cg_var span;
    /* The total of the earlier spans, in f64. It has no type if the sum cannot be long. */
    cg_var earlier;
} cg_sum;

cg_sum cg_sum_new(cg_builder *b, cg_value start, bool is_long);
/* Moves on to the next span. It does nothing to a sum that is not long. */
void cg_end_span(cg_builder *b, cg_sum sum);
cg_value cg_sum_total(cg_builder *b, cg_sum sum);

/* Whether a span of `length`, a power of two, ends just before `position`. */
cg_value cg_is_past_span(cg_builder *b, cg_value position, int64_t length);
/* Whether a reduction over rows of this length may have several spans. */
bool cg_is_long_reduction(const ir_term_def *reduce, ir_dim columns);

#endif
