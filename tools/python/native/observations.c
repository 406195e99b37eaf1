#include "native.h"

/* A list of names, each with a copy of its array. */
static PyObject *by_name(PyObject *module, const qcc_arrays *arrays)
{
    PyObject *pairs = PyList_New(0);
    const qcc_array *array;
    for (size_t i = 0; pairs && (array = qcc_arrays_get(arrays, i)); i++) {
        PyObject *copy = py_copy_array(module, array);
        py_append(&pairs, copy ? Py_BuildValue("NN", py_text(array->name), copy) : NULL);
    }
    return pairs;
}

static PyObject *observations_of(PyObject *module, PyObject *capsule)
{
    qcc_model *model;
    if (!py_to_model(capsule, &model))
        return NULL;
    const qcc_arrays *seen = qcc_model_observations(model);
    return seen ? by_name(module, seen) : PyList_New(0);
}

static PyObject *merge(PyObject *module, PyObject *args)
{
    PyObject *values, *names;
    py_views views;
    if (!PyArg_ParseTuple(args, "OO", &values, &names) || !py_view(values, names, &views))
        return NULL;
    qcc_arrays *merged;
    qcc_error error;
    qcc_status status = qcc_observations_merge(views.arrays, views.count, &merged, &error);
    py_release(&views);
    PyObject *result = status ? py_raise(module, status, &error) : by_name(module, merged);
    qcc_arrays_free(merged);
    return result;
}

static PyObject *set_observations(PyObject *module, PyObject *args)
{
    qcc_options *options;
    PyObject *values, *names;
    py_views views;
    if (!PyArg_ParseTuple(args, "O&OO", py_to_options, &options, &values, &names) ||
        !py_view(values, names, &views))
        return NULL;
    qcc_error error;
    qcc_status status = qcc_options_set_observations(options, views.arrays, views.count, &error);
    py_release(&views);
    return py_outcome(module, status, &error);
}

PyMethodDef py_observation_functions[] = {
    {"observations_of", observations_of, METH_O},
    {"merge", merge, METH_VARARGS},
    {"set_observations", set_observations, METH_VARARGS},
    {0},
};
