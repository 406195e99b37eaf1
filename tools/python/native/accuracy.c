#include "native.h"

static const char KIND[] = "qcc.accuracy";

static void release(void *accuracy)
{
    qcc_accuracy_free(accuracy);
}

static PyObject *list_outputs(const qcc_accuracy *accuracy)
{
    PyObject *list = PyList_New(0);
    const qcc_output_accuracy *o;
    for (size_t i = 0; list && (o = qcc_accuracy_output(accuracy, i)); i++)
        py_append(&list, Py_BuildValue("NddNdd", py_text(o->name), o->sqnr, o->cosine,
                                       py_text(o->warning), o->column_sqnr, o->top1_agreement));
    return list;
}

static PyObject *list_layers(const qcc_accuracy *accuracy)
{
    PyObject *list = PyList_New(0);
    const qcc_layer_accuracy *l;
    for (size_t i = 0; list && (l = qcc_accuracy_layer(accuracy, i)); i++)
        py_append(&list, Py_BuildValue("NiNdddN", py_text(l->name), l->weight_dtype,
                                       py_text(l->reason), l->own_sqnr, l->accumulated_sqnr,
                                       l->output_sqnr, py_text(l->warning)));
    return list;
}

static PyObject *measure(PyObject *module, PyObject *args)
{
    qcc_model *original;
    qcc_program *program;
    qcc_options *options;
    int layers;
    PyObject *values = NULL, *names = Py_None;
    py_views inputs = {0};
    if (!PyArg_ParseTuple(args, "O&O&O&p|OO", py_to_model, &original, py_to_program, &program,
                          py_to_options, &options, &layers, &values, &names) ||
        (values && !py_view(values, names, &inputs)))
        return NULL;
    qcc_accuracy *accuracy;
    qcc_error error;
    qcc_status status;
    PY_UNLOCKED(status = qcc_measure(original, program, options, inputs.arrays, inputs.count,
                                     layers ? QCC_MEASURE_LAYERS : 0, &accuracy, &error));
    py_release(&inputs);
    if (!py_failed(status))
        return py_wrap(accuracy, KIND, release, NULL);
    qcc_accuracy_free(accuracy);
    return py_raise(module, status, &error);
}

static PyObject *describe(PyObject *module, PyObject *capsule)
{
    const qcc_accuracy *accuracy = py_unwrap(capsule, KIND);
    if (!accuracy)
        return NULL;
    return Py_BuildValue("LNN", (long long)qcc_accuracy_samples(accuracy), list_outputs(accuracy),
                         list_layers(accuracy));
}

static int to_accuracy(PyObject *capsule, void *out)
{
    return (*(qcc_accuracy **)out = py_unwrap(capsule, KIND)) != NULL;
}

static PyObject *text_of(PyObject *module, PyObject *args)
{
    qcc_accuracy *accuracy;
    const char *format, *text;
    if (!PyArg_ParseTuple(args, "O&s", to_accuracy, &accuracy, &format))
        return NULL;
    qcc_error error;
    qcc_status status = qcc_accuracy_text(accuracy, format, &text, &error);
    return status == QCC_OK ? py_text(text) : py_raise(module, status, &error);
}

static PyObject *save(PyObject *module, PyObject *args)
{
    qcc_accuracy *accuracy;
    const char *path;
    if (!PyArg_ParseTuple(args, "O&y", to_accuracy, &accuracy, &path))
        return NULL;
    qcc_error error;
    return py_outcome(module, qcc_accuracy_save(accuracy, path, &error), &error);
}

PyMethodDef py_accuracy_functions[] = {
    {"measure", measure, METH_VARARGS},
    {"describe_accuracy", describe, METH_O},
    {"accuracy_text", text_of, METH_VARARGS},
    {"save_accuracy", save, METH_VARARGS},
    {0},
};
