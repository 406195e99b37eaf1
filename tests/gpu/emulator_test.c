/* Tests the emulator itself, with kernels that are written in LLVM IR. */
#include "tests/gpu/emulator/driver.h"
#include "tests/gpu/emulator/emulator.h"
#include "tests/support/suite.h"

#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/TargetMachine.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { THREADS = 128, BLOCKS = 2, BUFFER_BYTES = 16 * THREADS, SHARED_BYTES = 16 * 1024 };

/* clang-format off */
#define ASM(type, text, constraints, inputs) \
    "call " type " asm sideeffect \"" text ";\", \"" constraints "\"(" inputs ")\n"
#define DO(text) ASM("void", text, "", "")
#define FOUR "{i32, i32, i32, i32}"
#define SPLIT(v) \
    v "0 = extractvalue " FOUR v ", 0\n" v "1 = extractvalue " FOUR v ", 1\n" \
    v "2 = extractvalue " FOUR v ", 2\n" v "3 = extractvalue " FOUR v ", 3\n"
#define PARTS(v) "i32 " v "0, i32 " v "1, i32 " v "2, i32 " v "3"
#define ZEROS "i32 0, i32 0, i32 0, i32 0"

#define LOAD(address) ASM("i32", "ld.global.b32 $0, [$1]", "=r,l", "i64 " address)
#define STORE(address) ASM("void", "st.global.b32 [$0], 0", "l", "i64 " address)
#define STORE_FOUR(v) SPLIT(v) \
    ASM("void", "st.global.v4.b32 [$0], {$1, $2, $3, $4}", "l,r,r,r,r", "i64 %global, " PARTS(v))
#define READ(address) ASM("i32", "ld.shared.b32 $0, [$1]", "=r,r", "i32 " address)
#define WRITE(address) ASM("void", "st.shared.b32 [$0], 0", "r", "i32 " address)
#define COPY(to) \
    ASM("void", "cp.async.cg.shared.global [$0], [$1], 16", "r,l", "i32 " to ", i64 %global") \
    DO("cp.async.commit_group")
#define WAIT(groups) DO("cp.async.wait_group " #groups)
#define BARRIER DO("bar.sync 0")
#define FENCE DO("fence.proxy.async.shared::cta")
#define WAIT_FOR_GRID DO("griddepcontrol.wait")
#define SHUFFLE ASM("i32", "shfl.sync.bfly.b32 $0, $1, 1, 31, -1", "=r,r", "i32 %tid")
#define IF_ODD(code, otherwise) \
    "br i1 %odd, label %yes, label %no\nyes:\n" code "ret void\nno:\n" otherwise

/* A and B both start at offset 0, with the 64-byte swizzle and 512 bytes to 8 rows. */
#define WGMMA \
    "%start = lshr i32 %base, 4\n%wide = zext i32 %start to i64\n" \
    "%descriptor = or i64 %wide, u0x8000002000000000\n" \
    DO("wgmma.fence.sync.aligned") \
    "%sums = " ASM(FOUR, "wgmma.mma_async.sync.aligned.m64n8k32.s32.u8.s8 {$0, $1, $2, $3}, $4, $4, 1", \
                   "=r,=r,=r,=r,l,0,1,2,3", "i64 %descriptor, " ZEROS) \
    DO("wgmma.commit_group.sync.aligned") SPLIT("%sums")
#define WAIT_FOR_WGMMA \
    "%d = " ASM(FOUR, "wgmma.wait_group.sync.aligned 0", "=r,=r,=r,=r,0,1,2,3", PARTS("%sums"))

/* A thread has 16 bytes at %global, and 16 shared ones at %own. Its neighbor's are at %other. */
static const char prologue[] =
    "target triple = \"nvptx64-nvidia-cuda\"\n"
    "@shared = external addrspace(3) global [0 x i8], align 1024\n"
    "define ptx_kernel void @unused() {\nret void\n}\n"
    "define ptx_kernel void @test(i64 %buffer) {\n"
    "%tid = " ASM("i32", "mov.u32 $0, %tid.x", "=r", "")
    "%odd = trunc i32 %tid to i1\n"
    "%offset = mul i32 %tid, 16\n"
    "%offset64 = zext i32 %offset to i64\n"
    "%global = add i64 %buffer, %offset64\n"
    "%base = ptrtoint ptr addrspace(3) @shared to i32\n"
    "%own = add i32 %base, %offset\n"
    "%other = xor i32 %own, 16\n";

