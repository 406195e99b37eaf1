/* Compiled methods that write attributes. */
#include "passes/pipelines.h"
#include "tests/support/trial.h"

static qcc_status call(test_trial *trial, const char *method, rt_tensor *input)
{
    trial->method = method;
    return TEST_COMPARE(trial, input);
}

static test_trial *trial_of(const char *members)
{
    test_build *optimized;
    return test_trial_at_both_levels(members, &optimized);
}

static const rt_tensor *held(const test_trial *trial, int build, const char *name)
{
    return ir_find_attribute(trial->builds.items[build]->module, name)->slot->tensor;
}

START_TEST(stores_last_from_run_to_run)
{
    test_trial *trial = trial_of("attr @total: f32[20]\n"
                                 "attr @before: f32[20]\n"
                                 "attr @input: f32[20]\n"
                                 "method @forward(%self, %x: f32[20]) {\n"
                                 "  %old = get_attr %self, @total\n"
                                 "  %older = get_attr %self, @before\n"
                                 "  %last = get_attr %self, @input\n"
                                 "  %new = add %old, %x\n"
                                 "  set_attr %self, @total, %x\n"
                                 "  set_attr %self, @total, %new\n"
                                 "  set_attr %self, @before, %old\n"
                                 "  set_attr %self, @input, %x\n"
                                 "  %again = get_attr %self, @total\n"
                                 "  return %again, %old, %older, %last\n"
                                 "}");
    test_store(trial, "total", TEST_FLOATS(20));
    test_store(trial, "before", TEST_FLOATS(20));
    test_store(trial, "input", TEST_FLOATS(20));
    for (int run = 0; run < 4; run++)
        ASSERT_AGREES(trial, TEST_FLOATS(20));
}
END_TEST

START_TEST(attributes_can_swap)
{
    test_trial *trial = trial_of("attr @a: f32[2] = [1.0, 2.0]\n"
                                 "attr @b: f32[2] = [3.0, 4.0]\n"
                                 "method @forward(%self) {\n"
                                 "  %a = get_attr %self, @a\n"
                                 "  %b = get_attr %self, @b\n"
                                 "  set_attr %self, @a, %b\n"
                                 "  set_attr %self, @b, %a\n"
                                 "  return %a, %b\n"
                                 "}");
    for (int run = 0; run < 3; run++)
        ASSERT_OK(test_compare(trial, NULL));
    ck_assert(rt_get_real(held(trial, 1, "a"), 0) == 3);
}
END_TEST

START_TEST(a_run_that_fails_stores_nothing)
{
    test_trial *trial = trial_of("attr @count: i32[] = 0\n"
                                 "method @forward(%self, %divisor: i32[]) {\n"
                                 "  %count = get_attr %self, @count\n"
                                 "  %next = add %count, 1\n"
                                 "  set_attr %self, @count, %next\n"
                                 "  %y = div 6, %divisor\n"
                                 "  return %y\n"
                                 "}");
    ASSERT_AGREES(trial, test_scalar(QCC_I32, TEST_HIGHEST));
    ck_assert_int_eq(TEST_COMPARE(trial, test_scalar(QCC_I32, TEST_LOWEST)), QCC_BAD_DATA);
    for (int build = 0; build < trial->builds.count; build++)
        ck_assert_int_eq(rt_get_integer(held(trial, build, "count"), 0), 1);
}
END_TEST

static const char packing[] = "attr @weight: f32[20, 40]\n"
                              "attr @packed: packed[20, 40]\n"
                              "method @load(%self, %weight: f32[20, 40]) {\n"
                              "  set_attr %self, @weight, %weight\n"
                              "  return\n"
                              "}\n"
                              "method @pack(%self, %bias: f32[20]) {\n"
                              "  %weight = get_attr %self, @weight\n"
                              "  %codes = quantize_per_tensor %weight, 0.02, 3 {dtype = i8}\n"
                              "  %packed = linear_prepack %codes, 0.02, 3, %bias\n"
                              "  set_attr %self, @packed, %packed\n"
                              "  %nothing = constant []\n"
                              "  set_attr %self, @weight, %nothing\n"
                              "  return\n"
                              "}\n"
                              "method @forward(%self, %x: f32[n, 40]) {\n"
                              "  %packed = get_attr %self, @packed\n"
                              "  %y = linear_dynamic %x, %packed\n"
                              "  return %y\n"
                              "}";

