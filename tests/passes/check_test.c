/* Faults, planted by passes that exist only here, are blamed on those passes. */
#include "ir/interpreter/interpret.h"
#include "passes/check.h"
#include "passes/pipelines.h"
#include "passes/rewrite.h"
#include "tests/support/scratch.h"

#include <math.h>

/* With an input of 0.5, %y lies just on the edge between two codes. */
static const char model[] = "module @m {\n"
                            "  attr @count: f32[] = 0.0\n"
                            "  method @forward(%self, %x: f32[n]) -> (%out: f32[n]) {\n"
                            "    %y = relu %x\n"
                            "    %zero = constant 0 : i32[]\n"
                            "    %q = quantize_per_tensor %y, 1.0, %zero {dtype = u8}\n"
                            "    %real = dequantize %q, 1.0, %zero\n"
                            "    %old = get_attr %self, @count\n"
                            "    %new = add %old, 1.0\n"
                            "    set_attr %self, @count, %new\n"
                            "    %sum = add %real, %new\n"
                            "    return %sum\n"
                            "  }\n"
                            "}\n";

static ir_method *method;
static pass_options options;
static ir_text log_text;
static float planted_factor;

static ir_value *scale_relu(pass_rewriter *rw, ir_node *n)
{
    return IR_BUILD(rw->b, mul, ir_arg(n, 0), ir_scalar(rw->b, QCC_F32, planted_factor));
}

static void write_log(void *text, const char *piece, size_t size)
{
    ir_write(text, piece, size);
}

static rt_tensor *pair(float first, float second)
{
    rt_tensor *tensor = ir_tensor_new(test_ctx->arena, QCC_F32, 1, &(int64_t){2});
    memcpy(tensor->data, (float[]){first, second}, rt_tensor_bytes(tensor));
    return tensor;
}

static void start(void)
{
    static rt_tensor *input;
    input = pair(0.5F, 3);
    method = test_parse(model)->methods.items[0];
    log_text = (ir_text){test_ctx->arena};
    options = (pass_options){.log = write_log, .log_user = &log_text};
    ASSERT_OK(pass_start_checking(test_ctx->arena, method, &input, &options));
}

/* Runs the faulty pass between sound ones. */
static qcc_status plant(pass_fidelity fidelity, float factor)
{
    const pass faulty = {"faulty", .fidelity = fidelity,
                         .rules = (const pass_rule[]){{&ir_op_relu, scale_relu}, {0}}};
    planted_factor = factor;
    start();
    return pass_run((const pass *[]){&pass_cse, &faulty, &pass_dce, NULL}, method, &options);
}

static void assert_logged(const char *step, const char *verdict)
{
    const char *line = ir_format(test_ctx->arena, "verify   %-24s %s", step, verdict);
    ck_assert_msg(strstr(ir_string(&log_text), line), "found: %s", ir_string(&log_text));
}

START_TEST(an_exact_pass_may_not_move_a_bit)
{
    ASSERT_FAILS(plant(PASS_EXACT, nextafterf(1, 2)), QCC_INTERNAL_ERROR,
                 "the step 'faulty' changes the output 'out': expected 1 for element 0, found 2; "
                 "1 of 2 differ");
    ck_assert(strstr(test_error.message, "the first value to change is that of mul, in 'y'"));
    assert_logged("cse", "the same");
    ck_assert(!strstr(ir_string(&log_text), "dce"));
}
END_TEST

/* The output goes from [1, 4] to [2, 4], which is 10 * log10(17) dB. */
START_TEST(rounding_that_tips_a_code_is_no_fault)
{
    ASSERT_OK(plant(PASS_ROUNDS, nextafterf(1, 2)));
    assert_logged("faulty", "rounds: 12 dB");
    assert_logged("dce", "the same");
}
END_TEST

START_TEST(rounding_has_its_limit)
{
    ASSERT_FAILS(plant(PASS_ROUNDS, 2), QCC_INTERNAL_ERROR, "the step 'faulty' changes");
    ck_assert(strstr(test_error.message, "should keep 60 dB, or one code"));
}
END_TEST

START_TEST(quantizing_is_only_reported)
{
    ASSERT_OK(plant(PASS_QUANTIZES, 0));
    assert_logged("faulty", "quantizes: 3 dB");
}
END_TEST

START_TEST(results_from_elsewhere_are_checked)
{
    start();
    ASSERT_OK(pass_run(pass_lowering(2, false), method, &options));
    ASSERT_OK(pass_check_results(options.checker, "code", (rt_tensor *[]){pair(1, 4)}));
    ASSERT_FAILS(pass_check_results(options.checker, "code", (rt_tensor *[]){pair(1, NAN)}),
                 QCC_INTERNAL_ERROR, "the step 'code' changes the output 'out': expected 4");
    const rt_slot *count = ir_find_attribute(method->owner, "count")->slot;
    ck_assert(rt_get_real(count->tensor, 0) == 0 && !count->changed);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("check");
    TCase *tests = test_scratch_case(suite, "faults");
    tcase_add_test(tests, an_exact_pass_may_not_move_a_bit);
    tcase_add_test(tests, rounding_that_tips_a_code_is_no_fault);
    tcase_add_test(tests, rounding_has_its_limit);
    tcase_add_test(tests, quantizing_is_only_reported);
    tcase_add_test(tests, results_from_elsewhere_are_checked);
    return suite;
}
