#include "codegen/cuda/elements.h"

#include "codegen/cuda/integers.h"

enum { MOST_WORDS = 2 * GPU_LONGEST_RUN };

static cg_value shift_down(cg_builder *b, cg_value x, int bits)
{
    return bits ? LLVMBuildLShr(b->ir, x, cg_int(LLVMTypeOf(x), bits), "") : x;
}

static cg_value unpack(cg_builder *b, qcc_dtype dtype, const cg_value *words, ptrdiff_t index)
{
    cg_type type = cg_scalar_type(b, dtype);
    if (rt_dtype_size(dtype) == 4)
        return cg_bitcast(b, words[index], type);
    if (rt_dtype_size(dtype) == 8) {
        cg_value high = LLVMBuildZExt(b->ir, words[2 * index + 1], b->i64, "");
        high = LLVMBuildShl(b->ir, high, cg_i64(b, 32), "");
        return cg_bitcast(
            b, LLVMBuildOr(b->ir, high, LLVMBuildZExt(b->ir, words[2 * index], b->i64, ""), ""),
            type);
    }
    if (rt_dtype_size(dtype) == 2)
        return LLVMBuildTrunc(b->ir, shift_down(b, words[index / 2], index % 2 ? 16 : 0), type, "");
    cg_value byte =
        LLVMBuildTrunc(b->ir, shift_down(b, words[index / 4], (int)(index % 4 * 8)), b->i8, "");
    return dtype == QCC_BOOL ? cg_compare(b, LLVMIntNE, byte, cg_int(b->i8, 0)) : byte;
}

/* A word whose low byte or two hold the value. A byte that was cut from a word needs no
 * instruction. */
static cg_value widen_byte(cg_builder *b, cg_value value)
{
    bool was_word = LLVMTypeOf(value) == b->i8 && LLVMIsATruncInst(value) &&
                    LLVMTypeOf(LLVMGetOperand(value, 0)) == b->i32;
    return was_word ? LLVMGetOperand(value, 0) : LLVMBuildZExt(b->ir, value, b->i32, "");
}

static cg_value pair_bytes(cg_builder *b, const cg_value words[2])
{
    return ptx_pick_bytes(b, words[0], words[1], 0x40);
}

cg_value gpu_pack_bytes(cg_builder *b, const cg_value words[4])
{
    cg_value low = pair_bytes(b, words);
    return ptx_pick_bytes(b, low, pair_bytes(b, words + 2), 0x5410);
}

static void pack(cg_builder *b, qcc_dtype dtype, const cg_value *values, int count, cg_value *words)
{
    size_t size = rt_dtype_size(dtype);
    for (ptrdiff_t i = 0; i < count; i++) {
        if (size == 8) {
            cg_value bits = cg_bitcast(b, values[i], b->i64);
            words[2 * i] = LLVMBuildTrunc(b->ir, bits, b->i32, "");
            words[2 * i + 1] = LLVMBuildTrunc(b->ir, shift_down(b, bits, 32), b->i32, "");
        } else {
            words[i] = size == 4 ? cg_bitcast(b, values[i], b->i32) : widen_byte(b, values[i]);
        }
    }
    for (ptrdiff_t i = 0; size == 2 && i < count / 2; i++)
        words[i] = ptx_pick_bytes(b, words[2 * i], words[2 * i + 1], 0x5410);
    if (size == 1 && count == 2)
        words[0] = pair_bytes(b, words);
    for (ptrdiff_t i = 0; size == 1 && i < count / 4; i++)
        words[i] = gpu_pack_bytes(b, words + 4 * i);
}

void gpu_read(cg_builder *b, gpu_run run, cg_value *values)
{
    int bytes = run.count * (int)rt_dtype_size(run.dtype), piece = (int)rt_min(bytes, PTX_CHUNK);
    cg_value words[MOST_WORDS];
    for (int i = 0; i < MOST_WORDS; i++)
        words[i] = run.fill;
    for (int at = 0; at < bytes; at += piece)
        ptx_load(b, gpu_plus(b, run.address, at), piece, run.when, words + at / 4);
    for (int i = 0; i < run.count; i++)
        values[i] = unpack(b, run.dtype, words, i);
}

void gpu_write(cg_builder *b, gpu_run run, const cg_value *values)
{
    int bytes = run.count * (int)rt_dtype_size(run.dtype), piece = (int)rt_min(bytes, PTX_CHUNK);
    cg_value words[MOST_WORDS] = {0};
    pack(b, run.dtype, values, run.count, words);
    for (int at = 0; at < bytes; at += piece)
        ptx_store(b, gpu_plus(b, run.address, at), piece, run.when, words + at / 4);
}

cg_value gpu_exchange(cg_builder *b, cg_value value, qcc_dtype dtype, int mask)
{
    cg_value words[2] = {0};
    pack(b, dtype, &value, 1, words);
    for (int i = 0; i < RT_COUNT(words) && words[i]; i++)
        words[i] = ptx_exchange(b, words[i], mask);
    return unpack(b, dtype, words, 0);
}
