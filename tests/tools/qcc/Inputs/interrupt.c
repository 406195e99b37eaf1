/* A library for LD_PRELOAD. The process sends itself the signal INTERRUPT_SIGNAL just before its
 * call of INTERRUPT_CALL, "rename" or "fsync", with the number INTERRUPT_AT, which counts from 0.
 * With NO_UNNAMED_FILES set, every file system refuses O_TMPFILE, as NFS does. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static void count(const char *call)
{
    static int calls;
    if (strcmp(call, getenv("INTERRUPT_CALL")) == 0 && calls++ == atoi(getenv("INTERRUPT_AT")))
        kill(getpid(), atoi(getenv("INTERRUPT_SIGNAL")));
}

int renameat(int from_folder, const char *from, int to_folder, const char *to)
{
    count("rename");
    return renameat2(from_folder, from, to_folder, to, 0);
}

int rename(const char *from, const char *to)
{
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int fsync(int descriptor)
{
    count("fsync");
    return 0;
}

int openat(int folder, const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    mode_t mode = va_arg(rest, mode_t);
    va_end(rest);
    if ((flags & O_TMPFILE) != O_TMPFILE || !getenv("NO_UNNAMED_FILES"))
        return (int)syscall(SYS_openat, folder, path, flags, mode);
    errno = EOPNOTSUPP;
    return -1;
}
