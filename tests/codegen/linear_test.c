/* Rows times weights: every scheme, at every edge of its tiles and blocks. */
#include "runtime/cpu.h"
#include "tests/support/trial.h"

static const int64_t rows[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,
                               15, 16, 17, 31, 32, 33, 63, 64, 65, 129};
static const int64_t depths[] = {0, 1, 3, 4, 5, 31, 32, 33, 767, 768, 769, 2049};
static const int64_t channels[] = {1, 15, 16, 17, 40, 63, 64, 65, 130};

/* Of the input, then of the weights. */
static const test_fill fills[][2] = {
    {TEST_UNIFORM, TEST_UNIFORM},   {TEST_UNIFORM, TEST_SMALL},    {TEST_HIGHEST, TEST_LOWEST},
    {TEST_HIGHEST, TEST_HIGHEST},   {TEST_HIGHEST, TEST_EXTREMES}, {TEST_HIGHEST, TEST_SMALL},
    {TEST_EXTREMES, TEST_EXTREMES},
};

static const struct target {
    const char *cpu;
    int optimize;
    const char *scheme; /* NULL where the shape or this machine decides. */
} targets[] = {
    {NULL, 2},
    {"haswell", 2, NULL},
    {"haswell", 0, "int16"},
    {"x86-64", 2, "int16"},
    {"alderlake", 2, "vnni"},
    {"icelake-server", 2, "vnni"},
    {"sapphirerapids+amx", 2, "amx"},
};

typedef struct subject {
    test_trial *trial;
    test_build *builds[RT_COUNT(targets)];
} subject;

static subject on_every_target(const char *members)
{
    subject s = {test_trial_new(members)};
    for (int i = 0; i < RT_COUNT(targets); i++)
        s.builds[i] = test_add_build(s.trial, targets[i].cpu, targets[i].optimize);
    return s;
}

/* On x86 the other targets cover every scheme. */
static const char *native_scheme(void)
{
#if defined(__aarch64__)
    rt_features features = rt_cpu_features();
    return features & RT_I8MM ? "i8mm" : features & RT_DOTPROD ? "sdot" : "neon";
#else
    return "";
#endif
}

static void expect_schemes(const subject *s, qcc_dtype dtype, int64_t row_count, int64_t depth)
{
    const char *by_shape = row_count == 1 ? "nibble" : row_count < 7 ? "int16" : "grouped";
    if (row_count >= 3 && depth <= 56)
        by_shape = "xor";
    for (int i = 0; row_count && i < RT_COUNT(targets); i++) {
        const char *scheme = !targets[i].cpu     ? native_scheme()
                             : targets[i].scheme ? targets[i].scheme
                                                 : by_shape;
        if (strcmp(scheme, "amx") == 0 && (row_count < 8 || depth < 64))
            scheme = "vnni";
        if (s->builds[i])
            ck_assert_msg(strstr(s->builds[i]->algorithms, dtype == QCC_F32 ? "float" : scheme),
                          "target %d ran %s", i, s->builds[i]->algorithms);
    }
}

/* ---- Weights that arrive with the run, so that one compilation serves every shape ---- */

static subject any_shape(qcc_dtype dtype)
{
    return on_every_target(
        dtype == QCC_F32 ? "method @forward(%self, %x: f32[m, k], %w: f32[n, k], %bias: f32[n]) {\n"
                           "  %y = linear %x, %w, %bias\n"
                           "  return %y\n"
                           "}"
                         : "method @forward(%self, %x: u8[m, k], %w: i8[n, k], %z: i32[m, 1]) {\n"
                           "  %y = linear_int8 %x, %w, %z\n"
                           "  return %y\n"
                           "}");
}

static void check_shape(const subject *s, qcc_dtype dtype, int64_t m, int64_t k, int64_t n,
                        const test_fill fill[2])
{
    if (dtype == QCC_F32)
        ASSERT_AGREES(s->trial, TEST_FLOATS(m, k), TEST_FLOATS(n, k), TEST_FLOATS(n));
    else
        ASSERT_AGREES(s->trial, TEST_SAMPLE(QCC_U8, fill[0], m, k),
                      TEST_SAMPLE(QCC_I8, fill[1], n, k), TEST_SAMPLE(QCC_I32, TEST_UNIFORM, m, 1));
    expect_schemes(s, dtype, n ? m : 0, k);
}

