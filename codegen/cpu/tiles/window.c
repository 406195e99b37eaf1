/* The general microkernel of pools and depthwise convolutions, for runtime/drivers/window.c. Vector
 * lanes are channels. The tile's source lists the address of each tap of its first pixel, and
 * `source_pitch` is how far all taps move from one pixel to the next.
 *
 * A pixel of a 3 x 3 max pool over 64 channels is a loop over 9 taps, with a load and a maximum for
 * each of 4 panels. Integer convolutions take two taps at a time, widened to 16 bits. On x86 they
 * come here only if neither strips.c nor depthwise.c suits them. */
#include "codegen/cpu/tiles/tiles.h"
#include "runtime/pack/form.h"

#include <math.h>

enum { MOST_PANELS = 4, HALF = RT_PANEL / 2 };

typedef struct window {
    cg_builder *b;
    rt_window_operation operation;
    qcc_dtype dtype;
    cg_value taps, tap_count, weights, panel_pitch;
    cg_value shift, target; /* The current pixel's distance from the first, and its sums. */
} window;

static bool takes_pairs(const window *w)
{
    return w->operation == RT_WINDOW_DOT && w->dtype != QCC_F32;
}

static bool reads_runs(const window *w)
{
    return takes_pairs(w) && cg_is_arm(w->b->target->level);
}

rt_form_kind cg_window_form(const cg_level *level, qcc_dtype dtype)
{
    return dtype == QCC_F32 ? RT_FORM_PANELS : cg_is_arm(level) ? RT_FORM_RUNS1 : RT_FORM_TAPS;
}

/* The value that a panel's totals start from. Moves `*panel` past its starting sums, if it has
 * them. */
static cg_value start_of(const window *w, cg_value *panel)
{
    cg_builder *b = w->b;
    if (reads_runs(w)) {
        cg_value starts = cg_load(b, cg_vector(b->i32, RT_PANEL), *panel);
        *panel = cg_offset_by(b, *panel, RT_LINE_SIZE);
        return starts;
    }
    bool maximum = w->operation == RT_WINDOW_MAX;
    if (w->dtype == QCC_F32)
        return cg_splat(b, LLVMConstReal(b->f32, maximum ? -INFINITY : 0), RT_PANEL);
    return cg_int(cg_vector(maximum ? b->i8 : b->i32, RT_PANEL), 0);
}

static cg_value add_float(const window *w, cg_value total, cg_value x, cg_value weights)
{
    cg_builder *b = w->b;
    if (w->operation == RT_WINDOW_SUM)
        return LLVMBuildFAdd(b->ir, total, x, "");
    if (w->operation == RT_WINDOW_DOT) {
        weights = cg_load(b, LLVMTypeOf(x), weights);
        return cg_intrinsic(b, "llvm.fma", CG_TYPES(LLVMTypeOf(x)), CG_ARGS(x, weights, total));
    }
    total = cg_select(b, LLVMBuildFCmp(b->ir, LLVMRealOGT, x, total, ""), x, total);
    return cg_select(b, LLVMBuildFCmp(b->ir, LLVMRealUNO, x, x, ""), x, total);
}

/* The products of two taps for one panel, added in pairs. The sums come out in the order of
 * rt_tap_channel. */
static cg_value pair_products(cg_builder *b, const cg_value x[2], cg_value weights)
{
    cg_type shorts = cg_vector(b->i16, RT_PANEL);
    cg_value first = LLVMBuildZExt(b->ir, x[0], shorts, ""),
             second = LLVMBuildZExt(b->ir, x[1], shorts, "");
    cg_value halves[2];
    int lanes[RT_PANEL];
    for (int half = 0; half < 2; half++) {
        for (int i = 0; i < RT_PANEL; i++)
            lanes[i] = rt_tap_channel(half * HALF + i / 2) + i % 2 * RT_PANEL;
        cg_value pairs = cg_shuffle(b, first, second, lanes, RT_PANEL);
        cg_value factors =
            cg_load(b, shorts, cg_offset_by(b, weights, (int64_t)half * RT_PANEL * 2));
        halves[half] = cg_multiply_shorts(b, pairs, factors);
    }
    for (int i = 0; i < RT_PANEL; i++)
        lanes[i] = i;
    return cg_shuffle(b, halves[0], halves[1], lanes, RT_PANEL);
}

