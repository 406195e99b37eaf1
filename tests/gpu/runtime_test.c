/* Running on a GPU through the public interface. Each test must also leave nothing on the GPU. */
#include "tests/gpu/emulator/driver.h"
#include "tests/gpu/emulator/emulator.h"
#include "tests/support/network.h"

#include <stdlib.h>

#define ON_GPU(...) TEST_OPTIONS("device", "cuda", __VA_ARGS__)
#define PLAIN "quantize", "none"

static const char negate[] = "method @forward(%self, %x: f32[n]) {\n%y = neg %x\nreturn %y\n}";

static void expect_nothing_left(void *unused)
{
    ck_assert_int_eq(emu_read_counters().live_allocations, 0);
    ck_assert_int_eq(emu_read_counters().live_handles, 0);
}

static void set_up(void)
{
    unsetenv("QCC_EMULATED_GPU");
    unsetenv("QCC_EMULATED_MEMORY");
    *ir_arena_defer(test_ctx->arena, expect_nothing_left) = test_ctx;
}

static const char *file_of(const char *members)
{
    const char *text = ir_format(test_ctx->arena, "module @m {\n%s\n}", members);
    test_write("m.qir", text, strlen(text));
    return "m.qir";
}

static qcc_context *context_of(const char *path, const qcc_options *options)
{
    return test_context(test_program(path, options));
}

static qcc_status run(qcc_context *context, qcc_array input)
{
    return qcc_run(context, &input, 1, &test_error);
}

static qcc_array floats(int64_t count)
{
    return rt_tensor_array(TEST_FLOATS(count), NULL);
}

static void expect_negated(const float *y, qcc_array x)
{
    for (int64_t i = 0; i < x.shape[0]; i++)
        ck_assert_float_eq(y[i], -((const float *)x.data)[i]);
}

static void expect_to_negate(qcc_context *context, qcc_array x)
{
    ASSERT_OK(run(context, x));
    expect_negated(qcc_context_output(context, 0)->data, x);
}

/* ---- The test's own memory on the GPU ---- */

static cu_address address_of(const void *pointer)
{
    return (uintptr_t)pointer;
}

static void enter(void)
{
    cu_context *context;
    ck_assert(!cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxPushCurrent_v2(context));
}

static void leave(void)
{
    ck_assert(!cuCtxPopCurrent_v2(NULL) && !cuDevicePrimaryCtxRelease_v2(0));
}

static void release(void *memory)
{
    enter();
    ck_assert(!cuMemFree_v2(address_of(memory)));
    leave();
}

/* It ends where its allocation does, and starts `offset` bytes into it. */
static char *gpu_memory(size_t size, size_t offset)
{
    cu_address address;
    char *memory;
    enter();
    ck_assert(!cuMemAlloc_v2(&address, offset + size));
    leave();
    memcpy((void *)&memory, &address, sizeof memory);
    *ir_arena_defer(test_ctx->arena, release) = memory;
    return memory + offset;
}

static void *copy(void *to, const void *from, size_t size)
{
    enter();
    ck_assert(!cuMemcpyAsync(address_of(to), address_of(from), size, NULL));
    leave();
    return to;
}

static qcc_array on_gpu(qcc_array array, size_t offset)
{
    size_t size = rt_array_bytes(&array);
    array.data = copy(gpu_memory(size, offset), array.data, size);
    return array;
}

static void *on_host(const void *data, size_t size)
{
    return copy(IR_ARRAY(test_ctx->arena, char, size), data, size);
}

/* ---- Weights and recordings ---- */

static const char *const flows[][2] = {
    {"quantize", "none"}, {"quantize", "dynamic"}, {"calibrate", "samples.npz"}};