static const qcc_dtype input_types[] = {QCC_U8, QCC_F32};

/* Every number of rows meets every depth, and each of those meets every number of channels. */
START_TEST(tile_edges)
{
    subject s = any_shape(input_types[_i]);
    for (int i = 0, turn = 0; i < RT_COUNT(rows); i++)
        for (int j = 0; j < RT_COUNT(depths); j++)
            check_shape(&s, input_types[_i], rows[i], depths[j],
                        channels[(i + j) % RT_COUNT(channels)], fills[turn++ % RT_COUNT(fills)]);
    check_shape(&s, input_types[_i], 3, 5, 0, fills[0]);
}
END_TEST

START_TEST(extreme_codes_never_saturate)
{
    subject s = any_shape(QCC_U8);
    for (int i = 0; i < RT_COUNT(fills); i++)
        for (int64_t m = 1; m <= 33; m += m == 1 ? 4 : 28) {
            check_shape(&s, QCC_U8, m, 56, 17, fills[i]);
            check_shape(&s, QCC_U8, m, 2049, 17, fills[i]);
        }
}
END_TEST

START_TEST(threads_share_rows_or_channels)
{
    static const int64_t shapes[][3] = {
        {1, 1100, 530}, {5, 64, 1500}, {700, 70, 9}, {300, 40, 300}};
    subject s = any_shape(input_types[_i]);
    for (int i = 0; i < RT_COUNT(shapes); i++) {
        check_shape(&s, input_types[_i], shapes[i][0], shapes[i][1], shapes[i][2], fills[0]);
        ck_assert(s.builds[0]->split);
    }
}
END_TEST

/* ---- Constant weights, whose packed forms are kept from run to run ---- */

START_TEST(constant_weights)
{
    rt_tensor *weight = TEST_SAMPLE(QCC_I8, _i ? TEST_EXTREMES : TEST_SMALL, 65, _i ? 64 : 1201);
    subject s = on_every_target(TEST_TEXT("attr @w: i8[$0]\n"
                                          "method @forward(%self, %x: u8[m, k]) {\n"
                                          "  %w = get_attr %self, @w\n"
                                          "  %y = linear_int8 %x, %w, 7\n"
                                          "  return %y\n"
                                          "}",
                                          test_dims_text(weight)));
    test_store(s.trial, "w", weight);
    for (int i = 0; i < RT_COUNT(rows); i++) {
        ASSERT_AGREES(s.trial, TEST_SAMPLE(QCC_U8, fills[i % 3][0], rows[i], weight->dims[1]));
        expect_schemes(&s, QCC_U8, rows[i], weight->dims[1]);
    }
}
END_TEST

/* Only the tiles that a fixed number of rows needs are compiled. */
START_TEST(fixed_rows)
{
    static const int64_t counts[] = {1, 3, 6, 41, 41};
    rt_tensor *x = TEST_SAMPLE(QCC_U8, TEST_UNIFORM, counts[_i], _i % 2 ? 40 : 70);
    subject s = on_every_target(TEST_TEXT("method @forward(%self, %x: u8[$0], %w: i8[20, k]) {\n"
                                          "  %y = linear_int8 %x, %w, 0\n"
                                          "  return %y\n"
                                          "}",
                                          test_dims_text(x)));
    ASSERT_AGREES(s.trial, x, TEST_SAMPLE(QCC_I8, TEST_UNIFORM, 20, x->dims[1]));
    expect_schemes(&s, QCC_U8, counts[_i], x->dims[1]);
}
END_TEST

/* ---- Layers ---- */

static const char dynamic_layer[] = "attr @codes: i8[$0]\n"
                                    "attr @bias: f32[$1]\n"
                                    "method @forward(%self, %x: f32[batch, k]) {\n"
                                    "  %codes = get_attr %self, @codes\n"
                                    "  %bias = get_attr %self, @bias\n"
                                    "  %packed = linear_prepack %codes, 0.01, $2, %bias\n"
                                    "  %h = linear_dynamic %x, %packed {scheme = $3}\n"
                                    "  %y = relu %h\n"
                                    "  return %y\n"
                                    "}";

