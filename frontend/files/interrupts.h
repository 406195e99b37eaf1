/* Keeping Ctrl-C from ending the process while it has temporary files. */
#ifndef QCC_FRONTEND_FILES_INTERRUPTS_H
#define QCC_FRONTEND_FILES_INTERRUPTS_H

#include <signal.h>

/* Makes SIGINT, SIGTERM, SIGHUP and SIGQUIT wait on this thread. Returns its previous signal mask.
 */
sigset_t fe_hold_interrupts(void);
/* Restores that mask, a sigset_t; a signal that waited then takes effect. It suits ir_arena_defer.
 */
void fe_release_interrupts(void *previous);

#endif