/* The network ends in a routine, which runs on the CPU. */
START_TEST(a_network_gives_the_same_bits_when_replayed)
{
    const char *const *flow = flows[_i];
    test_write_network();
    qcc_context *interpreter =
        context_of("network.qmod", TEST_OPTIONS("interpret", "1", flow[0], flow[1]));
    qcc_context *gpu =
        context_of("network.qmod", ON_GPU(flow[0], flow[1], "profile", _i ? "0" : "1"));
    for (int i = 0; i < 6; i++) {
        test_answer answer = test_answer_for(interpreter, 2 - i % 2, 3 - i % 2);
        ASSERT_OK(run(gpu, answer.input));
        ck_assert(test_gave(gpu, &answer));
        ck_assert_int_eq(emu_read_counters().graph_launches > 0, i >= 2);
        ck_assert(qcc_context_gpu_seconds(gpu) > 0);
    }
    ck_assert(qcc_context_gpu_seconds(interpreter) == 0);
}

static int64_t bytes_uploaded_by(qcc_context *context, const qcc_array *input)
{
    int64_t before = emu_read_counters().bytes_to_device;
    ASSERT_OK(qcc_run(context, input, input != NULL, &test_error));
    return emu_read_counters().bytes_to_device - before;
}

static void free_program(void *program)
{
    qcc_program_free(program);
}

static qcc_program *program_for(qcc_model *model, const char *method)
{
    qcc_program *program;
    ASSERT_OK(qcc_compile(model, ON_GPU("method", method), &program, &test_error));
    return *ir_arena_defer(test_ctx->arena, free_program) = program;
}

START_TEST(an_attribute_is_uploaded_once_for_each_value)
{
    const char *path = file_of("attr @w: f32[3] = [1.0, 2.0, 3.0]\n"
                               "method @read(%self) {\n"
                               "  %w = get_attr %self, @w\n"
                               "  %y = neg %w\n"
                               "  return %y\n"
                               "}\n"
                               "method @write(%self, %x: f32[3]) {\n"
                               "  set_attr %self, @w, %x\n"
                               "  return\n"
                               "}");
    qcc_model *model;
    ASSERT_OK(qcc_model_load(path, NULL, &model, &test_error));
    const qcc_program *read = program_for(model, "read");
    qcc_context *readers[] = {test_context(read), test_context(read)};
    qcc_context *writer = test_context(program_for(model, "write"));
    qcc_model_free(model);
    qcc_array w = {NULL, QCC_F32, 1, {3}, (float[]){1, 2, 3}};
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < 4; i++) {
            ck_assert_int_eq(bytes_uploaded_by(readers[i % 2], NULL), i ? 0 : rt_array_bytes(&w));
            expect_negated(qcc_context_output(readers[i % 2], 0)->data, w);
        }
        w = floats(3);
        ASSERT_OK(run(writer, round ? on_gpu(w, 0) : w));
    }
}

START_TEST(later_runs_upload_only_their_inputs)
{
    const qcc_program *program =
        test_program(QCC_SOURCE_DIR "/docs/examples/digits.qir", ON_GPU("quantize", "dynamic"));
    qcc_context *contexts[] = {test_context(program), test_context(program)};
    for (int i = 0; i < 4; i++) {
        qcc_array x = rt_tensor_array(TEST_FLOATS(1 + i, 64), NULL);
        int64_t extra = bytes_uploaded_by(contexts[i % 2], &x) - (int64_t)rt_array_bytes(&x);
        ck_assert(i ? extra == 0 : extra >= qcc_program_weight_bytes(program));
    }
}

/* Sizes shrink while the addresses stay, then outgrow their buffers, and are too many to record. */
START_TEST(a_recording_serves_only_its_sizes)
{
    qcc_context *context = context_of(file_of(negate), ON_GPU(PLAIN));
    for (int i = 0; i < 200; i++) {
        int64_t count = (const int64_t[]){300, 5, 299, 0, 300 + i}[i % 5];
        for (int again = 0; again < 3; again++) {
            int64_t replays = emu_read_counters().graph_launches;
            expect_to_negate(context, floats(count));
            ck_assert(!again || emu_read_counters().graph_launches == replays + 1);
        }
    }
    ck_assert_int_lt(emu_read_counters().live_handles, 40);
}

