/* Calibration data that the host gives by callback, and images that it loads. */
#include "tests/support/scratch.h"
#include "tools/libqcc/qcc.h"

#include <math.h>
#include <stb_image_write.h>
#include <stdio.h>

static const char MODEL[] = "qir 1\n"
                            "module @m {\n"
                            "  attr @w: f32[1, 2] = [[1.0, 0.5]]\n"
                            "  method @forward(%self, %x: f32[2, 2]) -> f32[2, 1] {\n"
                            "    %w = get_attr %self, @w\n"
                            "    %y = linear %x, %w\n"
                            "    return %y\n"
                            "  }\n"
                            "}\n";

static const double VALUES[] = {1, 2, 3, 4, 5, 6, -7, 8, NAN, 0};

/* Each batch is one array; one without data stands for a failure. */
static qcc_status give(void *user, int64_t index, const qcc_array **arrays, size_t *count,
                       qcc_error *error)
{
    *arrays = (const qcc_array *)user + index;
    *count = 1;
    if ((*arrays)->data)
        return QCC_OK;
    snprintf(error->message, sizeof error->message, "the camera is off");
    return QCC_IO_ERROR;
}

/* Saves the model, quantized on the batches, or if there are none on data.npy. */
static qcc_status quantize(qcc_array *batches, int64_t count, const char *path, int64_t *samples)
{
    qcc_options *options;
    qcc_model *model;
    ASSERT_OK(qcc_options_new(&options, &test_error));
    ASSERT_OK(qcc_options_set(options, "interpret", "1", &test_error));
    ASSERT_OK(qcc_options_set(options, "qconfig", "*=default", &test_error));
    qcc_options_set_samples(options, count, give, batches);
    if (!batches)
        ASSERT_OK(qcc_options_set(options, "calibrate", "data.npy", &test_error));
    ASSERT_OK(qcc_model_load_memory(MODEL, strlen(MODEL), "m.qir", options, &model, &test_error));
    qcc_status status = qcc_model_quantize(model, options, &test_error);
    if (status == QCC_OK) {
        *samples = qcc_model_quantization(model)->samples;
        ASSERT_OK(qcc_model_save(model, path, options, &test_error));
    }
    qcc_model_free(model);
    qcc_options_free(options);
    return status;
}

START_TEST(batches_calibrate_as_a_file_does)
{
    qcc_array all = {NULL, QCC_F64, 2, {4, 2}, VALUES};
    qcc_array halves[] = {{"x", QCC_F64, 2, {2, 2}, VALUES},
                          {NULL, QCC_F64, 2, {2, 2}, VALUES + 4}};
    int64_t samples;
    ASSERT_OK(qcc_arrays_save("data.npy", &all, 1, &test_error));
    ASSERT_OK(quantize(NULL, 0, "file.qir", &samples));
    ASSERT_OK(_i ? quantize(&all, 1, "fed.qir", &samples)
                 : quantize(halves, 2, "fed.qir", &samples));
    ck_assert_int_eq(samples, 2);
    ck_assert_str_eq(test_read("fed.qir"), test_read("file.qir"));
}

static const struct {
    qcc_array second;
    qcc_status status;
    const char *message;
} bad_batches[] = {
    {{NULL, QCC_F64, 2, {2, 2}}, QCC_IO_ERROR, "calibrate[1]: error: the camera is off"},
    {{"y", QCC_F64, 2, {2, 2}, VALUES}, QCC_BAD_DATA, "expected an array of this name, found 'y'"},
    {{NULL, QCC_F64, 2, {2, 3}, VALUES}, QCC_BAD_DATA, "for f32[2, 2], stacked on axis 0, found"},
    {{NULL, QCC_F64, 2, {2, 2}, VALUES + 6}, QCC_BAD_DATA, "element 2 of sample 0 is NaN"},
    {{NULL, QCC_F64, QCC_MAX_RANK + 1, {0}, VALUES}, QCC_BAD_DATA, "input 'x': it has"},
};

START_TEST(a_bad_batch_is_named)
{
    qcc_array batches[] = {{NULL, QCC_F64, 2, {2, 2}, VALUES}, bad_batches[_i].second};
    int64_t samples;
    ASSERT_FAILS(quantize(batches, 2, "fed.qir", &samples), bad_batches[_i].status,
                 bad_batches[_i].message);
}

START_TEST(there_must_be_a_batch)
{
    int64_t samples;
    ASSERT_FAILS(quantize(&(qcc_array){0}, 0, "fed.qir", &samples), QCC_BAD_DATA,
                 "batches, found 0");
}

START_TEST(the_batches_must_vary)
{
    static const double zeros[4];
    qcc_array batches[] = {{NULL, QCC_F64, 2, {2, 2}, zeros}, {NULL, QCC_F64, 2, {2, 2}, zeros}};
    int64_t samples;
    ASSERT_FAILS(quantize(batches, 2, "fed.qir", &samples), QCC_BAD_DATA, "does not vary");
}

START_TEST(an_image_for_a_port_needs_its_normalization)
{
    ck_assert(stbi_write_png("a.png", 1, 1, 1, (uint8_t[]){51}, 0));
    const qcc_port port = {"x", QCC_F32, 3, {1, 1, 1}};
    qcc_arrays *image;
    ASSERT_FAILS(qcc_arrays_load_image("a.png", &port, NULL, &image, &test_error), QCC_BAD_USAGE,
                 "image-normalize=0..255");
    qcc_options *told;
    ASSERT_OK(qcc_options_new(&told, &test_error));
    ASSERT_OK(qcc_options_set(told, "image-normalize", "0..255", &test_error));
    ASSERT_OK(qcc_arrays_load_image("a.png", &port, told, &image, &test_error));
    ck_assert_float_eq_tol(*(const float *)qcc_arrays_get(image, 0)->data, 51, 1e-4F);
    qcc_arrays_free(image);
    qcc_options_free(told);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("samples");
    TCase *tests = test_scratch_case(suite, "samples");
    tcase_add_loop_test(tests, batches_calibrate_as_a_file_does, 0, 2);
    tcase_add_loop_test(tests, a_bad_batch_is_named, 0, RT_COUNT(bad_batches));
    tcase_add_test(tests, there_must_be_a_batch);
    tcase_add_test(tests, the_batches_must_vary);
    tcase_add_test(tests, an_image_for_a_port_needs_its_normalization);
    return suite;
}
