#include "frontend/onnx/operators/blocked.h"

#include "frontend/onnx/operators/table.h"
#include "runtime/int4.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

enum { MIDDLE_CODE = RT_INT4_CODES / 2 };

/* The operands of a `dequantize_int4`. */
typedef struct blocked {
    ir_value *codes, *scales, *zero_points;
    ir_dim length; /* Of a row, whose last block may not be full. */
} blocked;

static ir_value *real_values(onnx_call *c, blocked w)
{
    ir_value *y = IR_BUILD(c->b, dequantize_int4, w.codes, w.scales, w.zero_points);
    return ir_narrow(c->b, y, -1, onnx_size(c, 0), w.length, 1);
}

static const rt_tensor *constant_input(onnx_call *c, int index)
{
    return ir_constant_of(onnx_fold(c->importer, c->x[index]));
}

/* Bytes in the shape of `like`, whose sizes are fixed. */
static rt_tensor *bytes_like(onnx_call *c, ir_shape like, int fill)
{
    int64_t dims[QCC_MAX_RANK];
    for (int axis = 0; axis < like.rank; axis++)
        dims[axis] = onnx_fixed(c, like.dims[axis], "the scales' shape");
    rt_tensor *bytes = ir_tensor_new(c->arena, QCC_U8, onnx_ok(c) ? like.rank : 0, dims);
    memset(bytes->data, fill, rt_tensor_bytes(bytes));
    return bytes;
}

/* ---- Codes that come packed in bytes, the first in the lowest bits ---- */

/* The first codes of each row of an input, in that shape, with a byte for each. */
static ir_value *unpacked(onnx_call *c, int index, ir_shape shape, int64_t bits)
{
    const rt_tensor *packed = constant_input(c, index);
    if (!packed || packed->dtype != QCC_U8)
        return onnx_refuse(c, "expected constant bytes for the codes and the zero points");
    int64_t count = onnx_fixed(c, ir_last_dim(c->ctx, &shape), "the length of a row");
    int64_t rows = onnx_fixed(c, ir_dim_product(c->ctx, shape.dims, shape.rank - 1), "the rows");
    int64_t row_bytes = rows ? packed->count / rows : 0;
    if (!onnx_ok(c) || !rows || packed->count % rows || row_bytes * CHAR_BIT < count * bits)
        return onnx_invalid(c, "expected %" PRId64 " rows of %" PRId64 " codes in input %d", rows,
                            count, index + 1);
    rt_tensor *codes = bytes_like(c, shape, 0);
    const uint8_t *row = packed->data;
    uint8_t *code = codes->data;
    for (int64_t i = 0; i < rows; i++, row += row_bytes)
        for (int64_t bit = 0; bit < count * bits; bit += bits)
            *code++ = (uint8_t)(row[bit / CHAR_BIT] >> bit % CHAR_BIT & ((1 << bits) - 1));
    return ir_constant(c->b, codes);
}

static ir_value *packed_zero_points(onnx_call *c, int index, const ir_value *scales, int64_t bits)
{
    if (c->x[index])
        return unpacked(c, index, onnx_shape(c, scales), bits);
    return ir_constant(c->b, bytes_like(c, onnx_shape(c, scales), 1 << (bits - 1)));
}

/* Gives the bytes an axis for the blocks, as the scales have. */
static ir_value *in_blocks(onnx_call *c, ir_value *bytes, const ir_value *scales, int64_t block)
{
    ir_shape shape = onnx_shape(c, scales);
    onnx_append(c, &shape, onnx_size(c, block / 2));
    return ir_reshape(c->b, bytes, shape);
}

static ir_value *dequantize_bytes(onnx_call *c, ir_values operands, int64_t axis, int64_t block)
{
    return ONNX_CONVERT_WITH(c, "DequantizeLinear", operands,
                             {"block_size", .kind = ONNX_AN_INT, .integer = block},
                             {"axis", .kind = ONNX_AN_INT, .integer = axis});
}

/* ---- Codes of type int4 or uint4, which have been read into a byte each ---- */

static bool has_4_bit_type(const onnx_call *c)
{
    return c->elements[0] == ONNX_INT4 || c->elements[0] == ONNX_UINT4;
}

