/* What the importer knows of the values it has built, and how it keeps the graph small: constants
 * fold at once, arithmetic on shapes becomes `sizes`, and what nothing needs is freed. */
#ifndef QCC_FRONTEND_ONNX_VALUES_H
#define QCC_FRONTEND_ONNX_VALUES_H

#include "frontend/onnx/problems.h"
#include "frontend/onnx/sizes/fraction.h"
#include "ir/builder.h"

/* The importer follows a value's elements one by one only up to this many. */
enum { ONNX_MOST_SYMBOLIC = 256 };

/* The method's graph, or a region that is being built. Whatever is learnt in a region, even of a
 * value from outside, is forgotten when it ends. So a region can be tried and thrown away. */
typedef struct onnx_scope {
    const struct onnx_scope *outer;
    int depth;
    ir_table facts;       /* By value. */
    ir_table symbols;     /* The symbols that the scope's nodes bind. */
    ir_table assumptions; /* See frontend/onnx/control/branch.h. */
    ir_value *turn;       /* In the body of a loop, the number of the turn. */
} onnx_scope;

/* What a branch depends on. */
typedef struct onnx_condition {
    ir_value *value; /* One bool. */
    ir_dim size;     /* Instead, if only sizes decide the condition: 1 where it holds, else 0. */
    bool is_lenient; /* Where the model could not go on if it held, it is taken not to. */
} onnx_condition;

typedef struct onnx_importer {
    onnx_model *model;
    ir_builder builder;
    onnx_scope *scope;
    ir_table symbols; /* The named sizes of the inputs. */
    IR_LIST(ir_node *) doomed;
    int position;   /* Of the main graph's node that is being imported. */
    ir_value *seed; /* Of all random operators. */

    /* If set, a node has stopped since the rank of its result depends on this; see walk.c. */
    const onnx_condition *undecided;
    int64_t nodes_tried; /* In regions, counting each attempt. */
    bool is_exhausted;   /* A limit has been passed, so trying otherwise is of no use. */

    /* If set, the walk is lenient, and lists what qcc lacks; see frontend/onnx/lenient.h. */
    onnx_problems *problems;
    /* If set too, it records which nodes qcc can take; see frontend/onnx/regions/verdicts.h. */
    struct onnx_verdicts *verdicts;
} onnx_importer;

typedef struct onnx_facts {
    int holders;                  /* The ONNX nodes and outputs that have yet to read the value. */
    bool is_fixed;                /* The value is computed from constants alone. */
    bool is_guess;                /* The value is a guess, or integers computed from one. */
    const onnx_fraction *numbers; /* The elements, if they are few and depend on sizes alone. */
    const onnx_fraction *bound;   /* Without `numbers`: the elements bound to symbols, and zeros. */
    bool lacks_numbers;           /* A constant with an element that no fraction stands for. */
    ir_value *simpler;            /* What has taken its place. */
    ir_value *transposed;         /* A weight's transpose, which all its users share. */
    ir_dim hidden;                /* Of an output whose rank varies: its mask for `return`. */
    const struct onnx_sequence *sequence; /* Set if the value only stands for a sequence. */
} onnx_facts;

/* One element, where it first appears: before any view, join or wider integer. */
typedef struct onnx_element {
    ir_value *source;
    int64_t index;
    onnx_fraction number; /* Unknown, if it depends on data and has not been made a symbol. */
} onnx_element;

onnx_scope *onnx_new_scope(ir_arena *arena, const onnx_scope *outer);
onnx_facts *onnx_facts_of(onnx_importer *im, const ir_value *value);
bool onnx_is_fixed(onnx_importer *im, const ir_value *value);
/* The elements of a small value, if they are known before a run; else NULL. */
const onnx_fraction *onnx_numbers_of(onnx_importer *im, const ir_value *value);

/* The value must have a static shape. */
onnx_element onnx_element_of(onnx_importer *im, ir_value *value, int64_t index);

/* A constant for a value that a few nodes compute from constants, whatever its size; else the
 * value itself, which may be NULL. */
ir_value *onnx_fold(onnx_importer *im, ir_value *value);

/* Simplifies the nodes after `mark`, or all if that is NULL, and updates `results` to match. */
void onnx_simplify(onnx_importer *im, const ir_node *mark, ir_value **results, int count);
/* Removes the nodes after `mark` that nothing needs. */
void onnx_sweep(onnx_importer *im, const ir_node *mark);
/* Says that a holder has read the value, and removes what nothing needs any more. */
void onnx_release(onnx_importer *im, ir_value *value);

#endif
