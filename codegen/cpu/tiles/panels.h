/* The loop nest of the schemes whose vector lanes are output channels. It keeps a tile of sums in
 * registers, and a scheme gives it the step to take along k. */
#ifndef QCC_CODEGEN_CPU_TILES_PANELS_H
#define QCC_CODEGEN_CPU_TILES_PANELS_H

#include "codegen/cpu/tiles/tiles.h"

enum { CG_MOST_ROWS = 6, CG_MOST_VECTORS = 8, CG_LINE = 64 };

typedef struct cg_tile {
    cg_builder *b;
    int rows, vectors, lanes;
    cg_var sums[CG_MOST_ROWS][CG_MOST_VECTORS];
    cg_value inputs[CG_MOST_ROWS];     /* At this step. */
    cg_value weights[CG_MOST_VECTORS]; /* Likewise. */
} cg_tile;

typedef struct cg_stepper {
    int weight_size; /* Four bytes means float. */
    int depth;       /* Of one step. */
    int input_size;  /* Bytes for each k. */
    int most_panels;
    void (*step)(const cg_tile *t);
    bool in_place;   /* As rt_scheme.reads_in_place. */
    bool has_starts; /* Whether each panel begins with a line that its sums start from. */
    /* Puts the sums in the order that `step` wants, and if called again puts them back. Not
     * with `has_starts`. */
    void (*reorder)(const cg_tile *t);
    int unrolled; /* If not 0, this many steps at a time while they last; a power of two. */
} cg_stepper;

/* The body of a `multiply` function. */
void cg_emit_multiply(cg_builder *b, const cg_stepper *s, int rows);
/* With as many rows as the level's registers hold, or one if it is NULL. */
rt_scheme cg_panel_scheme(const char *name, const cg_level *level, int prepared_size);
/* The same for a stepper that is `in_place`. */
rt_scheme cg_in_place_scheme(const char *name, const cg_level *level, int input_size);

/* ---- For a step ---- */

/* One vector of weights, so many lines after the step's first. */
cg_value cg_weights_at(const cg_tile *t, cg_type element, int vector, int64_t line);
void cg_add_to(const cg_tile *t, int row, int vector, cg_value x);
/* Asks for the weights that come some time after this line of each panel. */
void cg_prefetch_panels(const cg_tile *t, int64_t line);

#endif
