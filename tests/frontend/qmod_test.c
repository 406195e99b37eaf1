#include "frontend/qmod.h"

#include "frontend/model.h"
#include "tests/support/scratch.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define SEVENTEEN "[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17]"

static const char model[] = "module @m {\n"
                            "  attr @\"caf\xC3\xA9\": i8[17] = " SEVENTEEN "\n"
                            "  attr @unset: f32[2]\n"
                            "  attr @p: packed[1, 17] = packed([" SEVENTEEN "], [0.5], [0], [1])\n"
                            "}\n";

static ir_module *load(const char *path)
{
    ir_module *module;
    ASSERT_OK(fe_load_model(test_ctx, path, &module));
    return module;
}

static rt_tensor *value_of(const ir_module *module, const char *name)
{
    return ir_find_attribute(module, name)->slot->tensor;
}

static void assert_is_the_model(const ir_module *module)
{
    rt_tensor *const *parts = value_of(module, "p")->parts;
    for (int i = 0; i < 17; i++) {
        ck_assert_int_eq(rt_get_integer(value_of(module, "caf\xC3\xA9"), i), i + 1);
        ck_assert_int_eq(((const int8_t *)parts[RT_CODES]->data)[i], i + 1);
    }
    ck_assert(rt_get_real(parts[RT_SCALE], 0) == 0.5 && rt_get_real(parts[RT_BIAS], 0) == 1);
    ck_assert_ptr_null(value_of(module, "unset"));
}

/* Saves the model, and gives a copy of the file that may be changed. */
static uint8_t *saved_bytes(size_t *size)
{
    fe_chunk file;
    ASSERT_OK(fe_save_qmod(test_parse(model), "m.qmod"));
    ASSERT_OK(fe_read_file(test_ctx->arena, "m.qmod", 1, &file, &test_error));
    *size = file.size;
    return ir_copy(test_ctx->arena, file.data, file.size, 1);
}

static qcc_status read_bytes(const uint8_t *bytes, size_t size)
{
    ir_module *module;
    return fe_read_qmod(test_ctx, "m.qmod", (fe_chunk){bytes, size}, &module);
}

START_TEST(is_one_mapped_file_that_can_be_saved_over)
{
    test_ctx->maps_weights = true;
    ASSERT_OK(fe_save_qmod(test_parse(model), "M.QMOD"));
    ir_module *first = load("M.QMOD");
    ASSERT_OK(fe_save_qmod(first, "M.QMOD"));
    assert_is_the_model(first);
    assert_is_the_model(load("M.QMOD"));
    ck_assert_ptr_nonnull(value_of(first, "p")->parts[RT_CODES]->mapping);
    ck_assert_int_eq(test_count_files(), 1);
}

START_TEST(names_may_be_any_bytes)
{
    char name[256] = "";
    for (int i = 1; i < 256; i++)
        name[i - 1] = (char)i;
    ir_module *module = test_parse(model);
    rt_tensor *tensor = value_of(module, "p")->parts[RT_CODES];
    ir_add_attribute(module, name, ir_type_of_tensor(test_ctx, tensor), tensor);
    ASSERT_OK(fe_save_qmod(module, "m.qmod"));
    ck_assert_mem_eq(value_of(load("m.qmod"), name)->data, tensor->data, 17);
}

START_TEST(copies_what_it_reads_from_memory)
{
    size_t size;
    uint8_t *bytes = saved_bytes(&size);
    ir_module *module;
    ASSERT_OK(fe_read_model(test_ctx, "no extension", (fe_chunk){bytes, size}, &module));
    memset(bytes, 0, size);
    assert_is_the_model(module);
}

/* This file was written from the manual's description, without qcc. It must stay readable. */
START_TEST(reads_version_1)
{
    assert_is_the_model(load(QCC_SOURCE_DIR "/tests/compatibility/Inputs/version-1.qmod"));
}

START_TEST(refuses_every_changed_bit_and_every_other_length)
{
    size_t size;
    uint8_t *bytes = saved_bytes(&size);
    for (size_t bit = 0; bit < 8 * size; bit++) {
        bytes[bit / 8] ^= 1U << bit % 8;
        qcc_status status = read_bytes(bytes, size);
        ASSERT_FAILS(status, status == QCC_UNSUPPORTED ? QCC_UNSUPPORTED : QCC_BAD_MODEL,
                     status == QCC_UNSUPPORTED ? "needs a newer qcc" : "the file is damaged");
        bytes[bit / 8] ^= 1U << bit % 8;
    }
    for (size_t length = 0; length < size; length++)
        ASSERT_FAILS(read_bytes(bytes, length), QCC_BAD_MODEL, "m.qmod: error: ");
    uint8_t *longer = memcpy(ir_alloc(test_ctx->arena, size + 1, 1), bytes, size);
    ASSERT_FAILS(read_bytes(longer, size + 1), QCC_BAD_MODEL, "the data does not match");
    ASSERT_OK(read_bytes(longer, size));
}

