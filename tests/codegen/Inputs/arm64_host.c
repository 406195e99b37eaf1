/* Runs the standalone object "model" for test_arm64.py. Standard input holds any number of cases,
 * each the shape and then the elements of every input. Standard output gets the elements of every
 * output, for 1, 2 and 3 threads. */
#include "model.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_THREADS = 3, MOST_INPUTS = 4 };

static qcc_error error;

static void check(qcc_status status)
{
    if (status == QCC_OK)
        return;
    fprintf(stderr, "%s\n", error.message);
    exit(EXIT_FAILURE);
}

static size_t size_of(const qcc_array *array)
{
    static const size_t sizes[] = {
        [QCC_F32] = 4, [QCC_I8] = 1, [QCC_U8] = 1, [QCC_I32] = 4, [QCC_I64] = 8, [QCC_BOOL] = 1};
    size_t size = sizes[array->dtype];
    for (int axis = 0; axis < array->rank; axis++)
        size *= (size_t)array->shape[axis];
    return size;
}

static bool read_input(const qcc_port *port, qcc_array *array)
{
    size_t rank = (size_t)port->rank;
    free((void *)array->data);
    *array = (qcc_array){.dtype = port->dtype, .rank = port->rank};
    if (fread(array->shape, sizeof *array->shape, rank, stdin) != rank)
        return false;
    void *data = malloc(size_of(array) + 1);
    array->data = data;
    return data && fread(data, 1, size_of(array), stdin) == size_of(array);
}

/* Returns how many inputs there are, or 0 after the last case. */
static size_t read_case(const model_context *context, qcc_array *inputs)
{
    size_t count = 0;
    for (; count < MOST_INPUTS && model_input_port(context, count); count++)
        if (!read_input(model_input_port(context, count), &inputs[count]))
            return 0;
    return count;
}

int main(void)
{
    model_model *models[MOST_THREADS];
    model_context *contexts[MOST_THREADS];
    for (int i = 0; i < MOST_THREADS; i++) {
        check(model_open(&(model_options){.threads = i + 1}, &models[i], &error));
        check(model_context_new(models[i], NULL, &contexts[i], &error));
    }
    static qcc_array inputs[MOST_INPUTS];
    for (size_t count; (count = read_case(contexts[0], inputs)) != 0;)
        for (int i = 0; i < MOST_THREADS; i++) {
            check(model_run(contexts[i], inputs, count, &error));
            const qcc_array *output;
            for (size_t n = 0; (output = model_output(contexts[i], n)) != NULL; n++)
                fwrite(output->data, 1, size_of(output), stdout);
        }
    return EXIT_SUCCESS;
}
