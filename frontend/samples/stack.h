/* The samples in one .npz or .npy file, or in one batch of the host's arrays. */
#ifndef QCC_FRONTEND_SAMPLES_STACK_H
#define QCC_FRONTEND_SAMPLES_STACK_H

#include "frontend/numpy/numpy.h"
#include "frontend/numpy/rows.h"
#include "frontend/samples/inputs.h"

typedef struct fe_stack {
    int64_t count;
    bool is_for_another_use; /* Opening failed on names, types or shapes, and not on damage. */

    fe_array_file file;
    fe_inputs inputs;
    struct fe_column *columns; /* One for each input. */
} fe_stack;

/* Checks names, types and shapes. A file `in_folder` whose arrays fit the inputs as they stand is
 * one sample, unless axis 0 is known to be the batch: it may as well be a length. `out` is set
 * even on failure. */
qcc_status fe_open_stack(ir_arena *arena, const char *path, fe_inputs inputs, bool in_folder,
                         fe_stack **out, qcc_error *error);
/* fe_open_stack for arrays in memory, which are copied. An array with no name goes to the input at
 * its position. Arrays that fit the inputs as they stand are one sample. */
qcc_status fe_stack_of(ir_arena *arena, const char *name, fe_arrays arrays, fe_inputs inputs,
                       fe_stack **out, qcc_error *error);
/* Reads sample `index`, as one array for each input. Errors go to the qcc_error given on
 * opening. */
qcc_status fe_read_stack(ir_arena *arena, fe_stack *stack, int64_t index, qcc_array *out);

#endif