static test_trial *dynamic_trial(rt_tensor *codes, const char *zero_point, const char *scheme,
                                 test_build **optimized)
{
    rt_tensor *bias = TEST_FLOATS(codes->dims[0]);
    test_trial *trial = test_trial_at_both_levels(
        TEST_TEXT(dynamic_layer, test_dims_text(codes), test_dims_text(bias), zero_point, scheme),
        optimized);
    test_add_build(trial, NULL, 1);
    test_store(trial, "codes", codes);
    test_store(trial, "bias", bias);
    return trial;
}

START_TEST(one_compilation_serves_every_batch)
{
    static const char *const schemes[] = {"per_row", "pytorch", "onnx"};
    static const int64_t batches[] = {1, 7, 128, 0};
    test_build *optimized;
    test_trial *trial =
        dynamic_trial(TEST_SAMPLE(QCC_I8, TEST_SMALL, 50, 100), "0", schemes[_i], &optimized);
    for (int i = 0; i < RT_COUNT(batches); i++)
        ASSERT_AGREES(trial, TEST_FLOATS(batches[i], 100));
    ASSERT_AGREES(trial, TEST_SAMPLE(QCC_F32, TEST_SPECIAL, 9, 100));
    if (_i == 0) /* One kernel quantizes the input, and one does the rest. */
        ck_assert_str_eq(optimized->kinds, "rows contraction");
}
END_TEST

START_TEST(bias_and_relu_are_part_of_the_contraction)
{
    test_build *optimized;
    test_trial *trial = test_trial_at_both_levels(
        "method @forward(%self, %x: f32[a, b, 20], %w: f32[35, 20], %bias: f32[35]) {\n"
        "  %h = linear %x, %w, %bias\n"
        "  %y = relu %h\n"
        "  return %y\n"
        "}",
        &optimized);
    ASSERT_AGREES(trial, TEST_SAMPLE(QCC_F32, TEST_SPECIAL, 3, 5, 20), TEST_FLOATS(35, 20),
                  TEST_FLOATS(35));
    ck_assert_str_eq(optimized->kinds, "contraction");
    ck_assert_str_eq(trial->builds.items[0]->kinds, "contraction elementwise elementwise");
}
END_TEST

/* Here the sums pass 2^31, with the weights' zero point and without. */
START_TEST(very_deep_layers)
{
    test_build *optimized;
    test_trial *trial = dynamic_trial(TEST_SAMPLE(QCC_I8, TEST_LOWEST, 3, 70001), _i ? "127" : "0",
                                      "per_row", &optimized);
    for (int64_t batch = 1; batch < 10; batch += 4)
        ASSERT_AGREES(trial, TEST_SAMPLE(QCC_F32, TEST_LOWEST, batch, 70001));
}
END_TEST

START_TEST(rows_and_weights_may_be_views)
{
    subject s =
        on_every_target("method @forward(%self, %x: u8[m, 100], %w: i8[32, n]) {\n"
                        "  %inner = narrow %x {axis = 1, start = 68, size = 32}\n"
                        "  %back = slice %inner {axis = 0, start = -1, end = 0, step = -2}\n"
                        "  %turned = transpose %w\n"
                        "  %y = linear_int8 %back, %turned, 3\n"
                        "  return %y\n"
                        "}");
    for (int i = 0; i < RT_COUNT(rows); i++)
        ASSERT_AGREES(s.trial, TEST_SAMPLE(QCC_U8, TEST_UNIFORM, rows[i], 100),
                      TEST_SAMPLE(QCC_I8, TEST_UNIFORM, 32, 19));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("linear");
    TCase *tests = test_scratch_case(suite, "schemes");
    tcase_add_loop_test(tests, tile_edges, 0, RT_COUNT(input_types));
    tcase_add_test(tests, extreme_codes_never_saturate);
    tcase_add_loop_test(tests, threads_share_rows_or_channels, 0, RT_COUNT(input_types));
    tcase_add_loop_test(tests, constant_weights, 0, 2);
    tcase_add_loop_test(tests, fixed_rows, 0, 5);
    tests = test_scratch_case(suite, "layers");
    tcase_add_loop_test(tests, one_compilation_serves_every_batch, 0, 3);
    tcase_add_test(tests, bias_and_relu_are_part_of_the_contraction);
    tcase_add_loop_test(tests, very_deep_layers, 0, 2);
    tcase_add_test(tests, rows_and_weights_may_be_views);
    return suite;
}
