/* Packing small codes into words, and unpacking them. Each group of codes is one number, whose
 * digits they are. The bits of those numbers follow one another, lowest first. */
#include "frontend/onnx/operators/table.h"
#include "frontend/onnx/sizes/late.h"
#include "ir/ops/reduce.h"

typedef struct packing {
    int64_t radix;
    int group, width; /* The codes in a group, and the bits that it takes. */
} packing;

static packing read_packing(onnx_call *c)
{
    bool is_binary = onnx_has(c, "bits");
    packing p = {is_binary ? 1 << rt_min(onnx_count(c, "bits", 0), 9) : onnx_count(c, "radix", 0),
                 is_binary ? 1 : (int)onnx_count(c, "group_size", 0)};
    int64_t combinations = 1;
    bool is_valid = p.radix >= 2 && p.radix <= 256;
    for (int i = 0; i < p.group && is_valid; i++)
        is_valid = !__builtin_mul_overflow(combinations, p.radix, &combinations);
    if (!is_valid) {
        onnx_invalid(c, "expected codes of 1 to 8 bits, in groups of under 64 bits");
        return (packing){.radix = 2, .group = 1, .width = 1};
    }
    p.width = 64 - __builtin_clzll((uint64_t)combinations - 1);
    return p;
}

static ir_value *place_values(onnx_call *c, int64_t radix, int count)
{
    ir_value *places = onnx_arange(c, onnx_size(c, count));
    return IR_BUILD(c->b, pow, onnx_i64(c, radix), places);
}

/* Replaces each number along the last axis by its `count` digits. */
static ir_value *split_digits(onnx_call *c, ir_value *x, int64_t radix, int count)
{
    ir_value *values = place_values(c, radix, count);
    ir_value *digits = IR_BUILD(c->b, div, onnx_unsqueeze(c, x, -1), values);
    digits = IR_BUILD_WITH(c->b, fmod, digits, (double)radix);
    return onnx_ok(c) ? onnx_merge_from(c, digits, onnx_rank(x) - 1) : NULL;
}

/* Makes a number of each `count` digits along the last axis, which zeros fill up. */
static ir_value *join_digits(onnx_call *c, ir_value *x, int64_t radix, int count)
{
    ir_shape shape = onnx_shape(c, x);
    ir_dim length = onnx_dim(c, x, -1), size = onnx_size(c, count);
    ir_dim numbers = ir_dim_div(c->ctx, ir_dim_affine(c->ctx, length, 1, count - 1), size);
    ir_dim missing = ir_dim_sub(c->ctx, ir_dim_mul(c->ctx, numbers, size), length);
    if (!onnx_ok(c))
        return NULL;
    shape.dims[shape.rank - 1] = numbers;
    onnx_append(c, &shape, size);
    x = ir_reshape(c->b, onnx_pad_axis(c, x, -1, onnx_size(c, 0), missing, NULL), shape);
    return ir_dot_rows(c->b, x, place_values(c, radix, count));
}

static int word_bits(onnx_call *c, qcc_dtype dtype)
{
    if (dtype != QCC_U8 && dtype != QCC_U32)
        onnx_invalid(c, "expected words of u8 or u32, found %s", rt_dtype_name(dtype));
    return dtype == QCC_U32 ? 32 : 8;
}

static ir_value *pack(onnx_call *c)
{
    packing p = read_packing(c);
    qcc_dtype dtype = onnx_type(c, "output_type", QCC_U8);
    int axis = onnx_axis(c, onnx_int(c, "axis", -1), onnx_rank(c->x[0]));
    ir_value *x = ir_move_axis(c->b, ir_cast(c->b, c->x[0], QCC_I64), axis, -1);
    ir_value *bits = split_digits(c, join_digits(c, x, p.radix, p.group), 2, p.width);
    ir_value *words = join_digits(c, bits, 2, word_bits(c, dtype));
    return ir_move_axis(c->b, ir_cast(c->b, words, dtype), -1, axis);
}

static ir_value *unpack(onnx_call *c)
{
    packing p = read_packing(c);
    int axis = onnx_axis(c, onnx_int(c, "axis", -1), onnx_rank(c->x[0]));
    onnx_list count = onnx_bound_sizes(c, 1, "count", 1);
    if (!onnx_ok(c))
        return NULL;
    ir_value *x = ir_move_axis(c->b, ir_cast(c->b, c->x[0], QCC_I64), axis, -1);
    ir_value *bits = split_digits(c, x, 2, word_bits(c, onnx_dtype_of(c->x[0])));
    ir_value *codes = split_digits(c, join_digits(c, bits, 2, p.width), p.radix, p.group);
    codes = ir_narrow(c->b, codes, -1, onnx_size(c, 0), count.items[0], 1);
    return ir_move_axis(c->b, ir_cast(c->b, codes, QCC_U8), -1, axis);
}

const onnx_operator onnx_pack_operators[] = {
    {"Pack", pack, 1, 1},
    {"Unpack", unpack, 2, 2},
    {0},
};
