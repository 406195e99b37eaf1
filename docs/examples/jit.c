/* Quantizes and compiles a model, and has it read a digit: jit digits.qir */
#include <qcc.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    float pixels[8][8] = {0};
    for (int row = 0; row < 8; row++)
        pixels[row][3] = pixels[row][4] = 16; /* One upright stroke. */

    qcc_model *model = NULL;
    qcc_program *program = NULL;
    qcc_context *context = NULL;
    qcc_error error;
    int failed = qcc_model_load(argc > 1 ? argv[1] : "digits.qir", NULL, &model, &error) ||
                 qcc_model_quantize(model, NULL, &error) ||
                 qcc_compile(model, NULL, &program, &error) ||
                 qcc_context_new(program, &context, &error) ||
                 qcc_run(context, &(qcc_array){"pixels", QCC_F32, 2, {1, 64}, pixels}, 1, &error);
    if (failed)
        fprintf(stderr, "%s\n", error.message);
    for (int digit = 0; !failed && digit < 10; digit++)
        printf("%d: %.2f\n", digit, ((const float *)qcc_context_output(context, 0)->data)[digit]);
    qcc_context_free(context);
    qcc_program_free(program);
    qcc_model_free(model);
    return failed;
}
