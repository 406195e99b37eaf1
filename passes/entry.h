/* Fitting a copy of the entry method to what the user asked for: its sizes and its random seed. */
#ifndef QCC_PASSES_ENTRY_H
#define QCC_PASSES_ENTRY_H

#include "passes/pass.h"

/* A named dimension that the user has fixed ("NAME=N") or bounded ("NAME<=N"). */
typedef struct pass_fixed_dim {
    const char *name;
    int64_t size;
    bool is_bound; /* The dimension stays free, up to `size`. */
} pass_fixed_dim;

typedef IR_LIST(pass_fixed_dim) pass_fixed_dims;

/* A table from each fixed dimension's symbol to its size, as ir_clone_graph takes. */
ir_table pass_dim_bindings(ir_context *ctx, ir_arena *arena, pass_fixed_dims dims);
/* Copies a method, with `dims` fixed. The copy is no member of the method's module. Fails if no
 * input has one of the dimensions. */
qcc_status pass_copy_with_dims(const ir_method *method, pass_fixed_dims dims, ir_arena *arena,
                               ir_method **out);
/* Adds a `check_size` node for each bound, for a format that has no other place for bounds. */
qcc_status pass_add_bound_checks(ir_method *method, pass_fixed_dims dims);
/* Gives each `seed` node that number or, with `as_input`, replaces them all by one more input. */
qcc_status pass_set_seed(ir_method *method, int64_t seed, bool as_input);

#endif
