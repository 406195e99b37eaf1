#include "passes/quantize/symmetric.h"

#include "ir/workers.h"

#include <math.h>

typedef struct coding {
    const rt_tensor *weight, *scales;
    rt_tensor *codes;
} coding;

/* Adding the shifter leaves no bits for a fraction, so the sum is rounded with ties to even. Rounding
 * before clamping gives the same code, and lets the compiler use vectors. NaN gives the lowest. */
static void code_row(const float *restrict weights, int8_t *restrict codes, int64_t count,
                     float per_step)
{
    const float shifter = 0x1.8p23F;
    for (int64_t i = 0; i < count; i++) {
        float steps = weights[i] * per_step + shifter - shifter;
        steps = steps > INT8_MIN ? steps : INT8_MIN;
        steps = steps < INT8_MAX ? steps : INT8_MAX;
        codes[i] = (int8_t)(int32_t)steps;
    }
}

static void code_rows(void *data, int64_t first, int64_t end, int worker)
{
    const coding *c = data;
    int64_t length = c->weight->count / c->weight->dims[0];
    for (int64_t row = first; row < end; row++)
        code_row((const float *)c->weight->data + row * length,
                 (int8_t *)c->codes->data + row * length, length,
                 1 / ((const float *)c->scales->data)[c->scales->rank ? row : 0]);
}

static bool are_symmetric(const rt_tensor *scales, const rt_tensor *zero_points, int64_t rows)
{
    bool suit = scales->dtype == QCC_F32 && zero_points->dtype == QCC_I32 && scales->rank <= 1 &&
                zero_points->rank == scales->rank && zero_points->count == scales->count &&
                (!scales->rank || scales->count == rows);
    for (int64_t i = 0; suit && i < scales->count; i++) {
        float scale = ((const float *)scales->data)[i];
        suit = scale > 0 && isnormal(scale) && rt_get_integer(zero_points, i) == 0;
    }
    return suit;
}

rt_tensor *pass_symmetric_codes(const ir_context *ctx, ir_arena *arena, const rt_tensor *weight,
                                rt_tensor *const qparams[2])
{
    if (weight->dtype != QCC_F32 || !weight->rank || !weight->count ||
        !are_symmetric(qparams[0], qparams[1], weight->dims[0]))
        return NULL;
    coding c = {weight, qparams[0], ir_tensor_new(arena, QCC_I8, weight->rank, weight->dims)};
    ir_share_work(ctx, weight->dims[0], weight->count / weight->dims[0], code_rows, &c);
    return c.codes;
}
