/* Every kernel that a GPU can choose, at the edges of its tiles.
 *
 * No test knows a tile's size. Sizes lie around the powers of two, and each module is built for
 * GPUs of several sizes, so that each kernel is the choice of some run. */
#include "tests/gpu/emulator/emulator.h"
#include "tests/support/trial.h"

#include <float.h>
#include <math.h>

static const int64_t edges[] = {0,  1,  2,  15,  16,  17,  31,  32,  33,
                                63, 64, 65, 127, 128, 129, 255, 256, 257};
enum { EDGES = RT_COUNT(edges) };

static int64_t edge(int index)
{
    return edges[index % EDGES];
}

static const char *number(int64_t value)
{
    return ir_format(test_ctx->arena, "%d", (int)value);
}

/* The levels swap sizes from `turn` to turn. */
static test_trial *on_gpus(const char *members, int turn)
{
    static const char *const levels[] = {"sm_80", "sm_90a"};
    test_trial *trial = test_trial_new(members);
    test_add_gpu_build(trial, levels[turn % 2], 2, 1);
    test_add_gpu_build(trial, levels[1 - turn % 2], 2, 8);
    return trial;
}

static void expect_launched(const test_trial *trial, const char *family)
{
    ck_assert_msg(test_launched(trial, family), "no run chose \"%s\"", family);
}

static void expect_no_idle_kernel(const test_trial *trial)
{
    const char *idle = test_idle_kernel(trial);
    ck_assert_msg(!idle, "no run chose \"%s\"", idle);
}

static rt_tensor *filled(rt_tensor *tensor, float value)
{
    for (int64_t i = 0; i < tensor->count; i++)
        ((float *)tensor->data)[i] = value;
    return tensor;
}

/* ---- Linear layers ---- */

/* Depth and channels are multiples of these units, which decide how wide loads and stores are. */
static const struct layer {
    qcc_dtype dtype;
    int depth_unit, channel_unit;
    const char *epilogue;
} layers[] = {
    {QCC_U8, 16, 1, "add %sums, %bias"},
    {QCC_U8, 16, 8,
     "requantize %sums, 0.0005, %bias {dtype = u8, zero_point = 99, low = 0, high = 255}"},
    {QCC_U8, 4, 4, "cast %sums {dtype = f32}"},
    {QCC_U8, 1, 2, "cast %sums {dtype = i64}"},
    {QCC_F32, 4, 4, "add %sums, %bias"},
    {QCC_F32, 1, 1, "gt %sums, %bias"},
};

static const char *layer_text(const struct layer *l, const char *rows, const char *depth,
                              const char *channels)
{
    bool is_float = l->dtype == QCC_F32;
    return TEST_TEXT("method @forward(%self, %x: $0[$2, $3], %w: $1[$4, $3], %z: i32[$2, 1],\n"
                     "                %bias: $5[$4], %units: u8[k, n]) {\n"
                     "  %sums = $6\n"
                     "  %y = $7\n"
                     "  return %y\n"
                     "}",
                     rt_dtype_name(l->dtype), is_float ? "f32" : "i8", rows, depth, channels,
                     is_float || l->channel_unit == 8 ? "f32" : "i32",
                     is_float ? "linear %x, %w" : "linear_int8 %x, %w, %z", l->epilogue);
}

static void check_layer(test_trial *trial, const struct layer *l, int64_t m, int64_t k, int64_t n)
{
    const ir_graph *graph = ir_find_method(trial->reference, "forward")->graph;
    test_fill fill = test_random(4) ? TEST_UNIFORM : TEST_EXTREMES;
    rt_tensor *units = TEST_SAMPLE(QCC_U8, TEST_LOWEST, rt_ceil_div(k, l->depth_unit),
                                   rt_ceil_div(n, l->channel_unit));
    k = rt_round_up(k, l->depth_unit);
    n = rt_round_up(n, l->channel_unit);
    ASSERT_AGREES(trial, TEST_SAMPLE(l->dtype, fill, m, k),
                  TEST_SAMPLE(graph->params.items[2]->type->dtype, fill, n, k),
                  TEST_SAMPLE(QCC_I32, TEST_UNIFORM, m, 1),
                  TEST_SAMPLE(graph->params.items[4]->type->dtype, TEST_UNIFORM, n), units);
}

