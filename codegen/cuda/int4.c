/* A `linear_int4`, made for few rows, where the time goes in reading the weights.
 *
 * A thread block takes one row and a warp's worth of channels, and goes along the row in *rounds*
 * of whole weight blocks. In each, a thread quantizes a *unit* of 16 inputs in its registers, and
 * multiplies that by every channel's weights. Then each thread of the first warp adds up one
 * channel's units, block by block, in the CPU's order. */
#include "runtime/int4.h"
#include "codegen/cuda/elements.h"
#include "codegen/cuda/patch.h"
#include "codegen/formula/primitives.h"

enum {
    UNIT = RT_INT4_BLOCK_UNIT,
    MOST_UNITS = RT_INT4_MOST_BLOCK / UNIT,
    CHANNELS = PTX_WARP,
    CHANNELS_AT_ONCE = 4, /* The weights of this many channels are loaded before any is used. */
    WORD = 4,
};

typedef struct emitter {
    gpu_kernel *k;
    cg_builder *b;
    const gpu_work *work;
    int blocks, channels, block_units, round_blocks;
    cg_value row, first_channel;
    cg_value round; /* The first weight block of the current round. */
    /* Arrays of words in shared memory: `levels` by code, `greatest` and `scales` by unit, and
     * `sums` by channel and unit. */
    cg_value levels, greatest, scales, sums;
} emitter;

static cg_value read_one(cg_builder *b, cg_value address, qcc_dtype dtype)
{
    cg_value value;
    gpu_read(b, (gpu_run){.address = address, .dtype = dtype, .count = 1}, &value);
    return value;
}

static cg_value read_shared(const emitter *e, cg_value array, qcc_dtype dtype, cg_value index)
{
    return read_one(e->b, gpu_add_scaled(e->b, array, index, WORD), dtype);
}

static void write_shared(const emitter *e, cg_value array, qcc_dtype dtype, cg_value index,
                         cg_value value)
{
    gpu_write(
        e->b,
        (gpu_run){.address = gpu_add_scaled(e->b, array, index, WORD), .dtype = dtype, .count = 1},
        &value);
}

static cg_value address_of(const emitter *e, const gpu_operand *operand, cg_value index)
{
    return gpu_element_at(e->b, gpu_argument(e->k, operand->argument), operand->dtype, index);
}

/* Reads `count` neighbouring elements, `run` at a time. */
static void read_runs(const emitter *e, const gpu_operand *operand, cg_value index, int count,
                      int run, cg_value *values)
{
    for (int i = 0; i < count; i += run)
        gpu_read(e->b,
                 (gpu_run){.address = address_of(e, operand, gpu_plus(e->b, index, i)),
                           .dtype = operand->dtype,
                           .count = run},
                 values + i);
}

/* The number of one of this block's channels. Channels past the last repeat the last. */
static cg_value channel_at(const emitter *e, cg_value own)
{
    return gpu_min(e->b, cg_add(e->b, e->first_channel, own), gpu_int(e->b, e->channels - 1));
}

/* This thread's unit of the row. Units past the last repeat the last. */
static cg_value own_unit(const emitter *e)
{
    cg_value unit = gpu_add_scaled(e->b, e->k->thread, e->round, e->block_units);
    return gpu_min(e->b, unit, gpu_int(e->b, (int64_t)e->blocks * e->block_units - 1));
}

/* The place of a sum in shared memory. The padding puts the channels' sums in different banks. */
static cg_value sum_index(const emitter *e, cg_value channel, cg_value unit)
{
    return gpu_add_scaled(e->b, unit, channel, e->k->threads + 1);
}

/* ---- Quantizing ---- */

static cg_value greater(cg_builder *b, cg_value x, cg_value y)
{
    return cg_intrinsic(b, "llvm.smax", CG_TYPES(b->i32), CG_ARGS(x, y));
}

/* The scale of this thread's block of inputs. Float magnitudes compare as their bits do, and NaN's
 * bits are the greatest. */
static cg_value block_scale(const emitter *e, const cg_value *x)
{
    cg_builder *b = e->b;
    cg_value own = gpu_int(b, 0);
    for (int i = 0; i < UNIT; i++)
        own = greater(b, own,
                      LLVMBuildAnd(b->ir, cg_bitcast(b, x[i], b->i32), gpu_int(b, INT32_MAX), ""));
    write_shared(e, e->greatest, QCC_I32, e->k->thread, own);
    ptx_barrier(b);
    cg_var greatest = cg_var_new(b, own);
    cg_value first = cg_scale(b, gpu_over(b, e->k->thread, e->block_units), e->block_units);
    cg_value end = gpu_min(b, gpu_plus(b, first, e->block_units), gpu_int(b, e->k->threads));
    CG_FOR (b, unit, first, end, 1) {
        cg_value other = read_shared(e, e->greatest, QCC_I32, unit.index);
        cg_set(b, greatest, greater(b, cg_get(b, greatest), other));
    }
    return cg_int4_input_scale(b, cg_bitcast(b, cg_get(b, greatest), b->f32));
}

