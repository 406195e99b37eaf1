/* The inner loops of contractions: the only code that differs from one CPU to another. They depend
 * on no shape, so all the layers of a model share them. */
#ifndef QCC_CODEGEN_CPU_TILES_TILES_H
#define QCC_CODEGEN_CPU_TILES_TILES_H

#include "codegen/emit.h"
#include "runtime/drivers/args.h"

/* A scheme, and how to emit the bodies of its functions, each of which takes an rt_tile. */
typedef struct cg_scheme {
    rt_scheme scheme;
    void (*prepare)(cg_builder *b);
    void (*multiply)(cg_builder *b, int rows);
    void (*finish)(cg_builder *b);
} cg_scheme;

cg_scheme cg_float_scheme(const cg_level *level);
cg_scheme cg_int16_scheme(const cg_level *level);
cg_scheme cg_nibble_scheme(void);
cg_scheme cg_vnni_scheme(const cg_level *level);
cg_scheme cg_grouped_scheme(void);
cg_scheme cg_xor_scheme(void);
cg_scheme cg_arm_scheme(const cg_level *level);
cg_scheme cg_arm_float_scheme(const cg_level *level);

/* The schemes for one type of weights, and which of their functions exist so far. */
enum { CG_MOST_SCHEMES = 4 };
typedef struct cg_schemes {
    int count;
    cg_scheme items[CG_MOST_SCHEMES];
    rt_scheme planned[CG_MOST_SCHEMES];
    bool any_rows; /* Whether to emit all their functions. */
} cg_schemes;

cg_schemes cg_choose_schemes(const cg_level *level, qcc_dtype dtype, int optimize);
/* Emits what a contraction of this size may call. */
void cg_require_tiles(cg_builder *b, cg_schemes *schemes, ir_dim rows, ir_dim depth);

/* Whether Winograd's int16 products can take fewer instructions than the level's best scheme. */
bool cg_winograd_pays(const cg_level *level);
/* Emits all the functions of exact Winograd convolution, for tiles of 4 and of 2. */
void cg_emit_winograd(cg_builder *b, rt_scheme planned[2]);
void cg_multiply_transformed(cg_builder *b, int rows);
void cg_multiply_transformed_on_arm(cg_builder *b, int rows);
/* The body of a function for runtime/drivers/window.c. */
void cg_emit_window(cg_builder *b, rt_window_operation operation, qcc_dtype dtype);
/* The form in which that function reads its weights. */
rt_form_kind cg_window_form(const cg_level *level, qcc_dtype dtype);
/* Another such body, for AVX2 and RT_FORM_NIBBLES. */
enum { CG_MOST_DEPTHWISE_TAPS = 64 };
void cg_emit_depthwise(cg_builder *b, int tap_count);
/* The sum of two taps' products for one panel, less the offsets of RT_FORM_RUNS1. */
cg_value cg_tap_products_on_arm(cg_builder *b, const cg_value x[2], cg_value weights);

/* What a function for runtime/drivers/strips.c is compiled for. */
typedef struct cg_strip_shape {
    int64_t has_quads;
    int64_t height, width;    /* In taps. */
    int64_t stride, dilation; /* Along a line. */
} cg_strip_shape;

void cg_emit_strips(cg_builder *b, const cg_strip_shape *shape);

/* The body of a function for runtime/drivers/planes.c. */
void cg_emit_planes(cg_builder *b, int outputs);

/* Emits the function that rt_transpose calls for floats. */
rt_transposer cg_emit_transposer(cg_builder *b);

/* Starts a function that takes an rt_tile. */
rt_function cg_begin_tile(cg_builder *b, const char *name);
#define CG_TILE(b, type, field) CG_FIELD(b, type, cg_param(b, 0), rt_tile, field)

/* ---- Shared by the schemes ---- */

/* Pairwise products: u8 by i8 into saturating i16, and i16 by i16 into i32. */
cg_value cg_multiply_bytes(cg_builder *b, cg_value unsigned_bytes, cg_value signed_bytes);
cg_value cg_multiply_shorts(cg_builder *b, cg_value x, cg_value y);
/* `sum` plus the products within each 32-bit lane: four of u8 by i8, which needs VNNI; or two of
 * i16. */
cg_value cg_add_quad_products(cg_builder *b, cg_value sum, cg_value codes, cg_value weights);
cg_value cg_add_short_products(cg_builder *b, cg_value sum, cg_value x, cg_value y);
/* `x`, computed here and now. The tiles use every register, and left alone the back end would
 * reassociate their sums, hoist their loads, and spill. */
cg_value cg_pin(cg_builder *b, cg_value x);
/* A pinned `sum + x`. */
cg_value cg_accumulate(cg_builder *b, cg_value sum, cg_value x);
/* Four bytes from memory in each 32-bit lane. */
cg_value cg_broadcast(cg_builder *b, cg_value pointer, int lanes);
/* The addresses of the tile's source rows from `first` on. Those past its last row repeat that. */
void cg_source_rows(cg_builder *b, cg_value first, int count, cg_value *rows);

#endif