START_TEST(layers_of_named_sizes)
{
    const struct layer *l = &layers[_i / 2];
    test_trial *trial = on_gpus(layer_text(l, "m", TEST_TEXT("$0 * k", number(l->depth_unit)),
                                           TEST_TEXT("$0 * n", number(l->channel_unit))),
                                _i);
    for (int i = 0; i < EDGES; i++)
        check_layer(trial, l, edge(i), edge(5 * i + _i + 1), edge(7 * i + 2 * _i + 2));
    check_layer(trial, l, 1, 2100, 9);
    check_layer(trial, l, 20, 2100, 9);
    check_layer(trial, l, 130, 700, 17);
    check_layer(trial, l, 600, 8, 130);
    expect_no_idle_kernel(trial);
    expect_launched(trial, l->dtype == QCC_F32 ? "fma" : "mma");
    if (l->depth_unit == 16)
        expect_launched(trial, "split mma");
    if (l->dtype == QCC_U8 && _i % 2)
        expect_launched(trial, "wgmma");
}

/* Where a size is known, tiles shrink to it, and a whole number of them needs no edge. */
static const int64_t fixed_shapes[][3] = {
    {1, 16, 1},      {16, 64, 16},  {17, 48, 24},   {32, 512, 32},  {64, 128, 64}, {65, 192, 63},
    {128, 384, 128}, {129, 80, 65}, {127, 1040, 8}, {256, 32, 256}, {5, 0, 3}};

START_TEST(layers_of_fixed_sizes)
{
    const int64_t *s = fixed_shapes[_i];
    for (const struct layer *l = layers + _i % 2; l < layers + RT_COUNT(layers); l += 2) {
        const char *text = layer_text(l, number(s[0]), number(rt_round_up(s[1], l->depth_unit)),
                                      number(rt_round_up(s[2], l->channel_unit)));
        check_layer(on_gpus(text, _i / 2 + (int)(l - layers) / 2), l, s[0], s[1], s[2]);
    }
}

/* The rows start at any byte, and run backwards. The weights are constant, or else are stored. */
START_TEST(layers_on_unaligned_views)
{
    static const char *const starts[] = {"1", "2", "4", "8", "16"};
    test_trial *trial =
        on_gpus(TEST_TEXT("attr @w: i8[40, 48]\n"
                          "method @forward(%self, %x: u8[m, 80], %next: i8[40, 48]) {\n"
                          "  %w = get_attr %self, @w\n"
                          "  %inner = narrow %x {axis = 1, start = $0, size = 48}\n"
                          "  %back = slice %inner {axis = 0, start = -1, end = 0, step = -2}\n"
                          "  %sums = linear_int8 %back, %w, 131\n"
                          "  %codes = cast %sums {dtype = u8}\n"
                          "  %first = narrow %back {axis = 1, start = 0, size = $0}\n"
                          "  %y = cat %first, %codes {axis = 1}\n"
                          "  $1\n"
                          "  return %y\n"
                          "}",
                          starts[_i], _i % 2 ? "set_attr %self, @w, %next" : ""),
                _i / 2);
    test_store(trial, "w", TEST_SAMPLE(QCC_I8, TEST_UNIFORM, 40, 48));
    for (int i = _i % 3; i < EDGES; i += 3)
        ASSERT_AGREES(trial, TEST_SAMPLE(QCC_U8, TEST_UNIFORM, 2 * edges[i] + 1, 80),
                      TEST_SAMPLE(QCC_I8, TEST_UNIFORM, 40, 48));
}

