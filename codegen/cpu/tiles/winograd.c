/* Winograd's input transform B^T d B and output transform A^T m A, to go with the weights of
 * runtime/pack/winograd.c. Each is one pass down the columns and one along the rows, and all
 * arithmetic wraps. Pixels are `source_pitch` or `target_pitch` apart, and lines `panel_pitch`.
 *
 * In one dimension of F(2, 3), inputs (1, 2, 3, 4) become (-2, 5, 1, -2), and weights (1, 1, 1)
 * become (2, 3, 1, 2). Their products (-4, 15, 1, -4) give (12, 18): twice the true (6, 9). */
#include "codegen/cpu/tiles/panels.h"

#include <stdio.h>

enum { MOST_SIDE = 6 };

/* Each value of a transform is one register wide, since wider ones would spill. */
static int lanes_of(const cg_builder *b)
{
    return b->target->level->lanes;
}

/* One dimension of a transform, which turns a row or column `x` into `y`. */
typedef void (*pass_fn)(cg_builder *b, const cg_value *x, cg_value *y);

static cg_value shifted(cg_builder *b, cg_value x, int bits)
{
    return LLVMBuildShl(b->ir, x, cg_int(LLVMTypeOf(x), bits), "");
}

static void butterfly(cg_builder *b, cg_value x, cg_value y, cg_value *sum, cg_value *difference)
{
    *sum = cg_add(b, x, y);
    *difference = cg_sub(b, x, y);
}

static void input_of_two(cg_builder *b, const cg_value *x, cg_value *y)
{
    y[0] = cg_sub(b, x[0], x[2]);
    butterfly(b, x[2], x[1], &y[1], &y[2]);
    y[3] = cg_sub(b, x[1], x[3]);
}

static void output_of_two(cg_builder *b, const cg_value *x, cg_value *y)
{
    butterfly(b, x[1], x[2], &y[0], &y[1]);
    y[0] = cg_add(b, y[0], x[0]);
    y[1] = cg_sub(b, y[1], x[3]);
}

/* B^T of F(4, 3), whose rows are:
 *
 *     4  0 -5  0  1  0      0 -4 -4  1  1  0      0  4 -4 -1  1  0
 *     0 -2 -1  2  1  0      0  2 -1 -2  1  0      0  4  0 -5  0  1 */
static void input_of_four(cg_builder *b, const cg_value *x, cg_value *y)
{
    cg_value even = cg_sub(b, x[4], x[2]), odd = cg_sub(b, x[3], x[1]);
    cg_value far_even = cg_sub(b, x[4], shifted(b, x[2], 2));
    cg_value last = cg_sub(b, x[5], x[3]);
    y[0] = cg_add(b, even, shifted(b, cg_sub(b, x[0], x[2]), 2));
    butterfly(b, far_even, cg_sub(b, x[3], shifted(b, x[1], 2)), &y[1], &y[2]);
    butterfly(b, even, shifted(b, odd, 1), &y[3], &y[4]);
    y[5] = cg_sub(b, last, shifted(b, odd, 2));
}

/* A^T of F(4, 3), whose rows are:
 *
 *     1  1  1  1  1  0      0  1 -1  2 -2  0      0  1  1  4  4  0      0  1 -1  8 -8  4 */
static void output_of_four(cg_builder *b, const cg_value *x, cg_value *y)
{
    cg_value near_sum, near_difference, far_sum, far_difference;
    butterfly(b, x[1], x[2], &near_sum, &near_difference);
    butterfly(b, x[3], x[4], &far_sum, &far_difference);
    far_difference = shifted(b, far_difference, 1);
    y[0] = cg_add(b, cg_add(b, x[0], near_sum), far_sum);
    y[1] = cg_add(b, near_difference, far_difference);
    y[2] = cg_add(b, near_sum, shifted(b, far_sum, 2));
    y[3] = cg_add(b, near_difference, shifted(b, cg_add(b, far_difference, x[5]), 2));
}

static cg_value pixel_at(cg_builder *b, cg_value first, cg_value line_pitch, int y, cg_value pitch,
                         int x)
{
    first = cg_offset(b, first, cg_scale(b, line_pitch, y));
    return cg_offset(b, first, cg_scale(b, pitch, x));
}

/* Transforms the input channels from `begin` to `end`, `shorts` at a time. */
static void transform_channels(cg_builder *b, int side, pass_fn pass, cg_value begin, cg_value end,
                               int shorts)
{
    cg_value source = CG_TILE(b, pointer, source), pitch = CG_TILE(b, i64, source_pitch);
    cg_value line_pitch = CG_TILE(b, i64, panel_pitch), target = CG_TILE(b, pointer, target);
    cg_value position_pitch = cg_scale(b, CG_TILE(b, i64, depth), 2);
    CG_FOR (b, channel, begin, end, shorts) {
        cg_value from = cg_offset(b, source, channel.index);
        cg_value to = cg_offset(b, target, cg_scale(b, channel.index, 2));
        cg_value in[MOST_SIDE], out[MOST_SIDE], half[MOST_SIDE][MOST_SIDE];
        for (int x = 0; x < side; x++) {
            for (int y = 0; y < side; y++) {
                cg_value bytes = cg_load(b, cg_vector(b->i8, shorts),
                                         pixel_at(b, from, line_pitch, y, pitch, x));
                in[y] = LLVMBuildZExt(b->ir, bytes, cg_vector(b->i16, shorts), "");
            }
            pass(b, in, out);
            for (int y = 0; y < side; y++)
                half[y][x] = out[y];
        }
        for (int y = 0; y < side; y++) {
            pass(b, half[y], out);
            for (int x = 0; x < side; x++) {
                cg_store(b, out[x], to);
                to = cg_offset(b, to, position_pitch);
            }
        }
    }
}

