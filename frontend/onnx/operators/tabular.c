/* The operators with which scikit-learn's pipelines prepare a table's columns. */
#include "frontend/onnx/control/branch.h"
#include "frontend/onnx/operators/table.h"
#include "ir/ops/reduce.h"

#include <math.h>

static ir_value *list_like(onnx_call *c, const char *name, onnx_kind kind, const ir_value *x)
{
    return ir_cast(c->b, onnx_list_attribute(c, name, kind), onnx_dtype_of(x));
}

/* ---- Numbers ---- */

static ir_value *scaler(onnx_call *c)
{
    ir_value *x = onnx_as_real(c, c->x[0]);
    if (onnx_has(c, "offset"))
        x = IR_BUILD(c->b, sub, x, list_like(c, "offset", ONNX_FLOATS, x));
    if (onnx_has(c, "scale"))
        x = IR_BUILD(c->b, mul, x, list_like(c, "scale", ONNX_FLOATS, x));
    return ir_cast(c->b, x, QCC_F32);
}

/* A row whose norm is 0 stays as it is. MAX is of the values, not of their magnitudes. */
static ir_value *normalizer(onnx_call *c)
{
    enum { MAX, L1, L2 };
    int kind = ONNX_CHOICE(c, "norm", "MAX", "L1", "L2");
    if (!onnx_expect_rank(c, 0, 1, 2))
        return NULL;
    ir_value *x = ir_cast(c->b, c->x[0], QCC_F32), *terms = x;
    if (kind != MAX)
        terms = kind == L1 ? IR_BUILD(c->b, abs, x) : IR_BUILD(c->b, mul, x, x);
    ir_value *norm = ir_reduce_axes(c->b, kind == MAX ? &ir_op_amax : &ir_op_sum, terms,
                                    1U << (onnx_rank(x) - 1), true);
    norm = kind == L2 ? IR_BUILD(c->b, sqrt, norm) : norm;
    ir_value *vanishes = IR_BUILD(c->b, eq, norm, onnx_like(c, x, 0));
    return IR_BUILD(c->b, div, x, IR_BUILD(c->b, where, vanishes, onnx_like(c, x, 1), norm));
}

static ir_value *binarizer(onnx_call *c)
{
    ir_value *x = onnx_as_real(c, c->x[0]);
    ir_value *above = IR_BUILD(c->b, gt, x, onnx_like(c, x, onnx_float(c, "threshold", 0)));
    return ir_cast(c->b, above, onnx_dtype_of(c->x[0]));
}

static ir_value *imputer(onnx_call *c)
{
    ir_value *x = c->x[0];
    bool is_real = rt_dtype_is_float(onnx_dtype_of(x));
    double gap = is_real ? onnx_float(c, "replaced_value_float", 0)
                         : (double)onnx_int(c, "replaced_value_int64", 0);
    ir_value *filling = is_real ? list_like(c, "imputed_value_floats", ONNX_FLOATS, x)
                                : list_like(c, "imputed_value_int64s", ONNX_INTS, x);
    ir_value *is_gap =
        isnan(gap) ? IR_BUILD(c->b, isnan, x) : IR_BUILD(c->b, eq, x, onnx_like(c, x, gap));
    return IR_BUILD(c->b, where, is_gap, filling, x);
}

/* ---- Columns and categories ---- */

static ir_value *feature_extractor(onnx_call *c)
{
    ir_value *x = onnx_rank(c->x[0]) == 1 ? onnx_unsqueeze(c, c->x[0], 0) : c->x[0];
    ir_value *columns = ir_reshape(c->b, c->x[1], ONNX_SHAPE(onnx_element_count(c, c->x[1])));
    return onnx_select(c, x, columns, -1);
}

static void refuse_strings(onnx_call *c, const char *name)
{
    if (onnx_has(c, name))
        onnx_refuse(c, "strings are unsupported; encode the categories as numbers first");
}

static ir_value *one_hot_encoder(onnx_call *c)
{
    refuse_strings(c, "cats_strings");
    ir_value *x = onnx_unsqueeze(c, ir_cast(c->b, c->x[0], QCC_I64), -1);
    ir_value *flags = IR_BUILD(c->b, eq, x, onnx_list_attribute(c, "cats_int64s", ONNX_INTS));
    ir_value *y = ir_cast(c->b, flags, QCC_F32);
    if (!onnx_int(c, "zeros", 1))
        onnx_require(c, ir_cast(c->b, ir_reduce_rows(c->b, IR_MAXIMUM, y), QCC_BOOL),
                     "expected each value to be one of the encoder's categories");
    return y;
}

static ir_value *keys_or_values(onnx_call *c, const char *side)
{
    refuse_strings(c, ir_format(c->arena, "%s_strings", side));
    if (onnx_has(c, ir_format(c->arena, "%s_tensor", side)))
        return onnx_refuse(c, "expected lists, not tensors, for the keys and values");
    const char *floats = ir_format(c->arena, "%s_floats", side);
    if (onnx_has(c, floats))
        return onnx_list_attribute(c, floats, ONNX_FLOATS);
    return onnx_list_attribute(c, ir_format(c->arena, "%s_int64s", side), ONNX_INTS);
}

/* The default is the value of one more key, which matches anything. NaN matches NaN. */
static ir_value *label_encoder(onnx_call *c)
{
    ir_builder *b = c->b;
    refuse_strings(c, "classes_strings");
    ir_value *keys = keys_or_values(c, "keys"), *values = keys_or_values(c, "values");
    ir_value *x = onnx_unsqueeze(c, c->x[0], -1), *matches = IR_BUILD(b, eq, x, keys);
    if (rt_dtype_is_float(onnx_dtype_of(x))) {
        ir_value *is_nan = IR_BUILD(b, isnan, x);
        is_nan = IR_BUILD(b, logical_and, is_nan, IR_BUILD(b, isnan, keys));
        matches = IR_BUILD(b, logical_or, matches, is_nan);
    }
    double otherwise = onnx_dtype_of(values) == QCC_F32 ? onnx_float(c, "default_float", -0.0F)
                                                        : (double)onnx_int(c, "default_int64", -1);
    ir_dim none = onnx_size(c, 0), one = onnx_size(c, 1);
    values = ir_expect_shape(b, values, onnx_shape(c, keys));
    values = onnx_pad_axis(c, values, 0, none, one, onnx_like(c, values, otherwise));
    matches = ir_cast(b, matches, QCC_F32);
    matches = onnx_pad_axis(c, matches, -1, none, one, onnx_like(c, matches, 1));
    return onnx_select(c, values, onnx_first_greatest(c, matches), 0);
}

const onnx_operator onnx_tabular_operators[] = {
    {ONNX_ML "ArrayFeatureExtractor", feature_extractor, 2, 2},
    {ONNX_ML "Binarizer", binarizer, 1, 1},
    {ONNX_ML "Imputer", imputer, 1, 1},
    {ONNX_ML "LabelEncoder", label_encoder, 1, 1},
    {ONNX_ML "Normalizer", normalizer, 1, 1},
    {ONNX_ML "OneHotEncoder", one_hot_encoder, 1, 1},
    {ONNX_ML "Scaler", scaler, 1, 1},
    {0},
};