START_TEST(a_recording_serves_only_its_addresses)
{
    qcc_context *context = context_of(file_of(negate), ON_GPU(PLAIN));
    size_t size = 8 * sizeof(float);
    char *places[] = {gpu_memory(size, 0), gpu_memory(size, 0), gpu_memory(size, 0)};
    for (int i = 0; i < 18; i++) {
        qcc_array x = floats(8), there = x;
        there.data = copy(places[i % 3], x.data, size);
        qcc_buffer y = {NULL, places[(i + 1 + i % 2) % 3], size};
        ASSERT_OK(qcc_run_into(context, &there, 1, &y, 1, &test_error));
        expect_negated(on_host(y.data, size), x);
    }
    ck_assert_int_gt(emu_read_counters().graph_launches, 0);
}

/* ---- Inputs and outputs ---- */

START_TEST(only_unaligned_memory_is_copied)
{
    const size_t offsets[] = {0, 16, 4, 8}, size = 64 * sizeof(float);
    size_t from = offsets[_i % 4], to = offsets[_i / 4];
    qcc_context *context = context_of(
        file_of("method @forward(%self, %x: f32[64]) {\n%y = neg %x\nreturn %y\n}"), ON_GPU(PLAIN));
    qcc_array x = floats(64), there = on_gpu(x, from);
    qcc_buffer y = {NULL, gpu_memory(size, to), size};
    int64_t before = emu_read_counters().bytes_copied;
    ASSERT_OK(qcc_run_into(context, &there, 1, &y, 1, &test_error));
    ck_assert_int_eq(emu_read_counters().bytes_copied - before,
                     size * ((from % 16 != 0) + (to % 16 != 0)));
    ck_assert_ptr_eq(qcc_context_output(context, 0)->data, y.data);
    expect_negated(on_host(y.data, size), x);
}

START_TEST(routines_take_and_give_memory_on_the_gpu)
{
    qcc_context *context = context_of(file_of("method @forward(%self, %x: i32[n]) {\n"
                                              "  %a = cumsum %x {axis = 0}\n"
                                              "  %b = neg %a\n"
                                              "  %c = cumsum %b {axis = 0}\n"
                                              "  %y = cumsum %c {axis = 0}\n"
                                              "  return %y\n"
                                              "}"),
                                      ON_GPU(PLAIN));
    qcc_array x = on_gpu((qcc_array){NULL, QCC_I32, 1, {3}, (int32_t[]){1, 2, 3}}, 0);
    const int32_t expected[] = {-1, -5, -15};
    qcc_buffer y = {NULL, gpu_memory(sizeof expected, 0), sizeof expected};
    for (int i = 0; i < 3; i++) {
        ASSERT_OK(qcc_run_into(context, &x, 1, &y, 1, &test_error));
        ck_assert_int_eq(memcmp(on_host(y.data, y.size), expected, y.size), 0);
    }
}

START_TEST(host_nodes_work_on_copies)
{
    const char *path = file_of("method @forward(%self, %x: f32[n]) {\n"
                               "  %a = neg %x\n"
                               "  %b = mul %a, 2.0\n"
                               "  %y = div %b, 2.0\n"
                               "  return %y\n"
                               "}");
    qcc_context *context = context_of(path, ON_GPU(PLAIN, "block", "op:mul"));
    qcc_array x = floats(4);
    expect_to_negate(context, x);
    ck_assert_int_eq(emu_read_counters().kernel_launches, 2);
    ASSERT_OK(run(context, on_gpu(x, 0)));
    ck_assert_float_eq(((const float *)qcc_context_output(context, 0)->data)[3],
                       -((const float *)x.data)[3]);
}

/* ---- Runs that fail ---- */

/* A kernel's check, one in a kernel with barriers, one before a routine, and a routine's own. */
static const char *const lookups[] = {
    "%y = index_select %table, %i",
    "%a = index_select %table, %i\n%b = unsqueeze %a {axis = 0}\n%y = softmax %b",
    "%a = index_select %table, %i\n%y = cumsum %a {axis = 0}",
    "%at = unsqueeze %i {axis = 1}\n%f = cast %i {dtype = f32}\n%y = scatter_nd %table, %at, %f",
};

