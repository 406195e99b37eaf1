/* A small limit stands in for the 2 GB past which weights go to a file of their own. */
#include "frontend/onnx/onnx.h"
#include "ir/builder.h"
#include "ir/interpreter/interpret.h"
#include "tests/support/scratch.h"

#include <stdio.h>
#include <sys/stat.h>

enum { COUNT = 1001 };

/* Returns a short ramp and two long ones, which start at 0, 1 and 2. */
static ir_method *ramps(void)
{
    ir_method *method = ir_add_method(ir_module_new(test_ctx, NULL, "m"), "forward");
    ir_builder b = {method->graph};
    ir_value *results[3];
    for (int i = 0; i < 3; i++) {
        rt_tensor *ramp = ir_tensor_new(test_ctx->arena, QCC_I32, 1, &(int64_t){i ? COUNT : 3});
        for (int64_t at = 0; at < ramp->count; at++)
            rt_set_integer(ramp, at, i + at);
        results[i] = ir_constant(&b, ramp);
    }
    ir_return(&b, (ir_values){3, results});
    return method;
}

static void assert_holds_ramps(const char *path)
{
    ir_module *module;
    rt_tensor *results[3];
    ASSERT_OK(fe_import_onnx(test_ctx, path, &module));
    ASSERT_OK(ir_interpret(module->methods.items[0], NULL, test_ctx->arena, results));
    for (int i = 0; i < 3; i++) {
        ck_assert_int_eq(results[i]->count, i ? COUNT : 3);
        for (int64_t at = 0; at < results[i]->count; at++)
            ck_assert_int_eq(rt_get_integer(results[i], at), i + at);
    }
}

static size_t size_of(const char *path)
{
    struct stat facts;
    ck_assert_int_eq(stat(path, &facts), 0);
    return (size_t)facts.st_size;
}

START_TEST(weights_leave_a_file_that_would_pass_the_limit)
{
    ASSERT_OK(fe_export_onnx(ramps(), "m.onnx", FE_ONNX_MOST_BYTES));
    size_t size = size_of("m.onnx");
    ASSERT_OK(fe_export_onnx(ramps(), "m.onnx", size));
    ck_assert_int_eq(test_count_files(), 1);
    assert_holds_ramps("m.onnx");

    ASSERT_OK(fe_export_onnx(ramps(), "./m.onnx", size - 1));
    ck_assert_uint_lt(size_of("m.onnx"), 1000);
    ck_assert_uint_eq(size_of("m.onnx.data"),
                      4096 + 4096 + COUNT * sizeof(int32_t)); /* The mark takes a page. */
    assert_holds_ramps("m.onnx");
}
END_TEST

START_TEST(external_data_replaces_only_its_own)
{
    test_write("m.onnx.data", "precious", 8);
    ASSERT_FAILS(fe_export_onnx(ramps(), "m.onnx", 1000), QCC_IO_ERROR, "m.onnx.data: error: ");
    ck_assert_str_eq(test_read("m.onnx.data"), "precious");
    ck_assert_int_eq(remove("m.onnx.data"), 0);
    for (int i = 0; i < 2; i++) {
        ASSERT_OK(fe_export_onnx(ramps(), "m.onnx", 1000));
        assert_holds_ramps("m.onnx");
        ck_assert_int_eq(test_count_files(), 2);
    }
}
END_TEST

START_TEST(a_failure_leaves_the_old_model)
{
    test_write("m.onnx", "old", 3);
    ck_assert_int_eq(mkdir("m.onnx.data", 0700), 0);
    ASSERT_FAILS(fe_export_onnx(ramps(), "m.onnx", 1000), QCC_IO_ERROR, "m.onnx.data");
    ck_assert_str_eq(test_read("m.onnx"), "old");
    ck_assert_int_eq(test_count_files(), 2);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("external");
    TCase *tests = test_scratch_case(suite, "export");
    tcase_add_test(tests, weights_leave_a_file_that_would_pass_the_limit);
    tcase_add_test(tests, external_data_replaces_only_its_own);
    tcase_add_test(tests, a_failure_leaves_the_old_model);
    return suite;
}
