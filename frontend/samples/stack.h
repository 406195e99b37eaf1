/* The samples in one .npz or .npy file. */
#ifndef QCC_FRONTEND_SAMPLES_STACK_H
#define QCC_FRONTEND_SAMPLES_STACK_H

#include "frontend/numpy/rows.h"
#include "frontend/samples/inputs.h"

typedef struct fe_stack {
    int64_t count;

    fe_array_file file;
    fe_inputs inputs;
    struct fe_column *columns; /* One for each input. */
} fe_stack;

/* Checks names, types and shapes. A file `in_folder` whose arrays fit the inputs as they stand is
 * one sample, unless axis 0 is known to be the batch: it may as well be a length. */
qcc_status fe_open_stack(ir_arena *arena, const char *path, fe_inputs inputs, bool in_folder,
                         fe_stack **out, qcc_error *error);
/* Sets one array for each input. Errors go where they went on opening. */
qcc_status fe_read_stack(ir_arena *arena, fe_stack *stack, int64_t index, qcc_array *out);

#endif
