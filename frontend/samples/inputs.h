/* The inputs that samples are for. */
#ifndef QCC_FRONTEND_SAMPLES_INPUTS_H
#define QCC_FRONTEND_SAMPLES_INPUTS_H

#include "ir/module.h"

enum { FE_FREE_SIZE = -1 };

typedef struct fe_input {
    const char *name;
    const char *type_text;
    qcc_dtype dtype;
    int rank;
    int64_t dims[QCC_MAX_RANK]; /* FE_FREE_SIZE for a named dimension. */
    bool names_batch;           /* Axis 0 is called "batch", or the like. */
} fe_input;

typedef IR_LIST(fe_input) fe_inputs;

fe_inputs fe_inputs_of(ir_arena *arena, const ir_method *method);

/* Reports "path: error: input 'name': text". */
void fe_input_report(qcc_error *error, const char *path, const fe_input *input, const char *format,
                     ...) RT_PRINTF(4);
#define fe_input_fail(...) (fe_input_report(__VA_ARGS__), QCC_BAD_DATA)

/* Makes an input of the data, which has its rank or lacks only leading axes of size 1. If the
 * input's axis 0 is fixed and longer than the data's, the rows repeat. */
qcc_array fe_fill_input(ir_arena *arena, const fe_input *input, qcc_array data);

#endif
