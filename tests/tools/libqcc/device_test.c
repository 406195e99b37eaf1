#include "frontend/files/files.h"
#include "tests/support/scratch.h"
#include "tools/libqcc/handles.h"

#include <math.h>
#include <stdio.h>

#define MODELS QCC_SOURCE_DIR "/tests/passes/self_quantizing/Inputs/"

static const struct example {
    const char *path;
    qcc_array input;
} examples[] = {
    {MODELS "two-layers.qir", {"x", QCC_F32, 2, {3, 5}}},
    {MODELS "conv-and-layers.qir", {"x", QCC_F32, 4, {1, 3, 12, 7}}},
    {MODELS "sharing.qir", {"x", QCC_F32, 1, {3}}},
};
/* Under "default", layers as small as these are quantized only if a pattern names them. */
static const char *const presets[] = {"*=default", "default_dynamic", "per_channel_dynamic"};
enum { PRESETS = RT_COUNT(presets), CASES = RT_COUNT(examples) * PRESETS };

/* The test's model, and what it is run with. */
static qcc_model *model;
static qcc_options *options;
static qcc_array input;
static fe_chunk output;

static void set(const char *name, const char *value)
{
    ASSERT_OK(qcc_options_set(options, name, value, &test_error));
}

static void set_up(void)
{
    model = NULL;
    ASSERT_OK(qcc_options_new(&options, &test_error));
}

static void tear_down(void)
{
    qcc_model_free(model);
    qcc_options_free(options);
}

static void load(const char *path)
{
    qcc_model_free(model);
    ASSERT_OK(qcc_model_load(path, options, &model, &test_error));
}

static void load_text(const char *text)
{
    ASSERT_OK(qcc_model_load_memory(text, strlen(text), "m.qir", options, &model, &test_error));
}

static void save_and_load(void)
{
    ASSERT_OK(qcc_model_save(model, "next.qmod", options, &test_error));
    ck_assert_int_eq(rename("next.qmod", "m.qmod"), 0);
    load("m.qmod");
}

static void start(const struct example *example)
{
    input = example->input;
    int64_t count = rt_element_count(input.rank, input.shape);
    float *values = IR_ARRAY(test_ctx->arena, float, count);
    for (int64_t i = 0; i < count; i++)
        values[i] = 2 * sinf((float)(i * i + 1));
    input.data = values;
    load(example->path);
}

static qcc_status quantize(const char *mode)
{
    set("quantize", mode);
    return qcc_model_quantize(model, options, &test_error);
}

static qcc_status bundle(void)
{
    return qcc_model_bundle_inputs(model, options, &input, 1, &test_error);
}

/* Leaves a copy of the first result, if there is one, in `output`. */
static qcc_status run(const char *method)
{
    qcc_program *program;
    qcc_context *context;
    set("method", method);
    ASSERT_OK(qcc_compile(model, options, &program, &test_error));
    set("method", "forward");
    ASSERT_OK(qcc_context_new(program, &context, &test_error));
    qcc_status status =
        qcc_run(context, &input, qcc_program_input(program, 0) != NULL, &test_error);
    const qcc_array *y = qcc_context_output(context, 0);
    output.size = y ? (size_t)rt_element_count(y->rank, y->shape) * sizeof(float) : 0;
    output.data = y ? ir_copy(test_ctx->arena, y->data, output.size, 1) : NULL;
    qcc_context_free(context);
    qcc_program_free(program);
    return status;
}

static void assert_gives(const char *method, fe_chunk expected)
{
    ASSERT_OK(run(method));
    ck_assert(expected.size > 0 && output.size == expected.size);
    ck_assert_int_eq(memcmp(output.data, expected.data, expected.size), 0);
}

/* Prepares one of the CASES, and returns what the off-device flow gives for it. */
static fe_chunk prepare_case(int index)
{
    set("qconfig", presets[index % PRESETS]);
    start(&examples[index / PRESETS]);
    ASSERT_OK(quantize("dynamic"));
    ASSERT_OK(run("forward"));
    start(&examples[index / PRESETS]);
    ASSERT_OK(quantize("prepare-on-device"));
    return output;
}

