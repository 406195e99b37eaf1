/* Measuring and budgets through the library, where the sanitizers see them. */
#include "tests/support/ledger.h"
#include "tests/support/scratch.h"
#include "tools/libqcc/qcc.h"

#include <stdio.h>

#define EXAMPLES QCC_SOURCE_DIR "/docs/examples/"

static qcc_options *options;
static qcc_model *original, *model;

static void set(const char *name, const char *value)
{
    ASSERT_OK(qcc_options_set(options, name, value, &test_error));
}

/* Each batch is one made-up image. */
static qcc_status give(void *user, int64_t index, const qcc_array **arrays, size_t *count,
                       qcc_error *error)
{
    static float pixels[64];
    static const qcc_array array = {NULL, QCC_F32, 2, {1, 64}, pixels};
    for (int i = 0; i < 64; i++)
        pixels[i] = (float)((i * (index + 3) + index) % 17);
    *arrays = &array;
    *count = 1;
    return QCC_OK;
}

static void load(const char *interpret)
{
    ASSERT_OK(qcc_options_new(&options, &test_error));
    set("interpret", interpret);
    qcc_options_set_samples(options, 4, give, NULL);
    ASSERT_OK(qcc_model_load(EXAMPLES "digits.qir", options, &original, &test_error));
    ASSERT_OK(qcc_model_load(EXAMPLES "digits.qir", options, &model, &test_error));
}

static void unload(void)
{
    qcc_model_free(original);
    qcc_model_free(model);
    qcc_options_free(options);
}

static qcc_status measure(unsigned flags, qcc_accuracy **out)
{
    qcc_program *program;
    ASSERT_OK(qcc_compile(model, options, &program, &test_error));
    qcc_status status = qcc_measure(original, program, options, NULL, 0, flags, out, &test_error);
    qcc_program_free(program);
    return status;
}

static double sqnr_of(const char *qconfig)
{
    qcc_accuracy *accuracy;
    load("1");
    set("qconfig", qconfig);
    ASSERT_OK(qcc_model_quantize(model, options, &test_error));
    ASSERT_OK(measure(0, &accuracy));
    ck_assert_ptr_null(qcc_accuracy_layer(accuracy, 0));
    double sqnr = qcc_accuracy_output(accuracy, 0)->sqnr;
    qcc_accuracy_free(accuracy);
    unload();
    return sqnr;
}

START_TEST(a_budget_is_met_and_saved)
{
    char budget[32];
    int decibels = (int)sqnr_of("default") + 2;
    snprintf(budget, sizeof budget, "%d", decibels);
    load(_i ? "1" : "0");
    set("min-sqnr", budget);
    ASSERT_OK(qcc_model_quantize(model, options, &test_error));
    ASSERT_OK(qcc_model_save(model, "choice.qconfig", options, &test_error));
    double reached = qcc_model_quantization(model)->sqnr;
    ck_assert_double_ge(reached, decibels);
    ck_assert_ptr_nonnull(strstr(qcc_model_quantization(model)->qconfig, "= float"));

    qcc_accuracy *accuracy;
    const char *page;
    ASSERT_OK(measure(QCC_MEASURE_LAYERS, &accuracy));
    unload(); /* The findings need none of it. */
    ck_assert_int_eq(qcc_accuracy_samples(accuracy), 4);
    ck_assert_str_eq(qcc_accuracy_layer(accuracy, 2)->name, "fc3");
    ck_assert_double_eq_tol(qcc_accuracy_layer(accuracy, 2)->accumulated_sqnr, reached, 0.5);
    ck_assert_ptr_null(qcc_accuracy_layer(accuracy, 3));
    ASSERT_OK(qcc_accuracy_text(accuracy, "html", &page, &test_error));
    ck_assert_ptr_nonnull(strstr(page, "\"name\": \"fc3\""));
    ck_assert_int_eq(qcc_accuracy_save(accuracy, "report.pdf", NULL), QCC_BAD_USAGE);
    qcc_accuracy_free(accuracy);
    ck_assert_double_eq(sqnr_of("choice.qconfig"), reached);
}

START_TEST(measuring_needs_data_and_a_float_model)
{
    qcc_accuracy *accuracy;
    load("1");
    qcc_options_set_samples(options, 0, NULL, NULL);
    ck_assert_int_eq(measure(0, &accuracy), QCC_BAD_USAGE);
    ck_assert_ptr_null(accuracy);
    ASSERT_OK(qcc_model_quantize(original, options, &test_error));
    qcc_options_set_samples(options, 4, give, NULL);
    ck_assert_int_eq(measure(0, &accuracy), QCC_BAD_USAGE);
    unload();
}

static int cancel_analysis(void *user, const char *stage, int64_t done, int64_t total)
{
    return strcmp(stage, "analyze") == 0 && done == 2;
}

START_TEST(a_search_can_be_cancelled)
{
    load("1");
    set("min-sqnr", "100");
    qcc_options_set_progress(options, cancel_analysis, NULL);
    ck_assert_int_eq(qcc_model_quantize(model, options, NULL), QCC_CANCELLED);
    unload();
}

static test_ledger ledger;
static int64_t refused_call;

static bool refuses(void)
{
    return ledger.calls == refused_call;
}

static qcc_status budget_and_measure(const qcc_options *given)
{
    qcc_model *exact = NULL, *rounded = NULL;
    qcc_program *program = NULL;
    qcc_accuracy *accuracy = NULL;
    ledger = (test_ledger){.refuses = refuses};
    qcc_status status = qcc_model_load_quantized(EXAMPLES "digits.qir", given, &rounded, NULL);
    if (status == QCC_OK)
        status = qcc_compile(rounded, given, &program, NULL);
    if (status == QCC_OK)
        status = qcc_model_load(EXAMPLES "digits.qir", given, &exact, NULL);
    if (status == QCC_OK)
        status = qcc_measure(exact, program, given, NULL, 0, QCC_MEASURE_LAYERS, &accuracy, NULL);
    qcc_accuracy_free(accuracy);
    qcc_program_free(program);
    qcc_model_free(rounded);
    qcc_model_free(exact);
    ck_assert_int_eq(ledger.bytes, 0);
    return status;
}

START_TEST(memory_may_run_out)
{
    char budget[32];
    snprintf(budget, sizeof budget, "%d", (int)sqnr_of("default") + 2);
    load("1");
    set("min-sqnr", budget);
    test_use_ledger(options, &ledger);
    refused_call = -1;
    ck_assert_int_eq(budget_and_measure(options), QCC_OK);
    int64_t calls = ledger.calls;
    for (refused_call = 7; refused_call < calls; refused_call += calls / 30)
        ck_assert_int_eq(budget_and_measure(options), QCC_NO_MEMORY);
    unload();
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("accuracy");
    TCase *tests = test_scratch_case(suite, "accuracy");
    tcase_add_loop_test(tests, a_budget_is_met_and_saved, 0, 2);
    tcase_add_test(tests, measuring_needs_data_and_a_float_model);
    tcase_add_test(tests, a_search_can_be_cancelled);
    tcase_add_test(tests, memory_may_run_out);
    return suite;
}
