/* What the steps of a random graph are written with. A step may build nonsense: whatever does not
 * type or does not run is taken back. */
#ifndef TESTS_RANDOM_MAKER_H
#define TESTS_RANDOM_MAKER_H

#include "ir/builder.h"
#include "tests/random/generator/generator.h"

typedef struct gen_maker {
    gen_model *model;
    ir_method *method;
    ir_builder *b;
    bool adds_inputs;           /* Only @forward can, outside its regions. */
    IR_LIST(ir_value *) values; /* That later steps may use. */
    int depth;                  /* In calls and regions. */
} gen_maker;

#define GEN_PICK(array) (array)[test_random(RT_COUNT(array))]
#define GEN_ONE_OF(type, ...) GEN_PICK(((type const[]){__VA_ARGS__}))

static inline bool gen_one_in(int count)
{
    return test_random(count) == 0;
}

/* ---- tensors.c ---- */

enum { GEN_SYMBOLS = 3, GEN_USUAL_RANK = 4 };

ir_dim gen_number(int64_t value);
ir_dim gen_symbol(int index);
ir_dim gen_fixed_dim(void);
ir_dim gen_dim(void);
ir_shape gen_shape(int rank);
#define GEN_SHAPE(...) ((ir_shape){RT_COUNT(((ir_dim[]){__VA_ARGS__})), {__VA_ARGS__}})
/* One of a set of IR_F32 and the like. */
qcc_dtype gen_dtype(unsigned accepts);

/* Sizes for the symbols, from the `choices` smallest. */
ir_table gen_sizes(int choices, bool may_be_empty);
/* INT64_MAX if the shape is impossible at these sizes. */
int64_t gen_count(const ir_shape *shape, const ir_table *sizes);
rt_tensor *gen_sample(const gen_tensor *tensor, const ir_table *sizes, bool wild);

/* ---- operands.c. These accept NULL, and return it once the builder has failed. ---- */

/* Fails the step, and returns NULL. */
ir_value *gen_give_up(gen_maker *m);
void gen_offer(gen_maker *m, ir_value *value);

ir_value *gen_input(gen_maker *m, gen_tensor tensor);
/* A constant or an attribute. */
ir_value *gen_weight(gen_maker *m, gen_tensor tensor);
/* A value that exists, a weight or an input. */
ir_value *gen_operand(gen_maker *m, gen_tensor tensor);
/* A tensor that exists, most often a recent one, cast if its type is not accepted. */
ir_value *gen_recent(gen_maker *m, unsigned accepts);
/* An operand of the same type that broadcasts with `x`. */
ir_value *gen_partner(gen_maker *m, const ir_value *x);
ir_shape gen_broadcast_shape(const ir_shape *full);
/* The elements of `x`, with axes merged or added. */
ir_value *gen_with_rank(gen_maker *m, ir_value *x, int rank);

/* ---- Steps. Each offers its results to later ones. ---- */

/* generator.c: a step of any kind, which is taken back if it is of no use. */
void gen_step(gen_maker *m);
/* Reads an attribute of the type of `x`, writes it, and perhaps reads it again. */
void gen_state(gen_maker *m, ir_value *x);
/* control.c: a branch, a loop, or a size that comes from values. */
void gen_control(gen_maker *m);
/* records.c: one node, with whatever operands and attributes the op's record allows. */
void gen_from_record(gen_maker *m, const ir_op *op);
/* Likewise with the first operand given; returns the first result, and offers nothing. */
ir_value *gen_apply(gen_maker *m, const ir_op *op, ir_value *x);
/* idioms.c: several nodes, in a pattern that some pass looks for, or nearly so. */
void gen_idiom(gen_maker *m);

#endif