static void quantize_unit(const emitter *e, cg_value *x)
{
    cg_builder *b = e->b;
    ir_view rows = e->work->left.view;
    ir_view_as_matrix(e->k->ctx, &rows);
    bool is_aligned =
        e->work->left.alignment >= WORD && gpu_is_multiple(e->k->ctx, rows.strides[0], WORD);
    cg_value first = cg_mul(b, e->row, gpu_size(e->k, rows.strides[0]));
    first = gpu_add_scaled(b, first, own_unit(e), UNIT);
    read_runs(e, &e->work->left, first, UNIT, is_aligned ? WORD : 1, x);
    cg_value scale = block_scale(e, x);
    write_shared(e, e->scales, QCC_F32, e->k->thread, scale);
    cg_value factor = LLVMBuildFDiv(b->ir, LLVMConstReal(b->f32, 1), scale, "");
    for (int i = 0; i < UNIT; i++)
        x[i] = ptx_round(b, LLVMBuildFMul(b->ir, x[i], factor, ""));
}

/* ---- Multiplying ---- */

static void store_levels(const emitter *e)
{
    static const int8_t levels[RT_INT4_CODES] = RT_INT4_LEVELS;
    CG_IF (e->b, gpu_is_zero(e->b, e->k->thread))
        for (int code = 0; code < RT_INT4_CODES; code++)
            write_shared(e, e->levels, QCC_I32, gpu_int(e->b, code), gpu_int(e->b, levels[code]));
}

static cg_value nibble_of(cg_builder *b, cg_value byte, int64_t half)
{
    cg_value word = LLVMBuildZExt(b->ir, byte, b->i32, "");
    word = LLVMBuildLShr(b->ir, word, gpu_int(b, 4 * half), "");
    return LLVMBuildAnd(b->ir, word, gpu_int(b, RT_INT4_CODES - 1), "");
}

static cg_value unit_sum(const emitter *e, const cg_value *x, const cg_value *bytes,
                         cg_value channel)
{
    cg_builder *b = e->b;
    cg_value sum = gpu_int(b, 0), zero_point = NULL;
    if (e->work->zero_point.argument >= 0) {
        cg_value block = gpu_over(b, own_unit(e), e->block_units);
        cg_value index = gpu_add_scaled(b, channel, block, e->channels);
        zero_point = read_one(b, address_of(e, &e->work->zero_point, index), QCC_U8);
        zero_point = nibble_of(b, zero_point, 0);
    }
    for (int i = 0; i < UNIT; i++) {
        cg_value code = nibble_of(b, bytes[i / 2], i % 2);
        cg_value weight =
            zero_point ? cg_sub(b, code, zero_point) : read_shared(e, e->levels, QCC_I32, code);
        sum = cg_add(b, sum, cg_mul(b, weight, x[i]));
    }
    return sum;
}

static void multiply_unit(const emitter *e, const cg_value *x)
{
    cg_builder *b = e->b;
    cg_value bytes[CHANNELS_AT_ONCE][UNIT / 2], channels[CHANNELS_AT_ONCE];
    CG_FOR (b, first, gpu_int(b, 0), gpu_int(b, CHANNELS), CHANNELS_AT_ONCE) {
        for (int i = 0; i < CHANNELS_AT_ONCE; i++) {
            channels[i] = channel_at(e, gpu_plus(b, first.index, i));
            cg_value unit =
                gpu_add_scaled(b, own_unit(e), channels[i], (int64_t)e->blocks * e->block_units);
            read_runs(e, &e->work->right, cg_scale(b, unit, UNIT / 2), UNIT / 2,
                      (int)rt_min(e->work->right.alignment, UNIT / 2), bytes[i]);
        }
        for (int i = 0; i < CHANNELS_AT_ONCE; i++) {
            cg_value sum = unit_sum(e, x, bytes[i], channels[i]);
            write_shared(e, e->sums, QCC_I32,
                         sum_index(e, gpu_plus(b, first.index, i), e->k->thread), sum);
        }
    }
}

