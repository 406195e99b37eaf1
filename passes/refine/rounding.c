/* Neighbouring pixels are much alike, so what a convolution's result feels most is the sum of the
 * rounding errors over a kernel's taps. Rounding a few taps the other way keeps that sum within
 * half a step, where it would grow with the root of their number. */
#include "passes/refine/rounding.h"

#include "ir/support/workers.h"
#include "runtime/statistics.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* Ties go to even. The sum has no bits left for a fraction. */
static float nearest(float x)
{
    const float shifter = 0x1.8p23F;
    return x + shifter - shifter;
}

static int8_t nearest_code(float steps)
{
    int code = (int)nearest(steps);
    return (int8_t)(code < INT8_MAX ? code : INT8_MAX);
}

/* Moves the codes that were nearest to a tie; but not the greatest, which set the scale. */
static void balance(const float *weights, float per_step, int8_t *codes, int64_t taps)
{
    float lost = 0;
    for (int64_t i = 0; i < taps; i++)
        lost += weights[i] * per_step - (float)codes[i];
    int direction = lost > 0 ? 1 : -1;
    for (int64_t moves = (int64_t)nearest(fabsf(lost)); moves > 0; moves--) {
        int64_t best = -1;
        float most = 0;
        for (int64_t i = 0; i < taps; i++) {
            float error = (weights[i] * per_step - (float)codes[i]) * (float)direction;
            bool better = error > most && abs(codes[i]) < INT8_MAX;
            best = better ? i : best;
            most = better ? error : most;
        }
        if (best < 0)
            return;
        codes[best] = (int8_t)(codes[best] + direction);
    }
}

typedef struct rounding {
    const rt_tensor *weight;
    int64_t length, taps;
    const pass_rounded *out;
    atomic_bool is_finite;
} rounding;

static bool round_row(const rounding *r, int64_t row)
{
    const float half_span = 127.5F;
    int64_t length = r->length, taps = r->taps;
    const float *from = (const float *)r->weight->data + row * length;
    int8_t *codes = (int8_t *)r->out->codes->data + row * length;
    rt_range range;
    if (!rt_range_if_finite(from, length, &range))
        return false;
    float scale = fmaxf(fmaxf(-range.low, range.high) / half_span, FLT_EPSILON);
    float per_step = 1 / scale;
    ((float *)r->out->scales->data)[row] = scale;
    for (int64_t i = 0; i < length; i++)
        codes[i] = nearest_code(from[i] * per_step);
    for (int64_t i = 0; taps > 1 && i < length; i += taps)
        balance(from + i, per_step, codes + i, taps);
    return true;
}

static void round_rows(void *data, int64_t first, int64_t end, int worker)
{
    rounding *r = data;
    for (int64_t row = first; row < end; row++)
        if (!round_row(r, row))
            r->is_finite = false;
}

bool pass_round_rows(const ir_context *ctx, ir_arena *arena, const rt_tensor *weight, int64_t taps,
                     pass_rounded *out)
{
    out->codes = ir_tensor_new(arena, QCC_I8, weight->rank, weight->dims);
    out->scales = ir_tensor_new(arena, QCC_F32, 1, weight->dims);
    rounding r = {weight, weight->count / weight->dims[0], taps, out, true};
    ir_share_work(ctx, weight->dims[0], r.length, round_rows, &r);
    return r.is_finite;
}

/* Takes each weight whose code was moved just past its tie. It then gets that code from any
 * quantizer, and the float layer hardly changes. */
static rt_tensor *nudged(ir_arena *arena, const rt_tensor *old, const pass_rounded *rounded)
{
    const float almost_half = 0.499F;
    rt_tensor *weight = ir_tensor_new(arena, QCC_F32, old->rank, old->dims);
    const float *from = old->data;
    const int8_t *codes = rounded->codes->data;
    float *to = weight->data;
    int64_t length = old->count / old->dims[0];
    for (int64_t row = 0; row < old->dims[0]; row++) {
        float scale = (float)rt_get_real(rounded->scales, row), per_step = 1 / scale;
        for (int64_t i = row * length; i < (row + 1) * length; i++) {
            float steps = from[i] * per_step, code = codes[i];
            bool moved = nearest_code(steps) != codes[i];
            to[i] = moved ? (code + copysignf(almost_half, steps - code)) * scale : from[i];
        }
    }
    return weight;
}

static qcc_status run(pass_context *pc)
{
    IR_EACH_NODE (n, pc->method->graph) {
        pass_weighted l;
        if (!pass_read_layer(n, &l) || l.taps == 1 || !pass_is_refined_static(pc, &l))
            continue;
        ir_arena *arena = ir_arena_new(pc->arena);
        pass_rounded rounded;
        const rt_tensor *weight = ir_read_tensor(pc->ctx, arena, l.weight);
        if (pass_round_rows(pc->ctx, arena, weight, l.taps, &rounded))
            RT_TRY(pass_set_weight(&l, nudged(arena, weight, &rounded)));
        ir_arena_free(arena);
    }
    return QCC_OK;
}

const pass pass_balance_rounding = {
    .name = "balance-rounding",
    .doc = "Moves a few of a convolution's weights across a tie, so that the rounding errors over "
           "each kernel's taps will cancel to within half a step.",
    .fidelity = PASS_QUANTIZES,
    .optional = true,
    .run = run,
};