static const struct {
    const char *code;
    const char *cause; /* NULL if the kernel is right */
    bool starts_early;
} kernels[] = {
    {"%a = add i64 %global, 12\n" LOAD("%a") STORE("%a")},
    {"%a = add i64 %global, 16\n" LOAD("%a"), "outside every allocation"},
    {"%a = sub i64 %global, 4\n" STORE("%a"), "outside every allocation"},
    {"%a = add i64 %global, 2\n" LOAD("%a"), "misaligned"},
    {ASM("i32", "@$1 ld.global.b32 $0, [$2]", "=r,b,l", "i1 false, i64 0")},
    {ASM("void", "cp.async.ca.shared.global [$0], [$1], 8, 0", "r,l", "i32 %own, i64 0")},
    {"%a = add i32 %base, 16384\n" READ("%a"), "outside the 16384 bytes"},
    {"%a = add i32 %own, 1\n" WRITE("%a"), "misaligned"},

    {WRITE("%own") READ("%own") BARRIER READ("%other") BARRIER WRITE("%own")},
    {"%a = add i32 %base, %tid\n" ASM("void", "st.shared.u8 [$0], 0", "r", "i32 %a")},
    {WRITE("%base"), "which thread 0 wrote"},
    {IF_ODD(READ("%other"), WRITE("%own")), "which thread 0 wrote"},
    {IF_ODD(WRITE("%other"), READ("%own")), "another thread read"},

    {COPY("%own") WAIT(0) READ("%own") BARRIER READ("%other")},
    {COPY("%own") BARRIER READ("%own"), "cp.async of thread 0"},
    {COPY("%own") WAIT(1) READ("%own"), "cp.async of thread 0"},
    {COPY("%own") BARRIER WAIT(0) SHUFFLE READ("%other"), "which thread 1 wrote"},

    {WRITE("%own") FENCE BARRIER WGMMA WAIT_FOR_WGMMA BARRIER WRITE("%own")},
    {WRITE("%own") BARRIER FENCE WGMMA, "no fence.proxy.async"},
    {COPY("%own") FENCE WAIT(0) BARRIER WGMMA, "no fence.proxy.async"},
    {WGMMA BARRIER WRITE("%own"), "wgmma that is in flight"},
    {WGMMA BARRIER WAIT_FOR_WGMMA WRITE("%own"), "race"},

    {IF_ODD("", SHUFFLE BARRIER)},
    {IF_ODD(SHUFFLE, BARRIER), "deadlock"},
    {IF_ODD("", WGMMA), "needs the whole warp"},

    {LOAD("%global") WAIT_FOR_GRID, NULL, true},
    {STORE("%global") WAIT_FOR_GRID, "writes global memory before", true},
    {LOAD("%global") WAIT_FOR_GRID STORE("%global"), "reads memory that kernels write", true},
};

/* The buffer's first 32 chunks of 16 bytes are the four tiles of A. B is A's upper half. */
static const char mma_kernel[] =
    COPY("%own") WAIT(0) BARRIER
    "%a = " ASM(FOUR, "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {$0, $1, $2, $3}, [$4]",
                "=r,=r,=r,=r,r", "i32 %own") SPLIT("%a")
    "%d = " ASM(FOUR, "mma.sync.aligned.m16n8k32.row.col.s32.u8.s8.s32 "
                      "{$0, $1, $2, $3}, {$4, $5, $6, $7}, {$4, $6}, {$0, $1, $2, $3}",
                "=r,=r,=r,=r,r,r,r,r,0,1,2,3", PARTS("%a") ", i32 0, i32 1, i32 2, i32 3")
    STORE_FOUR("%d");

