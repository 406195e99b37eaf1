/* Arrays cross by the buffer protocol, so nothing here depends on NumPy's version. */
#include "native.h"

static bool dtype_of(const Py_buffer *buffer, qcc_dtype *out)
{
    static const char *const formats[] = {
        [QCC_F32] = "f",  [QCC_I8] = "b",   [QCC_U8] = "B",   [QCC_I32] = "il",
        [QCC_I64] = "lq", [QCC_BOOL] = "?", [QCC_F64] = "d",  [QCC_I16] = "h",
        [QCC_U16] = "H",  [QCC_U32] = "IL", [QCC_U64] = "LQ",
    };
    const char *format = buffer->format + strspn(buffer->format, "@=<");
    for (*out = QCC_F32; strlen(format) == 1 && *out <= QCC_U64; ++*out)
        if (strchr(formats[*out], *format) && qcc_dtype_size(*out) == (size_t)buffer->itemsize)
            return true;
    return false;
}

static bool describe(const Py_buffer *buffer, PyObject *name, qcc_array *out)
{
    *out = (qcc_array){.rank = buffer->ndim, .data = buffer->buf};
    for (int axis = 0; axis < buffer->ndim && axis < QCC_MAX_RANK; axis++)
        out->shape[axis] = buffer->shape[axis];
    if (!dtype_of(buffer, &out->dtype)) {
        PyErr_Format(PyExc_TypeError, "qcc has no element type '%s'", buffer->format);
        return false;
    }
    return name == Py_None || (name && (out->name = PyBytes_AsString(name)));
}

static bool add_view(py_views *views, PyObject *values)
{
    Py_ssize_t index = (Py_ssize_t)views->count;
    Py_buffer *buffer = &views->buffers[index];
    PyObject *value = PySequence_GetItem(values, index);
    bool viewed =
        value && PyObject_GetBuffer(value, buffer, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) == 0;
    Py_XDECREF(value);
    if (!viewed)
        return false;
    views->count++;
    PyObject *name = views->names == Py_None ? Py_None : PyTuple_GetItem(views->names, index);
    return describe(buffer, name, &views->arrays[index]);
}

bool py_view(PyObject *values, PyObject *names, py_views *out)
{
    *out = (py_views){0};
    Py_ssize_t count = PySequence_Size(values);
    if (count < 0)
        return false;
    *out = (py_views){0, PyMem_Calloc((size_t)count, sizeof(qcc_array)),
                      PyMem_Calloc((size_t)count, sizeof(Py_buffer)), Py_NewRef(names)};
    bool viewed = out->arrays && out->buffers;
    if (!viewed)
        PyErr_NoMemory();
    while (viewed && out->count < (size_t)count)
        viewed = add_view(out, values);
    if (!viewed)
        py_release(out);
    return viewed;
}

void py_release(py_views *views)
{
    for (size_t i = 0; i < views->count; i++)
        PyBuffer_Release(&views->buffers[i]);
    PyMem_Free(views->arrays);
    PyMem_Free(views->buffers);
    Py_XDECREF(views->names);
    *views = (py_views){0};
}

PyObject *py_shape_of(const qcc_array *array)
{
    PyObject *shape = PyList_New(0);
    for (int axis = 0; shape && axis < array->rank; axis++)
        py_append(&shape, PyLong_FromLongLong(array->shape[axis]));
    return shape;
}

PyObject *py_new_array(PyObject *module, const qcc_array *like, qcc_buffer *memory)
{
    const py_state *state = PyModule_GetState(module);
    PyObject *dtype = PyTuple_GetItem(state->dtypes, like->dtype);
    PyObject *shape = dtype ? py_shape_of(like) : NULL;
    PyObject *array = shape ? PyObject_CallFunctionObjArgs(state->empty, shape, dtype, NULL) : NULL;
    Py_XDECREF(shape);
    Py_buffer buffer;
    if (!array || PyObject_GetBuffer(array, &buffer, PyBUF_WRITABLE) < 0) {
        Py_XDECREF(array);
        return NULL;
    }
    *memory = (qcc_buffer){NULL, buffer.buf, (size_t)buffer.len};
    PyBuffer_Release(&buffer);
    return array;
}

PyObject *py_copy_array(PyObject *module, const qcc_array *array)
{
    qcc_buffer memory;
    PyObject *copy = py_new_array(module, array, &memory);
    if (copy && memory.size)
        memcpy(memory.data, array->data, memory.size);
    return copy;
}
