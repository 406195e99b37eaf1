#include "frontend/files/interrupts.h"

#include <stddef.h>

sigset_t fe_hold_interrupts(void)
{
    sigset_t interrupts, previous;
    sigemptyset(&interrupts);
    sigaddset(&interrupts, SIGINT);
    sigaddset(&interrupts, SIGTERM);
    sigaddset(&interrupts, SIGHUP);
    sigaddset(&interrupts, SIGQUIT);
    pthread_sigmask(SIG_BLOCK, &interrupts, &previous);
    return previous;
}

void fe_release_interrupts(void *previous)
{
    pthread_sigmask(SIG_SETMASK, previous, NULL);
}
