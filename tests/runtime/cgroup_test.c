/* Each test lays out the files of /proc and /sys in its own folder. */
#include "runtime/cgroup.h"

#include "frontend/files/files.h"
#include "tests/support/scratch.h"

#define NONE INT64_MAX
#define DISK "20 1 8:1 / / rw,relatime shared:1 - ext4 /dev/sda1 rw\n"
#define V2(subtree, point) "30 20 0:26 " subtree " " point " rw shared:4 - cgroup2 cgroup2 rw\n"
#define V1(subtree, point, controllers) \
    "31 20 0:27 " subtree " " point " ro master:9 shared:2 - cgroup cgroup rw," controllers "\n"
#define V1_QUOTA(folder, quota, period) \
    {folder "/cpu.cfs_quota_us", quota "\n"}, {folder "/cpu.cfs_period_us", period "\n"}

typedef struct layout {
    const char *name, *cgroup, *mountinfo;
    struct {
        const char *path, *text;
    } files[6];
    int64_t cores;
} layout;

static const layout layouts[] = {
    {"v2, in a container with a cgroup namespace",
     "0::/\n",
     DISK V2("/", "/cg"),
     {{"cg/cpu.max", "250000 100000\n"}},
     3},
    {"v2, a service on a host",
     "0::/a.slice/b.service\n",
     DISK V2("/", "/cg"),
     {{"cg/a.slice/cpu.max", "800000 100000\n"},
      {"cg/a.slice/b.service/cpu.max", "100000 50000\n"},
      {"cg/a.slice/c.service/cpu.max", "100000 100000\n"}},
     2},
    {"v2, a tighter ancestor",
     "0::/a/b/c\n",
     V2("/", "/cg"),
     {{"cg/a/cpu.max", "400000 100000\n"},
      {"cg/a/b/cpu.max", "max 100000\n"},
      {"cg/a/b/c/cpu.max", "900000 100000\n"}},
     4},
    {"v2, less than a core", "0::/a\n", V2("/", "/cg"), {{"cg/a/cpu.max", "1000 100000\n"}}, 1},
    {"v2, no quota",
     "0::/a\n",
     V2("/", "/cg"),
     {{"cg/a/cpu.max", "max 100000\n"}, {"cpu.max", "1 1\n"}},
     NONE},
    {"v2, in a container that sees its subtree",
     "0::/pod/box/job\n",
     V2("/pod/box", "/cg"),
     {{"cg/cpu.max", "700000 100000\n"}, {"cg/job/cpu.max", "500000 100000\n"}},
     5},
    {"v2, with another's subtree mounted",
     "0::/box2\n",
     V2("/box", "/cg"),
     {{"cg/cpu.max", "1 1\n"}, {"cg2/cpu.max", "1 1\n"}},
     NONE},
    {"v2, outside its namespace",
     "0::/../other\n",
     V2("/", "/cg"),
     {{"cg/cpu.max", "1 1\n"}},
     NONE},
    {"v2, odd names",
     "0::/a\\x2db/c: d\n",
     V2("/a\\134x2db", "/my\\040cg"),
     {{"my cg/c: d/cpu.max", "600000 100000\n"}},
     6},
    {"v1, on a host",
     "5:cpuset:/x\n4:cpu,cpuacct:/a/b\n1:name=systemd:/x\n",
     V1("/", "/cg/set", "cpuset") V1("/", "/cg/cpu,cpuacct", "cpu,cpuacct"),
     {V1_QUOTA("cg/cpu,cpuacct/a", "150000", "50000"),
      V1_QUOTA("cg/cpu,cpuacct/a/b", "-1", "100000"), V1_QUOTA("cg/cpu,cpuacct/x", "1", "1")},
     3},
    {"v1, in a container",
     "3:cpuacct,cpu:/docker/1f\n",
     V1("/docker/1f", "/cg/cpu", "cpuacct,cpu"),
     {V1_QUOTA("cg/cpu", "200000", "100000")},
     2},
    {"v1, in a sandbox that shows only the top",
     "3:cpu:/docker/1f\n",
     V1("/", "/cg/cpu", "cpu"),
     {V1_QUOTA("cg/cpu", "200000", "100000")},
     2},
    {"v1 beside v2",
     "3:cpu:/a\n0::/b\n",
     V2("/", "/cg/unified") V1("/", "/cg/cpu", "cpu"),
     {V1_QUOTA("cg/cpu/a", "400000", "100000"), V1_QUOTA("cg/cpu/b", "1", "1")},
     4},
    {"nothing mounted", "0::/\n", DISK, {{"cpu.max", "1 1\n"}}, NONE},
};

static void put(const char *path, const char *text, size_t size)
{
    fe_make_folders(test_ctx->arena, path);
    ASSERT_OK(fe_write_scratch_file(path, &(fe_chunk){text, size}, 1, &test_error));
}

static void lay_out(const layout *l)
{
    put("proc/self/cgroup", l->cgroup, strlen(l->cgroup));
    put("proc/self/mountinfo", l->mountinfo, strlen(l->mountinfo));
    for (int i = 0; i < RT_COUNT(l->files) && l->files[i].path; i++)
        put(l->files[i].path, l->files[i].text, strlen(l->files[i].text));
}

START_TEST(finds_the_tightest_quota)
{
    ck_assert_int_eq(rt_quota_cores("."), NONE);
    lay_out(&layouts[_i]);
    int64_t cores = rt_quota_cores(".");
    ck_assert_msg(cores == layouts[_i].cores, "%s: found %lld", layouts[_i].name, (long long)cores);
}

/* Cuts a file at each byte, and puts each separator in place of each byte. */
static void damage(const char *path, const char *text)
{
    for (size_t at = 0; text[at]; at++) {
        put(path, text, at);
        ck_assert_int_ge(rt_quota_cores("."), 1);
        for (const char *separator = " :\\\n"; *separator; separator++) {
            char *copy = ir_strdup(test_ctx->arena, text);
            copy[at] = *separator;
            put(path, copy, strlen(copy));
            ck_assert_int_ge(rt_quota_cores("."), 1);
        }
    }
    put(path, text, strlen(text));
}

START_TEST(damaged_files_leave_at_least_one_core)
{
    const layout l = {"",
                      "3:cpu:/a\n0::/a b\n",
                      V2("/a\\040b", "/cg") V1("/", "/cg", "cpu"),
                      {{"cg/cpu.max", "9223372036854775807 2\n"}, V1_QUOTA("cg/a", "3", "1")}};
    lay_out(&l);
    damage("proc/self/cgroup", l.cgroup);
    damage("proc/self/mountinfo", l.mountinfo);
    for (int i = 0; l.files[i].path; i++)
        damage(l.files[i].path, l.files[i].text);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("runtime/cgroup");
    TCase *tests = test_scratch_case(suite, "quotas");
    tcase_add_loop_test(tests, finds_the_tightest_quota, 0, RT_COUNT(layouts));
    tcase_add_test(tests, damaged_files_leave_at_least_one_core);
    return suite;
}
