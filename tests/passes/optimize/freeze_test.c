/* What freeze.qir cannot set up: an attribute that has changed since it was loaded. */
#include "frontend/model.h"
#include "frontend/qir/qir.h"
#include "passes/pass.h"
#include "tests/support/scratch.h"

static const char model[] =
    "module @m {\n"
    "  attr @w: i8[17] = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17]\n"
    "  method @forward(%self) {\n"
    "    %w = get_attr %self, @w\n"
    "    return %w\n"
    "  }\n"
    "}\n";

START_TEST(only_an_unchanged_value_refers_to_the_weights_file)
{
    ir_module *module;
    ASSERT_OK(fe_save_qir(test_parse(model), "m.qir"));
    ASSERT_OK(fe_load_model(test_ctx, "m.qir", &module));
    if (_i) {
        rt_tensor *other = ir_tensor_new(test_ctx->arena, QCC_I8, 1, (int64_t[]){17});
        memset(other->data, 9, rt_tensor_bytes(other));
        rt_slot_store(ir_find_attribute(module, "w")->slot, other);
    }
    ASSERT_OK(pass_run((const pass *[]){&pass_freeze, NULL}, ir_find_method(module, "forward"),
                       &(pass_options){0}));
    const char *text = test_print(module);
    ck_assert_msg(strstr(text, _i ? "constant [9, 9, " : "constant weights(\"w\")"), "%s", text);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("passes/optimize/freeze");
    tcase_add_loop_test(test_scratch_case(suite, "freeze"),
                        only_an_unchanged_value_refers_to_the_weights_file, 0, 2);
    return suite;
}