/* The depth is whole panels, so with 512-bit registers a last 16 channels may be left over. */
static void transform_input(cg_builder *b, int side, pass_fn pass)
{
    int shorts = 2 * lanes_of(b);
    cg_value depth = CG_TILE(b, i64, depth),
             whole = LLVMBuildAnd(b->ir, depth, cg_i64(b, -shorts), "");
    transform_channels(b, side, pass, cg_i64(b, 0), whole, shorts);
    if (shorts > RT_PANEL)
        transform_channels(b, side, pass, whole, depth, RT_PANEL);
}

static cg_value unscale(cg_builder *b, int side, cg_value sum)
{
    const int64_t inverse_of_nine = 0x38E38E39;
    sum = side == MOST_SIDE ? cg_scale(b, sum, inverse_of_nine) : sum;
    return LLVMBuildAShr(b->ir, sum, cg_int(LLVMTypeOf(sum), side == MOST_SIDE ? 6 : 2), "");
}

static void transform_vector(cg_builder *b, int side, pass_fn pass, cg_value from, cg_value to)
{
    cg_value pitch = CG_TILE(b, i64, target_pitch), line_pitch = CG_TILE(b, i64, panel_pitch);
    cg_value in[MOST_SIDE], out[MOST_SIDE], half[MOST_SIDE][MOST_SIDE];
    for (int64_t x = 0; x < side; x++) {
        for (int64_t y = 0; y < side; y++)
            in[y] = cg_load(b, cg_vector(b->i32, lanes_of(b)),
                            cg_offset_by(b, from, (y * side + x) * RT_COLUMN_UNIT * RT_CELL));
        pass(b, in, out);
        for (int y = 0; y < side - 2; y++)
            half[y][x] = out[y];
    }
    for (int y = 0; y < side - 2; y++) {
        pass(b, half[y], out);
        for (int x = 0; x < side - 2; x++) {
            cg_value address = pixel_at(b, to, line_pitch, y, pitch, x);
            cg_store(b, unscale(b, side, out[x]), address);
        }
    }
}

static void transform_output(cg_builder *b, int side, pass_fn pass)
{
    cg_value source = CG_TILE(b, pointer, source), source_pitch = CG_TILE(b, i64, source_pitch);
    cg_value target = CG_TILE(b, pointer, target), rows = CG_TILE(b, i64, rows);
    cg_value tile_pitch = cg_scale(b, CG_TILE(b, i64, target_pitch), side - 2);
    cg_value bytes = cg_scale(b, CG_TILE(b, i64, panel_count), RT_LINE_SIZE);
    CG_FOR (b, tile, cg_i64(b, 0), rows, 1) {
        cg_value from = cg_offset(b, source, cg_mul(b, tile.index, source_pitch));
        cg_value to = cg_offset(b, target, cg_mul(b, tile.index, tile_pitch));
        CG_FOR (b, byte, cg_i64(b, 0), bytes, (int64_t)lanes_of(b) * RT_CELL) {
            cg_value first = cg_offset(b, from, byte.index);
            transform_vector(b, side, pass, first, cg_offset(b, to, byte.index));
        }
    }
}

bool cg_winograd_pays(const cg_level *level)
{
    return level->products == CG_MADDUBS || level->products == CG_VNNI ||
           level->products == CG_NEON;
}

/* The costs by which the driver chooses between Winograd's method and a plain GEMM; see rt_scheme.
 * VNNI makes a plain product cheaper, and wider vectors multiply more in the time of one read. */
static void set_costs(const cg_level *level, rt_scheme *scheme)
{
    bool has_vnni = cg_has_vnni(level);
    scheme->direct_cost = has_vnni ? 4 : 7;
    scheme->transform_cost = has_vnni ? 23 : 0;
    scheme->rows_per_read = level->lanes == RT_PANEL ? 28 : has_vnni ? 16 : 11;
}

void cg_emit_winograd(cg_builder *b, rt_scheme planned[2])
{
    planned[0] = planned[1] = cg_emit_pair_scheme(b, "winograd");
    for (int large = 0; large < 2; large++) {
        rt_scheme *scheme = &planned[!large];
        int outputs = large ? 4 : 2, side = outputs + 2;
        snprintf(scheme->name, sizeof scheme->name, "winograd%d", outputs);
        scheme->form = large ? RT_FORM_WINOGRAD4 : RT_FORM_WINOGRAD2;
        set_costs(b->target->level, scheme);
        scheme->prepare = cg_begin_tile(b, "winograd.input");
        transform_input(b, side, large ? input_of_four : input_of_two);
        cg_return(b, NULL);
        scheme->finish = cg_begin_tile(b, "winograd.output");
        transform_output(b, side, large ? output_of_four : output_of_two);
        cg_return(b, NULL);
    }
}
