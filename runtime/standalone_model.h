/* A standalone object once it has been opened. */
#ifndef QCC_RUNTIME_STANDALONE_MODEL_H
#define QCC_RUNTIME_STANDALONE_MODEL_H

#include "runtime/standalone.h"

typedef struct rt_method {
    const char *name;
    rt_program program;
    qcc_port *ports; /* The inputs, and then the outputs. */
} rt_method;

struct rt_model {
    const rt_object *object;
    rt_allocator allocator;
    rt_threads threads;
    rt_slot **slots;
    rt_form *forms; /* Copies of the stored forms' heads, since the object's data is read-only. */
    int form_count;
    rt_method methods[];
};

static inline qcc_status rt_missing(const char *what, qcc_error *error)
{
    return rt_fail(error, QCC_BAD_USAGE, NULL, "expected %s, found NULL", what);
}

#endif
