/* A scheme is one way to multiply rows by packed weights: a form for the weights, and the generated
 * microkernels. The loops around the microkernels, in runtime/drivers/, serve many schemes. */
#ifndef QCC_RUNTIME_SCHEME_H
#define QCC_RUNTIME_SCHEME_H

#include "runtime/abi.h"
#include "runtime/tensor.h"

enum { RT_MAX_TILE_UNITS = 8 };
/* A tile with at most this many rows is twice as wide as a tall one. */
enum { RT_FEW_ROWS = 3 };

/* A scheme's functions are of type rt_tile_fn. */
typedef struct rt_scheme {
    char name[12];
    rt_form_kind form;
    int least_rows;  /* The fewest rows for which the scheme is chosen. */
    int least_depth; /* The least depth for which the scheme is chosen. */
    int most_depth;  /* The greatest depth for which the scheme is chosen; 0 for any. */
    int row_unit;    /* Rows are multiplied in multiples of this. */
    int tile_rows;   /* MR: the most rows in a tile. */
    int tile_panels; /* NR, in panels, of a tile that has `tile_rows` rows. */
    int best_rows;   /* If not 0, a faster tile's rows: one unit less than `tile_rows`. */

    /* Whether `multiply` finds its rows through a table, and takes any number of tiles at once. */
    int reads_in_place;
    /* Rewrites a tile's rows for `multiply`; 0 if `multiply` reads them as they are. */
    rt_function prepare;
    int prepared_size; /* Bytes for each element that `prepare` writes. */
    int depth_pitch;   /* Bytes from one k to the next in a prepared tile. */
    /* The microkernels, by their number of row units less one. Only those that a run can need are
     * compiled. */
    rt_function multiply[RT_MAX_TILE_UNITS];
    union {
        /* Turns what `multiply` leaves into rows of sums; 0 if `multiply` leaves those. */
        rt_function finish;
        rt_function decode; /* Turns 4-bit weights into bytes; 0 if `multiply` does that. */
    };

    /* Costs for Winograd's schemes, in their own products. `direct_cost` is one pixel of a plain 3
     * x 3 convolution, for each pair of channels. `rows_per_read` is fetching a weight from
     * memory. */
    int direct_cost, rows_per_read;
    int transform_cost; /* Transforming one input or output; 0 if `direct_cost` allows for it. */
} rt_scheme;

/* A tile that transposes a matrix of floats, `rows` by `depth`. One of those sizes must be a
 * multiple of `side`, and the other of 4. */
typedef struct rt_transposer {
    rt_function function;
    int side;
} rt_transposer;

/* The schemes of one step, from the most general to the most special. All give the same sums. */
typedef struct rt_schemes {
    const rt_scheme *items;
    int count;
} rt_schemes;

enum {
    RT_ANY_FORM = (1 << RT_FORM_COUNT) - 1,
    RT_WINOGRAD_FORMS = 1 << RT_FORM_WINOGRAD2 | 1 << RT_FORM_WINOGRAD4,
};

/* The index of the best scheme whose form has its bit in `forms`; or -1. Winograd's schemes are
 * never chosen here, since they have a driver of their own. */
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
    int64_t larger = best ? units % best : 0; /* This many tall tiles would leave only best ones. */
    bool takes_most = !best || (larger && units >= larger * (best + 1));
    return rt_min(rows, takes_most ? scheme->tile_rows : scheme->best_rows);
}

static inline rt_function rt_multiplier(const rt_scheme *scheme, int64_t rows)
{
    return scheme->multiply[(rows - 1) / scheme->row_unit];
}

#endif
