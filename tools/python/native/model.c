#include "native.h"

static const char KIND[] = "qcc.model";

int py_to_model(PyObject *capsule, void *out)
{
    return (*(qcc_model **)out = py_unwrap(capsule, KIND)) != NULL;
}

static void release(void *model)
{
    qcc_model_free(model);
}

static PyObject *loaded(PyObject *module, qcc_status status, qcc_model *model,
                        const qcc_error *error)
{
    if (!py_failed(status))
        return py_wrap(model, KIND, release, NULL);
    qcc_model_free(model);
    return py_raise(module, status, error);
}

static PyObject *load(PyObject *module, PyObject *args)
{
    qcc_options *options;
    const char *path, *contents = NULL;
    Py_ssize_t size = 0;
    if (!PyArg_ParseTuple(args, "O&y|y#", py_to_options, &options, &path, &contents, &size))
        return NULL;
    qcc_model *model;
    qcc_error error;
    qcc_status status;
    PY_UNLOCKED(status = contents ? qcc_model_load_memory(contents, (size_t)size, path, options,
                                                          &model, &error)
                                  : qcc_model_load(path, options, &model, &error));
    return loaded(module, status, model, &error);
}

static PyObject *load_part(PyObject *module, PyObject *args)
{
    qcc_options *options;
    const char *path;
    unsigned long long offset, size;
    if (!PyArg_ParseTuple(args, "O&yKK", py_to_options, &options, &path, &offset, &size))
        return NULL;
    qcc_model *model;
    qcc_error error;
    qcc_status status;
    PY_UNLOCKED(status = qcc_model_load_part(path, offset, size, options, &model, &error));
    return loaded(module, status, model, &error);
}

static PyObject *load_quantized(PyObject *module, PyObject *args)
{
    qcc_options *options;
    const char *path;
    if (!PyArg_ParseTuple(args, "O&y", py_to_options, &options, &path))
        return NULL;
    qcc_model *model;
    qcc_error error;
    qcc_status status;
    PY_UNLOCKED(status = qcc_model_load_quantized(path, options, &model, &error));
    return loaded(module, status, model, &error);
}

static void add_fact(void *facts, const char *kind, const char *name, const char *value)
{
    if (*(PyObject **)facts)
        py_append(facts, Py_BuildValue("sNN", kind, py_text(name), py_text(value)));
}

static PyObject *describe_onnx(PyObject *module, PyObject *args)
{
    const char *path, *contents = NULL;
    Py_ssize_t size = 0;
    if (!PyArg_ParseTuple(args, "y|y#", &path, &contents, &size))
        return NULL;
    qcc_error error;
    PyObject *facts = PyList_New(0);
    qcc_status status =
        qcc_onnx_describe(path, contents, (size_t)size, add_fact, (void *)&facts, &error);
    if (!py_failed(status))
        return facts;
    Py_XDECREF(facts);
    return py_raise(module, status, &error);
}

typedef qcc_status input_taker(qcc_model *model, const qcc_options *options,
                               const qcc_array *inputs, size_t count, qcc_error *error);

static PyObject *give_inputs(PyObject *module, PyObject *args, input_taker *take)
{
    qcc_model *model;
    qcc_options *options;
    PyObject *values, *names;
    py_views views;
    if (!PyArg_ParseTuple(args, "O&O&OO", py_to_model, &model, py_to_options, &options, &values,
                          &names) ||
        !py_view(values, names, &views))
        return NULL;
    qcc_error error;
    qcc_status status = take(model, options, views.arrays, views.count, &error);
    py_release(&views);
    return py_outcome(module, status, &error);
}

static PyObject *bundle_inputs(PyObject *module, PyObject *args)
{
    return give_inputs(module, args, qcc_model_bundle_inputs);
}

static PyObject *set_example_inputs(PyObject *module, PyObject *args)
{
    return give_inputs(module, args, qcc_model_set_example_inputs);
}

static PyObject *quantize(PyObject *module, PyObject *args)
{
    qcc_model *model;
    qcc_options *options;
    if (!PyArg_ParseTuple(args, "O&O&", py_to_model, &model, py_to_options, &options))
        return NULL;
    qcc_error error;
    qcc_status status;
    PY_UNLOCKED(status = qcc_model_quantize(model, options, &error));
    return py_outcome(module, status, &error);
}

static PyObject *quantization(PyObject *module, PyObject *capsule)
{
    qcc_model *model;
    if (!py_to_model(capsule, &model))
        return NULL;
    const qcc_quantization *done = qcc_model_quantization(model);
    return Py_BuildValue("sLNd", done->kind, (long long)done->samples, py_text(done->qconfig),
                         done->sqnr);
}

static PyObject *save(PyObject *module, PyObject *args)
{
    qcc_model *model;
    qcc_options *options;
    const char *path;
    if (!PyArg_ParseTuple(args, "O&O&y", py_to_model, &model, py_to_options, &options, &path))
        return NULL;
    qcc_error error;
    qcc_status status;
    PY_UNLOCKED(status = qcc_model_save(model, path, options, &error));
    return py_outcome(module, status, &error);
}

static void pass_on(void *write, const char *data, size_t size)
{
    if (!PyErr_Occurred())
        Py_XDECREF(PyObject_CallFunction(write, "y#", data, (Py_ssize_t)size));
}

static PyObject *write_model(PyObject *module, PyObject *args)
{
    qcc_model *model;
    const char *format;
    PyObject *write;
    if (!PyArg_ParseTuple(args, "O&sO", py_to_model, &model, &format, &write))
        return NULL;
    qcc_error error;
    return py_outcome(module, qcc_model_write(model, format, pass_on, write, &error), &error);
}

PyMethodDef py_model_functions[] = {
    {"load", load, METH_VARARGS},
    {"load_part", load_part, METH_VARARGS},
    {"load_quantized", load_quantized, METH_VARARGS},
    {"describe_onnx", describe_onnx, METH_VARARGS},
    {"quantization", quantization, METH_O},
    {"bundle_inputs", bundle_inputs, METH_VARARGS},
    {"quantize", quantize, METH_VARARGS},
    {"save", save, METH_VARARGS},
    {"write", write_model, METH_VARARGS},
    {"set_example_inputs", set_example_inputs, METH_VARARGS},
    {0},
};
