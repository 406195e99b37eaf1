/* A plan is a compiled method, as a small program: basic blocks, each of which works out some
 * sizes, calls some kernels, and says which block comes next. A method with no branch, no loop and
 * no size that comes from a value is one block.
 *
 * It is tables, and not a function in machine code, because LLVM's time grows faster than a
 * function's length, and because timing and cancelling kernels then need no second compilation.
 *
 * No item holds a pointer: text, functions and other items go by number. So an object file stores
 * the tables as they are, and a plan never changes once it is made. */
#ifndef QCC_RUNTIME_PLAN_H
#define QCC_RUNTIME_PLAN_H

#include "runtime/scheme.h"
#include "runtime/sizes.h"

/* Padding would put whatever the stack held into object files. */
#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wpadded"

enum { RT_NONE = -1 }; /* Stands for no index. */

typedef int rt_size; /* An index into the table of sizes. */
typedef int rt_text; /* An offset into the plan's text; 0 for none. */

/* Neighbouring items of a table. */
typedef struct rt_items {
    int first, count;
} rt_items;

/* ---- Sizes ---- */

/* How to work out a size. A constant is `a`. A symbol is axis `b` of input `a`; or if `a` is
 * RT_NONE a *variable*, which moves set. Any other size applies `op` to the earlier sizes `a` and
 * `b`. */
typedef struct rt_size_rule {
    int64_t a;
    int b;
    rt_size_op op;
} rt_size_rule;

/* The node to blame for a failure, and the message. */
typedef struct rt_check {
    rt_text place, node, message;
} rt_check;

typedef struct rt_guard {
    rt_size a, b;
    rt_relation relation;
    rt_check blame; /* The message says what `a` is. */
} rt_guard;

typedef struct rt_port {
    int64_t shape[QCC_MAX_RANK], most[QCC_MAX_RANK]; /* As in qcc_port. */
    rt_text dim_names[QCC_MAX_RANK];                 /* As in qcc_port. */
    rt_size dims[QCC_MAX_RANK];
    rt_text name, type; /* The type is spelled as in QIR. */
    qcc_dtype dtype;
    int rank;

    /* The rest is for outputs. An output is *late* if its shape is known only when the run ends. A
     * late output is copied from `buffer`, and any other is written in place. */
    int is_late;
    unsigned late_axes; /* A bit for each axis whose size is late. */
    int buffer;
    rt_size hidden; /* A mask for rt_hide_axes, or RT_NONE. */
} rt_port;

/* ---- Memory ---- */

typedef enum rt_buffer_kind {
    RT_INPUT,    /* The caller's input `index`. */
    RT_SLOT,     /* Part `part` of the tensor in slot `index`. */
    RT_SCRATCH,  /* `bytes` of the context's memory, placed by the block that first writes it. */
    RT_OUTPUT,   /* `bytes` for output `index`: the caller's, or kept after the run. */
    RT_FRESH,    /* Part `part` of the new tensor for store `index`. */
    RT_VARIABLE, /* The result of a branch or a loop. Moves fill it, and it grows to fit. */
} rt_buffer_kind;

typedef struct rt_buffer_rule {
    rt_buffer_kind kind;
    int index, part;
    rt_size bytes;
} rt_buffer_rule;

/* A constant or an attribute that the method uses. */
typedef struct rt_slot_rule {
    int is_read;
    rt_text place, name;
} rt_slot_rule;

/* A write of an attribute. When a run succeeds, `slot` takes a new tensor of `part_count` parts;
 * or, with no parts, the tensor that slot `source` held; or, if `source` is RT_NONE, nothing. */
typedef struct rt_store {
    struct {
        int64_t dims[QCC_MAX_RANK];
        qcc_dtype dtype;
        int rank;
    } parts[RT_PART_COUNT];
    int64_t part_count;
    int slot, source;
} rt_store;

/* An argument: the address `size` bytes into `buffer`, or with no buffer the size itself. */
typedef struct rt_word_rule {
    int buffer;
    rt_size size;
} rt_word_rule;

/* ---- Steps ---- */

/* A kernel for the CPU, as one step calls it. */
typedef struct rt_call {
    rt_function kernel;
    int first_word, first_check;
    int reduces;
    int spill_size; /* Bytes of rt_block.spill for each column; see rt_spill_bytes. */
    int cost;       /* Roughly, vector instructions for each vector of elements. */
} rt_call;

/* Each driver but RT_LAUNCH is a function in runtime/drivers/, where args.h has the structure that
 * its words form. A plan for a GPU has only launches, routines and calls of the host. */
typedef enum rt_driver {
    RT_MAP,
    RT_TRANSPOSE,
    RT_LINEAR,
    RT_CONV,
    RT_DIRECT,
    RT_PLANES,
    RT_WINDOW,
    RT_STRIPS,
    RT_MATMUL,
    RT_ATTENTION,
    RT_INT4,
    RT_HADAMARD,
    RT_ROUTINE,
    RT_HOST,
    RT_LAUNCH
} rt_driver;

typedef struct rt_step {
    rt_driver driver;
    int first_word;
    rt_items calls; /* The step's kernels on a CPU (only attention has two), or its GPU launches. */
    rt_items schemes; /* The schemes that the driver may choose from. */
    qcc_dtype dtype;  /* The element type of a contraction's input. */
    /* The weights' buffer, if a slot's tensor can keep their forms; or RT_NONE. */
    int weight_buffer;
    int check;             /* The check that a failing routine blames. */
    rt_size multiply_adds; /* A GPU step's work, for a profile. */
    rt_text name, kind, ops;
} rt_step;

