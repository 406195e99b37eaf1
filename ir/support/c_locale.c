#include "ir/support/c_locale.h"

/* glibc and musl have this locale ready-made, so asking for it neither allocates nor fails. */
locale_t ir_enter_c_locale(void)
{
    locale_t c = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    return c ? uselocale(c) : c;
}

void ir_leave_c_locale(locale_t previous)
{
    if (previous)
        freelocale(uselocale(previous));
}
