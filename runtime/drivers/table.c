/* The table of all drivers, and the names under which standalone objects link to them. */
#include "runtime/drivers/table.h"

#define ITEM(driver, name) [driver] = rt_drive_##name,
const rt_drive_fn rt_all_drivers[RT_LAUNCH] = {RT_DRIVERS(ITEM)[RT_HOST] = rt_drive_routine};

#define EXPORT(driver, name)                        \
    qcc_status RT_ENTRY(drive_##name)(rt_job * job) \
    {                                               \
        return rt_drive_##name(job);                \
    }
RT_DRIVERS(EXPORT)
