/* Convolutions, depthwise convolutions and pools. */
#include "tests/support/trial.h"

#include <math.h>

/* Batch, height and width. Those that a window does not fit must be refused by all alike. */
static const int64_t images[][3] = {{1, 1, 1}, {1, 2, 3}, {2, 3, 3}, {1, 1, 9},  {1, 9, 1},
                                    {0, 5, 5}, {1, 0, 4}, {3, 4, 5}, {1, 7, 18}, {2, 12, 11}};

typedef struct layer {
    int64_t inputs, weight[4];
    const char *attributes, *algorithm;
} layer;

static void check_images(test_trial *trial, qcc_dtype dtype, int64_t channels, test_fill fill)
{
    for (int i = 0; i < RT_COUNT(images); i++) {
        const int64_t *size = images[i];
        qcc_status status = TEST_COMPARE(
            trial,
            TEST_SAMPLE(dtype, i % 3 ? fill : TEST_EXTREMES, size[0], channels, size[1], size[2]),
            test_scalar(QCC_I32, TEST_UNIFORM));
        ck_assert_msg(status == QCC_OK || (status == QCC_BAD_DATA && rt_min(size[1], size[2]) < 7),
                      "%s", test_error.message);
    }
}

static test_trial *layer_trial(const char *op, qcc_dtype dtype, const layer *l)
{
    return test_trial_new(TEST_TEXT("attr @w: $0[$1]\n"
                                    "method @forward(%self, %x: $2[n, $3, h, w], %z: i32[]) {\n"
                                    "  %w = get_attr %self, @w\n"
                                    "  %y = $4 %x, %w$5 {$6}\n"
                                    "  return %y\n"
                                    "}",
                                    dtype == QCC_F32 ? "f32" : "i8",
                                    test_dims_text(test_sample(QCC_I8, TEST_LOWEST, 4, l->weight)),
                                    rt_dtype_name(dtype),
                                    ir_format(test_ctx->arena, "%d", (int)l->inputs), op,
                                    dtype == QCC_F32 ? "" : ", %z", l->attributes));
}

/* ---- Convolutions ---- */

static const layer layers[] = {
    {3, {17, 3, 7, 7}, "stride = [2, 2], pads = [3, 3, 3, 3]"},
    {3, {8, 3, 3, 3}, ""},
    {32, {20, 32, 1, 1}, ""},
    {19, {16, 19, 1, 1}, "stride = [2, 3], pads = [1, 0, 0, 2]"},
    {17, {5, 17, 3, 2}, "stride = [1, 2], dilation = [2, 3], pads = [2, 0, 1, 4]"},
    {6, {4, 3, 3, 3}, "groups = 2, pads = [1, 1, 1, 1]"},
    {33, {33, 1, 3, 3}, "groups = 33, pads = [1, 1, 1, 1]", "depthwise"},
    {16, {16, 1, 2, 5}, "groups = 16, stride = [2, 2], pads = [0, 5, 3, 1]", "depthwise"},
    {48, {48, 1, 7, 7}, "groups = 48, pads = [3, 3, 3, 3]", "depthwise"},
    {5, {5, 1, 9, 8}, "groups = 5, pads = [4, 4, 4, 4]", "depthwise"},
    {3, {6, 1, 3, 3}, "groups = 3, dilation = [2, 2], pads = [1, 2, 1, 2]", "depthwise"},
    {5, {4, 5, 3, 3}, "dilation = [2, 1], pads = [2, 1, 2, 1]"},
    {8, {9, 8, 2, 3}, "dilation = [1, 2], stride = [1, 2], pads = [0, 3, 1, 3]"},
    {5, {2, 5, 5, 7}, "stride = [1, 3], dilation = [1, 2], pads = [0, 7, 0, 7]"},
    {21, {40, 21, 2, 2}, "pads = [1, 0, 0, 1]"},
};

static const layer transposed_layers[] = {
    {5, {5, 7, 2, 2}, "stride = [2, 2]"},
    {4, {4, 3, 3, 3}, "groups = 2, stride = [2, 3], pads = [1, 0, 1, 1], output_padding = [1, 1]"},
};

