/* Elementwise and row kernels, the checks in them, and where their operands and results lie. */
#include "ir/interpreter/interpret.h"
#include "tests/support/trial.h"

static const int64_t shapes[][2] = {{1, 1},  {3, 2},  {2, 15}, {1, 16}, {5, 17}, {2, 31},
                                    {2, 32}, {1, 33}, {3, 65}, {0, 4},  {4, 0},  {19, 19}};

typedef struct example {
    const char *body;  /* Takes %x and %y of [m, n], and %row of [n]. */
    const char *kinds; /* The kernels at -O2. */
} example;

static const example examples[] = {
    /* Elementwise chains, and rows. */
    {"%a = mul %x, %row\n %b = gelu %a\n %c = sub %b, %y\n return %c, %a", "elementwise"},
    {"%a = lt %x, %y\n %b = cast %x {dtype = i8}\n %c = cast %y {dtype = i64}\n"
     "%d = quantize %x, 0.01, 100 {dtype = u8}\n return %a, %b, %c, %d"},
    {"%a = softmax %x\n return %a", "rows"},
    {"%a = log_softmax %x {axis = 0}\n return %a"},
    /* Here a kernel of one element turns n into a float. */
    {"%a = add %x, %y\n %b = layer_norm %a, %row, %row\n %q, %s, %z = quantize_dynamic %b\n"
     "return %a, %q, %s, %z",
     "elementwise rows"},
    {"%a = rms_norm %x, %row\n return %a", "elementwise rows"},
    {"%a = amin %x {axes = [1]}\n %b = amax %x {axes = [0]}\n %c = prod %y {axes = [1]}\n"
     "%d = mean %y\n return %a, %b, %c, %d"},
    {"%a = cast %x {dtype = i32}\n %b = sum %a {axes = [1]}\n return %b", "rows"},
    /* Views cost nothing, unless strides cannot express them. */
    {"%a = transpose %x\n %b = slice %a {axis = 0, start = -1, end = 0, step = -3}\n"
     "%c = neg %b\n return %c",
     "elementwise"},
    {"%a = transpose %x\n %b = flatten %a\n %c = flatten %y\n %d = add %b, %c\n return %d",
     "elementwise elementwise"},
    {"%a = expand %row {shape = [m, n]}\n %b = sum %a {axes = [1]}\n return %b", "rows"},
    /* Each output has memory of its own. */
    {"%a = neg %x\n return %a, %a, %x", "elementwise elementwise elementwise"},
    /* Kernels write straight into a cat, or into one within it; other parts are copied. */
    {"%a = neg %x\n %b = softmax %y\n %c = cat %a, %b {axis = 1}\n return %c", "elementwise rows"},
    {"%a = neg %x\n %b = abs %y\n %c = cat %a, %b {axis = 1}\n %d = cat %y, %x {axis = 1}\n"
     "%e = cat %c, %d {axis = 0}\n %f = relu %b\n return %e, %f"},
    {"%a = neg %x\n %b = cat %a, %a, %y {axis = 0}\n return %b",
     "elementwise elementwise elementwise"},
    /* Ops that read at computed places, and those that run as plain C. */
    {"%i = arange {size = n}\n %a = index_select %x, %i {axis = 1}\n return %a"},
    {"%a = cumsum %x {axis = 1}\n %b = add %a, %y\n return %b", "routine elementwise"},
    {"%top, %at = topk %x {k = n / 2}\n return %at", "routine"},
    /* Kernels share code only if their constants are the same too. */
    {"%a = leaky_relu %x {slope = 0.25}\n %b = leaky_relu %y {slope = 0.5}\n return %a, %b"},
};

