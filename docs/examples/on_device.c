/* Ships a model in float, and lets the device quantize it. See docs/on-device.md.
 *
 *     cc on_device.c -lqcc -o on_device && ./on_device digits.qir digits-test.npz
 *
 * It writes shipped.qmod, quantized.qmod and output.npy in the current folder. */
#include <qcc.h>
#include <stdio.h>
#include <stdlib.h>

static qcc_error error;

static void check(qcc_status status)
{
    if (status != QCC_OK) {
        fprintf(stderr, "%s\n", error.message);
        exit(EXIT_FAILURE);
    }
}

static void quantize_and_save(qcc_model *model, const char *mode, const char *path)
{
    qcc_options *options;
    check(qcc_options_new(&options, &error));
    check(qcc_options_set(options, "quantize", mode, &error));
    check(qcc_model_quantize(model, options, &error));
    check(qcc_model_save(model, path, NULL, &error));
    qcc_options_free(options);
}

/* On the developer's machine. The example input is the file's first array. */
static void ship(const char *model_path, const char *input_path)
{
    qcc_model *model;
    qcc_arrays *arrays;
    check(qcc_model_load(model_path, NULL, &model, &error));
    check(qcc_arrays_load(input_path, &arrays, &error));
    check(qcc_model_bundle_inputs(model, NULL, qcc_arrays_get(arrays, 0), 1, &error));
    quantize_and_save(model, "prepare-on-device", "shipped.qmod");
    qcc_arrays_free(arrays);
    qcc_model_free(model);
}

/* On the device, once. */
static void install(void)
{
    qcc_model *model;
    check(qcc_model_load("shipped.qmod", NULL, &model, &error));
    quantize_and_save(model, "on-device", "quantized.qmod");
    qcc_model_free(model);
}

/* On the device, from then on. */
static void run(void)
{
    qcc_model *model;
    qcc_arrays *inputs;
    qcc_program *program;
    qcc_context *context;
    check(qcc_model_load("quantized.qmod", NULL, &model, &error));
    check(qcc_model_bundled_inputs(model, NULL, &inputs, &error));
    check(qcc_compile(model, NULL, &program, &error));
    check(qcc_context_new(program, &context, &error));
    check(qcc_run(context, qcc_arrays_get(inputs, 0), 1, &error));
    check(qcc_arrays_save("output.npy", qcc_context_output(context, 0), 1, &error));

    const qcc_layer *layer;
    for (size_t i = 0; (layer = qcc_program_layer(program, i)); i++)
        printf("%s: %s\n", layer->name, qcc_dtype_name(layer->weight_dtype));
    qcc_context_free(context);
    qcc_program_free(program);
    qcc_arrays_free(inputs);
    qcc_model_free(model);
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fprintf(stderr, "usage: on_device MODEL INPUT.npz\n");
        return EXIT_FAILURE;
    }
    ship(argv[1], argv[2]);
    install();
    run();
    return EXIT_SUCCESS;
}
