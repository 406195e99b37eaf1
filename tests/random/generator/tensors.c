/* Sizes, types and elements. */
#include "tests/random/generator/maker.h"

#include <float.h>
#include <math.h>

ir_dim gen_number(int64_t value)
{
    return ir_dim_const(test_ctx, value);
}

ir_dim gen_symbol(int index)
{
    static const char *const names[GEN_SYMBOLS] = {"a", "b", "c"};
    return ir_dim_symbol(test_ctx, names[index]);
}

/* The large ones lie around the widths of vectors, panels and tiles. */
ir_dim gen_fixed_dim(void)
{
    if (gen_one_in(60))
        return gen_number(0);
    if (gen_one_in(4))
        return gen_number(GEN_ONE_OF(int, 8, 9, 15, 16, 17, 24, 32, 33, 65));
    return gen_number(GEN_ONE_OF(int, 1, 1, 2, 2, 3, 4, 4, 5, 6, 7));
}

ir_dim gen_dim(void)
{
    return gen_one_in(3) ? gen_symbol(test_random(GEN_SYMBOLS)) : gen_fixed_dim();
}

ir_shape gen_shape(int rank)
{
    ir_shape shape = {rank};
    for (int i = 0; i < rank; i++)
        shape.dims[i] = gen_dim();
    return shape;
}

qcc_dtype gen_dtype(unsigned accepts)
{
    qcc_dtype dtype = QCC_F32;
    while (!(accepts & IR_ANY_TENSOR & 1U << dtype) || (dtype == QCC_F32 && gen_one_in(4)))
        dtype = (qcc_dtype)test_random(RT_DTYPE_COUNT);
    return dtype;
}

ir_table gen_sizes(int choices, bool may_be_empty)
{
    static const int sizes[] = {1, 2, 3, 5, 7, 16, 19, 33};
    ir_table chosen = {test_ctx->arena};
    for (int i = 0; i < GEN_SYMBOLS; i++) {
        int size = sizes[test_random((int)rt_min(choices, RT_COUNT(sizes)))];
        *ir_pointer_place(&chosen, gen_symbol(i)) =
            (void *)gen_number(may_be_empty && gen_one_in(2) ? 0 : size);
    }
    return chosen;
}

static int64_t size_of(ir_dim dim, const ir_table *sizes)
{
    dim = ir_dim_substitute(test_ctx, dim, sizes);
    return ir_dim_is_const(dim) ? dim->constant : -1;
}

int64_t gen_count(const ir_shape *shape, const ir_table *sizes)
{
    int64_t dims[QCC_MAX_RANK];
    for (int i = 0; i < shape->rank; i++)
        dims[i] = size_of(shape->dims[i], sizes);
    int64_t count = rt_element_count(shape->rank, dims);
    return count < 0 ? INT64_MAX : count;
}

/* ---- Elements ---- */

/* From 0 up to 1. */
static float fraction(void)
{
    return (float)test_random(1 << 24) * 0x1p-24F;
}

static float extreme_float(void)
{
    static const float sizes[] = {0,       0x1p-149F, FLT_MIN, 0.5F,     1,
                                  2.5F,    127.5F,    255,     88.7F,    0x1p23F,
                                  0x1p31F, 0x1p63F,   FLT_MAX, INFINITY, NAN};
    float size = gen_one_in(3) ? ldexpf(fraction(), test_random(260) - 132) : GEN_PICK(sizes);
    return gen_one_in(2) ? size : -size;
}

/* A power of two makes ties. */
static float any_scale(bool wild)
{
    int exponent = wild ? test_random(277) - 149 : test_random(6) - 8;
    return ldexpf(gen_one_in(4) ? 1 : 1 + fraction(), exponent);
}

static float any_float(gen_content content, bool wild)
{
    switch (content) {
    case GEN_SCALE: return any_scale(wild);
    case GEN_POSITIVE: return 0.25F + fraction();
    case GEN_NEGATIVE: return -0.25F - fraction();
    case GEN_ZERO_POINT: return (float)test_random(16);
    default: return wild ? extreme_float() : 4 * fraction() - 2;
    }
}

static int64_t any_integer(qcc_dtype dtype, bool wild)
{
    int64_t low = rt_dtype_min(dtype), high = rt_dtype_max(dtype);
    if (rt_dtype_size(dtype) == 1)
        return low + test_random((int)(high - low + 1));
    if (!wild)
        return test_random(19) - 9;
    int64_t large = (int64_t)1 << test_random((int)rt_dtype_size(dtype) * 8 - 1);
    return GEN_ONE_OF(int64_t, low, low + 1, high, large, -large, large - 1, 0, -1);
}

static int64_t integer_for(const gen_tensor *t, int bound, bool wild)
{
    if (t->content == GEN_INDEX)
        return test_random(2 * bound) - bound;
    if (t->content == GEN_ZERO_POINT && gen_one_in(3))
        return 0;
    /* A wide zero point may serve either type of code. */
    if (t->content == GEN_ZERO_POINT && rt_dtype_size(t->dtype) > 1)
        return gen_one_in(4) ? test_random(384) - 128 : test_random(128);
    return any_integer(t->dtype, wild);
}

rt_tensor *gen_sample(const gen_tensor *t, const ir_table *sizes, bool wild)
{
    int64_t dims[QCC_MAX_RANK];
    for (int i = 0; i < t->shape.rank; i++)
        dims[i] = rt_max(size_of(t->shape.dims[i], sizes), 0);
    rt_tensor *tensor = ir_tensor_new(test_ctx->arena, t->dtype, t->shape.rank, dims);
    int bound = t->bound ? (int)rt_max(size_of(t->bound, sizes), 0) : 0;
    int rarity = GEN_ONE_OF(int, 1, 4, 30);
    for (int64_t i = 0; i < tensor->count; i++) {
        bool extreme = wild && gen_one_in(rarity);
        if (rt_dtype_is_float(t->dtype))
            rt_set_real(tensor, i, any_float(t->content, extreme));
        else
            rt_set_integer(tensor, i, integer_for(t, bound, extreme));
    }
    return tensor;
}