/* Of these equal layers, the last two read the result of the one before. */
START_TEST(independent_layers_share_launches)
{
    test_trial *trial = test_trial_new("method @forward(%self, %x: f32[m, 32], %u: f32[32, 32],\n"
                                       "                %v: f32[32, 32], %w: f32[32, 32]) {\n"
                                       "  %a = linear %x, %u\n"
                                       "  %b = linear %x, %v\n"
                                       "  %c = linear %x, %w\n"
                                       "  %d = linear %c, %u\n"
                                       "  %e = linear %d, %v\n"
                                       "  return %a, %b, %e\n"
                                       "}");
    test_add_gpu_build(trial, _i ? "sm_80" : "sm_90a", 2, _i ? 4 : 0);
    for (int i = 1; i < EDGES; i += 2) {
        int64_t before = emu_read_counters().kernel_launches;
        ASSERT_AGREES(trial, TEST_FLOATS(edges[i], 32), TEST_FLOATS(32, 32), TEST_FLOATS(32, 32),
                      TEST_FLOATS(32, 32));
        ck_assert_int_eq(emu_read_counters().kernel_launches - before, 3);
    }
}

/* ---- Convolutions ---- */

static const struct convolution {
    int64_t weight[4];
    const char *attributes;
} convolutions[] = {
    {{72, 32, 3, 3}, "pads = [1, 1, 1, 1]"},
    {{9, 16, 2, 3}, "stride = [2, 1], dilation = [1, 2], pads = [0, 3, 2, 1]"},
    {{16, 4, 3, 1}, "pads = [2, 0, 0, 1]"},
    {{24, 3, 5, 5}, "stride = [2, 2], pads = [2, 2, 2, 2]"},
};

/* Padding holds the zero point, and where that is 0 the copies fill it in by themselves. */
START_TEST(padded_convolutions)
{
    static const char *const nodes[] = {"conv2d_int8 %x, %w, %z", "conv2d_int8 %x, %w, 0",
                                        "conv2d %x, %w"};
    static const int64_t images[][3] = {{1, 1, 1}, {1, 3, 5},  {2, 4, 4},  {1, 5, 13},
                                        {0, 4, 4}, {1, 8, 16}, {3, 13, 7}, {2, 37, 31}};
    const struct convolution *c = &convolutions[_i / RT_COUNT(nodes)];
    bool is_float = _i % RT_COUNT(nodes) == 2;
    qcc_dtype dtype = is_float ? QCC_F32 : QCC_U8;
    rt_tensor *w = test_sample(is_float ? QCC_F32 : QCC_I8, TEST_UNIFORM, 4, c->weight);
    test_trial *trial =
        on_gpus(TEST_TEXT("method @forward(%self, %x: $0[n, $1, h, w], %w: $2[$3], %z: i32[]) {\n"
                          "  %y = $4 {$5}\n"
                          "  return %y\n"
                          "}",
                          rt_dtype_name(dtype), number(c->weight[1]), rt_dtype_name(w->dtype),
                          test_dims_text(w), nodes[_i % RT_COUNT(nodes)], c->attributes),
                _i);
    for (const int64_t(*s)[3] = images; s < images + RT_COUNT(images) - (_i < 3); s++)
        ASSERT_AGREES(trial,
                      TEST_SAMPLE(dtype, TEST_UNIFORM, (*s)[0], w->dims[1], (*s)[1], (*s)[2]), w,
                      test_scalar(QCC_I32, TEST_UNIFORM));
    if (c->weight[1] % 16 == 0 && !is_float)
        expect_launched(trial, "split mma");
}

/* ---- Matmuls and attention ---- */