static void check_layer(const char *op, qcc_dtype dtype, const layer *l, int turn)
{
    /* The tiles have a suite of their own, so here each layer meets just one other set of them. */
    static const char *const others[] = {"x86-64", "alderlake", "icelake-server", "haswell",
                                         "sapphirerapids+amx"};
    test_trial *trial = layer_trial(op, dtype, l);
    const test_build *optimized = test_add_build(trial, NULL, 2);
    test_add_build(trial, others[turn % RT_COUNT(others)], turn % 2 * 2);
    test_add_gpu_build(trial, turn % 2 ? "sm_80" : "sm_90a", 2, 8);
    test_store(trial, "w",
               test_sample(dtype == QCC_F32 ? QCC_F32 : QCC_I8,
                           turn % 4 ? TEST_UNIFORM : TEST_EXTREMES, 4, l->weight));
    check_images(trial, dtype, l->inputs, TEST_UNIFORM);
    ASSERT_AGREES(trial, TEST_SAMPLE(dtype, TEST_UNIFORM, 1, l->inputs, 31, 150 - l->inputs * 3),
                  test_scalar(QCC_I32, TEST_UNIFORM));
    ck_assert(optimized->split);
    ck_assert_msg(strstr(l->algorithm ? optimized->algorithms : optimized->kinds,
                         l->algorithm ? l->algorithm : "contraction"),
                  "ran %s", optimized->algorithms);
}

START_TEST(float_convolutions)
{
    check_layer("conv2d", QCC_F32, &layers[_i], _i + 1);
}
END_TEST

START_TEST(integer_convolutions)
{
    check_layer("conv2d_int8", QCC_U8, &layers[_i], _i);
}
END_TEST

START_TEST(transposed_convolutions)
{
    check_layer("conv_transpose2d", QCC_F32, &transposed_layers[_i], _i);
    check_layer("conv_transpose2d_int8", QCC_U8, &transposed_layers[_i], _i);
}
END_TEST

/* AVX2 adds up several taps in 16 bits. Both nibbles of 120 are as large as a nibble gets. */
START_TEST(extreme_depthwise_codes_never_saturate)
{
    static const layer wide = {17, {17, 1, 7, 7}, "groups = 17"};
    test_trial *trial = layer_trial("conv2d_int8", QCC_U8, &wide);
    test_add_build(trial, NULL, 2);
    test_add_build(trial, "haswell", 2);
    test_add_gpu_build(trial, "sm_80", 2, 0);
    rt_tensor *weight = test_sample(QCC_I8, TEST_LOWEST, 4, wide.weight);
    memset(weight->data, (const int[]){INT8_MIN, 120}[_i], rt_tensor_bytes(weight));
    test_store(trial, "w", weight);
    ASSERT_AGREES(trial, TEST_SAMPLE(QCC_U8, TEST_HIGHEST, 1, wide.inputs, 8, 9),
                  test_scalar(QCC_I32, TEST_LOWEST));
}
END_TEST

/* Windows of one to three quads in height, with every kind of step along a line. */
static const layer strip_layers[] = {
    {70, {70, 1, 3, 3}, "groups = 70, pads = [1, 1, 1, 1]"},
    {24, {24, 1, 5, 5}, "groups = 24, stride = [2, 2], pads = [2, 2, 2, 2]"},
    {3, {3, 1, 4, 2}, "groups = 3, stride = [1, 3], dilation = [3, 2], pads = [3, 9, 3, 9]"},
    {300, {300, 1, 9, 1}, "groups = 300, pads = [4, 0, 4, 0]"},
};

START_TEST(depthwise_on_vnni)
{
    const layer *l = &strip_layers[_i];
    test_trial *trial = layer_trial("conv2d_int8", QCC_U8, l);
    test_add_build(trial, NULL, 2);
    test_add_build(trial, "alderlake", 2);
    test_add_build(trial, "icelake-server", 2);
    test_store(trial, "w", test_sample(QCC_I8, _i ? TEST_UNIFORM : TEST_EXTREMES, 4, l->weight));
    check_images(trial, QCC_U8, l->inputs, TEST_UNIFORM);
}
END_TEST