/* The buffer is 32 rows of 64 bytes, which this kernel swizzles. */
static const char wgmma_kernel[] =
    "%line = lshr i32 %offset, 3\n%flip = and i32 %line, 48\n%place = xor i32 %own, %flip\n"
    COPY("%place") WAIT(0) FENCE BARRIER WGMMA WAIT_FOR_WGMMA STORE_FOUR("%d");
/* clang-format on */

static cu_stream *stream;
static cu_address buffer;
static cu_module *module;
static cu_function *function;
static FILE *messages;
static int real_stderr;

#define OK(call) ck_assert_int_eq(call, CU_SUCCESS)

static void open_gpu(void)
{
    messages = tmpfile();
    ck_assert_ptr_nonnull(messages);
    real_stderr = dup(STDERR_FILENO);
    dup2(fileno(messages), STDERR_FILENO);
    setenv("QCC_EMULATED_GPU", "90", true);
    cu_context *context;
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxPushCurrent_v2(context));
    OK(cuStreamCreate(&stream, 0));
    OK(cuMemAlloc_v2(&buffer, BUFFER_BYTES));
    module = NULL;
}

static void close_gpu(void)
{
    dup2(real_stderr, STDERR_FILENO);
    close(real_stderr);
    fclose(messages);
    if (module)
        OK(cuModuleUnload(module));
    OK(cuMemFree_v2(buffer));
    OK(cuStreamDestroy_v2(stream));
    OK(cuCtxPopCurrent_v2(NULL));
    OK(cuDevicePrimaryCtxRelease_v2(0));
    ck_assert_int_eq(emu_read_counters().live_allocations, 0);
    ck_assert_int_eq(emu_read_counters().live_handles, 0);
}

static void expect_message(const char *part)
{
    char text[512] = "";
    ck_assert_int_ge(pread(fileno(messages), text, sizeof text - 1, 0), 0);
    ck_assert_msg(part ? strstr(text, part) != NULL : !*text, "the emulator said: %s", text);
}

static LLVMTargetMachineRef new_gpu_machine(void)
{
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    return LLVMCreateTargetMachine(LLVMGetTargetFromName("nvptx64"), "nvptx64-nvidia-cuda",
                                   "sm_90a", "+ptx80", LLVMCodeGenLevelDefault, LLVMRelocDefault,
                                   LLVMCodeModelDefault);
}

static cu_result load_kernel(const char *code)
{
    char *text, *message = NULL;
    int length = asprintf(&text, "%s%sret void\n}\n", prologue, code);
    LLVMContextRef context = LLVMContextCreate();
    LLVMMemoryBufferRef source = LLVMCreateMemoryBufferWithMemoryRange(text, length, "", true), ptx;
    LLVMTargetMachineRef machine = new_gpu_machine();
    LLVMModuleRef ir;
    if (LLVMParseIRInContext(context, source, &ir, &message) ||
        LLVMTargetMachineEmitToMemoryBuffer(machine, ir, LLVMAssemblyFile, &message, &ptx))
        ck_abort_msg("%s", message);
    cu_result result = cuModuleLoadDataEx(&module, LLVMGetBufferStart(ptx), 0, NULL, NULL);
    LLVMDisposeMemoryBuffer(ptx);
    LLVMDisposeTargetMachine(machine);
    LLVMContextDispose(context);
    free(text);
    return result ? result : cuModuleGetFunction(&function, module, "test");
}

static cu_result launch(unsigned blocks, unsigned shared_bytes, bool starts_early)
{
    cu_launch_attribute early = {CU_LAUNCH_PROGRAMMATIC_SERIALIZATION, {.flag = starts_early}};
    cu_launch_config config = {
        .grid = {blocks, 1, 1},
        .block = {THREADS, 1, 1},
        .shared_bytes = shared_bytes,
        .stream = stream,
        .attributes = &early,
        .attribute_count = 1,
    };
    return cuLaunchKernelEx(&config, function, (void *[]){&buffer}, NULL);
}

START_TEST(only_kernels_that_break_a_rule_fail)
{
    OK(load_kernel(kernels[_i].code));
    for (int run = 0; run < 2; run++) {
        OK(launch(BLOCKS, SHARED_BYTES, kernels[_i].starts_early));
        expect_message(kernels[_i].cause);
        ck_assert_int_eq(cuStreamSynchronize(stream), kernels[_i].cause ? CU_ILLEGAL_ADDRESS : 0);
        OK(cuStreamSynchronize(stream));
    }
}
END_TEST