START_TEST(kernels_at_every_length)
{
    test_build *optimized;
    test_trial *trial = test_trial_at_both_levels(
        TEST_TEXT("method @forward(%self, %x: f32[m, n], %y: f32[m, n], %row: f32[n]) {\n$0\n}",
                  examples[_i].body),
        &optimized);
    test_add_build(trial, "x86-64", 1);
    for (int i = 0; i < 2 * RT_COUNT(shapes); i++) {
        int64_t m = shapes[i / 2][0], n = shapes[i / 2][1];
        ASSERT_AGREES(trial, TEST_SAMPLE(QCC_F32, i % 2 ? TEST_SPECIAL : TEST_UNIFORM, m, n),
                      TEST_FLOATS(m, n), TEST_FLOATS(n));
    }
    if (examples[_i].kinds)
        ck_assert_str_eq(optimized->kinds, examples[_i].kinds);
}
END_TEST

/* Past the end of a row of known length, both operands are zeros that LLVM can see. */
START_TEST(lanes_past_a_row_stay_out_of_its_sum)
{
    int64_t length = 1 + _i;
    test_build *optimized;
    test_trial *trial = test_trial_at_both_levels(
        TEST_TEXT("method @forward(%self, %x: f32[3, $0], %y: f32[3, $0]) {\n"
                  "  %a = div %x, %y\n %b = layer_norm %a\n %c = div %b, %a\n"
                  "  %d = fmod %x, %y\n %e = sum %d {axes = [1]}\n"
                  "  return %c, %e\n"
                  "}",
                  ir_format(test_ctx->arena, "%d", (int)length)),
        &optimized);
    ASSERT_AGREES(trial, TEST_FLOATS(3, length), TEST_FLOATS(3, length));
}
END_TEST

/* Row i has the odd zero in column i, and the last row has none. */
START_TEST(minus_zero_is_below_plus_zero_in_any_order)
{
    static const struct {
        float usual, odd;
        float least[2], most[2]; /* Of a row with an odd zero, and of one without. */
    } zeros[] = {{0.0F, -0.0F, {-0.0F, 0.0F}, {0.0F, 0.0F}},
                 {-0.0F, 0.0F, {-0.0F, -0.0F}, {0.0F, -0.0F}}};
    const int64_t n = (const int64_t[]){2, 17, 150}[_i / 2];
    test_build *optimized;
    test_trial *trial = test_trial_at_both_levels("method @forward(%self, %x: f32[m, n]) {\n"
                                                  "  %least = amin %x {axes = [1]}\n"
                                                  "  %most = amax %x {axes = [1]}\n"
                                                  "  return %least, %most\n"
                                                  "}",
                                                  &optimized);
    test_add_build(trial, "x86-64", 2);
    rt_tensor *x = TEST_FLOATS(n + 1, n), *y[2];
    for (int64_t i = 0; i < x->count; i++)
        ((float *)x->data)[i] = i / n == i % n ? zeros[_i % 2].odd : zeros[_i % 2].usual;
    ASSERT_OK(ir_interpret(trial->reference->methods.items[0], &x, test_ctx->arena, y));
    for (int64_t i = 0; i <= n; i++) {
        ck_assert_mem_eq((float *)y[0]->data + i, &zeros[_i % 2].least[i == n], sizeof(float));
        ck_assert_mem_eq((float *)y[1]->data + i, &zeros[_i % 2].most[i == n], sizeof(float));
    }
    ASSERT_AGREES(trial, x);
}
END_TEST

START_TEST(threads_share_rows_or_columns)
{
    static const int64_t large[][2] = {{1, 40003}, {3, 13001}, {2001, 21}};
    test_build *optimized;
    test_trial *trial =
        test_trial_at_both_levels("method @forward(%self, %x: f32[m, n], %row: f32[n]) {\n"
                                  "  %a = add %x, %row\n"
                                  "  %b = tanh %a\n"
                                  "  %c = softmax %x\n"
                                  "  return %b, %c\n"
                                  "}",
                                  &optimized);
    for (int i = 0; i < RT_COUNT(large); i++) {
        ASSERT_AGREES(trial, TEST_FLOATS(large[i][0], large[i][1]), TEST_FLOATS(large[i][1]));
        ck_assert(optimized->split);
    }
}
END_TEST

