/* A plan is a compiled method: tables that say how to work out the sizes of a run, where its
 * buffers lie, and which kernels to call on them. It does not change once it is made.
 *
 * Tables, not an entry function in machine code, because LLVM's time grows faster than a function's
 * length, and because timing and cancelling kernels then need no second compilation. */
#ifndef QCC_RUNTIME_PLAN_H
#define QCC_RUNTIME_PLAN_H

#include "runtime/cache.h"
#include "runtime/device.h"
#include "runtime/routines.h"
#include "runtime/scheme.h"
#include "runtime/sizes.h"

/* Every size is an index into the plan's table of sizes. */
typedef int rt_size;

/* A constant is `a`; a symbol is axis `b` of input `a`; others apply `op` to earlier sizes. */
typedef struct rt_size_rule {
    rt_size_op op;
    int64_t a, b;
} rt_size_rule;

/* Whom to blame for a failure, and for what. */
typedef struct rt_check {
    const char *place, *node, *message;
} rt_check;

typedef struct rt_guard {
    rt_size a, b;
    rt_relation relation;
    rt_check blame; /* Its message says what `a` is. */
} rt_guard;

typedef struct rt_port {
    const char *name;
    qcc_dtype dtype;
    int rank;
    rt_size dims[QCC_MAX_RANK];
    const char *type; /* As QIR spells it. */
    int buffer;
} rt_port;

typedef enum rt_buffer_kind {
    RT_INPUT,   /* The caller's input `index`. */
    RT_SLOT,    /* Part `part` of the tensor in slot `index`. */
    RT_SCRATCH, /* `bytes` of the context's memory. */
    RT_OUTPUT,  /* The same for output `index`, kept after the run; or the caller's. */
    RT_FRESH,   /* Part `part` of the new tensor for store `index`. */
} rt_buffer_kind;

typedef struct rt_buffer_rule {
    rt_buffer_kind kind;
    int index, part;
    rt_size bytes;
} rt_buffer_rule;

/* A constant or an attribute that the method uses. */
typedef struct rt_slot_rule {
    rt_slot *slot;
    bool read;
    const char *place, *name;
} rt_slot_rule;

/* When a run succeeds, `slot` takes a new tensor of `part_count` parts; or, if there are none, what
 * slot `source` held; or, if that is -1, nothing. */
typedef struct rt_store {
    int slot, source, part_count;
    struct {
        qcc_dtype dtype;
        int rank;
        int64_t dims[QCC_MAX_RANK];
    } parts[RT_PART_COUNT];
} rt_store;

/* An argument: the address `size` bytes into `buffer`, or with a buffer of -1 the size itself. */
typedef struct rt_word_rule {
    int buffer;
    rt_size size;
} rt_word_rule;

typedef struct rt_call {
    rt_kernel_fn kernel;
    int first_word;
    bool reduces;
    int spill_size; /* Bytes of rt_block.spill for each column, their number rounded up to 16. */
    int cost;       /* Roughly, vector instructions for each vector of elements. */
    const rt_check *checks;
    int check_count;
} rt_call;

/* Each but the last is a function in runtime/drivers/, whose header lists its arguments. A plan for
 * a device has only the last two. */
typedef enum rt_driver {
    RT_MAP,
    RT_LINEAR,
    RT_CONV,
    RT_WINDOW,
    RT_MATMUL,
    RT_ROUTINE,
    RT_LAUNCH
} rt_driver;

typedef struct rt_step {
    rt_driver driver;
    int first_word, word_count;     /* Only a routine's words are counted. */
    int first_launch, launch_count; /* For RT_LAUNCH, */
    rt_size multiply_adds;          /* with this for a profile. */
    qcc_dtype dtype;                /* Of a contraction's input. */
    int weight_buffer; /* If it is a slot's, packed forms are kept with the tensor; or -1. */
    rt_tile_fn window; /* For RT_WINDOW. */
    rt_call calls[2];  /* Only attention has a second. */
    const char *name, *kind, *ops;
} rt_step;

/* How large a step is, for a profile. */
typedef struct rt_extent {
    int rank;
    rt_size dims[QCC_MAX_RANK]; /* Of what it computes. */
    rt_size bytes;              /* That it reads and writes. */
} rt_extent;

#define RT_TABLE(type)       \
    struct {                 \
        type *items;         \
        int count, capacity; \
    }

/* The part of a plan that is for a device. */
typedef struct rt_device_plan {
    const rt_device *functions;            /* NULL in a plan for the CPU. */
    const char *code, *level;              /* PTX, and what it is for, such as "sm_80". */
    int least_capability, most_capability; /* Of the GPUs that can run it. */
    int ordinal;                           /* Which of the process's GPUs to use. */
    bool overlaps; /* Whether a kernel may start before the last has ended. */
    RT_TABLE(rt_device_kernel) kernels;
    RT_TABLE(rt_launch_rule) launches;
    RT_TABLE(rt_check) checks;
    int fault_buffer;           /* Holds an rt_device_fault, if there are checks. */
    rt_device_program *program; /* Once it is loaded. */
} rt_device_plan;

typedef struct rt_plan {
    const char *place; /* The model's file. */
    RT_TABLE(rt_port) inputs, outputs;
    RT_TABLE(rt_size_rule) sizes;
    RT_TABLE(rt_guard) guards;
    RT_TABLE(rt_slot_rule) slots;
    RT_TABLE(rt_store) stores;
    RT_TABLE(rt_buffer_rule) buffers;
    RT_TABLE(rt_word_rule) words;
    RT_TABLE(rt_step) steps;
    rt_schemes float_schemes, integer_schemes;
    rt_winograd winograd;
    rt_device_plan device;
    const rt_extent *extents; /* By step; may be NULL. */
    rt_cache *cache;          /* For packed weights; may be NULL. */
} rt_plan;

#endif