static uint8_t input[BUFFER_BYTES];
static int32_t output[THREADS][4];

static void run_on_random_input(const char *code)
{
    uint32_t state = 1;
    for (int i = 0; i < BUFFER_BYTES; i++)
        input[i] = (state = state * 1664525 + 1013904223) >> 24;
    OK(load_kernel(code));
    OK(cuMemcpyAsync(buffer, (uintptr_t)input, sizeof input, stream));
    OK(launch(1, SHARED_BYTES, false));
    OK(cuMemcpyAsync((uintptr_t)output, buffer, sizeof output, stream));
    expect_message(NULL);
    OK(cuStreamSynchronize(stream));
}

/* Which of a lane's four sums is this element of D. */
static int sum_index(int row, int column)
{
    return row / 8 % 2 * 2 + column % 2;
}

static int32_t element_of_product(int row, int column)
{
    return output[row / 16 * 32 + row % 8 * 4 + column / 2][sum_index(row, column)];
}

START_TEST(mma_agrees_with_a_loop)
{
    run_on_random_input(mma_kernel);
    uint8_t(*halves)[16][16] = (void *)input;
    for (int row = 0; row < 16; row++)
        for (int column = 0; column < 8; column++) {
            int32_t sum = sum_index(row, column);
            for (int k = 0; k < 32; k++)
                sum += halves[k / 16][row][k % 16] * (int8_t)halves[k / 16][column][k % 16];
            ck_assert_int_eq(element_of_product(row, column), sum);
        }
}
END_TEST

START_TEST(wgmma_agrees_with_a_loop)
{
    run_on_random_input(wgmma_kernel);
    uint8_t(*rows)[64] = (void *)input;
    for (int row = 0; row < 32; row++)
        for (int column = 0; column < 8; column++) {
            int32_t sum = 0;
            for (int k = 0; k < 32; k++)
                sum += rows[row][k] * (int8_t)rows[column][k];
            ck_assert_int_eq(element_of_product(row, column), sum);
        }
}
END_TEST

/* clang-format off */
static const struct {
    const char *code; /* defines %x */
    uint32_t in_thread_0;
} values[] = {
    {"%x = " SHUFFLE, 1},
    {"%x = " ASM("i32", "shfl.sync.idx.b32 $0, $1, 7, 31, -1", "=r,r", "i32 %tid"), 7},
    {"%x = " ASM("i32", "cvt.rni.s32.f32 $0, $1", "=r,f", "float -2.5"), -2},
    {"%x = " ASM("i32", "cvt.rni.s32.f32 $0, $1", "=r,f", "float 4294967296.0"), INT32_MAX},
    {"%x = " ASM("i32", "prmt.b32 $0, 0x44332211, 0x88776655, 0xF740", "=r", ""), 0xFF885511},
    {"%x = " ASM("i32", "dp4a.u32.s32 $0, 0x02FF, 0x03FF, 1000", "=r", ""), 1000 - 255 + 6},
    {"%x = " ASM("i32", "@$1 ld.shared.b32 $0, [0]", "=r,b,0", "i1 false, i32 5"), 5},
    {ASM("i32", "atom.global.cas.b32 $0, [$1], 0x7B7B7B7B, 9", "=r,l", "i64 %global")
     "%x = " LOAD("%global"), 9},
};
/* clang-format on */

START_TEST(instructions_give_the_values_of_the_manual)
{
    char code[512];
    snprintf(code, sizeof code, "%s%s", values[_i].code,
             ASM("void", "st.global.b32 [$0], $1", "l,r", "i64 %global, i32 %x"));
    OK(load_kernel(code));
    OK(launch(1, 0, false));
    uint32_t value;
    OK(cuMemcpyAsync((uintptr_t)&value, buffer, sizeof value, stream));
    OK(cuStreamSynchronize(stream));
    ck_assert_uint_eq(value, values[_i].in_thread_0);
}
END_TEST

