/* What the importer knows of the values it has built, and how it keeps the graph small: constants
 * fold at once, arithmetic on shapes becomes `sizes`, and what nothing needs is freed. */
#ifndef QCC_FRONTEND_ONNX_VALUES_H
#define QCC_FRONTEND_ONNX_VALUES_H

#include "frontend/onnx/fraction.h"
#include "frontend/onnx/model.h"
#include "ir/builder.h"

typedef struct onnx_importer {
    onnx_model *model;
    ir_builder builder;
    ir_table facts;   /* By value. */
    ir_table symbols; /* The named sizes of the inputs. */
    IR_LIST(ir_node *) doomed;
    int position; /* Of the main graph's node that is being imported. */
} onnx_importer;

typedef struct onnx_facts {
    int holders;                  /* The ONNX nodes and outputs that have yet to read it. */
    bool is_fixed;                /* It is computed from constants alone. */
    const onnx_fraction *numbers; /* Its elements, if they are few and depend on sizes alone. */
    bool lacks_numbers;   /* It is a constant with an element that no fraction stands for. */
    ir_value *simpler;    /* What has taken its place. */
    ir_value *transposed; /* Of a weight, so that all its users share one. */
} onnx_facts;

onnx_facts *onnx_facts_of(onnx_importer *im, const ir_value *value);
bool onnx_is_fixed(onnx_importer *im, const ir_value *value);
/* The elements of a small value, if they are known before a run; else NULL. */
const onnx_fraction *onnx_numbers_of(onnx_importer *im, const ir_value *value);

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
