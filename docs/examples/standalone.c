/* Reads a digit with a model that was compiled ahead of time, and so needs no LLVM:
 *
 *     qcc digits.qir -o digits.o
 *     cc standalone.c digits.o $(pkg-config --libs qcc-runtime) */
#include "digits.h"

#include <stdio.h>

int main(void)
{
    float pixels[8][8] = {0}, scores[10];
    for (int row = 0; row < 8; row++)
        pixels[row][3] = pixels[row][4] = 16; /* One upright stroke. */
    qcc_array input = {"pixels", QCC_F32, 2, {1, 64}, pixels};
    qcc_buffer output = {"logits", scores, sizeof scores};

    digits_model *model = NULL;
    digits_context *context = NULL;
    qcc_error error;
    int failed = digits_open(NULL, &model, &error) ||
                 digits_context_new(model, NULL, &context, &error) ||
                 digits_run_into(context, &input, 1, &output, 1, &error);
    if (failed)
        fprintf(stderr, "%s\n", error.message);
    for (int digit = 0; !failed && digit < 10; digit++)
        printf("%d: %.2f\n", digit, scores[digit]);
    digits_context_free(context);
    digits_close(model);
    return failed;
}
