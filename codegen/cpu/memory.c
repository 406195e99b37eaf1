#include "codegen/cpu/memory.h"

#include "codegen/cpu/kernel.h"

#include <string.h>

cg_value cg_element_at(cg_builder *b, cg_value pointer, qcc_dtype dtype, cg_value index)
{
    return cg_offset(b, pointer, cg_scale(b, index, (int64_t)rt_dtype_size(dtype)));
}

static cg_type stored_type(const cg_builder *b, const cg_span *span)
{
    return cg_vector(span->dtype == QCC_BOOL ? b->i8 : cg_scalar_type(b, span->dtype), span->width);
}

static cg_value mask_of(const cg_builder *b, const cg_span *span)
{
    return span->mask ? span->mask : cg_int(cg_vector(b->i1, span->width), 1);
}

static cg_value addresses(cg_builder *b, const cg_span *span)
{
    cg_value offsets = span->offsets;
    if (!offsets)
        offsets =
            cg_mul(b, cg_splat(b, span->stride, span->width), cg_lane_numbers(b, span->width));
    return cg_element_at(b, span->first, span->dtype, offsets);
}

int cg_known_prefix(const cg_builder *b, cg_value mask)
{
    if (!LLVMIsAConstantVector(mask))
        return 0;
    int count = 0;
    for (int i = 0; i < cg_width(mask); i++) {
        cg_value lane = LLVMGetAggregateElement(mask, (unsigned)i);
        if (lane == cg_int(b->i1, 1) && count == i)
            count++;
        else if (!LLVMIsNull(lane))
            return 0;
    }
    return count;
}

/* The length of the next piece of a prefix. Lengths are powers of two, since LLVM 19 never frees
 * other vector types. */
static int piece_after(int done, int count)
{
    return 1 << (31 - __builtin_clz((unsigned)(count - done)));
}

/* Loads the first `count` lanes, and makes the other lanes zeros. */
static cg_value load_prefix(cg_builder *b, const cg_span *span, int count)
{
    cg_value whole = LLVMConstNull(stored_type(b, span));
    for (int done = 0, size; done < count; done += size) {
        size = piece_after(done, count);
        cg_value part = cg_load(b, cg_vector(LLVMGetElementType(LLVMTypeOf(whole)), size),
                                cg_element_at(b, span->first, span->dtype, cg_i64(b, done)));
        int repeated[CG_WIDTH], merged[CG_WIDTH];
        for (int i = 0; i < span->width; i++) {
            repeated[i] = i % size;
            merged[i] = i >= done && i < done + size ? span->width + i : i;
        }
        part = cg_shuffle(b, part, part, repeated, span->width);
        whole = cg_shuffle(b, whole, part, merged, span->width);
    }
    return whole;
}

void cg_store_prefix(cg_builder *b, cg_span span, cg_value value, int count)
{
    for (int done = 0, size; done < count; done += size) {
        size = piece_after(done, count);
        cg_value place = cg_element_at(b, span.first, span.dtype, cg_i64(b, done));
        cg_store(b, cg_lanes(b, value, done, 1, size), place);
    }
}

/* Calls llvm.masked.load, store, gather or scatter. Until LLVM 22, an alignment stands before the
 * mask; since then it is an attribute, and 1 if left out. */
static cg_value call_masked(cg_builder *b, const char *name, cg_type type, cg_value where,
                            cg_value mask, cg_value stored)
{
    cg_type types[] = {type, LLVMTypeOf(where)};
    cg_type signature = LLVMIntrinsicGetType(LLVMGetTypeContext(type),
                                             LLVMLookupIntrinsicID(name, strlen(name)), types, 2);
    cg_value args[4];
    int count = 0;
    if (stored)
        args[count++] = stored;
    args[count++] = where;
    if (LLVMCountParamTypes(signature) == RT_COUNT(args))
        args[count++] = cg_int(b->i32, 1);
    args[count++] = mask;
    if (!stored)
        args[count++] = LLVMConstNull(type); /* The value of the lanes that are off. */
    return cg_intrinsic(b, name, types, RT_COUNT(types), args, count);
}

static cg_value read_dense(cg_builder *b, const cg_span *span)
{
    cg_type type = stored_type(b, span);
    if (!span->mask)
        return cg_load(b, type, span->first);
    if (cg_known_prefix(b, span->mask))
        return load_prefix(b, span, cg_known_prefix(b, span->mask));
    return call_masked(b, "llvm.masked.load", type, span->first, span->mask, NULL);
}

static cg_value gather(cg_builder *b, const cg_span *span)
{
    cg_type type = stored_type(b, span);
    cg_value lanes = addresses(b, span);
    return call_masked(b, "llvm.masked.gather", type, lanes, mask_of(b, span), NULL);
}

/* A stride that is known only at run time is often 1, from an axis that might have broadcast. */
static cg_value read_strided(cg_builder *b, const cg_span *span)
{
    if (span->offsets || LLVMIsConstant(span->stride))
        return gather(b, span);
    cg_var value = cg_var_new(b, LLVMGetPoison(stored_type(b, span)));
    cg_value dense = cg_compare(b, LLVMIntEQ, span->stride, cg_i64(b, 1));
    CG_IF (b, dense)
        cg_set(b, value, read_dense(b, span));
    CG_IF (b, LLVMBuildNot(b->ir, dense, ""))
        cg_set(b, value, gather(b, span));
    return cg_get(b, value);
}

static bool is_dense(const cg_builder *b, const cg_span *span)
{
    return !span->width || (!span->offsets && (!span->stride || span->stride == cg_i64(b, 1)));
}

cg_value cg_read(cg_builder *b, cg_span span)
{
    cg_value value = is_dense(b, &span) ? read_dense(b, &span) : read_strided(b, &span);
    if (span.dtype != QCC_BOOL)
        return value;
    return cg_compare(b, LLVMIntNE, value, LLVMConstNull(LLVMTypeOf(value)));
}

void cg_write(cg_builder *b, cg_span span, cg_value value)
{
    cg_type type = stored_type(b, &span);
    if (span.dtype == QCC_BOOL)
        value = LLVMBuildZExt(b->ir, value, type, "");
    if (!is_dense(b, &span)) {
        call_masked(b, "llvm.masked.scatter", type, addresses(b, &span), mask_of(b, &span), value);
    } else if (span.mask && cg_known_prefix(b, span.mask)) {
        cg_store_prefix(b, span, value, cg_known_prefix(b, span.mask));
    } else if (span.mask) {
        call_masked(b, "llvm.masked.store", type, span.first, span.mask, value);
    } else {
        cg_store(b, value, span.first);
    }
}
