/* What all the IR of one model shares: its memory, interned dimensions and types, and errors. */
#ifndef QCC_IR_CONTEXT_H
#define QCC_IR_CONTEXT_H

#include "ir/support/table.h"
#include "runtime/threads.h"

typedef struct ir_host ir_host;
typedef struct ir_host_runner ir_host_runner;
typedef struct ir_recycler ir_recycler;
typedef struct ir_watcher ir_watcher;

/* A file that a model was read from, and what it looked like then. */
typedef struct ir_source {
    const char *real_path;
    int64_t size, modified; /* In bytes, and in nanoseconds. */
} ir_source;

typedef IR_LIST(ir_source) ir_sources;

/* Lets the host stop long work. All zeros never does. */
typedef struct ir_poll {
    int (*should_stop)(void *user);
    void *user;
} ir_poll;

typedef struct ir_context {
    ir_arena *arena;
    qcc_error *error; /* Where the call in progress reports; may be NULL. */
    ir_table dims, types, symbols;
    int64_t revision; /* Goes up when members may go, which leaves copies of methods stale. */
    const atomic_bool *stop; /* If set and true, the interpreter gives up. */
    ir_host *host;           /* While a model is loaded; may be NULL. See ir/ops/custom.h. */
    /* The weights files that the model was read from, as the model names them. */
    IR_LIST(const char *) weights_files;
    bool maps_weights;   /* Loading leaves weights in their files, and does not copy them. */
    bool is_tabular;     /* The file says that the inputs are a table's columns. */
    ir_sources sources;  /* See frontend/files/sources.h. */
    ir_watcher *watcher; /* May be NULL. See ir/interpreter/interpret.h. */
    const ir_host_runner *host_runner; /* May be NULL. See ir/interpreter/interpret.h. */
    ir_poll loading_poll;
    /* If set, loading may leave weights in their files, which this keeps open. See ir/lazy.h. */
    ir_arena *open_files;
    ir_recycler *recycler; /* May be NULL. See there too. */
    rt_pool *pool;         /* May be NULL. See ir/support/workers.h. */
    int workers;
} ir_context;

/* The context lives in `arena`, and is freed with it. */
ir_context *ir_context_new(ir_arena *arena, qcc_error *error);

/* Fails with QCC_CANCELLED if the host wants to stop. */
qcc_status ir_ask(const ir_context *ctx, ir_poll poll);

void ir_note_weights_file(ir_context *ctx, const char *name);

/* A place in a model's file. */
typedef struct ir_loc {
    const char *file;      /* NULL if unknown. */
    const char *line_text; /* The line, up to a newline or NUL; NULL in a binary file. */
    int line, column;      /* From 1; the column counts bytes. 0 in a binary file. */
} ir_loc;

/* "file:line:col", "file", or NULL. */
const char *ir_loc_text(ir_arena *arena, ir_loc loc);

/* Reports "file:line:col: error: text", followed by the line and a caret. */
void ir_report(ir_context *ctx, ir_loc loc, const char *format, ...) RT_PRINTF(3);
#define ir_fail(ctx, status, loc, ...) (ir_report(ctx, loc, __VA_ARGS__), (status))

/* Until `arena` is freed, errors go to the result, and the caller's is left alone. That is for work
 * whose failure need not be the caller's. */
const qcc_error *ir_divert_errors(ir_context *ctx, ir_arena *arena);
/* Reports a diverted error to the caller after all. */
void ir_pass_on_error(const qcc_error *diverted);
/* The first line of a message, without its place. */
const char *ir_cause_of(ir_arena *arena, const qcc_error *error);

#endif