/* Moves the axis to the end, and makes the codes unsigned by adding `shift`. */
static void pack(const rt_tensor *codes, int axis, int shift, rt_tensor *packed)
{
    int64_t length = codes->dims[axis];
    int64_t inner = rt_element_count(codes->rank - axis - 1, codes->dims + axis + 1);
    int64_t row_bytes = packed->dims[packed->rank - 2] * packed->dims[packed->rank - 1];
    const uint8_t *code = codes->data;
    for (int64_t line = 0; line * inner < codes->count; line++) {
        int64_t k = line % length;
        uint8_t *bytes = (uint8_t *)packed->data + line / length * inner * row_bytes + k / 2;
        for (int64_t i = 0; i < inner; i++)
            bytes[i * row_bytes] |= (uint8_t)((*code++ + shift) % RT_INT4_CODES << k % 2 * 4);
    }
}

/* Input 0 has the codes, and the two from `first` on have their scales and zero points. */
static blocked read_typed(onnx_call *c, int first, int axis, int64_t block)
{
    const rt_tensor *codes = constant_input(c, 0);
    int shift = c->elements[0] == ONNX_INT4 ? MIDDLE_CODE : 0;
    ir_shape shape = onnx_shape(c, c->x[0]);
    blocked w = {.length = shape.dims[axis]};
    shape.dims[axis] = onnx_size(c, rt_ceil_div(codes->dims[axis], block));
    w.scales = ir_move_axis(c->b, ir_expect_shape(c->b, c->x[first], shape), axis, -1);
    shape = onnx_shape(c, w.scales);
    if (c->x[first + 1]) {
        w.zero_points = ir_cast(c->b, ir_move_axis(c->b, c->x[first + 1], axis, -1), QCC_U8);
        w.zero_points = IR_BUILD_WITH(c->b, add, w.zero_points, shift);
    } else {
        w.zero_points = ir_constant(c->b, bytes_like(c, shape, shift));
    }
    onnx_append(c, &shape, onnx_size(c, block / 2));
    rt_tensor *packed = bytes_like(c, shape, 0);
    if (onnx_ok(c))
        pack(codes, axis, shift, packed);
    w.codes = ir_constant(c->b, packed);
    return w;
}

static bool suits_layers(int64_t block)
{
    return block > 0 && block <= RT_INT4_MOST_BLOCK && block % RT_INT4_BLOCK_UNIT == 0;
}

ir_value *onnx_dequantize_4_bit_matrix(onnx_call *c)
{
    int64_t block = onnx_int(c, "block_size", 0);
    if (!has_4_bit_type(c) || !suits_layers(block) || onnx_rank(c->x[0]) != 2 ||
        onnx_rank(c->x[1]) != 2 || !constant_input(c, 0))
        return NULL;
    int axis = onnx_axis(c, onnx_int(c, "axis", 1), 2);
    return ir_move_axis(c->b, real_values(c, read_typed(c, 1, axis, block)), -1, axis);
}

/* ---- ONNX Runtime's operators ---- */

static int64_t bits_of(onnx_call *c)
{
    int64_t bits = onnx_count(c, "bits", 4);
    if (bits == 2 || bits == 4 || bits == CHAR_BIT)
        return bits;
    onnx_refuse(c, "expected 2, 4 or 8 bits");
    return CHAR_BIT;
}

static ir_value *matmul_n_bits(onnx_call *c)
{
    enum { INPUT, CODES, SCALES, ZERO_POINTS, GROUP_INDEX, BIAS };
    onnx_refuse_flags(c, "weight_prepacked");
    int64_t inputs = onnx_count(c, "K", 0), bits = bits_of(c);
    int64_t block = onnx_count(c, "block_size", 0);
    if (c->x[GROUP_INDEX])
        return onnx_refuse(c, "expected no 'g_idx'");
    ir_dim outputs = onnx_size(c, onnx_count(c, "N", 0)), length = onnx_size(c, inputs);
    ir_value *scales = ir_reshape(c->b, c->x[SCALES],
                                  ONNX_SHAPE(outputs, onnx_size(c, rt_ceil_div(inputs, block))));
    bool stays_packed = bits == 4 && block % 2 == 0;
    ir_value *codes = stays_packed ? in_blocks(c, c->x[CODES], scales, block)
                                   : unpacked(c, CODES, ONNX_SHAPE(outputs, length), bits);
    ir_value *zero_points = packed_zero_points(c, ZERO_POINTS, scales, bits);
    ir_value *weight = stays_packed
                           ? real_values(c, (blocked){codes, scales, zero_points, length})
                           : dequantize_bytes(c, IR_ARGS(codes, scales, zero_points), 1, block);
    return IR_BUILD(c->b, linear, c->x[INPUT], weight, c->x[BIAS]);
}

