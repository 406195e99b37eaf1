/* Reading any part of a file into memory.
 *
 * A mapping would be simpler, but if another process truncates a mapped file, touching it ends this
 * one with SIGBUS. A read fails instead. It also fails if the file has been written since it was
 * opened, so all that a reader gives comes from one version of the file. */
#ifndef QCC_FRONTEND_FILES_READER_H
#define QCC_FRONTEND_FILES_READER_H

#include "ir/support/arena.h"

#include <sys/stat.h>

/* For code that passes through a file: few calls, and a buffer that stays in the CPU's cache. */
enum { FE_READ_BLOCK = 256 << 10 };

typedef struct fe_reader {
    const char *path;
    size_t start, size;    /* The part of the file to read; at first, the whole. */
    const uint8_t *memory; /* The contents, if they are not in a file. */
    int descriptor;        /* -1 for memory, and while paused. */
    struct stat facts;     /* When the file was opened. */
    rt_mapping *mapping;   /* NULL before fe_map_reader. */
    ir_arena *arena;       /* Closes the file. */
} fe_reader;

qcc_status fe_open_reader(ir_arena *arena, const char *path, fe_reader **out, qcc_error *error);
/* fe_open_reader in two steps, for a caller that opens the file itself. The reader takes over the
 * descriptor; -1 reports errno. */
fe_reader *fe_new_reader(ir_arena *arena, const char *path);
qcc_status fe_adopt_file(fe_reader *reader, int descriptor, qcc_error *error);
/* Makes a part of a file, not yet read, pass for the whole. */
qcc_status fe_narrow_reader(fe_reader *reader, size_t start, size_t size, qcc_error *error);
/* For contents that outlive the reader. `name` stands for them in errors. */
fe_reader *fe_memory_reader(ir_arena *arena, const char *name, const void *data, size_t size);

/* The bytes must lie within the reader's size. */
qcc_status fe_read_part(fe_reader *reader, size_t offset, void *target, size_t size,
                        qcc_error *error);
/* fe_read_part, but returns NULL or the cause of failure. */
const char *fe_try_read_part(fe_reader *reader, size_t offset, void *target, size_t size);
/* Fails if the file has been written. For code that reads the descriptor itself. */
qcc_status fe_check_reader(fe_reader *reader, qcc_error *error);

/* A second reader of the same version of the file, which `arena` closes. It is never paused, so
 * several threads may read it at once. NULL if the process can open no more files. */
fe_reader *fe_copy_reader(ir_arena *arena, const fe_reader *reader);
/* Closes the descriptor until the next read, so that there can be any number of readers. */
void fe_pause_reader(fe_reader *reader);
/* Sets the mapping, in which the contents lie at `start`. Only for a file that nobody will write,
 * and not for contents in memory. */
qcc_status fe_map_reader(fe_reader *reader, qcc_error *error);

#endif
