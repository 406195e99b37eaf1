/* Dividing an ONNX file for a host, and describing it. The example's nodes are MatMul, an operator
 * that qcc lacks, MatMul and Softmax. tests/tools/ort has the cases that need ONNX Runtime. */
#include "tests/support/ledger.h"
#include "tests/support/network.h"

#include <stdio.h>

#define EXAMPLE QCC_SOURCE_DIR "/docs/examples/custom_op.onnx"

static qcc_regions *regions;

static qcc_status find(const qcc_options *options)
{
    char contents[1024];
    FILE *file = fopen(EXAMPLE, "rb");
    ck_assert_ptr_nonnull(file);
    size_t size = fread(contents, 1, sizeof contents, file);
    fclose(file);
    return qcc_regions_find(contents, size, "example", options, &regions, &test_error);
}

START_TEST(what_follows_an_undeclared_result_stays_with_the_host)
{
    ASSERT_OK(find(NULL));
    const qcc_region *first = qcc_regions_get(regions, 0);
    ck_assert(first->node_count == 1 && first->nodes[0] == 0 && !qcc_regions_get(regions, 1));
    ck_assert_ptr_null(qcc_regions_reason(regions, 0));
    ck_assert_str_eq(qcc_regions_reason(regions, 1),
                     "qcc lacks operator com.example.Swish (opset 1)");
    ck_assert_str_eq(qcc_regions_reason(regions, 2),
                     "it reads 'b', whose rank is unknown or whose type qcc lacks");
    ck_assert_ptr_null(qcc_regions_reason(regions, 4));
    qcc_regions_free(regions);
}
END_TEST

START_TEST(a_region_runs_and_is_compiled_once)
{
    qcc_program *program, *again;
    ASSERT_OK(find(NULL));
    ASSERT_OK(qcc_regions_compile(regions, 0, NULL, &program, &test_error));
    ASSERT_FAILS(qcc_regions_compile(regions, 0, NULL, &again, &test_error), QCC_BAD_USAGE, "once");
    qcc_regions_free(regions);
    qcc_context *context;
    const qcc_array x = {"x", QCC_F32, 2, {1, 2}, (float[]){3, 4}};
    ASSERT_OK(qcc_context_new(program, &context, &test_error));
    ASSERT_OK(qcc_run(context, &x, 1, &test_error));
    const qcc_array *a = qcc_context_output(context, 0);
    ck_assert_str_eq(a->name, "a");
    ck_assert_float_eq(((const float *)a->data)[0], 3);
    ck_assert_float_eq(((const float *)a->data)[1], -4);
    qcc_context_free(context);
    qcc_program_free(program);
}
END_TEST

START_TEST(a_blocked_layer_leaves_no_region)
{
    ASSERT_OK(find(TEST_OPTIONS("block", "node:fc1")));
    ck_assert_ptr_null(qcc_regions_get(regions, 0));
    ck_assert_str_eq(qcc_regions_reason(regions, 0), "it is on the block list");
    qcc_regions_free(regions);
    ASSERT_FAILS(find(TEST_OPTIONS("outputs", "a")), QCC_BAD_USAGE, "cannot cut");
}
END_TEST

static int countdown;

static bool refuses_one(void)
{
    return countdown-- == 0;
}

START_TEST(a_lack_of_memory_leaks_nothing)
{
    test_ledger ledger = {refuses_one};
    qcc_options *options = TEST_OPTIONS("interpret", "1", "qconfig", "fc1=default");
    test_use_ledger(options, &ledger);
    qcc_status status = QCC_NO_MEMORY;
    for (int turn = 0; status != QCC_OK; turn++) {
        qcc_program *program = NULL;
        countdown = turn;
        status = find(options);
        if (status == QCC_OK)
            status = qcc_regions_compile(regions, 0, options, &program, &test_error);
        ck_assert_msg(status == QCC_OK || status == QCC_NO_MEMORY, "%s", test_error.message);
        qcc_regions_free(regions);
        qcc_program_free(program);
        ck_assert_int_eq(ledger.bytes, 0);
    }
}
END_TEST

static void note_port(void *text, const char *kind, const char *name, const char *value)
{
    if (strcmp(kind, "model") != 0)
        ir_printf(text, "%s %s %s; ", kind, name, value);
}

START_TEST(describing)
{
    ir_text text = {test_ctx->arena};
    ASSERT_OK(qcc_onnx_describe(EXAMPLE, NULL, 0, note_port, &text, &test_error));
    ck_assert_str_eq(ir_string(&text), "input x tensor(float); symbol x batch; size x 2; "
                                       "output y tensor(float); symbol y batch; size y 2; ");
    ASSERT_FAILS(qcc_onnx_describe("bytes", "\xff", 1, note_port, &text, &test_error),
                 QCC_BAD_MODEL, "expected an ONNX model");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("regions");
    TCase *tests = test_scratch_case(suite, "regions");
    tcase_add_test(tests, what_follows_an_undeclared_result_stays_with_the_host);
    tcase_add_test(tests, a_region_runs_and_is_compiled_once);
    tcase_add_test(tests, a_blocked_layer_leaves_no_region);
    tcase_add_test(tests, a_lack_of_memory_leaks_nothing);
    tcase_add_test(tests, describing);
    return suite;
}
