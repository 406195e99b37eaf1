/* Inputs for trying a model without data: the same on every run, and valid for typical models. */
#ifndef QCC_TOOLS_QCC_RANDOM_INPUTS_H
#define QCC_TOOLS_QCC_RANDOM_INPUTS_H

#include "errors.h"

/* Fills in an array for each of the program's `count` inputs. An error names `model_path`. */
qcc_status make_random_inputs(const qcc_program *program, const char *model_path, qcc_array *arrays,
                              size_t count);

#endif
