/* A library for LD_PRELOAD, which plays another process at a chosen moment. It counts, from 0, the
 * calls of fstat on the file MEDDLE_FILE, which come with opening it and with reading it. Just
 * after number MEDDLE_AT, it runs the shell's command MEDDLE_BY. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

int fstat(int descriptor, struct stat *facts)
{
    static int calls;
    struct stat watched;
    int result = fstatat(descriptor, "", facts, AT_EMPTY_PATH);
    if (result == 0 && stat(getenv("MEDDLE_FILE"), &watched) == 0 &&
        watched.st_dev == facts->st_dev && watched.st_ino == facts->st_ino &&
        calls++ == atoi(getenv("MEDDLE_AT"))) {
        unsetenv("LD_PRELOAD");
        if (system(getenv("MEDDLE_BY")) != 0)
            abort();
    }
    return result;
}