/* How large a step is, for a profile. */
typedef struct rt_workload {
    int rank;
    rt_size dims[QCC_MAX_RANK]; /* The shape that the step computes. */
    rt_size bytes;              /* The memory that the step reads and writes. */
} rt_workload;

/* ---- Control ---- */

typedef enum rt_move_kind {
    /* Sets the variable size `target` to the i64 at `word`, which must be at most `size`. */
    RT_READ_SIZE,
    RT_SET_SIZE, /* Sets the variable size `target` to `size`. */
    RT_RESERVE,  /* Gives the variable buffer `target` room for `size` bytes. */
    RT_COPY,     /* Fills the variable buffer `target` with `size` bytes from `word`. */
    RT_APPEND,   /* Like RT_COPY, but after the bytes of the earlier turns of `loop`. */
    RT_FAIL,
} rt_move_kind;

/* How values pass into a loop, from turn to turn, and out of a branch. */
typedef struct rt_move {
    rt_move_kind kind;
    int target, word;
    rt_size size;
    int loop, check;
} rt_move;

/* A loop. Every field but `body` may be RT_NONE. */
typedef struct rt_loop {
    int body;      /* The loop's first block. */
    rt_size turns; /* The most turns that the loop makes. */
    int condition; /* The variable buffer of a bool that must be true. */
    int turn;      /* The variable buffer in which the body reads the number of its turn. */
    rt_size made;  /* A variable size that gets the number of turns made. */
} rt_loop;

typedef enum rt_exit {
    RT_RETURN,
    RT_JUMP,   /* Goes to block `target`. */
    RT_BRANCH, /* Goes to the next block if the bool at word `subject` is true, else to `target`. */
    RT_ENTER,  /* Goes to the first turn of loop `subject`, or if there is none to `target`. */
    RT_REPEAT, /* Goes to the next turn of loop `subject`, or if there is none to `target`. */
} rt_exit;

/* A run *binds* a block before it first takes its steps: it works out its sizes, checks its guards,
 * places its buffers and fills in its words. That holds until some variable changes, so a loop
 * whose shapes stay the same binds once. */
typedef struct rt_basic_block {
    rt_items sizes, guards, buffers, words;
    rt_items steps, moves; /* The steps run before the moves. */
    rt_exit exit;
    int subject, target;
} rt_basic_block;

/* ---- For a GPU ---- */

typedef struct rt_device_kernel {
    rt_text name;      /* The kernel's name in the plan's PTX. */
    rt_text algorithm; /* The kernel's name in a profile. */
    int threads, shared_bytes;
} rt_device_kernel;

/* A step has a launch for each kernel that suits some sizes. In any one run, all but the best
 * kernel have no blocks, and are skipped. */
typedef struct rt_launch_rule {
    int kernel;
    rt_size blocks;
    rt_items words;
} rt_launch_rule;

typedef struct rt_device_needs {
    rt_text code, level; /* The PTX, and the level that it is for, such as "sm_80". */
    int least_capability, most_capability; /* The GPUs that can run the code. */
    int ordinal;                           /* Which of the process's GPUs to use. */
    int overlaps;     /* Whether a kernel may start before the previous one has ended. */
    int fault_buffer; /* A variable that holds an rt_device_fault, or RT_NONE. */
} rt_device_needs;

/* ---- The whole ---- */

typedef struct rt_plan_head {
    rt_text place;            /* The model's file. */
    int has_private_state;    /* Whether each context writes attributes of its own. */
    int context;              /* The most tokens in a decoder's sequence; 0 for any other plan. */
    rt_transposer transposer; /* Empty unless some step transposes floats. */
    rt_device_needs gpu;
} rt_plan_head;

#pragma GCC diagnostic pop

/* The plan's tables. `workloads` has an item for each step, but only in a plan that can be
 * profiled. */
#define RT_PLAN_TABLES(TABLE)        \
    TABLE(rt_port, inputs)           \
    TABLE(rt_port, outputs)          \
    TABLE(rt_size_rule, sizes)       \
    TABLE(rt_guard, guards)          \
    TABLE(rt_slot_rule, slots)       \
    TABLE(rt_store, stores)          \
    TABLE(rt_buffer_rule, buffers)   \
    TABLE(rt_word_rule, words)       \
    TABLE(rt_check, checks)          \
    TABLE(rt_call, calls)            \
    TABLE(rt_scheme, schemes)        \
    TABLE(rt_step, steps)            \
    TABLE(rt_workload, workloads)    \
    TABLE(rt_move, moves)            \
    TABLE(rt_loop, loops)            \
    TABLE(rt_basic_block, blocks)    \
    TABLE(rt_device_kernel, kernels) \
    TABLE(rt_launch_rule, launches)  \
    TABLE(char, text)

typedef struct rt_plan {
    rt_plan_head head;
#define RT_TABLE(type, name) \
    struct {                 \
        type *items;         \
        int count, capacity; \
    } name;
    RT_PLAN_TABLES(RT_TABLE)
#undef RT_TABLE
} rt_plan;

#define RT_EACH(index, items) \
    for (int index = (items).first; index < (items).first + (items).count; index++)

static inline const char *rt_string(const rt_plan *plan, rt_text text)
{
    return text ? plan->text.items + text : NULL;
}

/* Every input and output has a name. */
static inline const char *rt_port_name(const rt_plan *plan, const rt_port *port)
{
    return plan->text.items + port->name;
}

static inline const char *rt_port_type(const rt_plan *plan, const rt_port *port)
{
    return plan->text.items + port->type;
}

static inline const char *rt_place(const rt_plan *plan)
{
    return rt_string(plan, plan->head.place);
}

/* A port as the public API shows it. The names point into the plan. */
qcc_port rt_describe_port(const rt_plan *plan, const rt_port *port);

#endif
