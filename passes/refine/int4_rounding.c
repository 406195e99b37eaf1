#include "passes/refine/int4_rounding.h"

#include "ir/support/workers.h"
#include "runtime/int4.h"

#include <math.h>
#include <string.h>

static const int8_t levels[RT_INT4_CODES] = RT_INT4_LEVELS;

/* ---- Feedback ---- */

/* Scales the diagonal's mean to 1, and adds a little to it: the data may be few, and unlike what is
 * to come. Fails if they are all 0, or not finite. */
static bool damp(float *moments, int64_t size)
{
    const float damping = 0.03F;
    double trace = 0;
    for (int64_t k = 0; k < size; k++)
        trace += moments[k * size + k];
    if (!(trace > 0 && isfinite(trace)))
        return false;
    for (int64_t i = 0; i < size * size; i++)
        moments[i] = (float)(moments[i] * ((double)size / trace));
    for (int64_t k = 0; k < size; k++)
        moments[k * size + k] += damping;
    return true;
}

/* Takes four finished rows, or the fewer that are left, out of row k. Each has its pivot on the
 * diagonal. */
static void eliminate(float *matrix, int64_t size, int64_t k, int64_t first)
{
    const float *rows[4];
    float factors[4], *restrict own = matrix + k * size;
    for (int64_t i = 0; i < 4; i++) {
        rows[i] = matrix + rt_min(first + i, size - 1) * size;
        factors[i] = first + i < size ? rows[i][k] * rows[i][first + i] : 0;
    }
    for (int64_t j = 0; j <= k; j++)
        own[j] -= factors[0] * rows[0][j] + factors[1] * rows[1][j] +
                  (factors[2] * rows[2][j] + factors[3] * rows[3][j]);
}

static bool factor(float *matrix, int64_t size)
{
    for (int64_t k = size - 1; k >= 0; k--) {
        float *row = matrix + k * size;
        for (int64_t later = k + 1; later < size; later += 4)
            eliminate(matrix, size, k, later);
        if (!(row[k] > 0))
            return false;
        for (int64_t j = 0; j < k; j++)
            row[j] /= row[k];
    }
    return true;
}

void pass_moments_to_feedback(rt_tensor *moments)
{
    if (!damp(moments->data, moments->dims[0]) || !factor(moments->data, moments->dims[0]))
        memset(moments->data, 0, rt_tensor_bytes(moments));
}

/* ---- Rounding ---- */

/* Channels are rounded so many at a time, which makes the feedback's loop a vector one. */
enum { LANES = 32, HALF_STEPS = 4 * RT_INT4_OFFSET };

typedef struct rounder {
    const rt_tensor *weight;
    int64_t block;
    rt_tensor *const *feedback;
    pass_int4_weight out;
    /* The code for each half of a step from -RT_INT4_OFFSET on, since levels meet at halves. */
    uint8_t nearest[HALF_STEPS];
    float (*errors)[LANES]; /* A block's worth for each worker. */
} rounder;

static void list_nearest_codes(rounder *r)
{
    uint8_t code = 0;
    for (int i = 0; i < HALF_STEPS; i++) {
        code += code + 1 < RT_INT4_CODES && i - HALF_STEPS / 2 >= levels[code] + levels[code + 1];
        r->nearest[i] = code;
    }
}

static int nearest_code(const rounder *r, float steps)
{
    float halves = 2 * (steps + RT_INT4_OFFSET);
    halves = halves > 0 ? halves : 0;
    return r->nearest[(int)(halves < HALF_STEPS - 1 ? halves : HALF_STEPS - 1)];
}

/* Tries scales from the one that suits a normal distribution up to the one that clips nothing, and
 * keeps the one with the least squared error. It is not finite unless every weight is. */