START_TEST(refuses_a_newer_version)
{
    static const char key[] = "\"qmod\":\"";
    size_t size;
    uint8_t *bytes = saved_bytes(&size);
    ((char *)memmem(bytes, size, key, strlen(key)))[strlen(key)] = '2';
    ASSERT_FAILS(read_bytes(bytes, size), QCC_UNSUPPORTED,
                 "m.qmod: error: expected format version 1, found 2, which needs a newer qcc");
}

/* ---- Large files ---- */

enum { LARGE = 16 << 20 };

static ir_module *large_model(void)
{
    ir_module *module = test_parse("module @large {}");
    rt_tensor *tensor = ir_tensor_new(test_ctx->arena, QCC_I8, 1, &(int64_t){LARGE});
    memset(tensor->data, 7, LARGE);
    ir_add_attribute(module, "w", ir_type_of_tensor(test_ctx, tensor), tensor);
    return module;
}

static long resident_bytes_of(const char *file)
{
    FILE *maps = fopen("/proc/self/smaps", "r");
    ck_assert_ptr_nonnull(maps);
    char line[4096] = "";
    while (!strstr(line, file))
        ck_assert_ptr_nonnull(fgets(line, sizeof line, maps));
    while (strncmp(line, "Rss:", 4) != 0)
        ck_assert_ptr_nonnull(fgets(line, sizeof line, maps));
    fclose(maps);
    return strtol(line + 4, NULL, 10) * 1024;
}

START_TEST(checking_leaves_no_weights_resident)
{
    test_ctx->maps_weights = true;
    ASSERT_OK(fe_save_qmod(large_model(), "large.qmod"));
    const rt_tensor *weight = value_of(load("large.qmod"), "w");
    ck_assert_int_lt(resident_bytes_of("large.qmod"), LARGE / 100);
    ck_assert_int_eq(rt_get_integer(weight, LARGE - 1), 7);
}

static void kill_self(int signal_number)
{
    raise(SIGKILL);
}

/* A limit on the size of files stops a save halfway. Returns how its process ended. */
static int save_without_room(void (*at_the_limit)(int))
{
    ASSERT_OK(fe_save_qmod(test_parse(model), "m.qmod"));
    const ir_module *large = large_model();
    pid_t child = fork();
    if (child == 0) {
        signal(SIGXFSZ, at_the_limit);
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){LARGE / 2, LARGE / 2});
        _exit((int)fe_save_qmod(large, "m.qmod"));
    }
    int ending;
    ck_assert_int_eq(waitpid(child, &ending, 0), child);
    return ending;
}

START_TEST(a_full_disk_leaves_the_old_file)
{
    int ending = save_without_room(SIG_IGN);
    ck_assert(WIFEXITED(ending) && WEXITSTATUS(ending) == QCC_IO_ERROR);
    assert_is_the_model(load("m.qmod"));
    ck_assert_int_eq(test_count_files(), 1);
}

START_TEST(a_killed_save_leaves_the_old_file)
{
    int ending = save_without_room(kill_self);
    ck_assert(WIFSIGNALED(ending) && WTERMSIG(ending) == SIGKILL);
    assert_is_the_model(load("m.qmod"));
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("frontend/qmod");
    TCase *tests = test_scratch_case(suite, "qmod");
    tcase_add_test(tests, is_one_mapped_file_that_can_be_saved_over);
    tcase_add_test(tests, names_may_be_any_bytes);
    tcase_add_test(tests, copies_what_it_reads_from_memory);
    tcase_add_test(tests, reads_version_1);
    tcase_add_test(tests, refuses_every_changed_bit_and_every_other_length);
    tcase_add_test(tests, refuses_a_newer_version);
    tcase_add_test(tests, checking_leaves_no_weights_resident);
    tcase_add_test(tests, a_full_disk_leaves_the_old_file);
    tcase_add_test(tests, a_killed_save_leaves_the_old_file);
    return suite;
}
