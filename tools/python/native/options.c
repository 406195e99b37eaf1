/* Options, and their callbacks. An exception in one stays pending while qcc gives up the call. */
#include "native.h"

typedef struct hooked_options {
    qcc_options *options;
    PyObject *progress, *log, *read; /* The capsule's parent keeps these alive. */
    py_views batch;
} hooked_options;

static const char KIND[] = "qcc.options";

int py_to_options(PyObject *capsule, void *out)
{
    const hooked_options *hooked = py_unwrap(capsule, KIND);
    *(qcc_options **)out = hooked ? hooked->options : NULL;
    return hooked != NULL;
}

static void release(void *handle)
{
    hooked_options *hooked = handle;
    py_release(&hooked->batch);
    qcc_options_free(hooked->options);
    PyMem_Free(hooked);
}

/* NULL if it raises, if an earlier callback did, or after Ctrl-C. */
static PyObject *call(PyObject *function, const char *format, ...)
{
    if (PyErr_Occurred() || PyErr_CheckSignals() < 0)
        return NULL;
    va_list values;
    va_start(values, format);
    PyObject *args = Py_VaBuildValue(format, values);
    va_end(values);
    PyObject *result = args ? PyObject_CallObject(function, args) : NULL;
    Py_XDECREF(args);
    return result;
}

static int tell_progress(void *user, const char *stage, int64_t done, int64_t total)
{
    const hooked_options *hooked = user;
    PyGILState_STATE lock = PyGILState_Ensure();
    Py_XDECREF(call(hooked->progress, "(sLL)", stage, (long long)done, (long long)total));
    bool stop = PyErr_Occurred() != NULL;
    PyGILState_Release(lock);
    return stop;
}

static int check_signals(void *unused)
{
    if (!py_is_main_thread())
        return 0;
    PyGILState_STATE lock = PyGILState_Ensure();
    bool stop = PyErr_Occurred() || PyErr_CheckSignals() < 0;
    PyGILState_Release(lock);
    return stop;
}

static void write_log(void *user, const char *text, size_t size)
{
    const hooked_options *hooked = user;
    PyGILState_STATE lock = PyGILState_Ensure();
    Py_XDECREF(call(hooked->log, "(y#)", text, (Py_ssize_t)size));
    PyGILState_Release(lock);
}

static qcc_status read_batch(void *user, int64_t index, const qcc_array **arrays, size_t *count,
                             qcc_error *error)
{
    hooked_options *hooked = user;
    PyGILState_STATE lock = PyGILState_Ensure();
    py_release(&hooked->batch);
    PyObject *values, *names, *batch = call(hooked->read, "(L)", (long long)index);
    bool given = batch && PyArg_ParseTuple(batch, "OO", &values, &names) &&
                 py_view(values, names, &hooked->batch);
    Py_XDECREF(batch);
    PyGILState_Release(lock);
    *arrays = hooked->batch.arrays;
    *count = hooked->batch.count;
    return given ? QCC_OK : QCC_CANCELLED;
}

static PyObject *new_options(PyObject *module, PyObject *args)
{
    hooked_options made = {0};
    long long batches;
    if (!PyArg_ParseTuple(args, "OOOL", &made.progress, &made.log, &made.read, &batches))
        return NULL;
    qcc_error error;
    qcc_status status = qcc_options_new(&made.options, &error);
    if (status != QCC_OK)
        return py_raise(module, status, &error);
    hooked_options *hooked = PyMem_Malloc(sizeof *hooked);
    if (!hooked) {
        qcc_options_free(made.options);
        return PyErr_NoMemory();
    }
    *hooked = made;
    qcc_options_set_progress(hooked->options, tell_progress, hooked);
    qcc_options_set_poll(hooked->options, check_signals, NULL);
    qcc_options_set_log(hooked->options, write_log, hooked);
    if (hooked->read != Py_None)
        qcc_options_set_samples(hooked->options, batches, read_batch, hooked);
    return py_wrap(hooked, KIND, release, args);
}

static PyObject *set_option(PyObject *module, PyObject *args)
{
    qcc_options *options;
    const char *name, *value;
    if (!PyArg_ParseTuple(args, "O&sy", py_to_options, &options, &name, &value))
        return NULL;
    qcc_error error;
    return py_outcome(module, qcc_options_set(options, name, value, &error), &error);
}

PyMethodDef py_option_functions[] = {
    {"new_options", new_options, METH_VARARGS},
    {"set_option", set_option, METH_VARARGS},
    {0},
};
