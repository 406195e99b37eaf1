/* GEMM microkernels whose vector lanes are output channels. A microkernel keeps MR rows by NR
 * channels of sums in registers while it walks along k, the axis that is summed, whose length is
 * the *depth*. panels.c emits those loops for all of them, and each gives only its *update*: the
 * instructions for a few values of k.
 *
 * A microkernel leaves its sums in the first-level cache, where the epilogue reads them. An
 * epilogue inside it would save a store and a load for each vector, but every layer would then need
 * microkernels of its own, which take most of LLVM's time. */
#ifndef QCC_CODEGEN_CPU_TILES_PANELS_H
#define QCC_CODEGEN_CPU_TILES_PANELS_H

#include "codegen/cpu/tiles/tiles.h"

enum { CG_MOST_ROWS = 6, CG_MOST_VECTORS = 8 };

/* The tile that is being emitted. It has `rows` rows, each of `vectors` vectors of sums. */
typedef struct cg_tile {
    cg_builder *b;
    int rows, vectors, lanes;
    cg_var sums[CG_MOST_ROWS][CG_MOST_VECTORS];
    cg_value inputs[CG_MOST_ROWS];     /* The address of each row's inputs for this update. */
    cg_value weights[CG_MOST_VECTORS]; /* The address of each vector's weights for this update. */
} cg_tile;

typedef struct cg_microkernel {
    int weight_size; /* The bytes of a weight; 4 means float. */
    int depth;       /* The values of k in one update. */
    int input_size;  /* The bytes of a row for each k. */
    int most_panels; /* The widest tile to compile, if the registers allow. */
    void (*update)(const cg_tile *t);
    bool in_place;   /* See rt_scheme.reads_in_place. */
    bool has_starts; /* Whether each panel begins with a line of starting sums. */
    /* Puts the sums in the order that `update` wants, and if called again puts them back. It cannot
     * be used with `has_starts`. */
    void (*reorder)(const cg_tile *t);
    int unrolled; /* 0, or a power of two: the updates in one turn of the main loop. */
} cg_microkernel;

/* Emits the body of a `multiply` function, for tiles of `rows` rows. */
void cg_emit_multiply(cg_builder *b, const cg_microkernel *micro, int rows);

/* ---- tile_shapes.c ---- */

/* The most panels in a tile of `rows` rows. With few rows, more panels keep enough sums and loads
 * in flight. */
int cg_widest_tile(const cg_level *level, const cg_microkernel *micro, int rows);
/* The next width to try on the panels that are left, or 0. Each width takes time to compile, so
 * only the tiles of 5 and 6 rows, which do most of the work, have them all. */
int cg_narrower_tile(int panels, int rows);
/* A scheme whose tiles have as many rows as the level's registers hold; or one row if `level` is
 * NULL. */
rt_scheme cg_panel_scheme(const char *name, const cg_level *level, int prepared_size);
/* A cg_panel_scheme for a microkernel that reads its rows in place. */
rt_scheme cg_in_place_scheme(const char *name, const cg_level *level, int input_size);

/* ---- updates.c: what an update is made of ---- */

/* Loads one vector of weights, `line` lines after the update's first. */
cg_value cg_weights_at(const cg_tile *t, cg_type element, int vector, int64_t line);
void cg_add_to(const cg_tile *t, int row, int vector, cg_value x);
/* Prefetches each panel's weights, some way past this line. */
void cg_prefetch_panels(const cg_tile *t, int64_t line);

#endif