/* ---- Quantizing ---- */

START_TEST(the_methods_give_the_off_device_result_saved_at_each_stage)
{
    fe_chunk expected = prepare_case(_i);
    save_and_load();
    ASSERT_OK(run("forward"));
    fe_chunk in_float = output;
    ck_assert_mem_ne(in_float.data, expected.data, expected.size);
    ASSERT_OK(run("reset_observers_forward"));
    assert_gives("observe_forward", in_float);
    save_and_load();
    ASSERT_OK(run("quantize_forward"));
    assert_gives("quantized_forward", expected);
    save_and_load();
    assert_gives("quantized_forward", expected);
    ASSERT_FAILS(run("forward"), QCC_BAD_MODEL, "has been released");
}

START_TEST(the_device_side_call_gives_the_off_device_result)
{
    fe_chunk expected = prepare_case(_i);
    ASSERT_OK(bundle());
    save_and_load();
    ASSERT_OK(quantize("on-device"));
    const char *text = test_print(model->module);
    ck_assert(!strstr(text, "observe") && !strstr(text, "@quantize") && !strstr(text, "@weight"));
    assert_gives("forward", expected);
    save_and_load();
    assert_gives("forward", expected);
    ASSERT_FAILS(quantize("on-device"), QCC_BAD_MODEL, "is quantized already");
}

/* The expected values are those of PyTorch's x86 engine. */
START_TEST(gives_what_pytorch_gives)
{
    load_text("module @m { method @forward(%self, %x: f32[1, 2]) {\n"
              "  %w = constant [[1.0, -0.5], [0.25, 2.0]]\n"
              "  %b = constant [0.5, -1.0]\n"
              "  %y = linear %x, %w, %b\n"
              "  return %y\n"
              "} }");
    input = (qcc_array){NULL, QCC_F32, 2, {1, 2}, (const float[]){-1, 2}};
    set("interpret", _i ? "1" : "0");
    set("qconfig", "default_dynamic");
    ASSERT_OK(bundle());
    ASSERT_OK(quantize("prepare-on-device"));
    ASSERT_OK(quantize("auto"));
    assert_gives("forward", (fe_chunk){(const float[]){-1.50389075F, 2.75099611F}, 8});
}

START_TEST(methods_out_of_order_fail_and_change_nothing)
{
    set("interpret", _i ? "1" : "0");
    fe_chunk expected = prepare_case(1);
    ASSERT_FAILS(run("quantized_forward"), QCC_BAD_MODEL, "@packed_0 has no value");
    ck_assert_int_ne(run("quantize_forward"), QCC_OK);
    ck_assert_msg(strstr(test_error.message, "observ"), "%s", test_error.message);
    ASSERT_OK(run("observe_forward"));
    ASSERT_OK(run("reset_observers_forward"));
    ck_assert_int_ne(run("quantize_forward"), QCC_OK);
    ASSERT_OK(run("observe_forward"));
    ASSERT_OK(run("quantize_forward"));
    ASSERT_FAILS(run("quantize_forward"), QCC_BAD_MODEL, "has been released");
    assert_gives("quantized_forward", expected);
}

START_TEST(refuses_a_model_that_is_not_ready)
{
    start(&examples[0]);
    ASSERT_FAILS(quantize("on-device"), QCC_BAD_MODEL, "use quantize=prepare-on-device");
    prepare_case(0);
    ASSERT_FAILS(quantize("on-device"), QCC_BAD_MODEL, "needs bundled inputs for @forward");
    prepare_case(0);
    ASSERT_FAILS(quantize(_i ? "dynamic" : "prepare-on-device"), QCC_BAD_MODEL,
                 "prepared for on-device quantization already");
}