START_TEST(sizes_may_broadcast_at_run_time)
{
    test_build *optimized;
    test_trial *trial =
        test_trial_at_both_levels("method @forward(%self, %x: f32[a, b], %y: f32[c, d]) {\n"
                                  "  %sum = add %x, %y\n"
                                  "  %z = softmax %sum\n"
                                  "  return %z\n"
                                  "}",
                                  &optimized);
    for (int i = 0; i < 16; i++)
        ASSERT_AGREES(trial, TEST_FLOATS(i & 1 ? 3 : 1, i & 2 ? 37 : 1),
                      TEST_FLOATS(i & 4 ? 3 : 1, i & 8 ? 37 : 1));
    ASSERT_AGREES(trial, TEST_FLOATS(0, 1), TEST_FLOATS(1, 5));
    ASSERT_FAILS(TEST_COMPARE(trial, TEST_FLOATS(3, 4), TEST_FLOATS(3, 5)), QCC_BAD_DATA, "add");
}
END_TEST

/* The check must fire in every lane, and not in those beyond the end of a row. */
START_TEST(faults_are_found_wherever_they_are)
{
    test_build *optimized;
    test_trial *trial =
        test_trial_at_both_levels("method @forward(%self, %table: f32[256], %i: i64[n]) {\n"
                                  "  %quotient = div %i, %i\n"
                                  "  %y = index_select %table, %i\n"
                                  "  return %y, %quotient\n"
                                  "}",
                                  &optimized);
    rt_tensor *table = TEST_FLOATS(256), *indices = TEST_SAMPLE(QCC_I64, TEST_HIGHEST, 19);
    ASSERT_AGREES(trial, table, indices);
    for (int i = 0; i < indices->count; i++) {
        rt_set_integer(indices, i, 256);
        ASSERT_FAILS(TEST_COMPARE(trial, table, indices), QCC_BAD_DATA,
                     "index 256 is out of range");
        rt_set_integer(indices, i, 0);
        ASSERT_FAILS(TEST_COMPARE(trial, table, indices), QCC_BAD_DATA, "div");
        rt_set_integer(indices, i, -256);
    }
    ASSERT_AGREES(trial, table, indices);
}
END_TEST

START_TEST(an_empty_row_has_no_faults)
{
    test_build *optimized;
    test_trial *trial =
        test_trial_at_both_levels("method @forward(%self, %table: f32[4, n], %i: i64[2]) {\n"
                                  "  %rows = index_select %table, %i\n"
                                  "  %y = reduce_rows %rows {kind = sum}\n"
                                  "  return %y\n"
                                  "}",
                                  &optimized);
    rt_tensor *indices = TEST_SAMPLE(QCC_I64, TEST_HIGHEST, 2);
    ASSERT_AGREES(trial, TEST_FLOATS(4, 0), indices);
    ASSERT_FAILS(TEST_COMPARE(trial, TEST_FLOATS(4, 1), indices), QCC_BAD_DATA, "out of range");
}
END_TEST

/* A pass may drop a node, but not the condition that it puts on the sizes. */
static const char *const conditions[] = {
    "%a = reshape %x {shape = [m]}\n %b = neg %a\n return %b",
    "%a = reshape %x {shape = [m, 1]}\n %b = reshape %a {shape = [m]}\n return %b",
    "%a = expect_shape %x {shape = [m]}\n %b = expect_shape %a {shape = [n]}\n return %b",
    "%a = neg %x\n %b = reshape %a {shape = [m]}\n %c = relu %b\n return %c",
    "%a = narrow %x {axis = 0, start = 0, size = m}\n return %a",
};

START_TEST(guards_survive_optimization)
{
    test_build *optimized;
    test_trial *trial = test_trial_at_both_levels(
        TEST_TEXT("method @forward(%self, %x: f32[n], %y: f32[m]) {\n$0\n}", conditions[_i]),
        &optimized);
    ASSERT_AGREES(trial, TEST_FLOATS(4), TEST_FLOATS(4));
    ck_assert_int_eq(TEST_COMPARE(trial, TEST_FLOATS(4), TEST_FLOATS(5)), QCC_BAD_DATA);
}
END_TEST

