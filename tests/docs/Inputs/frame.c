/* Runs a few statements from the manual, among the variables that its text takes for granted. */
#include <qcc.h>
#include <stdio.h>

static qcc_status swish(void *user, const qcc_host_call *call, qcc_error *error)
{
    return QCC_UNSUPPORTED;
}

int main(void)
{
    const float pixels[64] = {0};
    qcc_error error = {""};
    qcc_options *options = NULL;
    qcc_model *model = NULL;
    qcc_program *program = NULL;
    qcc_options_new(&options, &error);
    qcc_options_set(options, "calibrate", "digits-test.npz", &error);
    qcc_model_load_quantized("digits.qir", options, &model, &error);
    qcc_compile(model, options, &program, &error);
    {
        /* STATEMENTS */
    }
    fputs(error.message, stderr); /* Only a call that fails writes to it. */
    return error.message[0] != '\0';
}
