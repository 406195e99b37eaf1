/* Chooses the driver for a convolution or a pool:
 *
 *     RT_CONV    any convolution across channels, as a GEMM or by Winograd's method
 *     RT_DIRECT  a convolution that reads planes, or has short lines or few output channels
 *     RT_PLANES  a float convolution with up to 8 output channels
 *     RT_STRIPS  a depthwise convolution with a small window, in float or with VNNI
 *     RT_WINDOW  any other depthwise convolution, and any pool
 *
 * RT_WINDOW's tile is tiles/depthwise.c for int8 weights on AVX2, with up to 64 taps, and otherwise
 * tiles/window.c. */
#include "codegen/cpu/back_end.h"
#include "ir/infer.h"

rt_window_operation cg_window_operation(const ir_node *n)
{
    return n->op == &ir_op_window_max   ? RT_WINDOW_MAX
           : n->op == &ir_op_window_sum ? RT_WINDOW_SUM
                                        : RT_WINDOW_DOT;
}

/* All that a window's tile is compiled for. The structure is a table's key, and so must have no
 * padding. */
typedef struct tile_kind {
    int64_t driver, dtype, operation;
    int64_t count; /* The number of unrolled taps, or for RT_PLANES of output channels. */
    cg_strip_shape strip;
    cg_direct_shape direct;
} tile_kind;

static rt_scheme emit_tile(cg_builder *b, const tile_kind *kind)
{
    rt_scheme scheme = {.name = "window", .form = RT_FORM_PANELS};
    if (kind->driver == RT_CONV)
        return cg_emit_pair_scheme(b, "pairs");
    if (kind->driver == RT_DIRECT) {
        scheme = (rt_scheme){.name = "direct",
                             .form = RT_FORM_PANELS,
                             .tile_rows = (int)kind->direct.pixels,
                             .multiply = {cg_begin_tile(b, "direct")}};
        cg_emit_direct(b, &kind->direct);
    } else if (kind->driver == RT_PLANES) {
        scheme = (rt_scheme){
            .name = "planes", .form = RT_FORM_PANELS, .multiply = {cg_begin_tile(b, "planes")}};
        cg_emit_planes(b, (int)kind->count);
    } else if (kind->driver == RT_STRIPS) {
        scheme.form = kind->strip.has_quads ? RT_FORM_QUADS : RT_FORM_PANELS;
        scheme.multiply[0] = cg_begin_tile(b, "strips");
        cg_emit_strips(b, &kind->strip);
    } else if (kind->count) {
        scheme.form = RT_FORM_SPLIT_TAPS;
        scheme.multiply[0] = cg_begin_tile(b, "depthwise");
        cg_emit_depthwise(b, (int)kind->count);
    } else {
        scheme.form = cg_window_form(b->target->level, (qcc_dtype)kind->dtype);
        scheme.multiply[0] = cg_begin_tile(b, "window");
        cg_emit_window(b, (rt_window_operation)kind->operation, (qcc_dtype)kind->dtype);
    }
    cg_return(b, NULL);
    return scheme;
}

static void use_tile(cg_cpu *cpu, tile_kind kind, rt_step *step)
{
    cg_planner *p = cpu->p;
    kind.dtype = step->dtype;
    void **index = ir_table_place(&cpu->windows, &kind, sizeof kind);
    if (!*index) {
        rt_scheme scheme = emit_tile(cpu->b, &kind);
        *index = ir_copy(p->scratch, &p->plan->schemes.count, 1, sizeof(int));
        IR_PUSH(p->keep, p->plan->schemes, scheme);
    }
    step->driver = (rt_driver)kind.driver;
    step->schemes = (rt_items){*(const int *)*index, 1};
}

/* ---- Depthwise convolutions and pools ---- */

/* The strips tile is unrolled along a line of the window, so the window must be small. With VNNI it
 * also needs several lines to fill its quads. */
static bool suits_strips(const cg_level *level, const ir_window *w, qcc_dtype dtype)
{
    enum { MOST_TAPS = 32, MOST_STRIDE = 16 };
    for (int i = 0; i < 2; i++)
        if (!ir_dim_is_const(w->kernel[i]) || w->kernel[i]->constant > MOST_TAPS)
            return false;
    return rt_max(w->stride[1], w->dilation[1]) <= MOST_STRIDE &&
           (dtype == QCC_F32 || (cg_has_vnni(level) && w->kernel[0]->constant > 1));
}

static tile_kind tile_for_channels(const cg_level *level, const ir_node *n, ir_dim taps,
                                   qcc_dtype dtype)
{
    ir_window w = ir_window_of(n);
    rt_window_operation operation = cg_window_operation(n);
    if (operation == RT_WINDOW_DOT && suits_strips(level, &w, dtype))
        return (tile_kind){.driver = RT_STRIPS,
                           .strip = {.has_quads = dtype != QCC_F32,
                                     .height = w.kernel[0]->constant,
                                     .width = w.kernel[1]->constant,
                                     .stride = w.stride[1],
                                     .dilation = w.dilation[1]}};
    bool splits_taps = operation == RT_WINDOW_DOT && dtype != QCC_F32 &&
                       level->features & RT_AVX2 && ir_dim_is_const(taps) &&
                       taps->constant <= CG_MOST_DEPTHWISE_TAPS;
    return (tile_kind){
        .driver = RT_WINDOW, .operation = operation, .count = splits_taps ? taps->constant : 0};
}

