#include "ir/interpreter/primitives.h"

#include <string.h>
#include <tgmath.h>

#define EACH(target, value)         \
    for (int i = 0; i < count; i++) \
        (target)[i] = (value);      \
    break

void ir_batch_fill(ir_batch *y, const ir_term_def *number)
{
    const int count = IR_BATCH;
    switch (number->dtype) {
    case QCC_F32: EACH(y->f32, (float)number->real);
    case QCC_F64: EACH(y->f64, number->real);
    default: EACH(y->i64, number->integer);
    }
}

void ir_batch_read(ir_batch *y, int64_t at, const rt_tensor *tensor, ir_run run)
{
    const int count = (int)run.count;
#define ELEMENT(type) ((const type *)tensor->data)[run.offset + i * run.stride]
    switch (tensor->dtype) {
    case QCC_F32: EACH(y->f32 + at, ELEMENT(float));
    case QCC_F64: EACH(y->f64 + at, ELEMENT(double));
    case QCC_I8: EACH(y->i64 + at, (int64_t)ELEMENT(int8_t));
    case QCC_U8: EACH(y->i64 + at, ELEMENT(uint8_t));
    case QCC_I32: EACH(y->i64 + at, ELEMENT(int32_t));
    case QCC_I16: EACH(y->i64 + at, ELEMENT(int16_t));
    case QCC_U16: EACH(y->i64 + at, ELEMENT(uint16_t));
    case QCC_U32: EACH(y->i64 + at, ELEMENT(uint32_t));
    case QCC_U64:
    case QCC_I64: EACH(y->i64 + at, ELEMENT(int64_t));
    case QCC_BOOL: EACH(y->i64 + at, ELEMENT(uint8_t) != 0);
    }
#undef ELEMENT
}

void ir_batch_write(const ir_batch *x, rt_tensor *tensor, int64_t offset, int count)
{
    void *data = tensor->data;
    switch (tensor->dtype) {
    case QCC_F32: EACH((float *)data + offset, x->f32[i]);
    case QCC_F64: EACH((double *)data + offset, x->f64[i]);
    case QCC_I16:
    case QCC_U16: EACH((uint16_t *)data + offset, (uint16_t)x->i64[i]);
    case QCC_I32:
    case QCC_U32: EACH((uint32_t *)data + offset, (uint32_t)x->i64[i]);
    case QCC_U64:
    case QCC_I64: EACH((int64_t *)data + offset, x->i64[i]);
    default: EACH((uint8_t *)data + offset, (uint8_t)x->i64[i]);
    }
}

/* The primitives that read the same for each type; a, b and c are the operands' elements. */
#define COMMON_CASES(field)                                 \
    case IR_MIN: EACH(y->field, a[i] < b[i] ? a[i] : b[i]); \
    case IR_MAX: EACH(y->field, a[i] > b[i] ? a[i] : b[i]); \
    case IR_EQUAL: EACH(y->i64, a[i] == b[i]);              \
    case IR_LESS: EACH(y->i64, a[i] < b[i]);                \
    case IR_LESS_EQUAL: EACH(y->i64, a[i] <= b[i]);         \
    case IR_SELECT: EACH(y->field, x[0]->i64[i] ? b[i] : c[i])

#define FLOAT_CASES(field)                                    \
    COMMON_CASES(field);                                      \
    case IR_ADD: EACH(y->field, a[i] + b[i]);                 \
    case IR_SUB: EACH(y->field, a[i] - b[i]);                 \
    case IR_MUL: EACH(y->field, a[i] * b[i]);                 \
    case IR_DIV: EACH(y->field, a[i] / b[i]);                 \
    case IR_REM: EACH(y->field, fmod(a[i], b[i]));            \
    case IR_NEG: EACH(y->field, -a[i]);                       \
    case IR_FMA: EACH(y->field, fma(a[i], b[i], c[i]));       \
    case IR_ABS: EACH(y->field, fabs(a[i]));                  \
    case IR_SQRT: EACH(y->field, sqrt(a[i]));                 \
    case IR_FLOOR: EACH(y->field, floor(a[i]));               \
    case IR_CEIL: EACH(y->field, ceil(a[i]));                 \
    case IR_ROUND: EACH(y->field, nearbyint(a[i]));           \
    case IR_ROUND_TO_I32: EACH(y->i64, (int32_t)lrint(a[i])); \
    default: break

static void apply_f32(ir_primitive primitive, ir_batch *y, const ir_batch *const x[3], int count)
{
    const float *a = x[0]->f32, *b = x[1]->f32, *c = x[2]->f32;
    switch (primitive) {
        FLOAT_CASES(f32);
    }
}

static void apply_f64(ir_primitive primitive, ir_batch *y, const ir_batch *const x[3], int count)
{
    const double *a = x[0]->f64, *b = x[1]->f64, *c = x[2]->f64;
    switch (primitive) {
        FLOAT_CASES(f64);
    }
}

