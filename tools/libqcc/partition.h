/* Programs that share a method with the host. Each stage is a program of its own: machine code, the
 * interpreter, or a call to the host. */
#ifndef QCC_TOOLS_LIBQCC_PARTITION_H
#define QCC_TOOLS_LIBQCC_PARTITION_H

#include "runtime/context.h"
#include "tools/libqcc/handles.h"

/* Values are numbered: the program's inputs, then each stage's outputs in turn. */
struct api_stage {
    qcc_program *program;
    const int *args;
    bool on_host;
};

/* Makes a program of stages from a flat method that has host nodes. */
qcc_status api_compile_stages(qcc_program *program, ir_method *method, const qcc_options *options,
                              ir_arena *scratch);

/* What a context needs to run stages. They use the threads of `whole`, which binds the inputs. */
typedef struct api_stage_runner api_stage_runner;
/* NULL if memory is short. */
api_stage_runner *api_stage_runner_new(const qcc_program *program, rt_context *whole);
void api_stage_runner_free(api_stage_runner *runner);
const qcc_context *api_stage_context(const api_stage_runner *runner, int stage);
qcc_status api_run_stages(api_stage_runner *runner, qcc_timing *timings, qcc_error *error);

/* Makes a program that calls the host for the one host node of `method`. */
qcc_status api_prepare_host_call(qcc_program *program, const ir_method *method,
                                 const api_host_op *op);
/* Runs such a program on the inputs that `runtime` has bound. */
qcc_status api_call_host(const api_host_call *call, rt_context *runtime, qcc_error *error);

struct qcc_context {
    const qcc_program *program;
    rt_context *runtime;
    ir_arena *results;        /* The interpreter's, from the last run. */
    api_stage_runner *stages; /* If the program has them. */
    qcc_timing timings[];
};

#endif