enum { TABLE, INDICES, TABLE_SCALES, TABLE_ZERO_POINTS };

/* Reads a table of packed codes, whose blocks lie along the last axis. */
static blocked read_packed_table(onnx_call *c, int64_t block)
{
    ir_value *bytes = c->x[TABLE], *scales = c->x[TABLE_SCALES];
    ir_dim before[QCC_MAX_RANK], after[QCC_MAX_RANK], row = onnx_dim(c, bytes, -1);
    int rank = onnx_rank(bytes);
    for (int axis = 0; axis < rank; axis++)
        before[axis] = after[axis] = onnx_size(c, 0);
    after[rank - 1] =
        ir_dim_sub(c->ctx, ir_dim_affine(c->ctx, onnx_dim(c, scales, -1), block / 2, 0), row);
    if (!ir_dim_is(after[rank - 1], 0))
        bytes = ir_build(c->b, &ir_op_pad, IR_ARGS(bytes),
                         IR_ATTRS(IR_DIMS("before", rank, before), IR_DIMS("after", rank, after)));
    bytes = onnx_fold(c->importer, in_blocks(c, bytes, scales, block));
    return (blocked){bytes, scales, packed_zero_points(c, TABLE_ZERO_POINTS, scales, 4),
                     ir_dim_affine(c->ctx, row, 2, 0)};
}

static ir_value *look_up(onnx_call *c, ir_value *table, int axis)
{
    return onnx_select(c, table, c->x[INDICES], axis);
}

/* The rows are picked first, so that the table is never widened whole. */
static ir_value *gather_block_quantized(onnx_call *c)
{
    int rank = onnx_rank(c->x[TABLE]), axis = onnx_axis(c, onnx_int(c, "gather_axis", 0), rank);
    int along = onnx_axis(c, onnx_int(c, "quantize_axis", 1), rank);
    int64_t block = onnx_count(c, "block_size", 128), bits = bits_of(c);
    *c->element = c->elements[TABLE_SCALES];
    if (!onnx_ok(c) || !constant_input(c, TABLE) || !suits_layers(block) || bits == 2 ||
        along != rank - 1 || axis == along)
        return onnx_refuse(c, "expected a constant table of 4 or 8 bits, with blocks of 16 to 4096 "
                              "along its last axis, and indices for another");
    if (bits == CHAR_BIT && !has_4_bit_type(c)) {
        ir_value *zero_points = c->x[TABLE_ZERO_POINTS];
        zero_points = zero_points ? look_up(c, zero_points, axis) : ir_scalar(c->b, QCC_U8, 128);
        ir_value *scales = look_up(c, c->x[TABLE_SCALES], axis);
        return dequantize_bytes(c, IR_ARGS(look_up(c, c->x[TABLE], axis), scales, zero_points), -1,
                                block);
    }
    blocked w =
        has_4_bit_type(c) ? read_typed(c, TABLE_SCALES, along, block) : read_packed_table(c, block);
    w.codes = look_up(c, w.codes, axis);
    w.scales = look_up(c, w.scales, axis);
    w.zero_points = look_up(c, w.zero_points, axis);
    return real_values(c, w);
}

const onnx_operator onnx_blocked_operators[] = {
    {ONNX_MICROSOFT "GatherBlockQuantized", gather_block_quantized, 3, 4},
    {ONNX_MICROSOFT "MatMulNBits", matmul_n_bits, 3, 6},
    {0},
};
