/* Ctrl-C during a run.
 *
 * Python's own handler of SIGINT only notes the signal, and the main thread acts on that note when
 * it next executes Python. So for the length of a run on the main thread, a handler here stands in
 * front of Python's, and also cancels the run. */
#include "native.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A signal handler takes no arguments. Only the main thread writes the first two. */
static struct sigaction displaced;
static _Atomic(qcc_context *) watched;
static atomic_int handlers_running; /* On any thread. */

bool py_is_main_thread(void)
{
    return syscall(SYS_gettid) == getpid(); /* glibc has gettid only since 2.30. */
}

static void on_interrupt(int number, siginfo_t *info, void *machine)
{
    if (displaced.sa_flags & SA_SIGINFO)
        displaced.sa_sigaction(number, info, machine);
    else
        displaced.sa_handler(number);
    handlers_running++;
    qcc_context *context = watched;
    if (context)
        qcc_context_cancel(context);
    handlers_running--;
}

bool py_watch_for_interrupt(qcc_context *context)
{
    struct sigaction action;
    if (!py_is_main_thread() || sigaction(SIGINT, NULL, &action) != 0 ||
        action.sa_handler == SIG_IGN || action.sa_handler == SIG_DFL)
        return false;
    if (action.sa_sigaction != on_interrupt) /* A child that was forked during a run has it. */
        displaced = action;
    watched = context;
    action.sa_sigaction = on_interrupt;
    action.sa_flags |= SA_SIGINFO;
    sigaction(SIGINT, &action, NULL);
    return true;
}

void py_stop_watching(qcc_context *context)
{
    sigaction(SIGINT, &displaced, NULL);
    watched = NULL;
    while (handlers_running)
        continue;
    qcc_context_resume(context);
}
