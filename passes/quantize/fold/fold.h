/* The rules of `fold-prepack`, and what they share. Their data is a pass_folder. */
#ifndef QCC_PASSES_QUANTIZE_FOLD_FOLD_H
#define QCC_PASSES_QUANTIZE_FOLD_FOLD_H

#include "passes/quantize/affine.h"
#include "passes/quantize/choose/known.h"
#include "passes/quantize/choose/roles.h"
#include "passes/rewrite.h"

typedef struct pass_folder {
    pass_known known;
    ir_table tensors; /* From a value to its tensor, so that a shared weight is quantized once. */
} pass_folder;

extern const pass_rule pass_unsigning_rules[];     /* unsign.c */
extern const pass_rule pass_code_rules[];          /* codes.c */
extern const pass_rule pass_requantizing_rules[];  /* static.c */
extern const pass_rule pass_static_layer_rules[];  /* static.c */
extern const pass_rule pass_dynamic_layer_rules[]; /* dynamic.c */

bool pass_folder_knows(pass_rewriter *rw, const ir_value *value);
/* A constant for a value that is known now; any other value itself. */
ir_value *pass_evaluated(pass_rewriter *rw, ir_value *value);

/* A node like `n`, for which pass_selects holds, on what `convert` makes of each value that it
 * selects from. */
typedef ir_value *(*pass_converter)(ir_builder *b, ir_value *x, const pass_affine *q);
ir_value *pass_select_from(pass_rewriter *rw, const ir_node *n, pass_converter convert,
                           const pass_affine *q);

/* What a quantize makes of `source`, with any relu or clamp between them turned into bounds. */
typedef struct pass_target {
    pass_affine q;
    int low, high;
    ir_value *source;
    bool is_only_use; /* Of `source`. */
} pass_target;

bool pass_read_target(const ir_node *quantize, pass_target *target);

#endif
