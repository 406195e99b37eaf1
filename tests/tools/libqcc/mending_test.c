/* Wherever the mending of a calibrated model is cancelled or runs out of memory, the call fails
 * cleanly: with its status, a model that can only be freed, and nothing leaked. */
#include "ir/support/text.h"
#include "tests/support/ledger.h"
#include "tests/support/network.h"

enum { WIDTH = 10, SAMPLES = 2 };

/* Its first column is zeros. */
static void put_weight(ir_text *text, const char *name, int seed)
{
    ir_printf(text, "%%%s = constant [", name);
    for (int row = 0; row < WIDTH; row++) {
        ir_puts(text, row ? ", [0.0" : "[0.0");
        for (int column = 1; column < WIDTH; column++)
            ir_printf(text, ", %d.5", (row * seed + column * column * 5) % 13 - 6);
        ir_puts(text, "]");
    }
    ir_puts(text, "]\n");
}

/* The first input is huge and counts for nothing, so only float will do for the layer that reads
 * it. Mending therefore tries every preset, and then searches. */
static void write_model_and_data(void)
{
    ir_text text = {test_ctx->arena};
    ir_printf(&text, "module @m { method @forward(%%self, %%x: f32[n, %d]) {\n", WIDTH);
    put_weight(&text, "v", 3);
    put_weight(&text, "w", 7);
    ir_puts(&text, "%a = abs %x\n%b = linear %a, %v\n%y = linear %b, %w\nreturn %y } }");
    test_write("model.qir", ir_string(&text), text.size);
    float x[SAMPLES * WIDTH];
    for (int i = 0; i < RT_COUNT(x); i++)
        x[i] = i % WIDTH ? (float)(i % 7) : 1e5F;
    qcc_array data = {NULL, QCC_F32, 2, {SAMPLES, WIDTH}, x};
    ASSERT_OK(qcc_arrays_save("data.npy", &data, 1, &test_error));
}

static test_ledger ledger;

/* The events that could fail are counted from the first check on. */
static struct {
    bool is_checking;
    int64_t events, failing;
} trial;

static bool is_due(void)
{
    return trial.is_checking && ++trial.events == trial.failing;
}

static int poll_host(void *user)
{
    return is_due();
}

static int hear_progress(void *may_cancel, const char *stage, int64_t done, int64_t total)
{
    trial.is_checking |= strcmp(stage, "measure") == 0;
    return *(const bool *)may_cancel && is_due();
}

static qcc_status quantize(const qcc_options *options, int64_t failing)
{
    trial.is_checking = false;
    trial.events = 0;
    trial.failing = failing;
    qcc_model *model;
    qcc_program *program;
    ASSERT_OK(qcc_model_load("model.qir", options, &model, &test_error));
    qcc_status status = qcc_model_quantize(model, options, &test_error);
    trial.is_checking = false;
    if (status == QCC_OK)
        ck_assert(strstr(qcc_model_quantization(model)->qconfig, "= float"));
    else
        ck_assert_int_eq(qcc_compile(model, options, &program, NULL), QCC_BAD_USAGE);
    qcc_model_free(model);
    ck_assert_int_eq(ledger.bytes, 0);
    return status;
}

static void sweep(bool cancels, qcc_status expected, const char *message)
{
    enum { TRIALS = 40 };
    write_model_and_data();
    qcc_options *options = TEST_OPTIONS("calibrate", "data.npy", "interpret", "1", "threads", "1");
    ledger = (test_ledger){.refuses = cancels ? NULL : is_due};
    test_use_ledger(options, &ledger);
    qcc_options_set_progress(options, hear_progress, &cancels);
    qcc_options_set_poll(options, cancels ? poll_host : NULL, NULL);
    ASSERT_OK(quantize(options, 0));
    int64_t events = trial.events;
    ck_assert_int_gt(events, TRIALS);
    for (int i = 0; i <= TRIALS; i++)
        ASSERT_FAILS(quantize(options, 1 + (events - 1) * i / TRIALS), expected, message);
}

START_TEST(it_can_be_cancelled)
{
    sweep(true, QCC_CANCELLED, "cancelled");
}

START_TEST(it_can_run_out_of_memory)
{
    sweep(false, QCC_NO_MEMORY, "memory");
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("libqcc/mending");
    TCase *tests = test_scratch_case(suite, "mending");
    tcase_add_test(tests, it_can_be_cancelled);
    tcase_add_test(tests, it_can_run_out_of_memory);
    return suite;
}
