/* How a mask is applied, and which tokens it hides.
 *
 * A *masking* is a short chain of ops, each of which combines *data*, meaning what comes from a
 * layer, with operands that do not:
 *
 *     scores * 0.125 + where(mask, 0, -inf)         states * mask
 *
 * Each op rises or falls with its data. So if the data is within a bound, running the chain on
 * -bound and +bound brackets every element that it can give. A run does that before any layer, and
 * so learns which tokens are hidden whatever the mask holds, and however it was worked out. */
#ifndef QCC_PASSES_SKIP_MASKING_H
#define QCC_PASSES_SKIP_MASKING_H

#include "passes/skip/cut.h"

/* What a value depends on, as bits. */
enum { PASS_FROM_INPUT = 1, PASS_FROM_LAYER = 2 };
/* The PASS_FROM_ bits of each value, by its id. */
const unsigned char *pass_find_origins(const ir_graph *graph, ir_arena *arena);

typedef enum pass_hiding {
    PASS_BY_ZERO,      /* For a sum: a hidden element is 0. */
    PASS_BY_BEING_LOW, /* For a softmax or a maximum: it is far below the greatest of its row. */
} pass_hiding;

enum { PASS_LONGEST_MASKING = 8 };

typedef struct pass_masking {
    const ir_value *masked; /* What the chain gives. */
    int axis;               /* Of its tokens. */
    pass_hiding hiding;
    int count;
    struct {
        const ir_node *node;
        int data;                  /* Which operand. */
    } links[PASS_LONGEST_MASKING]; /* The last op first. */
} pass_masking;

/* Finds the chain that gives `masked`. False unless some mask in it comes from an input. */
bool pass_find_masking(const ir_value *masked, int axis, pass_hiding hiding,
                       const unsigned char *origins, pass_masking *out);
/* Drops the first ops, as long as they bring in no input and `bounds` covers their results. Returns
 * the bound of the data that is then left. */
double pass_shorten_masking(pass_masking *m, const unsigned char *origins, const double *bounds);
/* Whether the two differ only in their data. */
bool pass_same_masking(const pass_masking *a, const pass_masking *b);

/* Builds, for each sample, the i32 number of tokens after which all are hidden. It is the whole
 * length if a row may be NaN. `samples` says where the batch is; with NULL there is one sample. */
ir_value *pass_build_reach(ir_builder *b, const pass_masking *m, double bound,
                           const pass_part *samples);
/* pass_build_reach for an `attention`, whose definition says which keys its mask hides. */
ir_value *pass_build_attention_reach(ir_builder *b, const ir_node *attention,
                                     const pass_part *samples);

#endif
