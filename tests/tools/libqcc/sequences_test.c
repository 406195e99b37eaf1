/* A decoder's sequences give the bits that the interpreter does for the whole text, with no cache.
 */
#include "tests/support/ledger.h"
#include "tests/support/trial.h"
#include "tools/libqcc/qcc.h"

enum { WORDS = 20, WIDTH = 32, CONTEXT = 310, MEMORY = 21 };

typedef struct variant {
    const char *inputs, *positions, *mixing;
} variant;

#define RESIDUAL "%mixed = add %attended, %x"
#define OWN_POSITIONS "%positions = copy %new"

static const variant batched = {", %position_ids: i64[batch, length]",
                                "%positions = copy %position_ids", RESIDUAL};
static const variant unbatched = {"", OWN_POSITIONS, RESIDUAL};
static const variant with_encoder = {", %past_key_values.0.encoder.key: f32[batch, 1, source, 32], "
                                     "%past_key_values.0.encoder.value: f32[batch, 1, source, 32]",
                                     OWN_POSITIONS,
                                     "%asking = unsqueeze %attended {axis = 1}\n"
                                     "%told = attention %asking, %past_key_values.0.encoder.key, "
                                     "%past_key_values.0.encoder.value {scale = 0.02}\n"
                                     "%mixed = reshape %told {shape = [batch, length, 32]}"};

static qcc_model *model;
static qcc_program *program;
static qcc_context *context;
static int64_t text[3][CONTEXT];
static qcc_array memory[2];

static const char *random_matrix(int rows)
{
    ir_text out = {test_ctx->arena};
    for (int i = 0; i < rows * WIDTH; i++)
        ir_printf(&out, "%s%d.0e-2",
                  i == 0      ? "[["
                  : i % WIDTH ? ", "
                              : "], [",
                  test_random(200) - 100);
    ir_puts(&out, "]]");
    return ir_string(&out);
}

static qcc_options *new_options(const char *const *settings)
{
    qcc_options *options;
    ASSERT_OK(qcc_options_new(&options, &test_error));
    for (; *settings; settings += 2)
        ASSERT_OK(qcc_options_set(options, settings[0], settings[1], &test_error));
    return options;
}

#define OPTIONS(...) new_options((const char *const[]){__VA_ARGS__, NULL})

static void load(variant v, test_ledger *ledger)
{
    const char *table = random_matrix(WORDS), *first = random_matrix(2 * WIDTH),
               *second = random_matrix(2 * WIDTH);
    const char *source =
        TEST_TEXT(test_read(QCC_SOURCE_DIR "/tests/tools/libqcc/Inputs/decoder.qir.in"), v.inputs,
                  v.positions, v.mixing, table, first, second, random_matrix(WORDS));
    qcc_options *options = OPTIONS("qconfig", "*=default");
    if (ledger)
        test_use_ledger(options, ledger);
    ASSERT_OK(
        qcc_model_load_memory(source, strlen(source), "decoder.qir", options, &model, &test_error));
    ASSERT_OK(qcc_model_quantize(model, options, &test_error));
    qcc_options_free(options);
    for (int i = 0; i < RT_COUNT(text) * CONTEXT; i++)
        text[i / CONTEXT][i % CONTEXT] = test_random(WORDS);
    memory[0] = rt_tensor_array(TEST_FLOATS(1, 1, MEMORY, WIDTH), "past_key_values.0.encoder.key");
    memory[1] =
        rt_tensor_array(TEST_FLOATS(1, 1, MEMORY, WIDTH), "past_key_values.0.encoder.value");
}

static qcc_status compile(qcc_options *options, qcc_program **out)
{
    qcc_status status = qcc_compile(model, options, out, &test_error);
    qcc_options_free(options);
    return status;
}

static void start(const char *threads, const char *optimize)
{
    ASSERT_OK(
        compile(OPTIONS("context", "310", "threads", threads, "optimize", optimize), &program));
    ASSERT_OK(qcc_context_new(program, &context, &test_error));
}

static void finish(qcc_sequence **sequences, int count)
{
    for (int i = 0; i < count; i++)
        qcc_sequence_free(sequences[i]);
    qcc_context_free(context);
    qcc_program_free(program);
    qcc_model_free(model);
}