/* A block of the depth, and a span of a float sum, end inside a line of the window. */
START_TEST(deep_patches_are_cut_anywhere)
{
    static const layer deep = {701, {65, 701, 3, 3}, "pads = [1, 0, 1, 1]"};
    qcc_dtype dtype = _i ? QCC_U8 : QCC_F32;
    test_trial *trial = layer_trial(_i ? "conv2d_int8" : "conv2d", dtype, &deep);
    test_add_build(trial, NULL, 2);
    test_add_build(trial, "icelake-server", 1);
    test_store(trial, "w", test_sample(_i ? QCC_I8 : QCC_F32, TEST_UNIFORM, 4, deep.weight));
    ASSERT_AGREES(trial, TEST_SAMPLE(dtype, TEST_UNIFORM, 1, deep.inputs, 3, 4),
                  test_scalar(QCC_I32, TEST_UNIFORM));
}
END_TEST

START_TEST(few_float_channels_take_planes)
{
    static const layer thin = {
        3, {7, 3, 1, 9}, "stride = [1, 2], dilation = [1, 3], pads = [0, 20, 0, 5]"};
    test_trial *trial = layer_trial("conv2d", QCC_F32, &thin);
    const test_build *build = test_add_build(trial, NULL, 2);
    test_add_build(trial, "haswell", 2);
    test_store(trial, "w", test_sample(QCC_F32, TEST_UNIFORM, 4, thin.weight));
    for (int64_t length = 1; length < 4000; length = 3 * length + 5)
        ASSERT_AGREES(trial, TEST_SAMPLE(QCC_F32, TEST_SPECIAL, 2, 3, 1, length),
                      test_scalar(QCC_I32, TEST_UNIFORM));
    ck_assert_msg(strstr(build->algorithms, "planes"), "ran %s", build->algorithms);
}
END_TEST

/* ---- Direct convolution ---- */

/* First layers, and then narrow ones. */
static const layer direct_layers[] = {
    {3, {16, 3, 3, 3}, "stride = [2, 2], pads = [1, 1, 1, 1]"},
    {3, {64, 3, 7, 7}, "stride = [2, 2], pads = [3, 3, 3, 3]"},
    {2, {41, 2, 2, 4}, "stride = [1, 3], dilation = [3, 1], pads = [0, 9, 4, 0]"},
    {1, {80, 1, 3, 5}, "pads = [1, 0, 1, 2]"},
    {8, {24, 8, 3, 2}, "dilation = [1, 3], pads = [1, 2, 0, 2]"},
};

/* The weight is a constant, so that codes too are read in planes. */
static test_trial *constant_layer_trial(qcc_dtype dtype, const layer *l, const char *width)
{
    return test_trial_new(
        TEST_TEXT("attr @w: $0[$1]\n"
                  "method @forward(%self, %x: $2[n, $3, h, $4], %z: i32[]) {\n"
                  "  %w = get_attr %self, @w\n"
                  "  %y = $5 {$6}\n"
                  "  return %y\n"
                  "}",
                  dtype == QCC_F32 ? "f32" : "i8",
                  test_dims_text(test_sample(QCC_I8, TEST_LOWEST, 4, l->weight)),
                  rt_dtype_name(dtype), ir_format(test_ctx->arena, "%d", (int)l->inputs), width,
                  dtype == QCC_F32 ? "conv2d %x, %w" : "conv2d_int8 %x, %w, %z", l->attributes));
}

START_TEST(first_and_narrow_layers_are_direct)
{
    static const char *const targets[] = {"icelake-server", "alderlake"};
    const layer *l = &direct_layers[_i / 2];
    qcc_dtype dtype = _i % 2 ? QCC_U8 : QCC_F32;
    bool is_fixed = _i % 3 == 0;
    test_trial *trial = constant_layer_trial(dtype, l, is_fixed ? "203" : "w");
    test_add_build(trial, NULL, 2);
    const test_build *build = test_add_build(trial, targets[_i / 2 % 2], 2);
    test_store(trial, "w",
               test_sample(dtype == QCC_F32 ? QCC_F32 : QCC_I8, TEST_UNIFORM, 4, l->weight));
    if (!is_fixed)
        check_images(trial, dtype, l->inputs, TEST_UNIFORM);
    ASSERT_AGREES(trial, TEST_SAMPLE(dtype, TEST_UNIFORM, 2, l->inputs, 19, 203),
                  test_scalar(QCC_I32, TEST_UNIFORM));
    if (!is_fixed)
        ASSERT_AGREES(trial, TEST_SAMPLE(dtype, TEST_UNIFORM, 1, l->inputs, 2, 2300),
                      test_scalar(QCC_I32, TEST_UNIFORM));
    if (!build)
        return;
    ck_assert_msg(strstr(build->algorithms, "direct"), "ran %s", build->algorithms);
    if (dtype == QCC_F32 || _i / 2 < 4)
        ck_assert_msg(strncmp(build->algorithms, "elementwise", 11) != 0, "ran %s",
                      build->algorithms);
}
END_TEST