static void apply_integer(ir_primitive primitive, ir_batch *y, const ir_batch *const x[3],
                          int count)
{
    const int64_t *a = x[0]->i64, *b = x[1]->i64, *c = x[2]->i64;
    switch (primitive) {
        COMMON_CASES(i64);
    case IR_ADD: EACH(y->i64, (int64_t)((uint64_t)a[i] + (uint64_t)b[i]));
    case IR_SUB: EACH(y->i64, (int64_t)((uint64_t)a[i] - (uint64_t)b[i]));
    case IR_MUL: EACH(y->i64, (int64_t)((uint64_t)a[i] * (uint64_t)b[i]));
    case IR_DIV: EACH(y->i64, b[i] == -1 ? (int64_t)(0 - (uint64_t)a[i]) : a[i] / b[i]);
    case IR_REM: EACH(y->i64, b[i] == -1 ? 0 : a[i] % b[i]);
    case IR_NEG: EACH(y->i64, (int64_t)(0 - (uint64_t)a[i]));
    case IR_AND: EACH(y->i64, a[i] & b[i]);
    case IR_OR: EACH(y->i64, a[i] | b[i]);
    case IR_XOR: EACH(y->i64, a[i] ^ b[i]);
    case IR_SHIFT_LEFT: EACH(y->i64, (int64_t)((uint64_t)a[i] << b[i]));
    case IR_SHIFT_RIGHT: EACH(y->i64, a[i] >> b[i]);
    default: break;
    }
}

/* Every other integer type fits in an int64_t with its sign, but u64 does not. */
static void apply_u64(ir_primitive primitive, ir_batch *y, const ir_batch *const x[3], int count)
{
    const uint64_t *a = (const uint64_t *)x[0]->i64, *b = (const uint64_t *)x[1]->i64;
    switch (primitive) {
    case IR_MIN: EACH(y->i64, (int64_t)(a[i] < b[i] ? a[i] : b[i]));
    case IR_MAX: EACH(y->i64, (int64_t)(a[i] > b[i] ? a[i] : b[i]));
    case IR_LESS: EACH(y->i64, a[i] < b[i]);
    case IR_LESS_EQUAL: EACH(y->i64, a[i] <= b[i]);
    case IR_DIV: EACH(y->i64, (int64_t)(a[i] / b[i]));
    case IR_REM: EACH(y->i64, (int64_t)(a[i] % b[i]));
    case IR_SHIFT_RIGHT: EACH(y->i64, (int64_t)(a[i] >> b[i]));
    default: apply_integer(primitive, y, x, count);
    }
}

static void wrap(qcc_dtype dtype, ir_batch *y, int count)
{
    switch (dtype) {
    case QCC_I8: EACH(y->i64, (int64_t)(int8_t)y->i64[i]);
    case QCC_U8: EACH(y->i64, (uint8_t)y->i64[i]);
    case QCC_I32: EACH(y->i64, (int32_t)y->i64[i]);
    case QCC_I16: EACH(y->i64, (int16_t)y->i64[i]);
    case QCC_U16: EACH(y->i64, (uint16_t)y->i64[i]);
    case QCC_U32: EACH(y->i64, (uint32_t)y->i64[i]);
    default: break;
    }
}

static int64_t saturate(double value, qcc_dtype dtype)
{
    if (isnan(value))
        return 0;
    if (value <= (double)rt_dtype_min(dtype))
        return rt_dtype_min(dtype);
    if (dtype == QCC_U64)
        return (int64_t)(value >= 0x1p64 ? UINT64_MAX : (uint64_t)value);
    return value >= (double)rt_dtype_max(dtype) ? rt_dtype_max(dtype) : (int64_t)value;
}

static void convert(qcc_dtype dtype, qcc_dtype from, ir_batch *y, const ir_batch *x, int count)
{
    bool real = rt_dtype_is_float(from);
#define REAL (from == QCC_F32 ? x->f32[i] : x->f64[i])
#define WHOLE(type) (from == QCC_U64 ? (type)(uint64_t)x->i64[i] : (type)x->i64[i])
    switch (dtype) {
    case QCC_F32: EACH(y->f32, real ? (float)REAL : WHOLE(float));
    case QCC_F64: EACH(y->f64, real ? REAL : WHOLE(double));
    default: EACH(y->i64, real ? saturate(REAL, dtype) : x->i64[i]);
    }
#undef REAL
#undef WHOLE
}

static void bitcast(qcc_dtype dtype, ir_batch *y, const ir_batch *x, int count)
{
    typedef union word {
        float real;
        int32_t bits;
    } word;
    switch (dtype) {
    case QCC_F32: EACH(y->f32, (word){.bits = (int32_t)x->i64[i]}.real);
    case QCC_I32: EACH(y->i64, (word){.real = x->f32[i]}.bits);
    default: memcpy(y, x, (size_t)count * sizeof(int64_t));
    }
}

void ir_batch_apply(ir_primitive primitive, qcc_dtype dtype, qcc_dtype from, ir_batch *y,
                    const ir_batch *const x[3], int count)
{
    if (primitive == IR_CONVERT || primitive == IR_NARROW)
        convert(dtype, from, y, x[0], count);
    else if (primitive == IR_BITCAST)
        bitcast(dtype, y, x[0], count);
    else if (from == QCC_F32)
        apply_f32(primitive, y, x, count);
    else if (from == QCC_F64)
        apply_f64(primitive, y, x, count);
    else if (from == QCC_U64)
        apply_u64(primitive, y, x, count);
    else
        apply_integer(primitive, y, x, count);
    wrap(dtype, y, count);
}
