#include "bundle.h"

#include "inputs.h"

/* Arrays are matched to a program's inputs, and one for the interpreter costs nothing to make. */
static qcc_status make_signature(const arguments *args, qcc_model *model, qcc_options *options,
                                 qcc_program **out, qcc_error *error)
{
    TRY(qcc_options_set(options, "interpret", "1", error));
    TRY(qcc_compile(model, options, out, error));
    return qcc_options_set(options, "interpret", args->interpret ? "1" : "0", error);
}

qcc_status bundle_inputs(const arguments *args, qcc_model *model, qcc_options *options)
{
    qcc_program *signature = NULL;
    qcc_error error;
    inputs in = {0};
    qcc_status status = check_library(make_signature(args, model, options, &signature, &error),
                                      &error, args->model);
    if (status == QCC_OK)
        status = gather_inputs(args, signature, NULL, &in);
    if (status == QCC_OK)
        status = check_library(qcc_model_bundle_inputs(model, options, in.arrays, in.count, &error),
                               &error, args->model);
    free_inputs(&in);
    qcc_program_free(signature);
    return status;
}
