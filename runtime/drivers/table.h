/* Which function drives each kind of step. A standalone object names only those that it needs, so
 * that the linker can leave out the rest. */
#ifndef QCC_RUNTIME_DRIVERS_TABLE_H
#define QCC_RUNTIME_DRIVERS_TABLE_H

#include "runtime/standalone.h"

/* Each driver has the function rt_drive_NAME. The host's steps use the driver of routines. */
#define RT_DRIVERS(DRIVER)          \
    DRIVER(RT_MAP, map)             \
    DRIVER(RT_TRANSPOSE, transpose) \
    DRIVER(RT_LINEAR, linear)       \
    DRIVER(RT_CONV, conv)           \
    DRIVER(RT_DIRECT, direct)       \
    DRIVER(RT_PLANES, planes)       \
    DRIVER(RT_WINDOW, window)       \
    DRIVER(RT_STRIPS, strips)       \
    DRIVER(RT_MATMUL, matmul)       \
    DRIVER(RT_ATTENTION, attention) \
    DRIVER(RT_INT4, int4)           \
    DRIVER(RT_HADAMARD, hadamard)   \
    DRIVER(RT_ROUTINE, routine)

/* The drivers' functions, by rt_driver. */
extern const rt_drive_fn rt_all_drivers[RT_LAUNCH];

/* Each driver again, under the name that an object links to. */
#define RT_DECLARE_DRIVER(driver, name) qcc_status RT_ENTRY(drive_##name)(rt_job * job);
RT_DRIVERS(RT_DECLARE_DRIVER)
#undef RT_DECLARE_DRIVER

#endif
