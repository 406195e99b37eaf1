#include "ir/support/text.h"
#include "tests/support/scratch.h"
#include "tools/libqcc/qcc.h"

enum { SAMPLES = 3, PIXELS = 64 };

typedef struct listener {
    ir_text heard;
    int64_t cancel_at;
} listener;

static int listen_to(void *user, const char *stage, int64_t done, int64_t total)
{
    listener *l = user;
    ir_printf(&l->heard, "%s %d/%d;", stage, (int)done, (int)total);
    return done == l->cancel_at;
}

static qcc_status calibrate(listener *l, int64_t *samples)
{
    static const float pixels[SAMPLES * PIXELS] = {16};
    qcc_array data = {NULL, QCC_F32, 2, {SAMPLES, PIXELS}, pixels};
    qcc_options *options;
    qcc_model *model;
    ASSERT_OK(qcc_arrays_save("data.npy", &data, 1, &test_error));
    ASSERT_OK(qcc_options_new(&options, &test_error));
    ASSERT_OK(qcc_options_set(options, "calibrate", "data.npy", &test_error));
    ASSERT_OK(qcc_options_set(options, "interpret", "1", &test_error));
    qcc_options_set_progress(options, listen_to, l);
    ASSERT_OK(
        qcc_model_load(QCC_SOURCE_DIR "/docs/examples/digits.qir", options, &model, &test_error));
    qcc_status status = qcc_model_quantize(model, options, &test_error);
    if (status == QCC_OK)
        *samples = qcc_model_quantization(model)->samples;
    qcc_model_free(model);
    qcc_options_free(options);
    return status;
}

START_TEST(every_sample_is_reported)
{
    listener l = {{test_ctx->arena}, -1};
    int64_t samples = 0;
    ASSERT_OK(calibrate(&l, &samples));
    ck_assert_str_eq(ir_string(&l.heard), "calibrate 0/3;calibrate 1/3;calibrate 2/3;calibrate 3/3;"
                                          "measure 0/3;measure 1/3;measure 2/3;measure 3/3;");
    ck_assert_int_eq(samples, SAMPLES);
}

START_TEST(any_report_can_cancel)
{
    listener l = {{test_ctx->arena}, _i};
    int64_t samples;
    ASSERT_FAILS(calibrate(&l, &samples), QCC_CANCELLED, "cancelled");
    ck_assert_uint_eq(l.heard.size, strlen("calibrate 0/3;") * (size_t)(_i + 1));
}

static int count_down(void *user)
{
    return (*(int *)user)-- == 0;
}

static qcc_status build_with(const qcc_options *options)
{
    qcc_model *model;
    qcc_program *program = NULL;
    qcc_status status =
        qcc_model_load_quantized(QCC_SOURCE_DIR "/docs/examples/digits.qir", options, &model, NULL);
    if (status == QCC_OK)
        status = qcc_compile(model, options, &program, NULL);
    qcc_program_free(program);
    qcc_model_free(model);
    return status;
}

START_TEST(any_poll_can_cancel)
{
    int polls = 0, left = 0;
    qcc_options *options;
    ASSERT_OK(qcc_options_new(&options, &test_error));
    qcc_options_set_poll(options, count_down, &left);
    for (qcc_status status; (status = build_with(options)) != QCC_OK; left = ++polls) {
        ck_assert_int_eq(status, QCC_CANCELLED);
        ck_assert_int_eq(left, -1);
    }
    ck_assert_int_eq(left, 0);
    ck_assert_int_gt(polls, 10);
    qcc_options_free(options);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("progress");
    TCase *tests = test_scratch_case(suite, "progress");
    tcase_add_test(tests, every_sample_is_reported);
    tcase_add_test(tests, any_poll_can_cancel);
    tcase_add_loop_test(tests, any_report_can_cancel, 0, SAMPLES + 1);
    return suite;
}
