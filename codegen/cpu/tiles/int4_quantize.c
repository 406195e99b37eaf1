/* Quantizes float rows for the 4-bit microkernel: each block of inputs becomes i8 codes and an
 * rt_int4_trailer. A block whose greatest magnitude is 2.54 gets the scale 0.02, so an input of 1
 * is the code 50. */
#include "codegen/cpu/tiles/int4.h"
#include "codegen/formula/primitives.h"

static cg_value broadcast_real(cg_builder *b, double value, int lanes)
{
    return cg_splat(b, LLVMConstReal(b->f32, value), lanes);
}

/* The scale of a block of inputs. Float magnitudes compare as their bits do, and NaN's bits are the
 * greatest. */
static cg_value block_scale(cg_builder *b, cg_value floats, cg_value count)
{
    cg_type bits = cg_vector(b->i32, RT_INT4_BLOCK_UNIT);
    cg_var greatest = cg_var_new(b, LLVMConstNull(bits));
    CG_FOR (b, k, cg_i64(b, 0), count, RT_INT4_BLOCK_UNIT) {
        cg_value x = cg_load(b, bits, cg_offset(b, floats, cg_scale(b, k.index, sizeof(float))));
        x = LLVMBuildAnd(b->ir, x, cg_int(bits, INT32_MAX), "");
        cg_set(b, greatest,
               cg_intrinsic(b, "llvm.smax", CG_TYPES(bits), CG_ARGS(x, cg_get(b, greatest))));
    }
    cg_value most =
        cg_intrinsic(b, "llvm.vector.reduce.smax", CG_TYPES(bits), CG_ARGS(cg_get(b, greatest)));
    return cg_int4_input_scale(b, cg_bitcast(b, most, b->f32));
}

/* Adding 1.5 * 2^23 rounds a small float to an integer, which it leaves in the low bits. */
static cg_value round_to_integers(cg_builder *b, cg_value x)
{
    cg_type integers = cg_vector(b->i32, cg_width(x));
    cg_value shifter = broadcast_real(b, 0x1.8p23, cg_width(x));
    x = cg_bitcast(b, LLVMBuildFAdd(b->ir, x, shifter, ""), integers);
    return cg_sub(b, x, cg_bitcast(b, shifter, integers));
}

static void quantize_block(cg_builder *b, cg_value floats, cg_value codes, cg_value count)
{
    enum { WIDTH = RT_INT4_BLOCK_UNIT };
    static const int order[WIDTH] = {0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15};
    cg_value scale = block_scale(b, floats, count);
    cg_value factor = cg_splat(b, LLVMBuildFDiv(b->ir, LLVMConstReal(b->f32, 1), scale, ""), WIDTH);
    cg_var sums = cg_var_new(b, LLVMConstNull(cg_vector(b->i32, WIDTH)));
    CG_FOR (b, k, cg_i64(b, 0), count, WIDTH) {
        cg_value at = cg_offset(b, floats, cg_scale(b, k.index, sizeof(float)));
        cg_value x = LLVMBuildFMul(b->ir, cg_load(b, LLVMTypeOf(factor), at), factor, "");
        x = round_to_integers(b, x);
        cg_set(b, sums, cg_add(b, cg_get(b, sums), x));
        x = LLVMBuildTrunc(b->ir, x, cg_vector(b->i8, WIDTH), "");
        x = cg_shuffle(b, x, x, order, WIDTH);
        cg_store(b, x, cg_offset(b, codes, k.index));
    }
    cg_value trailer = cg_offset(b, codes, count);
    cg_value sum =
        cg_intrinsic(b, "llvm.vector.reduce.add", CG_TYPES(sums.type), CG_ARGS(cg_get(b, sums)));
    cg_store(b, cg_mul(b, sum, cg_int(b->i32, -RT_INT4_OFFSET)), trailer);
    cg_store(b, scale, cg_offset_by(b, trailer, offsetof(rt_int4_trailer, scale)));
}

cg_value cg_int4_block_offset(cg_builder *b, cg_value block)
{
    return cg_mul(b, block, cg_add(b, CG_TILE(b, i64, depth), cg_i64(b, sizeof(rt_int4_trailer))));
}

void cg_int4_quantize_rows(cg_builder *b)
{
    cg_value rows = CG_TILE(b, i64, rows), blocks = CG_TILE(b, i64, pieces);
    cg_value depth = CG_TILE(b, i64, depth), block_bytes = cg_scale(b, depth, sizeof(float));
    CG_FOR (b, row, cg_i64(b, 0), rows, 1) {
        cg_value floats = CG_TILE(b, pointer, source), codes = CG_TILE(b, pointer, target);
        floats = cg_offset(b, floats, cg_mul(b, row.index, CG_TILE(b, i64, source_pitch)));
        codes = cg_offset(b, codes, cg_mul(b, row.index, CG_TILE(b, i64, target_pitch)));
        CG_FOR (b, block, cg_i64(b, 0), blocks, 1) {
            cg_value own = cg_offset(b, floats, cg_mul(b, block.index, block_bytes));
            quantize_block(b, own, cg_offset(b, codes, cg_int4_block_offset(b, block.index)),
                           depth);
        }
    }
}