/* The logits after each of the first `length` tokens. */
static const float *interpret(const int64_t *tokens, int64_t length)
{
    qcc_program *reference;
    qcc_context *own;
    ASSERT_OK(compile(OPTIONS("interpret", "1"), &reference));
    ASSERT_OK(qcc_context_new(reference, &own, &test_error));
    int64_t ones[CONTEXT], positions[CONTEXT];
    for (int i = 0; i < CONTEXT; i++)
        ones[i] = 1, positions[i] = i;
    qcc_array none = {NULL, QCC_F32, 4, {1, 2, 0, 8}};
    qcc_array inputs[] = {{NULL, QCC_I64, 2, {1, length}, tokens},
                          {NULL, QCC_I64, 2, {1, length}, ones},
                          none,
                          none,
                          none,
                          none,
                          memory[0],
                          memory[1]};
    size_t count = qcc_program_input(reference, 7) ? 8 : qcc_program_input(reference, 6) ? 7 : 6;
    if (count == 7)
        inputs[6] = (qcc_array){NULL, QCC_I64, 2, {1, length}, positions};
    ASSERT_OK(qcc_run(own, inputs, count, &test_error));
    const float *logits = ir_copy(test_ctx->arena, qcc_context_output(own, 0)->data,
                                  (size_t)length * WORDS, sizeof(float));
    qcc_context_free(own);
    qcc_program_free(reference);
    return logits;
}

static qcc_sequence *new_sequence(void)
{
    qcc_sequence *s;
    ASSERT_OK(qcc_sequence_new(program, &s, &test_error));
    return s;
}

static qcc_status feed(qcc_sequence *s, const int64_t *tokens, size_t count)
{
    return qcc_feed(context, &s, 1, tokens + qcc_sequence_length(s), count, &test_error);
}

static void assert_logits(const qcc_sequence *s, const float *expected)
{
    ck_assert_int_eq(qcc_sequence_logits(s)->shape[0], WORDS);
    ck_assert_mem_eq(qcc_sequence_logits(s)->data, expected + (qcc_sequence_length(s) - 1) * WORDS,
                     WORDS * sizeof(float));
}

START_TEST(however_the_tokens_come)
{
    static const size_t pieces[] = {1, 1, 13, 1, 17, 220, 1, 1, 1, 1, 40, 1};
    load(batched, NULL);
    start(_i ? "3" : "1", _i ? "2" : "0");
    const float *expected = interpret(text[0], CONTEXT);
    qcc_sequence *s = new_sequence();
    ck_assert_ptr_null(qcc_sequence_logits(s));
    for (int i = 0; i < RT_COUNT(pieces); i++) {
        ASSERT_OK(feed(s, text[0], pieces[i]));
        assert_logits(s, expected);
    }
    /* Other tokens take the places of those that are forgotten, and are then forgotten too. */
    ASSERT_OK(qcc_sequence_truncate(s, 7, &test_error));
    ck_assert_ptr_null(qcc_sequence_logits(s));
    ASSERT_OK(feed(s, text[1], 270));
    ASSERT_OK(qcc_sequence_truncate(s, 7, &test_error));
    ASSERT_OK(feed(s, text[0], CONTEXT - 7));
    assert_logits(s, expected);
    finish(&s, 1);
}
END_TEST

START_TEST(beside_other_sequences)
{
    static const size_t lengths[] = {3, 70, 70};
    load(_i ? batched : unbatched, NULL);
    start("2", "2");
    qcc_sequence *all[3];
    const float *expected[3];
    for (int i = 0; i < 3; i++) {
        expected[i] = interpret(text[i], 100);
        ASSERT_OK(feed(all[i] = new_sequence(), text[i], lengths[i]));
    }
    for (size_t count = 1; count < 20; count *= 4) {
        int64_t tokens[3 * 16];
        for (size_t i = 0; i < 3 * count; i++)
            tokens[i] = text[i / count][(size_t)qcc_sequence_length(all[i / count]) + i % count];
        ASSERT_OK(qcc_feed(context, all, 3, tokens, count, &test_error));
        ck_assert_int_eq(qcc_context_output(context, 0)->shape[0],
                         _i ? 3 : 2); /* In the last run. */
        for (int i = 0; i < 3; i++)
            assert_logits(all[i], expected[i]);
    }
    finish(all, 3);
}
END_TEST

