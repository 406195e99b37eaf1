#include "codegen/formula/primitives.h"

#include "runtime/int4.h"

#include <float.h>

cg_value cg_number(const cg_builder *b, const ir_term_def *number)
{
    cg_type type = cg_scalar_type(b, number->dtype);
    return rt_dtype_is_float(number->dtype) ? LLVMConstReal(type, number->real)
                                            : cg_int(type, number->integer);
}

static bool is_signed(qcc_dtype dtype)
{
    return rt_dtype_min(dtype) < 0;
}

static cg_value call(cg_builder *b, const char *name, const cg_value *x, int count)
{
    return cg_intrinsic(b, name, CG_TYPES(LLVMTypeOf(x[0])), x, count);
}

static cg_value compare_reals(cg_builder *b, LLVMRealPredicate predicate, const cg_value *x)
{
    return LLVMBuildFCmp(b->ir, predicate, x[0], x[1], "");
}

/* LLVM 19 takes a lane that is zero in both operands to be zero in their quotient too, and then
 * drops the mask that should have kept its NaN out of a sum. A fence hides the divisor's zeros from
 * LLVM. */
static cg_value divisor_of(cg_builder *b, const cg_value *x)
{
    return cg_width(x[1]) ? call(b, "llvm.arithmetic.fence", x + 1, 1) : x[1];
}

static cg_value on_reals(cg_builder *b, ir_primitive primitive, const cg_value *x)
{
    switch (primitive) {
    case IR_ADD: return LLVMBuildFAdd(b->ir, x[0], x[1], "");
    case IR_SUB: return LLVMBuildFSub(b->ir, x[0], x[1], "");
    case IR_MUL: return LLVMBuildFMul(b->ir, x[0], x[1], "");
    case IR_DIV: return LLVMBuildFDiv(b->ir, x[0], divisor_of(b, x), "");
    case IR_REM: return LLVMBuildFRem(b->ir, x[0], divisor_of(b, x), "");
    case IR_MIN: return cg_select(b, compare_reals(b, LLVMRealOLT, x), x[0], x[1]);
    case IR_MAX: return cg_select(b, compare_reals(b, LLVMRealOGT, x), x[0], x[1]);
    case IR_NEG: return LLVMBuildFNeg(b->ir, x[0], "");
    case IR_FMA: return call(b, "llvm.fma", x, 3);
    case IR_ABS: return call(b, "llvm.fabs", x, 1);
    case IR_SQRT: return call(b, "llvm.sqrt", x, 1);
    case IR_FLOOR: return call(b, "llvm.floor", x, 1);
    case IR_CEIL: return call(b, "llvm.ceil", x, 1);
    case IR_ROUND: return call(b, "llvm.rint", x, 1);
    case IR_EQUAL: return compare_reals(b, LLVMRealOEQ, x);
    case IR_LESS: return compare_reals(b, LLVMRealOLT, x);
    default: return compare_reals(b, LLVMRealOLE, x);
    }
}

/* Integer division, guarded against the two cases that trap: a divisor of 0, which a lane past the
 * end of a row may hold, and the lowest number over -1. */
static cg_value divide(cg_builder *b, bool quotient, bool sign, const cg_value *x)
{
    cg_type type = LLVMTypeOf(x[1]);
    cg_value zero = cg_compare(b, LLVMIntEQ, x[1], cg_int(type, 0));
    cg_value divisor = cg_select(b, zero, cg_int(type, 1), x[1]);
    if (!sign)
        return LLVMBuildBinOp(b->ir, quotient ? LLVMUDiv : LLVMURem, x[0], divisor, "");
    cg_value negates = cg_compare(b, LLVMIntEQ, divisor, cg_int(type, -1));
    divisor = cg_select(b, negates, cg_int(type, 1), divisor);
    cg_value result = LLVMBuildBinOp(b->ir, quotient ? LLVMSDiv : LLVMSRem, x[0], divisor, "");
    return cg_select(b, negates, LLVMBuildNeg(b->ir, result, ""), result);
}