/* Adds the round's blocks to a channel's total. Only the first warp runs this. */
static void add_blocks(const emitter *e, cg_var total)
{
    cg_builder *b = e->b;
    cg_value end = gpu_min(b, gpu_plus(b, e->round, e->round_blocks), gpu_int(b, e->blocks));
    CG_FOR (b, block, e->round, end, 1) {
        cg_value index = gpu_add_scaled(b, channel_at(e, e->k->thread), block.index, e->channels);
        cg_value scale = read_one(b, address_of(e, &e->work->scales, index), QCC_F32);
        cg_value first = cg_scale(b, cg_sub(b, block.index, e->round), e->block_units);
        scale = LLVMBuildFMul(b->ir, read_shared(e, e->scales, QCC_F32, first), scale, "");
        cg_var sum = cg_var_new(b, gpu_int(b, 0));
        CG_FOR (b, unit, first, gpu_plus(b, first, e->block_units), 1) {
            cg_value own = read_shared(e, e->sums, QCC_I32, sum_index(e, e->k->thread, unit.index));
            cg_set(b, sum, cg_add(b, cg_get(b, sum), own));
        }
        cg_value real = LLVMBuildSIToFP(b->ir, cg_get(b, sum), b->f32, "");
        cg_set(
            b, total,
            cg_intrinsic(b, "llvm.fma", CG_TYPES(b->f32), CG_ARGS(real, scale, cg_get(b, total))));
    }
}

/* ---- The kernel ---- */

static emitter begin(gpu_kernel *k, const gpu_work *work)
{
    const ir_dim *scales = work->scales.view.shape.dims;
    emitter e = {.k = k,
                 .b = k->b,
                 .work = work,
                 .blocks = (int)scales[0]->constant,
                 .channels = (int)scales[1]->constant};
    e.block_units = (int)(2 * work->right.view.shape.dims[1]->constant / e.blocks / UNIT);
    e.round_blocks = (int)rt_min(MOST_UNITS / e.block_units, e.blocks);
    gpu_begin_kernel(k, (int)rt_round_up((int64_t)e.round_blocks * e.block_units, PTX_WARP),
                     GPU_RESIDENT_BLOCKS);
    int64_t tiles = rt_ceil_div(e.channels, CHANNELS);
    k->blocks = ir_dim_affine(k->ctx, gpu_row_count(work->segments), tiles, 0);
    e.row = k->block;
    e.first_channel = gpu_split_off(k->b, &e.row, gpu_int(k->b, rt_max(tiles, 1)));
    e.first_channel = cg_scale(k->b, e.first_channel, CHANNELS);
    e.levels = gpu_reserve_shared(k, RT_INT4_CODES * WORD);
    e.greatest = gpu_reserve_shared(k, k->threads * WORD);
    e.scales = gpu_reserve_shared(k, k->threads * WORD);
    e.sums = gpu_reserve_shared(k, CHANNELS * (k->threads + 1) * WORD);
    return e;
}

static void write_results(const emitter *e, cg_value total)
{
    const gpu_segment *segment = e->work->segments;
    gpu_comb down = {.first = e->row, .stride = 1, .count = 1, .tile = 1};
    gpu_comb across = {
        .first = cg_add(e->b, e->first_channel, e->k->thread), .count = 1, .tile = CHANNELS};
    gpu_patch patch =
        gpu_patch_new(gpu_rows_new(e->k, segment, down, gpu_row_count(segment), NULL), across, 1);
    gpu_set_sum(&patch, 0, 0, total);
    gpu_write_patch(&patch, 0);
}

static void emit(gpu_kernel *k, const gpu_work *work, const void *tile)
{
    cg_builder *b = k->b;
    emitter e = begin(k, work);
    cg_value x[UNIT], is_in_first_warp = gpu_within(b, k->thread, gpu_int(b, CHANNELS));
    cg_var total = cg_var_new(b, LLVMConstNull(b->f32));
    store_levels(&e);
    gpu_await_inputs(k);
    CG_FOR (b, round, gpu_int(b, 0), gpu_int(b, e.blocks), e.round_blocks) {
        e.round = round.index;
        quantize_unit(&e, x);
        multiply_unit(&e, x);
        ptx_barrier(b);
        CG_IF (b, is_in_first_warp)
            add_blocks(&e, total);
    }
    CG_IF (b, is_in_first_warp)
        write_results(&e, cg_get(b, total));
}

void gpu_offer_int4(gpu_menu *menu)
{
    gpu_offer(menu, NULL, emit, NULL, "int4");
}
