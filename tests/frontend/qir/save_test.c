#include "frontend/model.h"
#include "frontend/qir/qir.h"
#include "tests/support/scratch.h"

#include <math.h>
#include <sys/stat.h>

#define SEVENTEEN "[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17]"

static const char model[] = "module @m {\n"
                            "  attr @\"a.w\": i8[17] = " SEVENTEEN "\n"
                            "  attr @small: f32[2] = [0.1, -0.0]\n"
                            "  attr @p: packed[1, 17] = packed([" SEVENTEEN "], [0.5], [0], [1])\n"
                            "  module @a { attr @w: f32[17] = " SEVENTEEN " }\n"
                            "  method @forward(%self) {\n"
                            "    %c = constant " SEVENTEEN "\n"
                            "    return %c\n"
                            "  }\n"
                            "}\n";

static ir_module *save_and_load(const ir_module *module, const char *path)
{
    ir_module *loaded;
    ASSERT_OK(fe_save_qir(module, path));
    test_ctx->maps_weights = true;
    ASSERT_OK(fe_load_model(test_ctx, path, &loaded));
    return loaded;
}

static rt_tensor *value_of(const ir_module *module, const char *name)
{
    return ir_find_attribute(module, name)->slot->tensor;
}

static void assert_mapped_count(const rt_tensor *tensor, qcc_dtype dtype)
{
    ck_assert(tensor->mapping && tensor->dtype == dtype && tensor->count == 17);
    for (int i = 0; i < 17; i++)
        ck_assert_double_eq(rt_get_real(tensor, i), i + 1);
}

static void assert_is_the_model(const ir_module *module)
{
    assert_mapped_count(value_of(module, "a.w"), QCC_I8);
    assert_mapped_count(value_of(module, "p")->parts[RT_CODES], QCC_I8);
    assert_mapped_count(value_of(ir_find_module(module, "a"), "w"), QCC_F32);
    assert_mapped_count(*ir_find_method(module, "forward")->graph->first->constant, QCC_I64);
    const float *small = value_of(module, "small")->data;
    ck_assert(small[0] == 0.1F && small[1] == 0 && signbit(small[1]));
}

START_TEST(large_tensors_go_to_a_file_beside_the_text)
{
    ck_assert_int_eq(mkdir("a folder", 0700), 0);
    ir_module *loaded = save_and_load(test_parse(model), "a folder/My Model.QIR");
    assert_is_the_model(loaded);
    ck_assert_str_eq(loaded->weights_file, "My Model.safetensors");
    ck_assert_str_eq(ir_find_attribute(loaded, "a.w")->key, "a.w");
    ck_assert_str_eq(ir_find_attribute(ir_find_module(loaded, "a"), "w")->key, "a.w.1");
}

START_TEST(overwrites_the_files_that_it_loaded)
{
    ir_module *first = save_and_load(test_parse(model), "m.qir");
    const char *text = test_read("m.qir");
    assert_is_the_model(save_and_load(first, "m.qir"));
    assert_is_the_model(first);
    ck_assert_str_eq(test_read("m.qir"), text);
    ck_assert_int_eq(test_count_files(), 2);
}

START_TEST(tied_weights_stay_tied)
{
    ir_module *module = test_parse(model);
    ir_add_attribute(module, "tied", ir_find_attribute(module, "a.w")->type,
                     value_of(module, "a.w"));
    ir_module *loaded = save_and_load(module, "m.qir");
    ck_assert_ptr_eq(value_of(loaded, "tied"), value_of(loaded, "a.w"));
}

START_TEST(a_small_model_is_one_file)
{
    ir_module *module = test_parse("module @m { attr @a: i32[2] = [1, 2] }");
    ck_assert_str_eq(test_print(save_and_load(module, "m.qir")), test_print(module));
    ck_assert_int_eq(test_count_files(), 1);
}

START_TEST(a_failure_leaves_no_weights_behind)
{
    ck_assert_int_eq(mkdir("m.qir", 0700), 0);
    ASSERT_FAILS(fe_save_qir(test_parse(model), "m.qir"), QCC_IO_ERROR, "m.qir: error: ");
    ck_assert_int_eq(test_count_files(), 1);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("frontend/qir/save");
    TCase *tests = test_scratch_case(suite, "save");
    tcase_add_test(tests, large_tensors_go_to_a_file_beside_the_text);
    tcase_add_test(tests, overwrites_the_files_that_it_loaded);
    tcase_add_test(tests, tied_weights_stay_tied);
    tcase_add_test(tests, a_small_model_is_one_file);
    tcase_add_test(tests, a_failure_leaves_no_weights_behind);
    return suite;
}
