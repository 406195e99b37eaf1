#include "passes/quantize/symmetric.h"

#include "ir/support/workers.h"
#include "runtime/statistics.h"

#include <math.h>
#include <string.h>

typedef struct coding {
    const rt_tensor *weight, *scales;
    rt_tensor *codes;
    rt_range limits; /* As constants they would be compiled to selections, not to min and max. */
} coding;

/* Adding the shifter rounds with ties to even, and leaves the code in the sum's lowest byte. NaN
 * gives the lowest code. */
static void code_row(const float *restrict weights, uint8_t *restrict codes, int64_t count,
                     float per_step, rt_range limits)
{
    const float shifter = 0x1.8p23F;
    for (int64_t i = 0; i < count; i++) {
        float steps = weights[i] * per_step;
        steps = steps > limits.low ? steps : limits.low;
        steps = (steps < limits.high ? steps : limits.high) + shifter;
        uint32_t bits;
        memcpy(&bits, &steps, sizeof bits);
        codes[i] = (uint8_t)bits;
    }
}

static void code_rows(void *data, int64_t first, int64_t end, int worker)
{
    const coding *c = data;
    int64_t length = c->weight->count / c->weight->dims[0];
    for (int64_t row = first; row < end; row++)
        code_row((const float *)c->weight->data + row * length,
                 (uint8_t *)c->codes->data + row * length, length,
                 1 / ((const float *)c->scales->data)[c->scales->rank ? row : 0], c->limits);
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
    coding c = {weight,
                qparams[0],
                ir_tensor_new(arena, QCC_I8, weight->rank, weight->dims),
                {INT8_MIN, INT8_MAX}};
    ir_share_work(ctx, weight->dims[0], weight->count / weight->dims[0], code_rows, &c);
    return c.codes;
}