/* The second round would go wrong if a kernel kept its form of the first weights. */
START_TEST(weights_are_packed_and_released_at_run_time)
{
    test_trial *trial = trial_of(packing);
    ASSERT_FAILS(call(trial, "forward", TEST_FLOATS(1, 40)), QCC_BAD_MODEL, "@packed has no value");
    for (int round = 0; round < 2; round++) {
        ASSERT_OK(call(trial, "load", TEST_FLOATS(20, 40)));
        ASSERT_OK(call(trial, "pack", TEST_FLOATS(20)));
        ck_assert_ptr_null(held(trial, 1, "weight"));
        ASSERT_FAILS(call(trial, "pack", TEST_FLOATS(20)), QCC_BAD_MODEL, "@weight has no value");
        for (int64_t rows = 1; rows < 10; rows += 4)
            ASSERT_OK(call(trial, "forward", TEST_FLOATS(rows, 40)));
    }
}
END_TEST

START_TEST(a_weight_packed_in_the_same_run_is_packed_every_time)
{
    test_trial *trial = trial_of("attr @packed: packed[20, 40]\n"
                                 "method @forward(%self, %x: f32[9, 40], %codes: i8[20, 40]) {\n"
                                 "  %packed = linear_prepack %codes, 0.5, 0\n"
                                 "  set_attr %self, @packed, %packed\n"
                                 "  %y = linear_dynamic %x, %packed\n"
                                 "  return %y\n"
                                 "}");
    for (int run = 0; run < 2; run++)
        ASSERT_AGREES(trial, TEST_FLOATS(9, 40), TEST_SAMPLE(QCC_I8, TEST_UNIFORM, 20, 40));
}
END_TEST

START_TEST(one_packed_weight_may_be_stored_twice)
{
    test_trial *trial = trial_of("attr @a: packed[2, 3]\n"
                                 "attr @b: packed[2, 3]\n"
                                 "method @pack(%self, %codes: i8[2, 3]) {\n"
                                 "  %packed = linear_prepack %codes, 0.5, 0\n"
                                 "  set_attr %self, @a, %packed\n"
                                 "  set_attr %self, @b, %packed\n"
                                 "  return\n"
                                 "}\n"
                                 "method @forward(%self, %x: f32[1, 3]) {\n"
                                 "  %a = get_attr %self, @a\n"
                                 "  %b = get_attr %self, @b\n"
                                 "  %y = linear_dynamic %x, %a\n"
                                 "  %z = linear_dynamic %x, %b\n"
                                 "  return %y, %z\n"
                                 "}");
    ASSERT_OK(call(trial, "pack", TEST_SAMPLE(QCC_I8, TEST_UNIFORM, 2, 3)));
    ASSERT_OK(call(trial, "forward", TEST_FLOATS(1, 3)));
}
END_TEST

static void expect_same_state(const ir_module *expected, const ir_module *found)
{
    ck_assert_int_gt(expected->attributes.count, 0);
    for (int i = 0; i < expected->attributes.count; i++) {
        const rt_tensor *a = expected->attributes.items[i]->slot->tensor;
        const rt_slot *b = found->attributes.items[i]->slot;
        ck_assert(b->changed);
        ck_assert_mem_eq(a->data, b->tensor->data, rt_tensor_bytes(a));
    }
}

START_TEST(observers_run_as_compiled_code)
{
    ir_module *module = test_parse("module @m {\n"
                                   "attr @w: f32[2, 3] = [[1.0, -2.0, 0.5], [0.25, 3.0, 1.0]]\n"
                                   "method @forward(%self, %x: f32[n, 3]) {\n"
                                   "  %w = get_attr %self, @w\n"
                                   "  %y = linear %x, %w\n"
                                   "  return %y\n"
                                   "}\n"
                                   "}");
    pass_options options = {0};
    ASSERT_OK(pass_add_qconfig(test_ctx->arena, &options.qconfigs,
                               _i ? "per_channel_dynamic" : "default_dynamic", &test_error));
    ASSERT_OK(pass_run(pass_observe, module->methods.items[0], &options));
    test_trial *trial = test_trial_of(module);
    const test_build *build = test_add_build(trial, NULL, 2);
    const test_build *gpu = test_add_gpu_build(trial, "sm_80", 2, 0);
    ASSERT_AGREES(trial, TEST_FLOATS(4, 3));
    expect_same_state(trial->reference->modules.items[0], build->module->modules.items[0]);
    expect_same_state(trial->reference->modules.items[0], gpu->module->modules.items[0]);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("state");
    TCase *tests = test_scratch_case(suite, "state");
    tcase_add_test(tests, stores_last_from_run_to_run);
    tcase_add_test(tests, attributes_can_swap);
    tcase_add_test(tests, a_run_that_fails_stores_nothing);
    tcase_add_test(tests, weights_are_packed_and_released_at_run_time);
    tcase_add_test(tests, a_weight_packed_in_the_same_run_is_packed_every_time);
    tcase_add_test(tests, one_packed_weight_may_be_stored_twice);
    tcase_add_loop_test(tests, observers_run_as_compiled_code, 0, 2);
    return suite;
}