static float choose_scale(const rounder *r, const float *weights)
{
    enum { TRIALS = 5 };
    const double steps_in_sigma = 11.7;
    double squares = 0, greatest = 0, least_error = INFINITY;
    for (int64_t k = 0; k < r->block; k++) {
        squares += (double)weights[k] * weights[k];
        greatest = greatest > fabsf(weights[k]) ? greatest : fabsf(weights[k]);
    }
    double normal = sqrt(squares / (double)r->block) / steps_in_sigma, best = normal;
    for (int trial = 0; trial < TRIALS && normal > 0; trial++) {
        double scale = normal + (greatest / RT_INT4_OFFSET - normal) * trial / (TRIALS - 1);
        double reciprocal = 1 / scale, error = 0;
        for (int64_t k = 0; k < r->block; k++) {
            float steps = (float)(weights[k] * reciprocal);
            float miss = steps - (float)levels[nearest_code(r, steps)];
            error += miss * miss;
        }
        if (error * scale * scale < least_error) {
            least_error = error * scale * scale;
            best = scale;
        }
    }
    return (float)best;
}

static void feed_back(const float *shares, const float (*errors)[LANES], int64_t count,
                      float *corrections)
{
    float sums[LANES] = {0};
    for (int64_t j = 0; j < count; j++)
        for (int lane = 0; lane < LANES; lane++)
            sums[lane] += shares[j] * errors[j][lane];
    memcpy(corrections, sums, sizeof sums);
}

/* One block of LANES channels, or of the fewer that are left. */
static void round_block(const rounder *r, int64_t channel, int64_t block, float (*errors)[LANES])
{
    int64_t channels = r->weight->dims[0], depth = r->weight->dims[1];
    int64_t first = channel * depth + block * r->block, count = rt_min(LANES, channels - channel);
    const float *weights = (const float *)r->weight->data + first;
    uint8_t *bytes = (uint8_t *)r->out.codes->data + first / 2;
    float corrections[LANES] = {0};
    float *scales = (float *)r->out.scales->data + block * channels + channel;
    for (int64_t lane = 0; lane < count; lane++)
        scales[lane] = choose_scale(r, weights + lane * depth);
    for (int64_t k = 0; k < r->block; k++) {
        if (r->feedback)
            feed_back((const float *)r->feedback[block]->data + k * r->block,
                      (const float(*)[LANES])errors, k, corrections);
        for (int64_t lane = 0; lane < count; lane++) {
            float weight = weights[lane * depth + k];
            int code = nearest_code(r, (weight + corrections[lane]) / scales[lane]);
            errors[k][lane] = weight - (float)levels[code] * scales[lane];
            bytes[(lane * depth + k) / 2] |= (uint8_t)(code << k % 2 * 4);
        }
    }
}

static void round_channels(void *data, int64_t first, int64_t end, int worker)
{
    const rounder *r = data;
    for (int64_t group = first; group < end; group++)
        for (int64_t block = 0; block < r->weight->dims[1] / r->block; block++)
            round_block(r, group * LANES, block, r->errors + worker * r->block);
}

bool pass_int4_codes(const ir_context *ctx, ir_arena *arena, const rt_tensor *weight, int64_t block,
                     rt_tensor *const *feedback, pass_int4_weight *out)
{
    int64_t channels = weight->dims[0], blocks = weight->dims[1] / block;
    out->codes = ir_tensor_new(arena, QCC_U8, 3, (int64_t[]){channels, blocks, block / 2});
    out->scales = ir_tensor_new(arena, QCC_F32, 2, (int64_t[]){blocks, channels});
    memset(out->codes->data, 0, rt_tensor_bytes(out->codes));
    rounder r = {weight, block, feedback, *out};
    r.errors = ir_alloc(arena, (size_t)(ir_workers(ctx) * block), sizeof *r.errors);
    list_nearest_codes(&r);
    ir_share_work(ctx, rt_ceil_div(channels, LANES), LANES * weight->dims[1] * RT_INT4_CODES,
                  round_channels, &r);
    for (int64_t i = 0; i < out->scales->count; i++)
        if (!isfinite(rt_get_real(out->scales, i)))
            return false;
    return true;
}
