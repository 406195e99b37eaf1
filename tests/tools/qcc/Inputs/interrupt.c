/* A library for LD_PRELOAD. The process sends itself the signal INTERRUPT_SIGNAL just before its
 * call of rename with the number INTERRUPT_AT, which counts from 0. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int rename(const char *from, const char *to)
{
    static int calls;
    if (calls++ == atoi(getenv("INTERRUPT_AT")))
        kill(getpid(), atoi(getenv("INTERRUPT_SIGNAL")));
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
