/* Callbacks, on docs/examples/custom_op.onnx: softmax(swap(swish([x0, -x1]))). */
#include "tests/support/scratch.h"
#include "tools/libqcc/qcc.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>

#define MODEL QCC_SOURCE_DIR "/docs/examples/custom_op.onnx"

static qcc_options *options;
static qcc_program *program;
static qcc_context *context;

static void set(const char *name, const char *value)
{
    ASSERT_OK(qcc_options_set(options, name, value, &test_error));
}

static void provide(const char *name, qcc_host_fn fn)
{
    if (!options) {
        ASSERT_OK(qcc_options_new(&options, &test_error));
        set("qconfig", "*=default"); /* Or layers so small would stay in float. */
    }
    ASSERT_OK(qcc_options_set_host_op(options, name, fn, NULL, &test_error));
}

/* The model is freed at once: a program whose host nodes all have callbacks does not need it. */
static void compile(const char *path)
{
    qcc_model *model;
    ASSERT_OK(qcc_model_load(path, options, &model, &test_error));
    ASSERT_OK(qcc_model_quantize(model, options, &test_error));
    ASSERT_OK(qcc_compile(model, options, &program, &test_error));
    qcc_model_free(model);
    ASSERT_OK(qcc_context_new(program, &context, &test_error));
}

static void clean_up(void)
{
    qcc_context_free(context);
    qcc_program_free(program);
    qcc_options_free(options);
    context = NULL;
    program = NULL;
    options = NULL;
}

static qcc_status run(qcc_context *on, const float *x, int64_t rows, qcc_error *error)
{
    return qcc_run(on, &(qcc_array){"x", QCC_F32, 2, {rows, 2}, x}, 1, error);
}

static float swish_of(float x, float beta)
{
    return x / (1 + expf(-beta * x));
}

static qcc_status swish(void *user, const qcc_host_call *call, qcc_error *error)
{
    const float *x = call->inputs[0].data, *beta = call->attributes[0].data;
    if (x[0] < 0) {
        snprintf(error->message, sizeof error->message, "%s met a negative", call->node);
        return QCC_CANCELLED;
    }
    for (int64_t i = 0; i < 2 * call->outputs[0].shape[0]; i++)
        ((float *)call->output_data[0])[i] = swish_of(x[i], *beta);
    return QCC_OK;
}

/* For inputs up to 2, each layer's 8-bit input is off by under 0.005; softmax damps that. */
static bool is_right(const qcc_context *on, const float *x, int64_t rows)
{
    const qcc_array *y = qcc_context_output(on, 0);
    bool right = y && y->shape[0] == rows;
    for (int64_t i = 0; right && i < 2 * rows; i += 2) {
        float first = 1 / (1 + expf(swish_of(x[i], 1.5F) - swish_of(-x[i + 1], 1.5F)));
        right = fabsf(((const float *)y->data)[i] - first) < 0.005F;
    }
    return right;
}

static const float samples[] = {1, 2, 0.5F, -1, 2, 0.25F, 0.125F, -2};

START_TEST(runs_between_quantized_layers)
{
    provide("com.example.Swish", swish);
    compile(MODEL);
    for (size_t i = 0; i < 2; i++)
        ck_assert_int_eq(qcc_program_layer(program, i)->weight_dtype, QCC_I8);
    ASSERT_OK(run(context, samples, 4, &test_error));
    ck_assert(is_right(context, samples, 4));
    ASSERT_FAILS(run(context, (float[]){-1, 0}, 1, &test_error), QCC_CANCELLED,
                 "custom_op.onnx: error: com.example.Swish in 'swish': swish met a negative");
    ck_assert_ptr_null(qcc_context_output(context, 0));
    ASSERT_OK(run(context, samples, 1, &test_error));
    ck_assert(is_right(context, samples, 1));
    clean_up();
}

static void *run_often(void *verdict)
{
    qcc_context *own;
    bool right = qcc_context_new(program, &own, NULL) == QCC_OK;
    for (int i = 0; right && i < 200; i++)
        right = run(own, samples, 1 + i % 4, NULL) == QCC_OK && is_right(own, samples, 1 + i % 4);
    qcc_context_free(own);
    *(bool *)verdict = right;
    return NULL;
}