/* ---- 16-bit codes ---- */

static const layer pair_layers[] = {
    {12, {70, 12, 1, 3}, "stride = [1, 2], pads = [0, 1, 0, 2]"},
    {8, {20, 8, 2, 3}, "dilation = [1, 2], pads = [1, 2, 0, 2]"},
    {3, {5, 3, 2, 2}, "pads = [1, 1, 1, 1]"},
};

/* Its bytes are filled one by one, so most sums of these wrap. */
static rt_tensor *pairs_sample(test_fill fill, const int64_t dims[4])
{
    rt_tensor *pairs = test_sample(QCC_I32, fill, 4, dims);
    memcpy(pairs->data, TEST_SAMPLE(QCC_I8, fill, (int64_t)rt_tensor_bytes(pairs))->data,
           rt_tensor_bytes(pairs));
    return pairs;
}

START_TEST(pairs_of_codes)
{
    const layer *l = &pair_layers[_i];
    test_trial *trial = test_trial_new(TEST_TEXT(
        "method @forward(%self, %x: i32[n, 4, 40, $0], %w: i32[$1]) {\n"
        "  %y = convolve_int16 %x, %w {kernel = [$2], size = [4, 19], $3}\n"
        "  return %y\n"
        "}",
        ir_format(test_ctx->arena, "%d", (int)l->inputs),
        test_dims_text(
            TEST_SAMPLE(QCC_I8, TEST_LOWEST, l->weight[0], l->weight[2], l->weight[3], l->inputs)),
        ir_format(test_ctx->arena, "%d, %d", (int)l->weight[2], (int)l->weight[3]), l->attributes));
    test_add_build(trial, NULL, 2);
    test_add_build(trial, NULL, 0);
    test_add_build(trial, _i ? "icelake-server" : "haswell", 2);
    test_add_build(trial, _i ? "x86-64" : "alderlake", 2);
    test_add_gpu_build(trial, "sm_80", 2, 8);
    for (int i = 0; i < 2; i++) {
        test_fill fill = i ? TEST_EXTREMES : TEST_UNIFORM;
        ASSERT_AGREES(
            trial, pairs_sample(fill, (int64_t[]){2, 4, 40, l->inputs}),
            pairs_sample(fill, (int64_t[]){l->weight[0], l->weight[2], l->weight[3], l->inputs}));
    }
}
END_TEST

/* ---- Winograd ---- */

static const struct {
    layer layer;
    test_fill fill;
} winograd_layers[] = {
    {{16, {16, 16, 3, 3}, "pads = [1, 1, 1, 1]", "winograd4"}, TEST_EXTREMES},
    {{19, {67, 19, 3, 3}, "pads = [0, 2, 1, 0]", "winograd4"}, TEST_UNIFORM},
    /* 255 * 128 * 9 * 114 is just under 2^25, and with one more channel it is over. */
    {{114, {2, 114, 3, 3}, "", "winograd4"}, TEST_LOWEST},
    {{115, {2, 115, 3, 3}, "", "winograd2"}, TEST_LOWEST},
    {{115, {2, 115, 3, 3}, "", "winograd4"}, TEST_HIGHEST},
    {{116, {2, 116, 3, 3}, "", "winograd2"}, TEST_HIGHEST},
    /* The same for 2^29. */
    {{1827, {1, 1827, 3, 3}, "", "winograd2"}, TEST_LOWEST},
    {{1828, {1, 1828, 3, 3}, ""}, TEST_LOWEST},
};

