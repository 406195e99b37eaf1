/* The arrays that a run starts from: read from files, bundled in the model, or made up. */
#ifndef QCC_TOOLS_QCC_INPUTS_H
#define QCC_TOOLS_QCC_INPUTS_H

#include "arguments.h"

typedef struct input_file {
    const char *path;
    const qcc_port *port; /* NULL unless it was given as NAME=FILE. */
    qcc_arrays *arrays;
} input_file;

typedef struct inputs {
    size_t count;
    qcc_array *arrays;  /* One for each of the program's inputs, in its order. */
    const char **paths; /* Each input's file; NULL for a random input. */
    size_t file_count;  /* 0 if they are bundled or random. */
    bool bundled;
    input_file *files;
} inputs;

/* Reads the files of --input, or else takes `bundled`, which may be NULL, or else makes random
 * arrays. `out` must be freed even after a failure. */
qcc_status gather_inputs(const arguments *args, const qcc_program *program,
                         const qcc_arrays *bundled, inputs *out);
void free_inputs(inputs *in);

/* Such as "a.npy, b.npy". */
const char *input_paths(const inputs *in);

#endif
