#include "codegen/cuda/primitives.h"

#include "codegen/cuda/integers.h"
#include "codegen/cuda/ptx.h"

#include <math.h>

static cg_value call(cg_builder *b, const char *name, const cg_value *x, int count)
{
    return cg_intrinsic(b, name, CG_TYPES(LLVMTypeOf(x[0])), x, count);
}

static cg_value is_at_least(cg_builder *b, cg_value x, cg_value y)
{
    return LLVMBuildFCmp(b->ir, LLVMRealOGE, x, y, "");
}

/* The greatest `divisor` * 2^n that is at most `rest`; both are positive and normal f64. */
static cg_value align_below(cg_builder *b, cg_value divisor, cg_value rest)
{
    const int64_t fraction = ((int64_t)1 << 52) - 1;
    cg_value exponent = LLVMBuildAnd(b->ir, cg_bitcast(b, rest, b->i64), cg_i64(b, ~fraction), "");
    cg_value digits = LLVMBuildAnd(b->ir, cg_bitcast(b, divisor, b->i64), cg_i64(b, fraction), "");
    cg_value aligned = cg_bitcast(b, LLVMBuildOr(b->ir, exponent, digits, ""), b->f64);
    cg_value half = LLVMBuildFMul(b->ir, aligned, LLVMConstReal(b->f64, 0.5), "");
    return cg_select(b, is_at_least(b, rest, aligned), aligned, half);
}

static cg_value times(cg_builder *b, cg_value x, double factor)
{
    return LLVMBuildFMul(b->ir, x, LLVMConstReal(b->f64, factor), "");
}

/* align_below for any positive f64: a number that may be subnormal is scaled up first. */
static cg_value align_any_below(cg_builder *b, cg_value divisor, cg_value rest)
{
    cg_value one = LLVMConstReal(b->f64, 1), is_large = is_at_least(b, rest, one);
    divisor = cg_select(b, is_at_least(b, divisor, one), divisor, times(b, divisor, 0x1p64));
    cg_value aligned =
        align_below(b, divisor, cg_select(b, is_large, rest, times(b, rest, 0x1p64)));
    return cg_select(b, is_large, aligned, times(b, aligned, 0x1p-64));
}

/* C's fmod, by long division, each of whose subtractions is exact. LLVM would round a quotient. */
static cg_value exact_remainder(cg_builder *b, const cg_value *x)
{
    enum { MOST_DIGITS = 2100 }; /* The binary digits from the least f64 to the greatest. */
    cg_value dividend = LLVMBuildFPCast(b->ir, call(b, "llvm.fabs", x, 1), b->f64, "");
    cg_value divisor = LLVMBuildFPCast(b->ir, call(b, "llvm.fabs", x + 1, 1), b->f64, "");
    cg_value finite =
        LLVMBuildFCmp(b->ir, LLVMRealOLT, dividend, LLVMConstReal(b->f64, INFINITY), "");
    cg_value defined = gpu_both(
        b, finite, LLVMBuildFCmp(b->ir, LLVMRealOGT, divisor, LLVMConstReal(b->f64, 0), ""));
    cg_value start = cg_select(b, defined, dividend, LLVMConstReal(b->f64, NAN));
    cg_var rest = cg_var_new(b, start);
    cg_value none = gpu_int(b, 0), all = gpu_int(b, MOST_DIGITS);
    CG_FOR (b, digit, none, cg_select(b, is_at_least(b, start, divisor), all, none), 1) {
        cg_value old = cg_get(b, rest);
        cg_value less = LLVMBuildFSub(b->ir, old, align_any_below(b, divisor, old), "");
        cg_set(b, rest, less);
        digit.end = cg_select(b, is_at_least(b, less, divisor), all, none);
    }
    cg_value magnitude = LLVMBuildFPCast(b->ir, cg_get(b, rest), LLVMTypeOf(x[0]), "");
    return call(b, "llvm.copysign", CG_ARGS(magnitude, x[0]));
}

static bool is_nonzero_constant(cg_value x)
{
    LLVMBool lossy;
    return LLVMIsAConstantFP(x) && fabs(LLVMConstRealGetDouble(x, &lossy)) > 0;
}

/* IR_MIN or IR_MAX in one instruction, where no tie between -0 and +0 can arise; or NULL. A NaN
 * gives the second operand, so the instruction keeps NaN only if the first is the constant. */
static cg_value bound(cg_builder *b, ir_primitive primitive, const cg_value *x)
{
    if (is_nonzero_constant(x[1]))
        return call(b, primitive == IR_MIN ? "llvm.minnum" : "llvm.maxnum", x, 2);
    if (is_nonzero_constant(x[0]))
        return call(b, primitive == IR_MIN ? "llvm.minimum" : "llvm.maximum", x, 2);
    return NULL;
}

cg_value gpu_primitive(cg_builder *b, ir_primitive primitive, qcc_dtype dtype, qcc_dtype from,
                       const cg_value *x)
{
    cg_value value = NULL;
    if (primitive == IR_ROUND_TO_I32 && from == QCC_F32)
        value = ptx_round(b, x[0]);
    else if (primitive == IR_NARROW)
        value = LLVMBuildTrunc(b->ir, x[0], cg_scalar_type(b, dtype), "");
    else if (primitive == IR_REM && rt_dtype_is_float(dtype))
        value = exact_remainder(b, x);
    else if ((primitive == IR_MIN || primitive == IR_MAX) && dtype == QCC_F32)
        value = bound(b, primitive, x);
    return value ? value : cg_primitive(b, primitive, dtype, from, x);
}

/* The minimum or maximum of two f64, put together from parts, since the GPU's own instructions drop
 * NaN. */
static cg_value wide_extreme(cg_builder *b, bool is_minimum, cg_value x, cg_value y)
{
    cg_value bits = cg_bitcast(b, x, b->i64);
    bits = LLVMBuildBinOp(b->ir, is_minimum ? LLVMOr : LLVMAnd, bits, cg_bitcast(b, y, b->i64), "");
    cg_value chosen =
        cg_primitive(b, is_minimum ? IR_MIN : IR_MAX, QCC_F64, QCC_F64, (cg_value[]){x, y});
    cg_value is_tie = LLVMBuildFCmp(b->ir, LLVMRealOEQ, x, y, "");
    chosen = cg_select(b, is_tie, cg_bitcast(b, bits, b->f64), chosen);
    return cg_select(b, LLVMBuildFCmp(b->ir, LLVMRealUNO, x, x, ""), x, chosen);
}

cg_value gpu_combine(cg_builder *b, const ir_term_def *reduce, cg_value total, cg_value x)
{
    if (cg_is_float_extreme(reduce) && reduce->dtype == QCC_F64)
        return wide_extreme(b, reduce->integer == IR_MINIMUM, total, x);
    if (cg_is_float_extreme(reduce))
        return call(b, reduce->integer == IR_MINIMUM ? "llvm.minimum" : "llvm.maximum",
                    CG_ARGS(total, x));
    return cg_combine(b, reduce, total, x);
}
