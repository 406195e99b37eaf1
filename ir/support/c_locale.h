/* Keeping the host's locale out of the C library's numbers and patterns, for one call at a time.
 * Nothing between the two functions may allocate from an arena or call the host. */
#ifndef QCC_IR_SUPPORT_C_LOCALE_H
#define QCC_IR_SUPPORT_C_LOCALE_H

#include <locale.h>

/* Switches this thread alone, and returns what to give to ir_leave_c_locale. */
locale_t ir_enter_c_locale(void);
void ir_leave_c_locale(locale_t previous);

#endif
