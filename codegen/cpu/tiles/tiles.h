/* Tiles: the microkernels of contractions, written for each kind of CPU. Most depend on no shape,
 * so all the layers of a model share them. */
#ifndef QCC_CODEGEN_CPU_TILES_TILES_H
#define QCC_CODEGEN_CPU_TILES_TILES_H

#include "codegen/emit.h"
#include "runtime/drivers/args.h"
#include "runtime/pack/layouts.h"

/* A scheme, and how to emit the bodies of its functions, each of which takes an rt_tile. */
typedef struct cg_scheme {
    rt_scheme scheme;
    void (*prepare)(cg_builder *b);
    void (*multiply)(cg_builder *b, int rows);
    void (*finish)(cg_builder *b);
} cg_scheme;

cg_scheme cg_float_scheme(const cg_level *level);
cg_scheme cg_int16_scheme(const cg_level *level);
cg_scheme cg_input_nibble_scheme(void);
cg_scheme cg_vnni_scheme(const cg_level *level);
cg_scheme cg_amx_scheme(void);
cg_scheme cg_grouped_quads_scheme(void);
cg_scheme cg_xor_scheme(void);
cg_scheme cg_arm_scheme(const cg_level *level);
cg_scheme cg_arm_float_scheme(const cg_level *level);

/* The schemes for one type of weights, and which of their functions exist so far. */
enum { CG_MOST_SCHEMES = 4 };
typedef struct cg_schemes {
    int count;
    cg_scheme items[CG_MOST_SCHEMES];
    rt_scheme planned[CG_MOST_SCHEMES];
    bool any_rows; /* Whether to emit the tiles for every number of rows. */
} cg_schemes;

cg_schemes cg_choose_schemes(const cg_level *level, qcc_dtype dtype, int optimize);
/* The schemes for runtime/drivers/int4.c. */
cg_schemes cg_int4_schemes(const cg_level *level, bool has_zero_points);
/* Emits the tiles that a contraction of this size may call. */
void cg_require_tiles(cg_builder *b, cg_schemes *schemes, ir_dim rows, ir_dim depth);

/* Whether Winograd's int16 products can take fewer instructions than the level's best scheme. */
bool cg_winograd_pays(const cg_level *level);
/* Emits all the functions of exact Winograd convolution, for tiles of 4 and of 2. */
void cg_emit_winograd(cg_builder *b, rt_scheme planned[2]);
/* Emits all the tiles that multiply rows of int16 by panels whose cells are pairs of them. */
rt_scheme cg_emit_pair_scheme(cg_builder *b, const char *name);
void cg_multiply_pairs_on_arm(cg_builder *b, int rows);
/* Emits the body of a pool's or a depthwise convolution's tile, for runtime/drivers/window.c. */
void cg_emit_window(cg_builder *b, rt_window_operation operation, qcc_dtype dtype);
/* The form in which cg_emit_window's tile reads its weights. */
rt_form_kind cg_window_form(const cg_level *level, qcc_dtype dtype);
/* Emits the body of the depthwise tile for AVX2, which reads RT_FORM_SPLIT_TAPS. */
enum { CG_MOST_DEPTHWISE_TAPS = 64 };
void cg_emit_depthwise(cg_builder *b, int tap_count);
/* The sum of two taps' products for one panel, less the offsets of RT_FORM_RUNS1. */
cg_value cg_tap_products_on_arm(cg_builder *b, const cg_value x[2], cg_value weights);

/* What a function for runtime/drivers/strips.c is compiled for. */
typedef struct cg_strip_shape {
    int64_t has_quads;        /* Whether it takes codes, with VNNI, and not floats. */
    int64_t height, width;    /* The window's size, in taps. */
    int64_t stride, dilation; /* The window's stride and dilation along a line. */
} cg_strip_shape;

void cg_emit_strips(cg_builder *b, const cg_strip_shape *shape);

/* What a function for runtime/drivers/direct.c is compiled for. */
typedef struct cg_direct_shape {
    int64_t dtype;
    int64_t panels, pixels; /* The size of a tile. */
    int64_t last_pixels;    /* If not 0, the pixels of a smaller tile for the end of a line. */
    int64_t window_pitch;   /* Bytes from one pixel's window to the next. */
    /* A line of the window, if the tile takes a whole line at a time; else 0. */
    int64_t taps, channels, stride;
} cg_direct_shape;

/* The best tile for output lines of this width. Codes of 8 bits need VNNI. */
cg_direct_shape cg_shape_direct(const cg_level *level, qcc_dtype dtype, int64_t outputs,
                                ir_dim width, int64_t window_pitch);
/* Has a float tile take a whole line of an undilated window at a time, if that saves loads. */
void cg_share_direct_loads(const cg_level *level, cg_direct_shape *shape, int64_t taps,
                           int64_t channels, int64_t stride);
void cg_emit_direct(cg_builder *b, const cg_direct_shape *shape);

/* Emits the body of the tile for runtime/drivers/planes.c. */
void cg_emit_planes(cg_builder *b, int outputs);

/* Emit the bodies of the functions in rt_attention_args, for vectors of `width` floats. */
void cg_emit_quantize_keys(cg_builder *b, int width);
void cg_emit_quantize_value_rows(cg_builder *b, int width);
void cg_emit_quantize_values(cg_builder *b, int width);
void cg_emit_weigh(cg_builder *b, int has_cap);
void cg_emit_rescale(cg_builder *b, int width);

/* Emits the function for runtime/drivers/hadamard.c. */
rt_scheme cg_emit_hadamard(cg_builder *b);

/* Emits the function that rt_transpose calls for floats. */
rt_transposer cg_emit_transposer(cg_builder *b);

/* Starts a function that takes an rt_tile. */
rt_function cg_begin_tile(cg_builder *b, const char *name);
#define CG_TILE(b, type, field) CG_FIELD(b, type, cg_param(b, 0), rt_tile, field)

/* ---- Shared by the schemes ---- */

/* Pairwise products: u8 by i8 into saturating i16, and i16 by i16 into i32. */
cg_value cg_multiply_bytes(cg_builder *b, cg_value unsigned_bytes, cg_value signed_bytes);
cg_value cg_multiply_shorts(cg_builder *b, cg_value x, cg_value y);
/* `sum` plus the products within each 32-bit lane. A quad is four of u8 by i8, and needs VNNI;
 * shorts are two of i16 by i16. */
cg_value cg_add_quad_products(cg_builder *b, cg_value sum, cg_value codes, cg_value weights);
cg_value cg_add_short_products(cg_builder *b, cg_value sum, cg_value x, cg_value y);
/* Pins `x`: makes LLVM compute it here, in a register. The tiles use every register, and left alone
 * LLVM would reassociate their sums, hoist their loads, and spill. */
cg_value cg_pin(cg_builder *b, cg_value x);
/* A pinned `sum + x`. */
cg_value cg_accumulate(cg_builder *b, cg_value sum, cg_value x);
/* Loads four bytes into every 32-bit lane. */
cg_value cg_broadcast(cg_builder *b, cg_value pointer, int lanes);
/* The addresses of `count` of the tile's source rows, from `first` on. Rows past the last one
 * repeat it. */
void cg_source_rows(cg_builder *b, cg_value first, int count, cg_value *rows);
/* Emits the body of a `prepare` that rewrites each RT_DEPTH_UNIT bytes of a row as twice as many.
 */
void cg_emit_doubling(cg_builder *b, void (*rewrite)(cg_builder *b, cg_value bytes, cg_value to));

#endif
