/* Options, and their callbacks. An exception in one stays pending while qcc gives up the call. */
#include "native.h"

typedef struct hooked_options {
    qcc_options *options;
    PyObject *module;
    PyObject *progress, *log, *read, *run_op; /* The capsule's parent keeps these alive. */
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

/* ---- The host's operators ---- */

static PyObject *copy_arrays(PyObject *module, const qcc_array *arrays, size_t count)
{
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < count; i++)
        py_append(&list, py_copy_array(module, &arrays[i]));
    return list;
}

static PyObject *list_attributes(PyObject *module, const qcc_host_call *given)
{
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < given->attribute_count; i++)
        py_append(&list, Py_BuildValue("yN", given->attributes[i].name,
                                       py_copy_array(module, &given->attributes[i])));
    return list;
}

/* Python gets arrays of its own, since it may keep them. It fills those of the outputs. */
static bool call_host_op(const hooked_options *hooked, const qcc_host_call *given,
                         qcc_buffer *filled)
{
    PyObject *module = hooked->module, *outputs = PyList_New(0);
    for (size_t i = 0; outputs && i < given->output_count; i++)
        py_append(&outputs, py_new_array(module, &given->outputs[i], &filled[i]));
    PyObject *inputs = outputs ? copy_arrays(module, given->inputs, given->input_count) : NULL;
    PyObject *attributes = inputs ? list_attributes(module, given) : NULL;
    PyObject *result =
        attributes ? call(hooked->run_op, "(yOOO)", given->op, inputs, attributes, outputs) : NULL;
    for (size_t i = 0; result && i < given->output_count; i++)
        if (filled[i].size)
            memcpy(given->output_data[i], filled[i].data, filled[i].size);
    Py_XDECREF(outputs);
    Py_XDECREF(inputs);
    Py_XDECREF(attributes);
    Py_XDECREF(result);
    return result != NULL;
}

static qcc_status run_host_op(void *user, const qcc_host_call *given, qcc_error *error)
{
    PyGILState_STATE lock = PyGILState_Ensure();
    qcc_buffer *filled = PyMem_Calloc(given->output_count + 1, sizeof *filled);
    qcc_status status = filled ? QCC_BAD_USAGE : QCC_NO_MEMORY;
    if (filled && !PyErr_Occurred() && call_host_op(user, given, filled))
        status = QCC_OK;
    PyMem_Free(filled);
    PyGILState_Release(lock);
    return status;
}

static PyObject *set_host_op(PyObject *module, PyObject *args)
{
    PyObject *capsule;
    const char *name;
    if (!PyArg_ParseTuple(args, "Oy", &capsule, &name))
        return NULL;
    hooked_options *hooked = py_unwrap(capsule, KIND);
    if (!hooked)
        return NULL;
    qcc_error error;
    qcc_status status = qcc_options_set_host_op(hooked->options, name, run_host_op, hooked, &error);
    return py_outcome(module, status, &error);
}

/* ---- Making options ---- */

static PyObject *new_options(PyObject *module, PyObject *args)
{
    hooked_options made = {.module = module};
    long long batches;
    if (!PyArg_ParseTuple(args, "OOOLO", &made.progress, &made.log, &made.read, &batches,
                          &made.run_op))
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
    {"set_host_op", set_host_op, METH_VARARGS},
    {0},
};