/* With a fixed length, the end of a row is one chunk of up to four vectors, packed together. */
START_TEST(codes_at_fixed_lengths)
{
    static const int64_t lengths[] = {3, 24, 48, 61, 160};
    const char *length = ir_format(test_ctx->arena, "%d", (int)lengths[_i]);
    test_trial *trial = test_trial_new(TEST_TEXT(
        "method @forward(%self, %x: f32[m, $0], %sums: i32[m, $0]) {\n"
        "  %a = quantize %x, 0.01, 0 {dtype = u8}\n"
        "  %b = quantize %x, 0.02, -5 {dtype = i8}\n"
        "  %c, %scale, %zero = quantize_dynamic %x\n"
        "  %d = requantize %sums, 0.75 {dtype = u8, zero_point = 9, low = 0, high = 200}\n"
        "  %e = requantize %sums, 1e-7 {dtype = i8, zero_point = -3, low = -128, high = 127}\n"
        "  %f = requantize %sums, 1e-7 {dtype = u8, zero_point = 30, low = 30, high = 255}\n"
        "  return %a, %b, %c, %d, %e, %f\n"
        "}",
        length));
    test_add_build(trial, NULL, 2);
    test_add_build(trial, "haswell", 2);
    test_add_build(trial, "icelake-server", 2);
    for (int special = 0; special < 2; special++)
        ASSERT_AGREES(
            trial, TEST_SAMPLE(QCC_F32, special ? TEST_SPECIAL : TEST_UNIFORM, 11, lengths[_i]),
            TEST_SAMPLE(QCC_I32, special ? TEST_EXTREMES : TEST_UNIFORM, 11, lengths[_i]));
}
END_TEST

/* Each shape leaves something to the wide squares, the narrow ones, and single elements. */
START_TEST(transposed_copies)
{
    static const int64_t stacks[][3] = {
        {1, 3, 1500}, {2, 87, 70}, {3, 301, 22}, {1, 1, 9}, {2, 0, 5}};
    qcc_dtype dtype = _i ? QCC_U8 : QCC_F32;
    test_trial *trial = test_trial_new(TEST_TEXT("method @forward(%self, %x: $0[b, m, n]) {\n"
                                                 "  %y = permute %x {axes = [0, 2, 1]}\n"
                                                 "  %z = maximum %y, %y\n"
                                                 "  return %y, %z\n"
                                                 "}",
                                                 rt_dtype_name(dtype)));
    test_add_build(trial, NULL, 2);
    test_add_build(trial, "x86-64", 2);
    test_add_build(trial, "haswell", 2);
    test_add_build(trial, "icelake-server", 2);
    for (int i = 0; i < RT_COUNT(stacks); i++)
        ASSERT_AGREES(trial, test_sample(dtype, TEST_UNIFORM, 3, stacks[i]));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("kernels");
    TCase *tests = test_scratch_case(suite, "kernels");
    tcase_add_loop_test(tests, kernels_at_every_length, 0, RT_COUNT(examples));
    tcase_add_loop_test(tests, codes_at_fixed_lengths, 0, 5);
    tcase_add_loop_test(tests, transposed_copies, 0, 2);
    tcase_add_loop_test(tests, lanes_past_a_row_stay_out_of_its_sum, 0, 20);
    tcase_add_loop_test(tests, minus_zero_is_below_plus_zero_in_any_order, 0, 6);
    tcase_add_test(tests, threads_share_rows_or_columns);
    tcase_add_test(tests, sizes_may_broadcast_at_run_time);
    tcase_add_test(tests, faults_are_found_wherever_they_are);
    tcase_add_test(tests, an_empty_row_has_no_faults);
    tcase_add_loop_test(tests, guards_survive_optimization, 0, RT_COUNT(conditions));
    return suite;
}
