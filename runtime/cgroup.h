/* The CPU quota that containers and service managers set through Linux's control groups. */
#ifndef QCC_RUNTIME_CGROUP_H
#define QCC_RUNTIME_CGROUP_H

#include <stdint.h>

/* The tightest quota of this process's cgroup and its visible ancestors, in cgroup v1 or v2, as a
 * number of cores rounded up; INT64_MAX if there is none. `root` goes before every path, and is ""
 * but in tests. */
int64_t rt_quota_cores(const char *root);

#endif