START_TEST(an_unknown_instruction_is_named)
{
    OK(load_kernel(DO("membar.gl")));
    ck_assert_int_eq(launch(1, 0, false), CU_INVALID_PTX);
    expect_message("membar.gl");
}
END_TEST

START_TEST(much_shared_memory_must_be_asked_for)
{
    OK(load_kernel(""));
    ck_assert_int_eq(launch(1, 49 * 1024, false), CU_INVALID_VALUE);
    ck_assert_int_eq(cuFuncSetAttribute(function, CU_FUNCTION_MAX_SHARED_BYTES, 228 * 1024),
                     CU_INVALID_VALUE);
    OK(cuFuncSetAttribute(function, CU_FUNCTION_MAX_SHARED_BYTES, 227 * 1024));
    OK(launch(1, 227 * 1024, false));
}
END_TEST

START_TEST(a_graph_runs_only_when_it_is_launched)
{
    OK(load_kernel(STORE("%global")));
    int64_t before = emu_read_counters().kernel_launches;
    cu_graph *graph, *executable;
    OK(cuStreamBeginCapture_v2(stream, 0));
    OK(launch(1, 0, false));
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    OK(cuGraphDestroy(graph));
    ck_assert_int_eq(emu_read_counters().kernel_launches, before);

    emu_fault_next_kernel();
    OK(cuGraphLaunch(executable, stream));
    ck_assert_int_eq(cuStreamSynchronize(stream), CU_ILLEGAL_ADDRESS);
    OK(cuGraphLaunch(executable, stream));
    OK(cuStreamSynchronize(stream));
    ck_assert_int_eq(emu_read_counters().kernel_launches, before + 2);
    OK(cuGraphExecDestroy(executable));
}
END_TEST

START_TEST(the_driver_refuses_what_the_gpu_cannot_do)
{
    ck_assert_int_eq(cuMemsetD8Async(buffer + 1, 0, BUFFER_BYTES, stream), CU_INVALID_VALUE);
    ck_assert_int_eq(cuMemcpyAsync(buffer + 1, buffer, BUFFER_BYTES, stream), CU_INVALID_VALUE);
    ck_assert_int_eq(cuModuleLoadDataEx(&module, ".target sm_80", 0, NULL, NULL), CU_INVALID_PTX);
    expect_message("no LLVM IR");

    cu_address address;
    setenv("QCC_EMULATED_MEMORY", "4096", true);
    ck_assert_int_eq(cuMemAlloc_v2(&address, 4096), CU_OUT_OF_MEMORY);
    unsetenv("QCC_EMULATED_MEMORY");

    cu_context *context;
    OK(cuCtxPopCurrent_v2(&context));
    ck_assert_int_eq(cuMemAlloc_v2(&address, 1), CU_INVALID_CONTEXT);
    OK(cuCtxPushCurrent_v2(context));

    setenv("QCC_EMULATED_GPU", "86", true);
    ck_assert_int_eq(load_kernel(""), CU_INVALID_PTX);
    expect_message(".target");
}
END_TEST

Suite *test_suite(void)
{
    unsetenv("QCC_EMULATED_PTXAS"); /* These kernels' PTX only carries their IR. */
    Suite *suite = suite_create("emulator");
    TCase *tests = tcase_create("emulator");
    tcase_add_checked_fixture(tests, open_gpu, close_gpu);
    tcase_add_loop_test(tests, only_kernels_that_break_a_rule_fail, 0,
                        sizeof kernels / sizeof *kernels);
    tcase_add_test(tests, mma_agrees_with_a_loop);
    tcase_add_test(tests, wgmma_agrees_with_a_loop);
    tcase_add_loop_test(tests, instructions_give_the_values_of_the_manual, 0,
                        sizeof values / sizeof *values);
    tcase_add_test(tests, an_unknown_instruction_is_named);
    tcase_add_test(tests, much_shared_memory_must_be_asked_for);
    tcase_add_test(tests, a_graph_runs_only_when_it_is_launched);
    tcase_add_test(tests, the_driver_refuses_what_the_gpu_cannot_do);
    suite_add_tcase(suite, tests);
    return suite;
}
