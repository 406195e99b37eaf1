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

typedef qcc_status input_user(qcc_model *model, const qcc_options *options, const qcc_array *inputs,
                              size_t count, qcc_error *error);

static qcc_status give_inputs(const arguments *args, qcc_model *model, qcc_options *options,
                              input_user *use)
{
    qcc_program *signature = NULL;
    qcc_arrays *bundled = NULL;
    qcc_error error;
    inputs in = {0};
    qcc_status status = make_signature(args, model, options, &signature, &error);
    if (status == QCC_OK && args->input_count == 0)
        status = qcc_model_bundled_inputs(model, options, &bundled, &error);
    if (check_library(status, &error, args->model) == QCC_OK)
        status = gather_inputs(args, signature, bundled, &in);
    if (status == QCC_OK)
        status =
            check_library(use(model, options, in.arrays, in.count, &error), &error, args->model);
    free_inputs(&in);
    qcc_arrays_free(bundled);
    qcc_program_free(signature);
    return status;
}

qcc_status bundle_inputs(const arguments *args, qcc_model *model, qcc_options *options)
{
    return give_inputs(args, model, options, qcc_model_bundle_inputs);
}

qcc_status verify_model(const arguments *args, qcc_model *model, qcc_options *options)
{
    return give_inputs(args, model, options, qcc_model_verify);
}
