/* Random modules, and inputs for them. All depends on test_seed alone. */
#ifndef TESTS_RANDOM_GENERATOR_H
#define TESTS_RANDOM_GENERATOR_H

#include "ir/op.h"
#include "tests/support/samples.h"

/* What a tensor's elements have to be, for the op that reads it to succeed. */
typedef enum gen_content {
    GEN_ANY,
    GEN_POSITIVE,
    GEN_NEGATIVE,
    GEN_SCALE,
    GEN_ZERO_POINT,
    GEN_INDEX,
} gen_content;

typedef struct gen_tensor {
    qcc_dtype dtype;
    ir_shape shape;
    gen_content content;
    ir_dim bound; /* Of GEN_INDEX. */
} gen_tensor;

/* A symbol that a node binds. */
typedef struct gen_late_size {
    ir_dim symbol;
    ir_dim most; /* In terms of the inputs' symbols, and of earlier ones of these. */
} gen_late_size;

typedef struct gen_model {
    ir_module *module;
    ir_method *forward;
    /* Its constants and examples have extreme values. Otherwise every float that it computes from
     * the examples is finite and moderate, and no sum cancels, so that a change of rounding
     * stays small. */
    bool wild;
    IR_LIST(gen_tensor) inputs;
    ir_table sizes;                /* Of the symbols, in the examples. */
    IR_LIST(rt_tensor *) examples; /* Inputs on which it runs without error. */
    IR_LIST(gen_late_size) late_sizes;
    int step_count; /* Of all that were tried. */
} gen_model;

/* A model of a few steps, which starts with `op` unless that is NULL. Returns NULL if no way to use
 * that op was found. */
gen_model *gen_new_model(const ir_op *op);
/* Whether gen_new_model can start with this op. It makes the others as parts of steps, if at all.
 */
bool gen_builds_from_record(const ir_op *op);

/* Other inputs, of other sizes. The model may well refuse them. */
rt_tensor **gen_other_inputs(const gen_model *model, bool may_be_empty, bool wild);

#endif
