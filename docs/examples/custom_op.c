/* Runs a model that has an operator of its own: custom_op custom_op.onnx */
#include <math.h>
#include <qcc.h>
#include <stdio.h>
#include <string.h>

/* y = x * sigmoid(beta * x) */
static qcc_status swish(void *user, const qcc_host_call *call, qcc_error *error)
{
    float beta = 1;
    for (size_t i = 0; i < call->attribute_count; i++) {
        const qcc_array *attribute = &call->attributes[i];
        if (strcmp(attribute->name, "beta") == 0 && attribute->dtype == QCC_F32 && !attribute->rank)
            beta = *(const float *)attribute->data;
    }
    const qcc_array *x = call->inputs, *y = call->outputs;
    if (call->input_count != 1 || call->output_count != 1 || x->dtype != QCC_F32 ||
        y->dtype != QCC_F32 || x->rank != y->rank ||
        memcmp(x->shape, y->shape, (size_t)x->rank * sizeof *x->shape) != 0) {
        snprintf(error->message, sizeof error->message,
                 "expected one f32 input and an output like it");
        return QCC_BAD_MODEL;
    }
    int64_t count = 1;
    for (int axis = 0; axis < x->rank; axis++)
        count *= x->shape[axis];
    const float *in = x->data;
    float *out = call->output_data[0];
    for (int64_t i = 0; i < count; i++)
        out[i] = in[i] / (1 + expf(-beta * in[i]));
    return QCC_OK;
}

int main(int argc, char **argv)
{
    const float x[] = {1, 2};
    qcc_options *options = NULL;
    qcc_model *model = NULL;
    qcc_program *program = NULL;
    qcc_context *context = NULL;
    qcc_error error;
    int failed = qcc_options_new(&options, &error) ||
                 qcc_options_set_host_op(options, "com.example.Swish", swish, NULL, &error) ||
                 qcc_model_load(argc > 1 ? argv[1] : "custom_op.onnx", options, &model, &error) ||
                 qcc_model_quantize(model, options, &error) ||
                 qcc_compile(model, options, &program, &error) ||
                 qcc_context_new(program, &context, &error) ||
                 qcc_run(context, &(qcc_array){"x", QCC_F32, 2, {1, 2}, x}, 1, &error);
    if (failed) {
        fprintf(stderr, "%s\n", error.message);
    } else {
        const float *y = qcc_context_output(context, 0)->data;
        printf("%.2f %.2f\n", y[0], y[1]);
    }
    qcc_context_free(context);
    qcc_program_free(program);
    qcc_model_free(model);
    qcc_options_free(options);
    return failed;
}
