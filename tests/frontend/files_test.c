#include "frontend/files/files.h"

#include "tests/support/scratch.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static const fe_chunk greeting[] = {{"hello, ", 7}, {NULL, 0}, {"world", 5}};

static qcc_status greet(const char *path)
{
    return fe_write_file(path, greeting, RT_COUNT(greeting), &test_error);
}

static mode_t mode_of(const char *path)
{
    struct stat info;
    ck_assert_int_eq(lstat(path, &info), 0);
    return info.st_mode;
}

START_TEST(handles_names)
{
    ck_assert(fe_has_extension("a b/M.QiR", ".qir"));
    ck_assert(!fe_has_extension("qir", ".qir") && !fe_has_extension("m.qir/x", ".qir"));
    ck_assert_str_eq(fe_path_beside(test_ctx->arena, "a/b/m.qir", "w"), "a/b/w");
    ck_assert_str_eq(fe_path_beside(test_ctx->arena, "m.qir", "w"), "w");
    ck_assert_str_eq(fe_path_beside(test_ctx->arena, "a/m.qir", "/w"), "/w");
}

START_TEST(joins_chunks_and_follows_the_umask)
{
    umask(027);
    ASSERT_OK(greet("out"));
    ck_assert_str_eq(test_read("out"), "hello, world");
    ck_assert_uint_eq(mode_of("out") & ACCESSPERMS, 0640);
    ck_assert_int_eq(test_count_files(), 1);
}

START_TEST(replacing_keeps_links_permissions_and_mappings)
{
    test_write("file", "old", 3);
    ck_assert(chmod("file", 0600) == 0 && symlink("file", "link") == 0);
    fe_reader *old;
    ASSERT_OK(fe_open_reader(test_ctx->arena, "file", &old, &test_error));
    ASSERT_OK(fe_map_reader(old, &test_error));
    ASSERT_OK(greet("link"));
    ck_assert(S_ISLNK(mode_of("link")));
    ck_assert_uint_eq(mode_of("file") & ACCESSPERMS, 0600);
    ck_assert_str_eq(test_read("file"), "hello, world");
    ck_assert_mem_eq(old->mapping->data, "old", 3);
}

START_TEST(writes_into_a_pipe)
{
    ck_assert_int_eq(mkfifo("pipe", 0600), 0);
    int reader = open("pipe", O_RDONLY | O_NONBLOCK);
    ck_assert_int_ge(reader, 0);
    ASSERT_OK(greet("pipe"));
    char received[16] = "";
    ck_assert_int_eq(read(reader, received, sizeof received), 12);
    ck_assert_str_eq(received, "hello, world");
    ck_assert(S_ISFIFO(mode_of("pipe")) && close(reader) == 0);
}

/* A limit on the size of files stands in for a full disk. */
static qcc_status greet_without_room(const char *path)
{
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){9, usual.rlim_max});
    qcc_status status = greet(path);
    setrlimit(RLIMIT_FSIZE, &usual);
    return status;
}

START_TEST(a_failed_write_leaves_the_old_file)
{
    test_write("out", "old", 3);
    ASSERT_FAILS(greet_without_room("out"), QCC_IO_ERROR, "out: error: cannot write the file");
    ck_assert_str_eq(test_read("out"), "old");
    ck_assert_int_eq(test_count_files(), 1);
}

START_TEST(a_failed_pair_replaces_neither)
{
    test_write("first", "old", 3);
    fe_file pair[] = {{"first", greeting, 3}, {"missing/second", greeting, 3}};
    ASSERT_FAILS(fe_write_files(pair, 2, &test_error), QCC_IO_ERROR, "missing/second: error");
    ck_assert_str_eq(test_read("first"), "old");
    ck_assert_int_eq(test_count_files(), 1);
}

static const struct {
    const char *path, *message;
} unreadable[] = {
    {"/", "/: error: cannot read the file: it is a folder"},
    {"pipe", "pipe: error: cannot read the file: it is not a regular file"},
    {"absent", "absent: error: cannot read the file: No such file or directory"},
    {"link", "link: error: cannot read the file: No such file or directory (it is a broken link)"},
};

START_TEST(reading_says_why_it_fails)
{
    fe_chunk contents;
    ck_assert(mkfifo("pipe", 0600) == 0 && symlink("absent", "link") == 0);
    ASSERT_FAILS(fe_read_file(test_ctx->arena, unreadable[_i].path, 1, &contents, &test_error),
                 QCC_IO_ERROR, unreadable[_i].message);
}

START_TEST(a_file_past_the_limit_is_not_read)
{
    fe_chunk contents;
    test_write("huge", "", 0);
    ck_assert_int_eq(truncate("huge", (1 << 30) + 1), 0);
    ASSERT_FAILS(fe_read_file(test_ctx->arena, "huge", 1, &contents, &test_error), QCC_UNSUPPORTED,
                 "huge: error: expected at most 1 GiB, found 1073741825 bytes");
}

START_TEST(a_reader_keeps_to_one_version)
{
    char text[4] = "";
    fe_reader *file;
    test_write("file", "old", 3);
    ASSERT_OK(fe_open_reader(test_ctx->arena, "file", &file, &test_error));
    fe_pause_reader(file);
    ASSERT_OK(fe_read_part(file, 0, text, 1, &test_error));
    test_write("file", "new", 3);
    ASSERT_OK(fe_read_part(file, 1, text + 1, 2, &test_error));
    ck_assert_str_eq(text, "old");
    fe_pause_reader(file);
    ASSERT_FAILS(fe_read_part(file, 0, text, 3, &test_error), QCC_IO_ERROR, "it changed");
}

START_TEST(replacing_keeps_the_owner)
{
    const uid_t user = geteuid() ? geteuid() : 12345; /* Only root can give a file away. */
    const gid_t group = geteuid() ? getegid() : 54321;
    struct stat facts;
    test_write("file", "old", 3);
    ck_assert_int_eq(chown("file", user, group), 0);
    ASSERT_OK(greet("file"));
    ck_assert(stat("file", &facts) == 0 && facts.st_uid == user && facts.st_gid == group);
}

START_TEST(refuses_a_folder)
{
    ASSERT_FAILS(greet("."), QCC_IO_ERROR, "cannot write the file");
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("frontend/files");
    TCase *tests = test_scratch_case(suite, "files");
    tcase_add_test(tests, handles_names);
    tcase_add_test(tests, joins_chunks_and_follows_the_umask);
    tcase_add_test(tests, replacing_keeps_links_permissions_and_mappings);
    tcase_add_test(tests, writes_into_a_pipe);
    tcase_add_test(tests, a_failed_write_leaves_the_old_file);
    tcase_add_test(tests, a_failed_pair_replaces_neither);
    tcase_add_loop_test(tests, reading_says_why_it_fails, 0, RT_COUNT(unreadable));
    tcase_add_test(tests, a_file_past_the_limit_is_not_read);
    tcase_add_test(tests, a_reader_keeps_to_one_version);
    tcase_add_test(tests, replacing_keeps_the_owner);
    tcase_add_test(tests, refuses_a_folder);
    return suite;
}