START_TEST(serves_several_threads)
{
    provide("com.example.Swish", swish);
    compile(MODEL);
    pthread_t threads[4];
    bool right[4];
    for (int i = 0; i < 4; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, run_often, &right[i]), 0);
    for (int i = 0; i < 4; i++) {
        pthread_join(threads[i], NULL);
        ck_assert(right[i]);
    }
    clean_up();
}

static qcc_status softmax(void *user, const qcc_host_call *call, qcc_error *error)
{
    ck_assert_str_eq(call->attributes[0].name, "axis");
    ck_assert_int_eq(*(const int64_t *)call->attributes[0].data, -1);
    const float *x = call->inputs[0].data;
    for (int64_t i = 0; i < 2 * call->inputs[0].shape[0]; i++)
        ((float *)call->output_data[0])[i] = 1 / (1 + expf(x[i ^ 1] - x[i]));
    return QCC_OK;
}

START_TEST(a_blocked_onnx_node_arrives_as_it_was)
{
    provide("com.example.Swish", swish);
    provide("Softmax", softmax);
    set("block", (const char *[]){"3", "op:Softmax", "node:softmax"}[_i]);
    set("profile", "1");
    compile(MODEL);
    ASSERT_OK(run(context, samples, 4, &test_error));
    ck_assert(is_right(context, samples, 4));
    size_t last = 0;
    while (qcc_program_kernel(program, last + 1))
        last++;
    ck_assert_str_eq(qcc_program_kernel(program, last)->ops, "Softmax");
    ck_assert_str_eq(qcc_context_timing(context, last)->algorithm, "host callback");
    clean_up();
}

START_TEST(the_interpreter_stands_in_for_blocked_nodes_only)
{
    provide("com.example.Swish", swish);
    set("block", "op:MatMul");
    qcc_model *model;
    ASSERT_OK(qcc_model_load(MODEL, options, &model, &test_error));
    ASSERT_OK(qcc_model_quantize(model, options, &test_error));
    ASSERT_FAILS(qcc_compile(model, NULL, &program, &test_error), QCC_UNSUPPORTED,
                 "expected the host to have a callback for 'com.example.Swish'");
    ASSERT_OK(qcc_compile(model, options, &program, &test_error));
    ck_assert_int_eq(qcc_program_layer(program, 0)->weight_dtype, QCC_F32);
    ASSERT_OK(qcc_context_new(program, &context, &test_error));
    ASSERT_OK(run(context, samples, 4, &test_error));
    ck_assert(is_right(context, samples, 4));
    clean_up();
    qcc_model_free(model);
}

static qcc_status reshape(void *user, const qcc_host_call *call, qcc_error *error)
{
    int64_t count = *(const int64_t *)call->attributes[0].data;
    ck_assert_int_eq(count, 2 * call->inputs[0].shape[0]);
    memcpy(call->output_data[0], call->inputs[0].data, (size_t)count * sizeof(float));
    return QCC_OK;
}

START_TEST(attributes_have_the_sizes_of_the_run)
{
    const char text[] =
        "qir 1\nmodule @m {\nmethod @forward(%self, %x: f32[n, 2]) {\n"
        "%flat = reshape %x {shape = [2 * n]}\n%y = neg %flat\nreturn %y, %x\n}\n}\n";
    test_write("m.qir", text, sizeof text - 1);
    provide("reshape", reshape);
    set("block", "0");
    compile("m.qir");
    ASSERT_OK(run(context, samples, 3, &test_error));
    ck_assert_float_eq(((const float *)qcc_context_output(context, 0)->data)[5], -samples[5]);
    ck_assert_mem_eq(qcc_context_output(context, 1)->data, samples, 6 * sizeof(float));
    clean_up();
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("tools/libqcc/host");
    TCase *tests = test_scratch_case(suite, "callbacks");
    tcase_add_test(tests, runs_between_quantized_layers);
    tcase_add_test(tests, serves_several_threads);
    tcase_add_loop_test(tests, a_blocked_onnx_node_arrives_as_it_was, 0, 3);
    tcase_add_test(tests, the_interpreter_stands_in_for_blocked_nodes_only);
    tcase_add_test(tests, attributes_have_the_sizes_of_the_run);
    return suite;
}