START_TEST(winograd_is_exact_or_not_used)
{
    const layer *l = &winograd_layers[_i].layer;
    test_trial *trial = layer_trial("conv2d_int8", QCC_U8, l);
    const test_build *build = test_add_build(trial, "haswell", 2);
    const char *algorithm = l->algorithm ? l->algorithm : build ? "grouped" : "neon";
    build = build ? build : test_add_build(trial, TEST_ARM_BASELINE, 2);
    if (!build)
        return;
    test_store(trial, "w", test_sample(QCC_I8, winograd_layers[_i].fill, 4, l->weight));
    for (int i = 0; i < 2; i++) {
        ASSERT_AGREES(trial,
                      TEST_SAMPLE(QCC_U8, i ? TEST_EXTREMES : TEST_HIGHEST, 1, l->inputs, 18, 18),
                      test_scalar(QCC_I32, i ? TEST_HIGHEST : TEST_LOWEST));
        ck_assert_msg(strstr(build->algorithms, algorithm), "ran %s", build->algorithms);
    }
    /* Every remainder of each side, by 2 and by 4; the batch decides which tile is worth using. */
    for (int64_t i = 0; _i < 2 && i < 32; i++)
        ASSERT_AGREES(
            trial,
            TEST_SAMPLE(QCC_U8, TEST_UNIFORM, i < 16 ? 1 : 3, l->inputs, 6 + i % 4, 6 + i / 4),
            test_scalar(QCC_I32, TEST_UNIFORM));
    if (_i == 0) {
        check_images(trial, QCC_U8, l->inputs, TEST_UNIFORM);
        ASSERT_AGREES(trial, TEST_SAMPLE(QCC_U8, TEST_UNIFORM, 2, l->inputs, 45, 38),
                      test_scalar(QCC_I32, TEST_UNIFORM));
        ck_assert(build->split);
    }
}
END_TEST

/* 80 channels are two and a half registers of 512 bits. */
START_TEST(winograd_on_vnni)
{
    static const layer wide = {80, {100, 80, 3, 3}, "pads = [1, 1, 1, 1]"};
    test_trial *trial = layer_trial("conv2d_int8", QCC_U8, &wide);
    const test_build *build = test_add_build(trial, _i ? "icelake-server" : "alderlake", 2);
    if (!build)
        return;
    test_store(trial, "w", test_sample(QCC_I8, TEST_EXTREMES, 4, wide.weight));
    ASSERT_AGREES(trial, TEST_SAMPLE(QCC_U8, TEST_EXTREMES, 1, wide.inputs, 15, 35),
                  test_scalar(QCC_I32, TEST_UNIFORM));
    ck_assert_msg(strstr(build->algorithms, "winograd4"), "ran %s", build->algorithms);
}
END_TEST

/* ---- Pools ---- */

static const struct {
    qcc_dtype dtype;
    int64_t channels;
    const char *node;
} pools[] = {
    {QCC_F32, 3, "max_pool2d %x {kernel = [3, 3], stride = [2, 2], pads = [1, 1, 1, 1]}"},
    {QCC_F32, 17,
     "max_pool2d %x {kernel = [2, 3], dilation = [2, 1], stride = [2, 2], ceil_mode = true}"},
    {QCC_U8, 33, "max_pool2d %x {kernel = [3, 3], stride = [2, 1], pads = [1, 0, 0, 1]}"},
    {QCC_I8, 1, "max_pool2d %x {kernel = [2, 2], pads = [1, 1, 1, 1]}"},
    {QCC_F32, 16,
     "avg_pool2d %x {kernel = [3, 2], stride = [2, 2], pads = [1, 1, 1, 0], ceil_mode = true}"},
    {QCC_F32, 5, "avg_pool2d %x {kernel = [3, 3], pads = [1, 1, 1, 1], count_include_pad = true}"},
    {QCC_F32, 20, "avg_pool2d %x {kernel = [h, w]}"},
    {QCC_F32, 20, "adaptive_avg_pool2d %x {size = [1, 1]}"},
    {QCC_F32, 4, "adaptive_avg_pool2d %x {size = [2, 3]}"},
};