START_TEST(matmuls)
{
    test_trial *trial =
        on_gpus(TEST_TEXT("method @forward(%self, %a: f32[2, m, k], %b: f32[$0]) {\n"
                          "  %right = $1 %b\n"
                          "  %y = matmul %a, %right\n"
                          "  return %y\n"
                          "}",
                          _i ? "n, k" : "k, n", _i ? "transpose" : "detach"),
                _i);
    for (int i = 0; i < EDGES; i++) {
        int64_t k = edge(5 * i + 1), n = edge(7 * i + 3);
        ASSERT_AGREES(trial, TEST_FLOATS(2, edge(i), k), TEST_FLOATS(_i ? n : k, _i ? k : n));
    }
    /* Every product underflows to -0, and so does their sum, unless padding adds a +0. */
    for (int64_t m = 1; m < 200; m *= 13)
        ASSERT_AGREES(trial, filled(TEST_FLOATS(2, m, 5), -1e-30F),
                      filled(TEST_FLOATS(5, 5), 1e-30F));
    expect_no_idle_kernel(trial);
}

static test_trial *attention_trial(const char *keys, const char *width, int turn)
{
    return on_gpus(TEST_TEXT("method @forward(%self, %q: f32[b, m, d], %k: f32[b, $0, d],\n"
                             "                %v: f32[b, $0, $1], %keep: bool[m, $0]) {\n"
                             "  %keys = transpose %k\n"
                             "  %scores = matmul %q, %keys\n"
                             "  %masked = where %keep, %scores, -inf\n"
                             "  %weights = softmax %masked\n"
                             "  %y = matmul %weights, %v\n"
                             "  return $2\n"
                             "}",
                             keys, width, turn % 3 == 1 ? "%y, %weights" : "%y"),
                   turn);
}

static void check_attention(test_trial *trial, int64_t batch, int64_t queries, int64_t keys,
                            int64_t depth, rt_tensor *values)
{
    ASSERT_AGREES(trial, TEST_FLOATS(batch, queries, depth), TEST_FLOATS(batch, keys, depth),
                  values, TEST_SAMPLE(QCC_BOOL, TEST_UNIFORM, queries, keys));
}

static const int64_t key_counts[] = {0, 1, 17, 127, 128, 129, 256, 257, 600};

START_TEST(attention_of_named_sizes)
{
    test_trial *trial = attention_trial("n", "e", _i);
    for (int i = 0; i < RT_COUNT(key_counts); i++) {
        int64_t n = key_counts[i], width = edge(5 * i + 7 * _i + 1);
        check_attention(trial, 1, edge(2 * i + _i) % 100, n, edge(i + 1) % 50,
                        TEST_FLOATS(1, n, width));
        check_attention(trial, 2, 65 - _i, n, 3, TEST_FLOATS(2, n, 5));
    }
    check_attention(trial, 1, 3, 7, 4, filled(TEST_FLOATS(1, 7, 300), -FLT_TRUE_MIN));
    expect_no_idle_kernel(trial);
    expect_launched(trial, "held scores");
    expect_launched(trial, "repeated scores");
}

START_TEST(attention_of_fixed_sizes)
{
    static const int64_t widths[] = {64, 3, 200, 16};
    int64_t n = key_counts[_i], width = widths[_i % RT_COUNT(widths)];
    test_trial *trial = attention_trial(number(n), number(width), _i);
    check_attention(trial, 1, 1, n, 40, TEST_FLOATS(1, n, width));
    check_attention(trial, 2, 65, n, 8, TEST_FLOATS(2, n, width));
}

/* ---- Rows ---- */

/* Sums in order, sums in any order, extremes, and results for each row and for each element. */
static const char rows[] = "method @forward(%self, %all: f32[m, $0 + $1]) {\n"
                           "  %x = narrow %all {axis = 1, start = $1, size = $0}\n"
                           "  %normal = layer_norm %x\n"
                           "  %codes, %scale, %zero = quantize_dynamic %normal\n"
                           "  %wide = cast %x {dtype = i64}\n"
                           "  %count = sum %wide {axes = [1]}\n"
                           "  %total = sum %x {axes = [1]}\n"
                           "  %product = prod %x {axes = [1]}\n"
                           "  %most = amax %x {axes = [1]}\n"
                           "  return %codes, %scale, %zero, %count, %total, %product, %most\n"
                           "}";