START_TEST(observing_leaves_the_state_of_a_model_alone)
{
    load_text("module @m {\n attr @total: f32[1] = [1.0]\n"
              "method @forward(%self, %x: f32[1]) {\n %old = get_attr %self, @total\n"
              "%new = add %old, %x\n set_attr %self, @total, %new\n return %new\n } }");
    input = (qcc_array){"x", QCC_F32, 1, {1}, (const float[]){2}};
    ASSERT_OK(bundle());
    qcc_array samples = {"x", QCC_F32, 1, {2}, (const float[]){2, 1}};
    ASSERT_OK(qcc_arrays_save("x.npz", &samples, 1, &test_error));
    set("calibrate", "x.npz");
    if (_i)
        ASSERT_OK(quantize("prepare-on-device"));
    ASSERT_OK(quantize(_i ? "on-device" : "static"));
    assert_gives("forward", (fe_chunk){(const float[]){3}, 4});
    assert_gives("forward", (fe_chunk){(const float[]){5}, 4});
}

START_TEST(auto_needs_no_bundled_inputs)
{
    fe_chunk expected = prepare_case(_i);
    ASSERT_OK(quantize("auto"));
    save_and_load();
    assert_gives("forward", expected);
}

START_TEST(an_interpreted_program_refuses_a_model_quantized_since)
{
    qcc_program *program;
    qcc_context *context;
    set("interpret", "1");
    set("qconfig", "*=default");
    start(&examples[0]);
    ASSERT_OK(qcc_compile(model, options, &program, &test_error));
    ASSERT_OK(qcc_context_new(program, &context, &test_error));
    ASSERT_OK(quantize("dynamic"));
    ASSERT_FAILS(qcc_run(context, &input, 1, &test_error), QCC_BAD_USAGE, "compile it again");
    qcc_context_free(context);
    qcc_program_free(program);
}

START_TEST(a_model_without_layers_or_inputs_passes_through)
{
    load_text("module @m { method @forward(%self) {\n %y = constant [3.0]\n return %y\n } }");
    ASSERT_OK(quantize("prepare-on-device"));
    ASSERT_OK(quantize("on-device"));
    ck_assert_int_eq(model->module->methods.count, 1);
    assert_gives("forward", (fe_chunk){(const float[]){3}, 4});
}

START_TEST(onnx_loads_from_memory_too)
{
    /* y = Relu([-1, 2]) */
    char bytes[] =
        "\x08\x08\x3a\x35\x0a\x0c\x0a\x01\x77\x12\x01\x79\x22\x04\x52\x65\x6c\x75\x12\x01"
        "\x67\x2a\x11\x08\x02\x10\x01\x42\x01\x77\x4a\x08\x00\x00\x80\xbf\x00\x00\x00\x40"
        "\x62\x0f\x0a\x01\x79\x12\x0a\x0a\x08\x08\x01\x12\x04\x0a\x02\x08\x02\x42\x04\x0a"
        "\x00\x10\x0d";
    ASSERT_OK(qcc_model_load_memory(bytes, sizeof bytes - 1, "m.onnx", NULL, &model, &test_error));
    memset(bytes, 0, sizeof bytes);
    assert_gives("forward", (fe_chunk){(const float[]){0, 2}, 8});
}

static void append_to(void *file, const char *bytes, size_t size)
{
    ck_assert_uint_eq(fwrite(bytes, 1, size, file), size);
}