static cg_value on_integers(cg_builder *b, ir_primitive primitive, bool sign, const cg_value *x)
{
    switch (primitive) {
    case IR_ADD: return cg_add(b, x[0], x[1]);
    case IR_SUB: return cg_sub(b, x[0], x[1]);
    case IR_MUL: return cg_mul(b, x[0], x[1]);
    case IR_DIV:
    case IR_REM: return divide(b, primitive == IR_DIV, sign, x);
    case IR_MIN: return call(b, sign ? "llvm.smin" : "llvm.umin", x, 2);
    case IR_MAX: return call(b, sign ? "llvm.smax" : "llvm.umax", x, 2);
    case IR_NEG: return LLVMBuildNeg(b->ir, x[0], "");
    case IR_AND: return LLVMBuildAnd(b->ir, x[0], x[1], "");
    case IR_OR: return LLVMBuildOr(b->ir, x[0], x[1], "");
    case IR_XOR: return LLVMBuildXor(b->ir, x[0], x[1], "");
    case IR_SHIFT_LEFT: return LLVMBuildShl(b->ir, x[0], x[1], "");
    case IR_SHIFT_RIGHT: return LLVMBuildBinOp(b->ir, sign ? LLVMAShr : LLVMLShr, x[0], x[1], "");
    case IR_EQUAL: return cg_compare(b, LLVMIntEQ, x[0], x[1]);
    case IR_LESS: return cg_compare(b, sign ? LLVMIntSLT : LLVMIntULT, x[0], x[1]);
    default: return cg_compare(b, sign ? LLVMIntSLE : LLVMIntULE, x[0], x[1]);
    }
}

static cg_value convert(cg_builder *b, cg_value x, qcc_dtype from, qcc_dtype dtype, cg_type type)
{
    if (rt_dtype_is_float(from) && rt_dtype_is_float(dtype))
        return LLVMBuildFPCast(b->ir, x, type, "");
    if (rt_dtype_is_float(from))
        return cg_intrinsic(b, is_signed(dtype) ? "llvm.fptosi.sat" : "llvm.fptoui.sat",
                            CG_TYPES(type, LLVMTypeOf(x)), CG_ARGS(x));
    if (rt_dtype_is_float(dtype))
        return LLVMBuildCast(b->ir, is_signed(from) ? LLVMSIToFP : LLVMUIToFP, x, type, "");
    return LLVMBuildIntCast2(b->ir, x, type, is_signed(from), "");
}

/* The value is in range already. The clamp only lets LLVM use its saturating packs, and skip the
 * masks. */
static cg_value narrow(cg_builder *b, cg_value x, qcc_dtype dtype, cg_type type)
{
    x = call(b, "llvm.smax", CG_ARGS(x, cg_int(LLVMTypeOf(x), rt_dtype_min(dtype))));
    x = call(b, "llvm.smin", CG_ARGS(x, cg_int(LLVMTypeOf(x), rt_dtype_max(dtype))));
    return LLVMBuildTrunc(b->ir, x, type, "");
}

cg_value cg_primitive(cg_builder *b, ir_primitive primitive, qcc_dtype dtype, qcc_dtype from,
                      const cg_value *x)
{
    cg_type type = cg_vector(cg_scalar_type(b, dtype), cg_width(x[0]));
    switch (primitive) {
    case IR_SELECT: return cg_select(b, x[0], x[1], x[2]);
    case IR_CONVERT: return convert(b, x[0], from, dtype, type);
    case IR_NARROW: return narrow(b, x[0], dtype, type);
    case IR_BITCAST: return cg_bitcast(b, x[0], type);
    case IR_ROUND_TO_I32:
        return cg_intrinsic(b, "llvm.lrint", CG_TYPES(type, LLVMTypeOf(x[0])), x, 1);
    default:
        return rt_dtype_is_float(from) ? on_reals(b, primitive, x)
                                       : on_integers(b, primitive, is_signed(from), x);
    }
}

bool cg_is_float_extreme(const ir_term_def *reduce)
{
    return rt_dtype_is_float(reduce->dtype) &&
           (reduce->integer == IR_MINIMUM || reduce->integer == IR_MAXIMUM);
}

cg_value cg_combine(cg_builder *b, const ir_term_def *reduce, cg_value total, cg_value x)
{
    static const ir_primitive primitives[] = {
        [IR_SUM] = IR_ADD, [IR_PRODUCT] = IR_MUL, [IR_MINIMUM] = IR_MIN, [IR_MAXIMUM] = IR_MAX};
    const cg_value operands[3] = {total, x};
    return cg_primitive(b, primitives[reduce->integer], reduce->dtype, reduce->dtype, operands);
}

cg_value cg_int4_input_scale(cg_builder *b, cg_value greatest)
{
    cg_value scale =
        LLVMBuildFDiv(b->ir, greatest, LLVMConstReal(b->f32, RT_INT4_GREATEST_INPUT), "");
    cg_value is_tiny = LLVMBuildFCmp(b->ir, LLVMRealOLT, scale, LLVMConstReal(b->f32, FLT_MIN), "");
    scale = cg_select(b, is_tiny, LLVMConstReal(b->f32, 1), scale);
    cg_value nan_unless_finite = LLVMBuildFSub(b->ir, scale, scale, "");
    return LLVMBuildFAdd(b->ir, scale, nan_unless_finite, "");
}
