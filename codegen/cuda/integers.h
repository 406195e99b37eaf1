/* Index arithmetic on the GPU, in i32. Indices are never negative where they are divided. */
#ifndef QCC_CODEGEN_CUDA_INTEGERS_H
#define QCC_CODEGEN_CUDA_INTEGERS_H

#include "codegen/emit.h"

static inline cg_value gpu_int(const cg_builder *b, int64_t value)
{
    return cg_int(b->i32, value);
}

/* x + offset, of any integer type. */
static inline cg_value gpu_plus(cg_builder *b, cg_value x, int64_t offset)
{
    return offset ? cg_add(b, x, cg_int(LLVMTypeOf(x), offset)) : x;
}

/* x + y * factor */
static inline cg_value gpu_add_scaled(cg_builder *b, cg_value x, cg_value y, int64_t factor)
{
    return cg_add(b, x, cg_scale(b, y, factor));
}

static inline cg_value gpu_over(cg_builder *b, cg_value x, int divisor)
{
    return LLVMBuildUDiv(b->ir, x, gpu_int(b, divisor), "");
}

static inline cg_value gpu_modulo(cg_builder *b, cg_value x, int divisor)
{
    return LLVMBuildURem(b->ir, x, gpu_int(b, divisor), "");
}

/* Returns `*x` modulo `size`, and leaves the quotient in `*x`. */
static inline cg_value gpu_split_off(cg_builder *b, cg_value *x, cg_value size)
{
    cg_value whole = *x;
    *x = LLVMBuildUDiv(b->ir, whole, size, "");
    return cg_sub(b, whole, cg_mul(b, *x, size));
}

static inline cg_value gpu_min(cg_builder *b, cg_value x, cg_value y)
{
    return cg_intrinsic(b, "llvm.smin", CG_TYPES(b->i32), CG_ARGS(x, y));
}

/* Whether 0 <= x < end. */
static inline cg_value gpu_within(cg_builder *b, cg_value x, cg_value end)
{
    return cg_compare(b, LLVMIntULT, x, end);
}

static inline cg_value gpu_is_zero(cg_builder *b, cg_value x)
{
    return cg_compare(b, LLVMIntEQ, x, gpu_int(b, 0));
}

/* The AND of two conditions, in which NULL stands for true. */
static inline cg_value gpu_both(cg_builder *b, cg_value x, cg_value y)
{
    return x && y ? LLVMBuildAnd(b->ir, x, y, "") : x ? x : y;
}

/* The address of element `index` of an array in global memory. */
static inline cg_value gpu_element_at(cg_builder *b, cg_value base, qcc_dtype dtype, cg_value index)
{
    return gpu_add_scaled(b, base, LLVMBuildSExt(b->ir, index, b->i64, ""),
                          (int64_t)rt_dtype_size(dtype));
}

#endif