static cg_value add_taps(const window *w, cg_value total, const cg_value x[2], cg_value weights)
{
    cg_builder *b = w->b;
    if (w->dtype == QCC_F32)
        return add_float(w, total, x[0], weights);
    if (w->operation == RT_WINDOW_MAX)
        return cg_intrinsic(b, "llvm.umax", CG_TYPES(LLVMTypeOf(total)), CG_ARGS(total, x[0]));
    if (reads_runs(w))
        return cg_add(b, total, cg_tap_products_on_arm(b, x, weights));
    return cg_add(b, total,
                  takes_pairs(w) ? pair_products(b, x, weights)
                                 : LLVMBuildZExt(b->ir, x[0], LLVMTypeOf(total), ""));
}

static cg_value finish(const window *w, cg_value total)
{
    if (w->dtype == QCC_F32 || reads_runs(w))
        return total;
    int lanes[RT_PANEL];
    for (int i = 0; i < RT_PANEL; i++)
        lanes[i] = takes_pairs(w) ? rt_tap_channel(i) : i;
    total = cg_shuffle(w->b, total, total, lanes, RT_PANEL);
    return LLVMBuildZExtOrBitCast(w->b->ir, total, cg_vector(w->b->i32, RT_PANEL), "");
}

static void emit_panels(const window *w, cg_value first, int count)
{
    cg_builder *b = w->b;
    int64_t panel_bytes = RT_PANEL * (int64_t)rt_dtype_size(w->dtype),
            together = takes_pairs(w) ? 2 : 1;
    cg_type type = cg_vector(cg_scalar_type(b, w->dtype), RT_PANEL);
    cg_value shift = cg_add(b, w->shift, cg_scale(b, first, panel_bytes)), weights[MOST_PANELS];
    cg_var totals[MOST_PANELS];
    for (int p = 0; p < count; p++) {
        weights[p] =
            cg_offset(b, w->weights, cg_mul(b, cg_add(b, first, cg_i64(b, p)), w->panel_pitch));
        totals[p] = cg_var_new(b, start_of(w, &weights[p]));
    }
    CG_FOR (b, tap, cg_i64(b, 0), w->tap_count, together) {
        cg_value entry = cg_offset(b, w->taps, cg_scale(b, tap.index, 8)), pixels[2], x[2];
        cg_value along = cg_scale(b, tap.index, RT_PANEL * (reads_runs(w) ? 1 : 4 / together));
        for (int64_t i = 0; i < together; i++)
            pixels[i] = cg_offset(b, cg_load(b, b->pointer, cg_offset_by(b, entry, 8 * i)), shift);
        for (int p = 0; p < count; p++) {
            for (int i = 0; i < together; i++)
                x[i] = cg_load(b, type, cg_offset_by(b, pixels[i], p * panel_bytes));
            cg_value total = cg_get(b, totals[p]);
            cg_set(b, totals[p], add_taps(w, total, x, cg_offset(b, weights[p], along)));
        }
    }
    cg_value target = cg_offset(b, w->target, cg_scale(b, first, RT_LINE_SIZE));
    for (int64_t p = 0; p < count; p++) {
        cg_value total = finish(w, cg_get(b, totals[p]));
        cg_store(b, total, cg_offset_by(b, target, p * RT_LINE_SIZE));
    }
}

void cg_emit_window(cg_builder *b, rt_window_operation operation, qcc_dtype dtype)
{
    window w = {
        .b = b, .operation = operation, .dtype = dtype, .taps = CG_TILE(b, pointer, source)};
    w.tap_count = CG_TILE(b, i64, depth);
    w.weights = CG_TILE(b, pointer, panels);
    w.panel_pitch = CG_TILE(b, i64, panel_pitch);
    cg_value rows = CG_TILE(b, i64, rows), panels = CG_TILE(b, i64, panel_count);
    cg_value source_pitch = CG_TILE(b, i64, source_pitch),
             target_pitch = CG_TILE(b, i64, target_pitch);
    cg_value target = CG_TILE(b, pointer, target), done = cg_i64(b, 0);
    for (int count = b->target->level->lanes > 4 ? MOST_PANELS : 2; count > 0; count /= 2) {
        cg_value end = LLVMBuildAnd(b->ir, panels, cg_i64(b, -count), "");
        CG_FOR (b, panel, done, end, count)
            CG_FOR (b, pixel, cg_i64(b, 0), rows, 1) {
                w.shift = cg_mul(b, pixel.index, source_pitch);
                w.target = cg_offset(b, target, cg_mul(b, pixel.index, target_pitch));
                emit_panels(&w, panel.index, count);
            }
        done = end;
    }
}
