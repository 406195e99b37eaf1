/* /proc/self/cgroup gives the process's path in each hierarchy of cgroups. /proc/self/mountinfo
 * tells which subtree of a hierarchy can be seen, and where; a container often sees only its own:
 *
 *     cgroup      4:cpu,cpuacct:/docker/1f/job
 *     mountinfo   31 25 0:27 /docker/1f /sys/fs/cgroup/cpu ro - cgroup none rw,cpu,cpuacct
 *     quotas in   /sys/fs/cgroup/cpu/job and /sys/fs/cgroup/cpu */
#ifndef _GNU_SOURCE /* Users compile this file too, with flags of their own. */
#define _GNU_SOURCE
#endif

#include "runtime/cgroup.h"

#include "runtime/memory.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NO_QUOTA INT64_MAX

static FILE *open_in(const char *folder, const char *name)
{
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX ? fopen(path, "re") : NULL;
}

/* Cuts the next field off the text at `*rest`. Past the last, fields are empty. */
static char *take_field(char **rest, const char *separators)
{
    return *rest ? strsep(rest, separators) : "";
}

static bool lists_cpu(char *controllers)
{
    while (controllers && *controllers)
        if (strcmp(take_field(&controllers, ","), "cpu") == 0)
            return true;
    return false;
}

/* ---- Quotas ---- */

/* Word number `index` of a file, as a number; 0 if it is missing, or is "max". */
static int64_t read_number(const char *folder, const char *name, int index)
{
    char line[64] = "";
    FILE *file = open_in(folder, name);
    if (!file)
        return 0;
    char *rest = fgets(line, sizeof line, file);
    fclose(file);
    while (index--)
        take_field(&rest, " ");
    return strtoll(take_field(&rest, " "), NULL, 10);
}

static int64_t quota_of(const char *folder, bool is_v2)
{
    int64_t quota = read_number(folder, is_v2 ? "cpu.max" : "cpu.cfs_quota_us", 0);
    if (quota <= 0)
        return NO_QUOTA;
    int64_t period =
        is_v2 ? read_number(folder, "cpu.max", 1) : read_number(folder, "cpu.cfs_period_us", 0);
    return period > 0 ? (quota - 1) / period + 1 : NO_QUOTA;
}

/* The tightest quota of the cgroup at `path` under a mount point, and of the cgroups above it. */
static int64_t quota_along(const char *root, const char *point, const char *path, bool is_v2)
{
    char folder[PATH_MAX];
    if (snprintf(folder, sizeof folder, "%s%s%s", root, point, path) >= PATH_MAX)
        return NO_QUOTA;
    const char *below_point = folder + strlen(root) + strlen(point);
    int64_t cores = quota_of(folder, is_v2);
    for (char *slash; (slash = strrchr(below_point, '/'));) {
        *slash = '\0';
        cores = rt_min(cores, quota_of(folder, is_v2));
    }
    return cores;
}

/* ---- Mounts ---- */

typedef struct mount {
    const char *subtree, *point, *type;
    char *options;
} mount;

/* The kernel writes blanks and backslashes in octal, as in "\040". */
static const char *unescape(char *text)
{
    for (char *c = strchr(text, '\\'); c; c = strchr(c + 1, '\\'))
        if (strspn(c + 1, "01234567") >= 3) {
            *c = (char)((c[1] - '0') * 64 + (c[2] - '0') * 8 + (c[3] - '0'));
            memmove(c + 1, c + 4, strlen(c + 4) + 1);
        }
    return text;
}

/* A line of mountinfo is: ID PARENT DEVICE SUBTREE POINT FLAGS [TAGS...] - TYPE SOURCE OPTIONS */
static mount parse_mount(char *line)
{
    enum { FIELDS_BEFORE_SUBTREE = 3 };
    mount m;
    for (int i = 0; i < FIELDS_BEFORE_SUBTREE; i++)
        take_field(&line, " ");
    m.subtree = unescape(take_field(&line, " "));
    m.point = unescape(take_field(&line, " "));
    while (line && strcmp(take_field(&line, " "), "-") != 0)
        continue;
    m.type = take_field(&line, " ");
    take_field(&line, " ");
    m.options = take_field(&line, "\n");
    return m;
}

/* What is left of `path` under `subtree`; NULL if it lies elsewhere. A path that starts with "/.."
 * is outside the process's cgroup namespace. */
static const char *path_under(const char *subtree, const char *path)
{
    size_t length = strcmp(subtree, "/") == 0 ? 0 : strlen(subtree);
    if (strncmp(path, subtree, length) != 0)
        return NULL;
    path += length;
    bool climbs = strcmp(path, "/..") == 0 || strncmp(path, "/../", strlen("/../")) == 0;
    return (*path == '/' || !*path) && !climbs ? path : NULL;
}

static int64_t quota_in_mounts(const char *root, const char *path, bool is_v2)
{
    FILE *mounts = open_in(root, "proc/self/mountinfo");
    if (!mounts)
        return NO_QUOTA;
    int64_t cores = NO_QUOTA;
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, mounts) > 0;) {
        mount m = parse_mount(line);
        bool has_quotas = is_v2 ? strcmp(m.type, "cgroup2") == 0
                                : strcmp(m.type, "cgroup") == 0 && lists_cpu(m.options);
        const char *rest = has_quotas ? path_under(m.subtree, path) : NULL;
        if (rest)
            cores = rt_min(cores, quota_along(root, m.point, rest, is_v2));
    }
    free(line);
    fclose(mounts);
    return cores;
}

int64_t rt_quota_cores(const char *root)
{
    FILE *hierarchies = open_in(root, "proc/self/cgroup");
    if (!hierarchies)
        return NO_QUOTA;
    int64_t cores = NO_QUOTA;
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, hierarchies) > 0;) {
        char *rest = line; /* NUMBER:CONTROLLERS:PATH, where v2 has the number 0. */
        bool is_v2 = strcmp(take_field(&rest, ":"), "0") == 0;
        bool has_cpu = lists_cpu(take_field(&rest, ":"));
        if (is_v2 || has_cpu)
            cores = rt_min(cores, quota_in_mounts(root, take_field(&rest, "\n"), is_v2));
    }
    free(line);
    fclose(hierarchies);
    return cores;
}