static const int64_t lengths[] = {0, 1, 15, 64, 65, 256, 513, 768, 2047, 4096, 8192, 9001, 40000};

static void check_rows(test_trial *trial, int64_t length)
{
    ASSERT_AGREES(trial, TEST_FLOATS(length < 1000 ? 9 : 2, length));
    ASSERT_AGREES(trial, TEST_SAMPLE(QCC_F32, TEST_SPECIAL, 1, length));
    ASSERT_AGREES(trial, filled(TEST_FLOATS(1, length), -0.0F));
}

START_TEST(rows_of_named_lengths)
{
    test_trial *trial = on_gpus(TEST_TEXT(rows, "n", "0"), 0);
    for (int i = 0; i < RT_COUNT(lengths); i++)
        check_rows(trial, lengths[i]);
    expect_no_idle_kernel(trial);
}

START_TEST(rows_of_fixed_lengths)
{
    int skipped = _i % 3 == 1;
    test_trial *trial = test_trial_new(TEST_TEXT(rows, number(lengths[_i]), number(skipped)));
    test_add_gpu_build(trial, _i % 2 ? "sm_80" : "sm_90a", 2, 0);
    check_rows(trial, lengths[_i] + skipped);
    if (lengths[_i] == 64 || lengths[_i] > 20000)
        expect_launched(trial, lengths[_i] == 64 ? "held rows" : "long rows");
}

/* ---- Maps ---- */

/* The GPU has no instruction for these, and a minimum with a constant has one of its own. */
START_TEST(remainders_and_bounds_at_extremes)
{
    static const float sizes[] = {0,           FLT_TRUE_MIN, 3 * FLT_TRUE_MIN, FLT_MIN,  0.1F, 1, 3,
                                  0x1p24F - 1, 1e30F,        FLT_MAX,          INFINITY, NAN};
    test_trial *trial = on_gpus("method @forward(%self, %x: f32[n]) {\n"
                                "  %column = unsqueeze %x {axis = 1}\n"
                                "  %a = fmod %column, %x\n"
                                "  %b = remainder %column, %x\n"
                                "  %c = minimum %x, 1.0\n"
                                "  %d = maximum 1.0, %x\n"
                                "  %e = maximum %column, %x\n"
                                "  return %a, %b, %c, %d, %e\n"
                                "}",
                                0);
    rt_tensor *x = TEST_FLOATS((int64_t)2 * RT_COUNT(sizes));
    for (int i = 0; i < x->count; i++)
        ((float *)x->data)[i] = i % 2 ? -sizes[i / 2] : sizes[i / 2];
    ASSERT_AGREES(trial, x);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("gpu/tiles");
    TCase *tests = test_scratch_case(suite, "layers");
    tcase_add_loop_test(tests, layers_of_named_sizes, 0, 2 * RT_COUNT(layers));
    tcase_add_loop_test(tests, layers_of_fixed_sizes, 0, RT_COUNT(fixed_shapes));
    tcase_add_loop_test(tests, layers_on_unaligned_views, 0, 5);
    tcase_add_loop_test(tests, independent_layers_share_launches, 0, 2);
    tests = test_scratch_case(suite, "convolutions");
    tcase_add_loop_test(tests, padded_convolutions, 0, 3 * RT_COUNT(convolutions));
    tests = test_scratch_case(suite, "matmuls");
    tcase_add_loop_test(tests, matmuls, 0, 2);
    tcase_add_loop_test(tests, attention_of_named_sizes, 0, 2);
    tcase_add_loop_test(tests, attention_of_fixed_sizes, 0, RT_COUNT(key_counts));
    tests = test_scratch_case(suite, "rows");
    tcase_add_test(tests, rows_of_named_lengths);
    tcase_add_loop_test(tests, rows_of_fixed_lengths, 0, RT_COUNT(lengths));
    tcase_add_test(tests, remainders_and_bounds_at_extremes);
    return suite;
}
