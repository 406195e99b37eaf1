/* Depthwise convolutions and pools. A thread has a run of channels of one output pixel, and takes
 * the window's taps in order. Neighbouring pixels share their inputs through the first-level cache.
 */
#include "codegen/cuda/map.h"
#include "codegen/cuda/matrix.h"
#include "codegen/cuda/primitives.h"

#include <math.h>

enum { RUN = 4, MOST_UNROLLED_TAPS = 49 };

typedef struct emitter {
    gpu_kernel *k;
    const gpu_work *work;
    gpu_matrix input;
    gpu_offset pixel;
    int run;
    cg_value channel; /* The first channel of the thread's run. */
    cg_sum totals[RUN];
} emitter;

static cg_value next_total(const emitter *e, cg_value total, cg_value x, cg_value weight)
{
    cg_builder *b = e->k->b;
    bool is_maximum = e->work->op == &ir_op_window_max;
    if (e->input.dtype != QCC_F32) {
        x = LLVMBuildZExt(b->ir, x, b->i32, "");
        x = weight ? cg_mul(b, x, LLVMBuildSExt(b->ir, weight, b->i32, "")) : x;
        return cg_primitive(b, is_maximum ? IR_MAX : IR_ADD, QCC_I32, QCC_I32,
                            (cg_value[]){total, x});
    }
    if (weight)
        return cg_primitive(b, IR_FMA, QCC_F32, QCC_F32, (cg_value[]){x, weight, total});
    if (!is_maximum)
        return LLVMBuildFAdd(b->ir, total, x, "");
    cg_value greater = cg_primitive(b, IR_MAX, QCC_F32, QCC_F32, (cg_value[]){x, total});
    return cg_select(b, LLVMBuildFCmp(b->ir, LLVMRealUNO, x, x, ""), x, greater);
}

/* Adds one tap to the totals. `weights` has a weight for each channel of the run, or NULLs in a
 * pool. */
static void add_tap(const emitter *e, cg_value row, cg_value column, const cg_value *weights)
{
    cg_builder *b = e->k->b;
    cg_value x[RUN];
    gpu_offset tap = gpu_tap_at(&e->input, row, column, e->channel);
    gpu_read(b, gpu_locate(&e->input, e->pixel, tap, e->run), x);
    for (int i = 0; i < e->run; i++)
        cg_set(b, e->totals[i].span, next_total(e, cg_get(b, e->totals[i].span), x[i], weights[i]));
}

static void read_weights(const emitter *e, cg_value index, int count, cg_value *values)
{
    const gpu_operand *w = &e->work->right;
    if (w->argument < 0)
        return;
    cg_value address = gpu_element_at(e->k->b, gpu_argument(e->k, w->argument), w->dtype, index);
    gpu_read(e->k->b, (gpu_run){.address = address, .dtype = w->dtype, .count = count}, values);
}

/* The weights of a run's channels lie in a row, so a few wide loads fetch them all. */
static void unroll_taps(const emitter *e, int taps, int width)
{
    cg_builder *b = e->k->b;
    cg_value all[RUN * MOST_UNROLLED_TAPS] = {0}, first = cg_scale(b, e->channel, taps);
    int piece = e->work->right.alignment >= e->run ? e->run : 1;
    for (int i = 0; i < e->run * taps; i += piece)
        read_weights(e, gpu_plus(b, first, i), piece, all + i);
    for (int tap = 0; tap < taps; tap++) {
        cg_value weights[RUN] = {0};
        for (int i = 0; i < e->run; i++)
            weights[i] = all[i * taps + tap];
        add_tap(e, gpu_int(b, tap / width), gpu_int(b, tap % width), weights);
    }
}

static void loop_over_taps(const emitter *e, cg_value taps, cg_value width)
{
    cg_builder *b = e->k->b;
    CG_FOR (b, tap, gpu_int(b, 0), taps, 1) {
        cg_value weights[RUN] = {0}, row = tap.index, column = gpu_split_off(b, &row, width);
        for (int i = 0; i < e->run; i++)
            read_weights(e, cg_add(b, cg_mul(b, gpu_plus(b, e->channel, i), taps), tap.index), 1,
                         &weights[i]);
        if (e->totals->earlier.type)
            CG_IF (b, cg_is_past_span(b, tap.index, RT_SPAN))
                for (int i = 0; i < e->run; i++)
                    cg_end_span(b, e->totals[i]);
        add_tap(e, row, column, weights);
    }
}

static void emit_window(gpu_kernel *k, const gpu_work *work, const void *tile)
{
    cg_builder *b = k->b;
    emitter e = {.k = k,
                 .work = work,
                 .run = (int)rt_min(gpu_piece_of(k->ctx, &work->left),
                                    gpu_dividing_run(work->segments, RUN))};
    cg_value row, start = gpu_int(b, 0);
    gpu_patch patch = gpu_begin_map(k, work->segments, e.run, &row);
    e.input = gpu_input_matrix(k, work);
    e.pixel = gpu_line_at(&e.input, row, 1);
    e.channel = patch.starts[0];
    gpu_pad_with_zero_point(&e.input, work);
    if (e.input.dtype == QCC_F32) {
        start = LLVMConstReal(b->f32, work->op == &ir_op_window_max ? -INFINITY : 0);
        e.input.fill = cg_bitcast(b, start, b->i32);
    }
    ir_dim taps = ir_dim_product(k->ctx, work->window.kernel, 2), width = work->window.kernel[1];
    bool is_long =
        e.input.dtype == QCC_F32 && work->op != &ir_op_window_max && taps->high > RT_SPAN;
    for (int i = 0; i < e.run; i++)
        e.totals[i] = cg_sum_new(b, start, is_long);
    if (ir_dim_is_const(taps) && taps->constant <= MOST_UNROLLED_TAPS)
        unroll_taps(&e, (int)taps->constant, (int)width->constant);
    else
        loop_over_taps(&e, gpu_size(k, taps), gpu_size(k, width));
    for (int i = 0; i < e.run; i++)
        gpu_set_sum(&patch, 0, i, cg_sum_total(b, e.totals[i]));
    gpu_write_patch(&patch, 0);
}

void gpu_offer_window(gpu_menu *menu)
{
    gpu_offer(menu, NULL, emit_window, NULL, "window");
}