START_TEST(pooling)
{
    test_build *optimized;
    test_trial *trial = test_trial_at_both_levels(
        TEST_TEXT("method @forward(%self, %x: $0[n, c, h, w], %unused: i32[]) {\n"
                  "  %y = $1\n"
                  "  return %y\n"
                  "}",
                  rt_dtype_name(pools[_i].dtype), pools[_i].node),
        &optimized);
    check_images(trial, pools[_i].dtype, pools[_i].channels, TEST_SPECIAL);
    ASSERT_AGREES(trial, TEST_SAMPLE(pools[_i].dtype, TEST_UNIFORM, 2, 70, 9, 130),
                  test_scalar(QCC_I32, TEST_LOWEST));
    ck_assert(optimized->split);
}
END_TEST

START_TEST(the_maximum_may_be_minus_infinity)
{
    test_build *optimized;
    test_trial *trial =
        test_trial_at_both_levels("method @forward(%self, %x: f32[1, 3, 4, 4]) {\n"
                                  "  %y = max_pool2d %x {kernel = [2, 2], pads = [1, 1, 0, 0]}\n"
                                  "  return %y\n"
                                  "}",
                                  &optimized);
    rt_tensor *x = TEST_FLOATS(1, 3, 4, 4);
    for (int64_t i = 0; i < x->count; i++)
        ((float *)x->data)[i] = -INFINITY;
    ASSERT_AGREES(trial, x);
}
END_TEST

/* Between layers an image is channels-last, and may be a part of a wider one. */
START_TEST(layers_read_and_write_parts_of_images)
{
    test_build *optimized;
    test_trial *trial =
        test_trial_at_both_levels("method @forward(%self, %in: f32[n, h, w, 24], %a: f32[5, 4, 3, "
                                  "3], %b: f32[20, 1, 3, 3]) {\n"
                                  "  %x = permute %in {axes = [0, 3, 1, 2]}\n"
                                  "  %few = narrow %x {axis = 1, start = 20, size = 4}\n"
                                  "  %many = narrow %x {axis = 1, start = 4, size = 20}\n"
                                  "  %c = conv2d %few, %a {pads = [1, 1, 1, 1]}\n"
                                  "  %d = conv2d %many, %b {groups = 20, pads = [1, 1, 1, 1]}\n"
                                  "  %sum = add %d, %many\n"
                                  "  %p = max_pool2d %few {kernel = [3, 3], pads = [1, 1, 1, 1]}\n"
                                  "  %all = cat %c, %sum, %p {axis = 1}\n"
                                  "  %y = permute %all {axes = [0, 2, 3, 1]}\n"
                                  "  return %y\n"
                                  "}",
                                  &optimized);
    for (int64_t side = 1; side < 12; side += 2)
        ASSERT_AGREES(trial, TEST_FLOATS(2, side, 12 - side, 24), TEST_FLOATS(5, 4, 3, 3),
                      TEST_FLOATS(20, 1, 3, 3));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("windows");
    TCase *tests = test_scratch_case(suite, "convolutions");
    tcase_add_loop_test(tests, float_convolutions, 0, RT_COUNT(layers));
    tcase_add_loop_test(tests, integer_convolutions, 0, RT_COUNT(layers));
    tcase_add_loop_test(tests, transposed_convolutions, 0, RT_COUNT(transposed_layers));
    tcase_add_loop_test(tests, extreme_depthwise_codes_never_saturate, 0, 2);
    tcase_add_loop_test(tests, depthwise_on_vnni, 0, RT_COUNT(strip_layers));
    tcase_add_loop_test(tests, deep_patches_are_cut_anywhere, 0, 2);
    tcase_add_test(tests, few_float_channels_take_planes);
    tcase_add_loop_test(tests, first_and_narrow_layers_are_direct, 0, 2 * RT_COUNT(direct_layers));
    tcase_add_loop_test(tests, pairs_of_codes, 0, RT_COUNT(pair_layers));
    tcase_add_loop_test(tests, winograd_on_vnni, 0, 2);
    tcase_add_test(tests, layers_read_and_write_parts_of_images);
    tcase_add_loop_test(test_scratch_case(suite, "winograd"), winograd_is_exact_or_not_used, 0,
                        RT_COUNT(winograd_layers));
    tests = test_scratch_case(suite, "pools");
    tcase_add_loop_test(tests, pooling, 0, RT_COUNT(pools));
    tcase_add_test(tests, the_maximum_may_be_minus_infinity);
    return suite;
}
