/* Running a compiled model, and reporting on it. */
#ifndef QCC_TOOLS_QCC_RUN_H
#define QCC_TOOLS_QCC_RUN_H

#include "arguments.h"

/* `compile_seconds` is what making `program` took. */
qcc_status run_program(const arguments *args, const qcc_program *program, const qcc_arrays *bundled,
                       qcc_quantization quantization, double compile_seconds);

#endif