/* ---- Convolutions across channels ---- */

/* The planes tile needs output lines that fill a vector, and the planes under one line must stay
 * small. */
static bool suits_planes(const ir_node *n, const ir_window *w, ir_dim outputs, ir_dim depth)
{
    enum { MOST_STRIDE = 4, MOST_CELLS = 1 << 16 };
    return n->op == &ir_op_convolve && ir_dim_is_const(outputs) && outputs->constant > 0 &&
           outputs->constant <= RT_MOST_PLANES && ir_dim_is_const(depth) && depth->constant > 0 &&
           depth->constant <= RT_SPAN && w->size[1]->high >= RT_PANEL &&
           w->stride[1] <= MOST_STRIDE && w->dilation[1] * depth->constant <= MOST_CELLS;
}

static bool has_direct_tile(const cg_level *level, qcc_dtype dtype)
{
    return dtype == QCC_F32 || (dtype == QCC_U8 ? level->products == CG_VNNI : !cg_is_arm(level));
}

/* Direct convolution suits a layer for which a GEMM would fill half a tile or less, or would change
 * its row pointers every few terms. */
static bool suits_direct(const cg_level *level, const ir_node *n, qcc_dtype dtype)
{
    enum { SHORT_LINE_BYTES = 64, FEW_OUTPUTS = 2 * RT_PANEL };
    if (!has_direct_tile(level, dtype) || !ir_has_small_window(n))
        return false;
    const ir_dim *weight = ir_arg_shape(n, 1)->dims;
    int64_t line_bytes = weight[2]->constant * weight[3]->constant * (int64_t)rt_dtype_size(dtype);
    return line_bytes <= SHORT_LINE_BYTES ||
           (level->lanes == RT_PANEL && weight[0]->constant <= FEW_OUTPUTS);
}

static tile_kind direct_tile(const cg_level *level, const ir_node *n, qcc_dtype dtype)
{
    ir_window w = ir_window_of(n);
    const ir_dim *weight = ir_arg_shape(n, 1)->dims;
    int64_t window_pitch = w.stride[1] * (cg_reads_planes(n) ? 1 : weight[3]->constant) *
                           (int64_t)rt_dtype_size(dtype);
    cg_direct_shape shape =
        cg_shape_direct(level, dtype, weight[0]->constant, w.size[1], window_pitch);
    if (dtype == QCC_F32 && w.dilation[1] == 1)
        cg_share_direct_loads(level, &shape, weight[2]->constant, weight[3]->constant, w.stride[1]);
    return (tile_kind){.driver = RT_DIRECT, .direct = shape};
}

bool cg_reads_planes(const ir_node *n)
{
    return ir_arg(n, 0)->node != NULL;
}

static void offer_winograd(cg_cpu *cpu, const ir_window *w, rt_step *step)
{
    bool suits = cpu->may_use_winograd && step->dtype == QCC_U8 && step->weight_buffer != RT_NONE;
    for (int i = 0; i < 2; i++)
        suits &= ir_dim_is(w->kernel[i], 3) && w->stride[i] == 1 && w->dilation[i] == 1;
    rt_scheme *schemes = cpu->p->plan->schemes.items + step->schemes.first + step->schemes.count;
    if (suits && !schemes->prepare)
        cg_emit_winograd(cpu->b, schemes);
    step->schemes.count += suits ? CG_WINOGRAD_SCHEMES : 0;
}

void cg_choose_window_driver(cg_cpu *cpu, const ir_node *n, ir_dim depth, rt_step *step)
{
    ir_window w = ir_window_of(n);
    const ir_shape *result = ir_shape_of(ir_result(n, 0));
    const cg_level *level = cpu->b->target->level;
    if (cg_keeps_channels(n->op)) {
        use_tile(cpu, tile_for_channels(level, n, depth, step->dtype), step);
    } else if (!cg_reads_planes(n) && suits_planes(n, &w, result->dims[3], depth)) {
        use_tile(cpu, (tile_kind){.driver = RT_PLANES, .count = result->dims[3]->constant}, step);
    } else if (cg_reads_planes(n) || suits_direct(level, n, step->dtype)) {
        use_tile(cpu, direct_tile(level, n, step->dtype), step);
    } else if (n->op == &ir_op_convolve_int16) {
        use_tile(cpu, (tile_kind){.driver = RT_CONV}, step);
    } else {
        step->driver = RT_CONV;
        cg_offer_row_schemes(cpu, step, cg_row_count(cpu->p->ctx, result), depth);
        offer_winograd(cpu, &w, step);
    }
}
