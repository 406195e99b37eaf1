/* qcc._native: the public C API as Python functions, on Python's stable ABI. _native.pyi lists
 * them. Handles are capsules, and the package decides which thread may use each. */
#ifndef QCC_TOOLS_PYTHON_NATIVE_H
#define QCC_TOOLS_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#define Py_LIMITED_API 0x030B0000
#include "qcc.h"

#include <Python.h>
#include <stdbool.h>
#include <string.h>

typedef struct py_state {
    PyObject *error_for; /* qcc.errors.error_for */
    PyObject *empty;     /* numpy.empty */
    PyObject *dtypes;    /* NumPy's, by qcc_dtype. */
} py_state;

extern PyMethodDef py_option_functions[], py_model_functions[], py_program_functions[],
    py_observation_functions[], py_accuracy_functions[], py_sequence_functions[];

/* Whether a call failed, or some callback raised an exception on the way. */
bool py_failed(qcc_status status);
/* Raises the failure, unless a callback has raised its cause already. Returns NULL. */
PyObject *py_raise(PyObject *module, qcc_status status, const qcc_error *error);
/* None, or the same. */
PyObject *py_outcome(PyObject *module, qcc_status status, const qcc_error *error);
/* A name may be any bytes, which survive the way there and back. NULL gives None. */
PyObject *py_text(const char *text);
/* Appends `item`, which may be NULL after a failure, and gives up the reference to it. If either
 * step fails, it clears the list. */
void py_append(PyObject **list, PyObject *item);

/* Lets other Python threads run during a call into qcc. */
#define PY_UNLOCKED(statement)                       \
    do {                                             \
        PyThreadState *thread = PyEval_SaveThread(); \
        statement;                                   \
        PyEval_RestoreThread(thread);                \
    } while (0)

/* ---- Ctrl-C ---- */

/* Python runs signal handlers only there. */
bool py_is_main_thread(void);
/* Has SIGINT also cancel the context, until py_stop_watching. False, having done nothing, on
 * another thread or if the signal has no handler. */
bool py_watch_for_interrupt(qcc_context *context);
/* Leaves the context ready to run. */
void py_stop_watching(qcc_context *context);

/* ---- Handles ---- */

/* A capsule that frees `handle`, even if this fails, and until then keeps `parent` alive. */
PyObject *py_wrap(void *handle, const char *kind, void (*release)(void *), PyObject *parent);
/* NULL, with an exception, for anything but a capsule of that kind. */
void *py_unwrap(PyObject *capsule, const char *kind);

/* Converters for the format "O&". */
int py_to_options(PyObject *capsule, void *out);
int py_to_model(PyObject *capsule, void *out);
int py_to_program(PyObject *capsule, void *out);
int py_to_context(PyObject *capsule, void *out);

/* ---- Arrays ---- */

/* Views of Python's arrays. All zeros is empty. */
typedef struct py_views {
    size_t count;
    qcc_array *arrays;
    Py_buffer *buffers;
    PyObject *names;
} py_views;

/* `values` is a sequence of dense arrays, and `names` is None or a tuple of as many names, each
 * bytes or None. A failure leaves `out` empty. */
bool py_view(PyObject *values, PyObject *names, py_views *out);
void py_release(py_views *views);

/* As a list. */
PyObject *py_shape_of(const qcc_array *array);
/* A NumPy array with that type and shape, and where its uninitialized elements lie. */
PyObject *py_new_array(PyObject *module, const qcc_array *like, qcc_buffer *memory);
PyObject *py_copy_array(PyObject *module, const qcc_array *array);

#endif