START_TEST(with_an_encoders_memory)
{
    load(with_encoder, NULL);
    start("2", "2");
    const float *expected = interpret(text[0], 300);
    qcc_sequence *s = new_sequence();
    ASSERT_FAILS(feed(s, text[0], 1), QCC_BAD_USAGE, "encoder's memory");
    ASSERT_FAILS(qcc_sequence_set_memory(s, memory, 1, &test_error), QCC_BAD_DATA,
                 "lacks 'past_key_values.0.encoder.value'");
    qcc_array outputs[] = {memory[1], memory[0]};
    outputs[0].name = "present.0.encoder.value";
    ASSERT_OK(qcc_sequence_set_memory(s, outputs, 2, &test_error));
    ASSERT_OK(feed(s, text[0], 299));
    assert_logits(s, expected);
    ASSERT_OK(qcc_sequence_truncate(s, 0, &test_error));
    ASSERT_OK(feed(s, text[0], 2));
    assert_logits(s, expected);
    finish(&s, 1);
}
END_TEST

static int64_t allowed;

static bool has_run_out(void)
{
    return allowed-- <= 0;
}

START_TEST(a_failure_loses_nothing)
{
    test_ledger ledger = {0};
    load(batched, &ledger);
    start("1", "2");
    const float *expected = interpret(text[0], CONTEXT);
    qcc_sequence *s = new_sequence(), *twice[] = {s, s};
    ASSERT_OK(feed(s, text[0], 5));
    ASSERT_FAILS(feed(s, text[0], CONTEXT - 4), QCC_BAD_DATA,
                 "the context holds 310 tokens, but the sequence has 5 and is given 306 more");
    text[1][CONTEXT - 1] = WORDS; /* The first of two runs succeeds. */
    ASSERT_FAILS(feed(s, text[1], CONTEXT - 5), QCC_BAD_DATA, "index_select");
    ASSERT_FAILS(feed(s, text[0], 0), QCC_BAD_USAGE, "one token");
    ASSERT_FAILS(qcc_feed(context, twice, 2, text[0], 1, &test_error), QCC_BAD_USAGE, "twice");
    ASSERT_FAILS(qcc_sequence_truncate(s, 6, &test_error), QCC_BAD_USAGE,
                 "from 0 to the sequence's 5");
    ASSERT_FAILS(qcc_sequence_set_memory(s, memory, 2, &test_error), QCC_BAD_USAGE, "no encoder");
    ck_assert_int_eq(qcc_sequence_length(s), 5);
    assert_logits(s, expected);
    ASSERT_OK(feed(s, text[0], 1));
    assert_logits(s, expected);
    /* Each of a new sequence's allocations is refused in turn. */
    qcc_sequence_free(s);
    s = new_sequence();
    for (int64_t spared = 0; !qcc_sequence_length(s); spared++) {
        allowed = spared;
        ledger.refuses = has_run_out;
        qcc_status status = feed(s, text[0], CONTEXT);
        ck_assert(status == QCC_NO_MEMORY || (status == QCC_OK && spared > 0));
    }
    assert_logits(s, expected);
    finish(&s, 1);
    ck_assert_int_eq(ledger.bytes, 0);
}
END_TEST

START_TEST(what_is_no_decoder_is_refused)
{
    static const struct {
        variant variant;
        const char *message;
    } cases[] = {
        {{", %mood: f32[]", OWN_POSITIONS, RESIDUAL},
         "its input 'mood' is f32[], and not one that qcc can supply"},
        {{"", OWN_POSITIONS,
          "%total = sum %past_key_values.0.key\n %mixed = add %attended, %total"},
         "expected 'past_key_values.0.key' to be the cache of a plain attention"},
    };
    qcc_sequence *s;
    load(cases[_i].variant, NULL);
    ASSERT_FAILS(compile(OPTIONS("context", "9"), &program), QCC_UNSUPPORTED, cases[_i].message);
    ASSERT_FAILS(compile(OPTIONS("context", "9", "interpret", "1"), &program), QCC_BAD_USAGE,
                 "needs machine code");
    ASSERT_OK(compile(OPTIONS("interpret", "1"), &program));
    ASSERT_FAILS(qcc_sequence_new(program, &s, &test_error), QCC_BAD_USAGE, "the option 'context'");
    finish(NULL, 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("sequences");
    TCase *tests = test_scratch_case(suite, "sequences");
    tcase_add_loop_test(tests, however_the_tokens_come, 0, 2);
    tcase_add_loop_test(tests, beside_other_sequences, 0, 2);
    tcase_add_test(tests, with_an_encoders_memory);
    tcase_add_test(tests, a_failure_loses_nothing);
    tcase_add_loop_test(tests, what_is_no_decoder_is_refused, 0, 2);
    return suite;
}