START_TEST(a_failed_check_reads_as_on_the_cpu)
{
    const char *path = file_of(ir_format(test_ctx->arena,
                                         "method @forward(%%self, %%i: i64[n]) {\n"
                                         "  %%table = constant [1.0, 2.0, 4.0]\n"
                                         "  %s\n"
                                         "  return %%y\n"
                                         "}",
                                         lookups[_i]));
    qcc_context *cpu = context_of(path, TEST_OPTIONS(PLAIN)),
                *gpu = context_of(path, ON_GPU(PLAIN));
    int64_t indices[3000] = {0};
    for (int i = 0; i < 8; i++) {
        qcc_array x = {NULL, QCC_I64, 1, {i < 4 ? 40 : 3000}, indices};
        indices[i % 4 ? 33 : 0] = i % 2 ? 2 : -((int64_t)5 << 32) - i;
        qcc_status status = run(cpu, x);
        qcc_error expected = test_error;
        ck_assert_int_eq(status, i % 2 ? QCC_OK : QCC_BAD_DATA);
        ck_assert_int_eq(run(gpu, x), status);
        const qcc_array *y = qcc_context_output(cpu, 0);
        if (y)
            ck_assert_mem_eq(qcc_context_output(gpu, 0)->data, y->data, rt_array_bytes(y));
        else
            ck_assert_str_eq(test_error.message, expected.message);
        indices[0] = indices[33] = 0;
    }
}

START_TEST(a_run_can_be_cancelled)
{
    qcc_context *context = context_of(file_of(negate), ON_GPU(PLAIN));
    for (int i = 0; i < 3; i++) {
        qcc_context_cancel(context);
        ASSERT_FAILS(run(context, floats(9)), QCC_CANCELLED, "cancelled");
        ck_assert_int_eq(emu_read_counters().kernel_launches, i);
        qcc_context_resume(context);
        expect_to_negate(context, floats(9));
    }
}

/* A real GPU is then lost to the process, so only the CPU is asked to go on. */
START_TEST(a_kernel_may_fault)
{
    qcc_context *context = context_of(file_of(negate), ON_GPU(PLAIN));
    for (int i = 0; i < _i; i++)
        expect_to_negate(context, floats(9));
    emu_fault_next_kernel();
    ASSERT_FAILS(run(context, floats(9)), QCC_INTERNAL_ERROR, "illegal memory access");
    ck_assert_ptr_null(qcc_context_output(context, 0));
    expect_to_negate(context_of("m.qir", TEST_OPTIONS(PLAIN)), floats(9));
}

/* Memory grows until it is enough, so that each weight and buffer in turn is the one too many. */
START_TEST(the_gpu_may_have_too_little_memory)
{
    test_write_network();
    test_answer answer =
        test_answer_for(context_of("network.qmod", TEST_OPTIONS(PLAIN, "interpret", "1")), 1, 2);
    qcc_context *context = context_of("network.qmod", ON_GPU(PLAIN));
    for (int bytes = 0;; bytes += 64) {
        setenv("QCC_EMULATED_MEMORY", ir_format(test_ctx->arena, "%d", bytes), 1);
        qcc_status status = run(context, answer.input);
        if (bytes && status == QCC_OK)
            break;
        ASSERT_FAILS(status, QCC_NO_MEMORY, "the GPU cannot hold the model's tensors");
    }
    ck_assert(test_gave(context, &answer));
    ASSERT_FAILS(run(context, test_images(2, 9)), QCC_NO_MEMORY, "the next one takes");
    unsetenv("QCC_EMULATED_MEMORY");
    ASSERT_OK(run(context, answer.input));
    ck_assert(test_gave(context, &answer));
}

START_TEST(a_tensor_may_be_too_large_to_index)
{
    qcc_context *context = context_of(file_of("method @forward(%self, %x: f32[n]) {\n"
                                              "  %square = expand %x {shape = [n, n]}\n"
                                              "  %most = amax %square {axes = [0]}\n"
                                              "  %y = neg %most\n"
                                              "  return %y\n"
                                              "}"),
                                      ON_GPU(PLAIN));
    ASSERT_FAILS(run(context, floats(46341)), QCC_BAD_DATA, "the number of elements, on a GPU,");
    expect_to_negate(context, floats(9));
}

