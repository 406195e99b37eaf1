#include "codegen/formula/sums.h"

cg_sum cg_sum_new(cg_builder *b, cg_value start, bool is_long)
{
    cg_sum sum = {.span = cg_var_new(b, start)};
    if (is_long) /* Adding -0 changes nothing, not even the sign of a zero. */
        sum.earlier = cg_var_new(b, cg_splat(b, LLVMConstReal(b->f64, -0.0), cg_width(start)));
    return sum;
}

static cg_value all_spans(cg_builder *b, cg_sum sum)
{
    cg_value span = LLVMBuildFPExt(b->ir, cg_get(b, sum.span), sum.earlier.type, "");
    return LLVMBuildFAdd(b->ir, cg_get(b, sum.earlier), span, "");
}

void cg_end_span(cg_builder *b, cg_sum sum)
{
    if (!sum.earlier.type)
        return;
    cg_set(b, sum.earlier, all_spans(b, sum));
    cg_set(b, sum.span, LLVMConstNull(sum.span.type));
}

cg_value cg_sum_total(cg_builder *b, cg_sum sum)
{
    if (!sum.earlier.type)
        return cg_get(b, sum.span);
    return LLVMBuildFPTrunc(b->ir, all_spans(b, sum), sum.span.type, "");
}

cg_value cg_is_past_span(cg_builder *b, cg_value position, int64_t length)
{
    cg_value zero = LLVMConstNull(LLVMTypeOf(position));
    cg_value rest = LLVMBuildAnd(b->ir, position, cg_int(LLVMTypeOf(position), length - 1), "");
    cg_value is_border = cg_compare(b, LLVMIntEQ, rest, zero);
    return LLVMBuildAnd(b->ir, is_border, cg_compare(b, LLVMIntNE, position, zero), "");
}

bool cg_is_long_reduction(const ir_term_def *reduce, ir_dim columns)
{
    return reduce->dtype == QCC_F32 && reduce->integer == IR_SUM && columns->high > IR_ROW_SPAN;
}
