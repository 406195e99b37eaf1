/* A scheme is one way to multiply rows by packed weights: a form for the weights, and the generated
 * inner loops. The loops around them, in runtime/drivers/, are the same for all. */
#ifndef QCC_RUNTIME_SCHEME_H
#define QCC_RUNTIME_SCHEME_H

#include "runtime/abi.h"
#include "runtime/tensor.h"

enum { RT_MAX_TILE_UNITS = 8 };

/* Its functions are of type rt_tile_fn. */
typedef struct rt_scheme {
    char name[12];
    rt_form_kind form;
    int least_rows;  /* It is chosen from this many rows on, */
    int least_depth; /* from this depth on, */
    int most_depth;  /* and, unless this is 0, up to this one. */
    int row_unit;    /* Rows are multiplied in multiples of this, */
    int tile_rows;   /* and at most this many at a time. */
    int tile_panels; /* Beside that many rows. */
    int best_rows;   /* If not 0: one unit less, which is better if it leaves no small tile. */

    /* Whether `multiply` finds its rows through a table, and takes any number of tiles at once. */
    int reads_in_place;
    /* Rewrites a tile's rows as `multiply` wants them, unless that reads them as they are. */
    rt_function prepare;
    int prepared_size; /* Bytes for each element that `prepare` writes. */
    int depth_pitch;   /* Bytes from one k to the next in a prepared tile. */
    /* By the number of row units, less one. Only those that can be needed are compiled. */
    rt_function multiply[RT_MAX_TILE_UNITS];
    /* Turns what `multiply` leaves into sums, row by row, unless it is that already. */
    rt_function finish;

    /* Only for Winograd's schemes, in their own products: what one pixel of a plain 3 x 3
     * convolution costs for each pair of channels, and what fetching a weight from memory does. */
    int direct_cost, rows_per_read;
    int transform_cost; /* Of one input or output, unless `direct_cost` has allowed for it. */
} rt_scheme;

/* A tile that transposes floats: its rows by its depth, both multiples of `side`. */
typedef struct rt_transposer {
    rt_function function;
    int side;
} rt_transposer;

/* Those of one step, from the most general to the most special. All give the same sums. */
typedef struct rt_schemes {
    const rt_scheme *items;
    int count;
} rt_schemes;

enum {
    RT_ANY_FORM = (1 << RT_FORM_COUNT) - 1,
    RT_WINOGRAD_FORMS = 1 << RT_FORM_WINOGRAD2 | 1 << RT_FORM_WINOGRAD4,
};

/* The best whose form is among `forms`, which has a bit for each kind; or -1 if there is none.
 * Winograd's schemes multiply no rows, and have a driver of their own. */
static inline int rt_choose_scheme(rt_schemes schemes, int64_t rows, int64_t depth, unsigned forms)
{
    int chosen = -1;
    for (int i = 0; i < schemes.count; i++) {
        const rt_scheme *s = &schemes.items[i];
        bool suits = rows >= s->least_rows && depth >= s->least_depth &&
                     (!s->most_depth || depth <= s->most_depth);
        if ((forms & ~RT_WINOGRAD_FORMS) >> s->form & 1 && (suits || chosen < 0))
            chosen = i;
    }
    return chosen;
}

/* How many of the remaining rows the next tile takes. */
static inline int64_t rt_next_tile(const rt_scheme *scheme, int64_t rows)
{
    int64_t units = rt_ceil_div(rows, scheme->row_unit),
            best = scheme->best_rows / scheme->row_unit;
    int64_t larger = best ? units % best : 0; /* That many would leave only the best ones. */
    bool takes_most = !best || (larger && units >= larger * (best + 1));
    return rt_min(rows, takes_most ? scheme->tile_rows : scheme->best_rows);
}

static inline rt_function rt_multiplier(const rt_scheme *scheme, int64_t rows)
{
    return scheme->multiply[(rows - 1) / scheme->row_unit];
}

#endif