/* ---- GPUs that will not do ---- */

static const struct refusal {
    const char *gpu, *option, *value;
    qcc_status status;
    const char *message;
} refusals[] = {
    {"none", "device", "cuda", QCC_UNSUPPORTED, "no CUDA-capable device"},
    {"none", "cpu", "sm_80", QCC_UNSUPPORTED, "no CUDA-capable device"},
    {"90", "device", "cuda:7", QCC_UNSUPPORTED, "no device 'cuda:7'; this process sees 1 GPU"},
    {"75", "device", "cuda", QCC_UNSUPPORTED, "expected a GPU of sm_80 or later, found sm_75"},
    {"86", "cpu", "sm_90", QCC_UNSUPPORTED, "is an sm_86, and cannot run code for sm_90"},
    {"100", "cpu", "sm_90a", QCC_UNSUPPORTED, "is an sm_100, and cannot run code for sm_90a"},
    {"90", "cpu", "sm_70", QCC_BAD_USAGE, "there is no level 'sm_70'"},
};

START_TEST(an_unfit_gpu_is_an_error)
{
    const struct refusal *r = &refusals[_i];
    qcc_model *model;
    qcc_program *program;
    setenv("QCC_EMULATED_GPU", r->gpu, 1);
    ASSERT_OK(qcc_model_load(file_of(negate), NULL, &model, &test_error));
    ASSERT_FAILS(qcc_compile(model, TEST_OPTIONS(r->option, r->value), &program, &test_error),
                 r->status, r->message);
    unsetenv("QCC_EMULATED_GPU");
    expect_to_negate(test_context(program_for(model, "forward")), floats(9));
    qcc_model_free(model);
}

/* Loading fails if a kernel wants more shared memory than that GPU has. */
START_TEST(each_gpu_gets_its_own_level)
{
    static const char *const levels[][2] = {
        {"80", "sm_80"}, {"87", "sm_86"}, {"89", "sm_89"}, {"90", "sm_90a"}, {"120", "sm_90"}};
    setenv("QCC_EMULATED_GPU", levels[_i][0], 1);
    test_write_network();
    const qcc_program *program =
        test_program("network.qmod", ON_GPU(flows[_i % 3][0], flows[_i % 3][1]));
    ck_assert_str_eq(qcc_program_cpu(program), levels[_i][1]);
    ck_assert_str_eq(qcc_program_device(program), "cuda:0");
}

static TCase *add_case(Suite *suite, const char *name)
{
    TCase *tests = test_scratch_case(suite, name);
    tcase_add_checked_fixture(tests, set_up, NULL);
    return tests;
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("gpu/runtime");
    TCase *tests = add_case(suite, "runs");
    tcase_add_loop_test(tests, a_network_gives_the_same_bits_when_replayed, 0, RT_COUNT(flows));
    tcase_add_test(tests, an_attribute_is_uploaded_once_for_each_value);
    tcase_add_test(tests, later_runs_upload_only_their_inputs);
    tcase_add_test(tests, a_recording_serves_only_its_sizes);
    tcase_add_test(tests, a_recording_serves_only_its_addresses);
    tcase_add_loop_test(tests, only_unaligned_memory_is_copied, 0, 16);
    tcase_add_test(tests, routines_take_and_give_memory_on_the_gpu);
    tcase_add_test(tests, host_nodes_work_on_copies);
    tests = add_case(suite, "errors");
    tcase_add_loop_test(tests, a_failed_check_reads_as_on_the_cpu, 0, RT_COUNT(lookups));
    tcase_add_test(tests, a_run_can_be_cancelled);
    tcase_add_loop_test(tests, a_kernel_may_fault, 0, 3);
    tcase_add_test(tests, the_gpu_may_have_too_little_memory);
    tcase_add_test(tests, a_tensor_may_be_too_large_to_index);
    tcase_add_loop_test(tests, an_unfit_gpu_is_an_error, 0, RT_COUNT(refusals));
    tcase_add_loop_test(tests, each_gpu_gets_its_own_level, 0, 5);
    return suite;
}