START_TEST(a_part_of_a_file_loads_copied_or_mapped)
{
    enum { MARGIN = 192 };
    const char margin[MARGIN] = {0};
    float values[40] = {[39] = 7};
    ASSERT_OK(qcc_options_set(options, "map-weights", _i ? "1" : "0", &test_error));
    load_text("module @m { method @forward(%self) {\n %y = constant [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, "
              "0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, "
              "0, 7.0]\n return %y\n } }");
    FILE *file = fopen("archive", "wb");
    ck_assert_ptr_nonnull(file);
    append_to(file, margin, MARGIN);
    ASSERT_OK(qcc_model_write(model, "qmod", append_to, file, &test_error));
    size_t size = (size_t)ftell(file) - MARGIN;
    append_to(file, margin, MARGIN);
    ck_assert_int_eq(fclose(file), 0);
    qcc_model_free(model);

    ASSERT_FAILS(qcc_model_load_part("archive", 1, size, options, &model, &test_error),
                 QCC_BAD_USAGE, "offset");
    ASSERT_FAILS(qcc_model_load_part("archive", MARGIN, SIZE_MAX, options, &model, &test_error),
                 QCC_IO_ERROR, "ends too soon");
    ASSERT_FAILS(qcc_model_load_part("archive", MARGIN, size + 1, options, &model, &test_error),
                 QCC_BAD_MODEL, "damaged");
    ASSERT_OK(qcc_model_load_part("archive", MARGIN, size, options, &model, &test_error));
    assert_gives("forward", (fe_chunk){values, sizeof values});
}

/* ---- Bundled inputs ---- */

START_TEST(bundled_inputs_are_checked_replaced_and_kept)
{
    load_text("module @m { method @only(%self, %x: f32[n], %keep: bool[n]) {\n return %x\n } }");
    qcc_arrays *found;
    ASSERT_OK(qcc_model_bundled_inputs(model, NULL, &found, &test_error));
    ck_assert_ptr_null(found);
    float values[20] = {1, 2, [19] = 3};
    uint8_t flags[20] = {0, 200};
    qcc_array both[] = {{"keep", QCC_BOOL, 1, {20}, flags}, {"x", QCC_F32, 1, {19}, values}};
    ASSERT_FAILS(qcc_model_bundle_inputs(model, NULL, both, 1, &test_error), QCC_BAD_DATA,
                 "expected 2 inputs, found 1");
    ASSERT_FAILS(qcc_model_bundle_inputs(model, NULL, both, 2, &test_error), QCC_BAD_DATA,
                 "axis 0 must be 19");
    both[1].shape[0] = 20;
    ASSERT_OK(qcc_model_bundle_inputs(model, NULL, both, 2, &test_error));
    values[0] = 9;
    ASSERT_OK(qcc_model_bundle_inputs(model, NULL, both, 2, &test_error));
    ASSERT_OK(quantize("auto"));
    save_and_load();

    ASSERT_OK(qcc_model_bundled_inputs(model, NULL, &found, &test_error));
    load(examples[0].path); /* The arrays outlive their model. */
    ck_assert_uint_eq(qcc_arrays_count(found), 2);
    ck_assert_str_eq(qcc_arrays_get(found, 0)->name, "x");
    ck_assert_mem_eq(qcc_arrays_get(found, 0)->data, values, sizeof values);
    ck_assert_mem_eq(qcc_arrays_get(found, 1)->data, "\0\1\0", 3);
    qcc_arrays_free(found);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("tools/libqcc/device");
    TCase *tests = test_scratch_case(suite, "device");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, the_methods_give_the_off_device_result_saved_at_each_stage, 0,
                        CASES);
    tcase_add_loop_test(tests, the_device_side_call_gives_the_off_device_result, 0, CASES);
    tcase_add_loop_test(tests, gives_what_pytorch_gives, 0, 2);
    tcase_add_loop_test(tests, methods_out_of_order_fail_and_change_nothing, 0, 2);
    tcase_add_loop_test(tests, refuses_a_model_that_is_not_ready, 0, 2);
    tcase_add_loop_test(tests, observing_leaves_the_state_of_a_model_alone, 0, 2);
    tcase_add_loop_test(tests, auto_needs_no_bundled_inputs, 0, CASES);
    tcase_add_test(tests, an_interpreted_program_refuses_a_model_quantized_since);
    tcase_add_test(tests, a_model_without_layers_or_inputs_passes_through);
    tcase_add_test(tests, onnx_loads_from_memory_too);
    tcase_add_loop_test(tests, a_part_of_a_file_loads_copied_or_mapped, 0, 2);
    tcase_add_test(tests, bundled_inputs_are_checked_replaced_and_kept);
    return suite;
}
