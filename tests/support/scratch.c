#include "tests/support/scratch.h"

#include "frontend/files/files.h"
#include "frontend/qir/qir.h"
#include "ir/print.h"

#include <dirent.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

ir_context *test_ctx;
qcc_error test_error;
static const char *folder;

static void set_up(void)
{
    test_ctx = ir_context_new(ir_arena_root((rt_allocator){0}), &test_error);
    const char *parent = getenv("TMPDIR");
    folder = mkdtemp(ir_format(test_ctx->arena, "%s/qcc-test-XXXXXX", parent ? parent : "/tmp"));
    ck_assert(folder && chdir(folder) == 0);
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place)
{
    return remove(path);
}

static void tear_down(void)
{
    ck_assert_int_eq(chdir("/"), 0);
    ck_assert_int_eq(nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
    ir_arena_free(test_ctx->arena);
}

TCase *test_scratch_case(Suite *suite, const char *name)
{
    TCase *tests = tcase_create(name);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    suite_add_tcase(suite, tests);
    return tests;
}

void test_write(const char *path, const void *data, size_t size)
{
    ASSERT_OK(fe_write_file(path, &(fe_chunk){data, size}, 1, &test_error));
}

const char *test_read(const char *path)
{
    fe_chunk file;
    ASSERT_OK(fe_read_file(test_ctx->arena, path, 1, &file, &test_error));
    return ir_strndup(test_ctx->arena, file.data, file.size);
}

int test_count_files(void)
{
    DIR *listing = opendir(".");
    int count = -2; /* "." and ".." */
    while (listing && readdir(listing))
        count++;
    ck_assert(listing && closedir(listing) == 0);
    return count;
}

ir_module *test_parse(const char *text)
{
    ir_module *module;
    ASSERT_OK(fe_parse_qir(test_ctx, "test.qir", text, strlen(text), &module));
    return module;
}

const char *test_print(const ir_module *module)
{
    ir_text text = {test_ctx->arena};
    ir_print_module(&text, module, &(ir_print_options){0});
    return ir_string(&text);
}
