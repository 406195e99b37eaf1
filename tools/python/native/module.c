#include "native.h"

PyObject *py_text(const char *text)
{
    if (!text)
        Py_RETURN_NONE;
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "surrogateescape");
}

bool py_failed(qcc_status status)
{
    return status != QCC_OK || PyErr_Occurred();
}

PyObject *py_raise(PyObject *module, qcc_status status, const qcc_error *error)
{
    if (PyErr_Occurred())
        return NULL;
    const py_state *state = PyModule_GetState(module);
    PyObject *exception = PyObject_CallFunction(state->error_for, "iy", status, error->message);
    if (exception)
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_XDECREF(exception);
    return NULL;
}

PyObject *py_outcome(PyObject *module, qcc_status status, const qcc_error *error)
{
    return py_failed(status) ? py_raise(module, status, error) : Py_NewRef(Py_None);
}

void py_append(PyObject **list, PyObject *item)
{
    if (!item || PyList_Append(*list, item) < 0)
        Py_CLEAR(*list);
    Py_XDECREF(item);
}

/* ---- Handles ---- */

typedef struct ownership {
    void (*release)(void *handle);
    PyObject *parent;
} ownership;

static void destroy(PyObject *capsule)
{
    ownership *owned = PyCapsule_GetContext(capsule);
    owned->release(PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule)));
    Py_XDECREF(owned->parent);
    PyMem_Free(owned);
}

PyObject *py_wrap(void *handle, const char *kind, void (*release)(void *), PyObject *parent)
{
    ownership *owned = PyMem_Malloc(sizeof *owned);
    PyObject *capsule = owned ? PyCapsule_New(handle, kind, destroy) : PyErr_NoMemory();
    if (!owned || !capsule) {
        PyMem_Free(owned);
        release(handle);
        return NULL;
    }
    *owned = (ownership){release, Py_XNewRef(parent)};
    PyCapsule_SetContext(capsule, owned);
    return capsule;
}

void *py_unwrap(PyObject *capsule, const char *kind)
{
    return PyCapsule_GetPointer(capsule, kind);
}

/* ---- The module ---- */

static PyObject *import_from(const char *module_name, const char *name)
{
    PyObject *module = PyImport_ImportModule(module_name);
    PyObject *member = module ? PyObject_GetAttrString(module, name) : NULL;
    Py_XDECREF(module);
    return member;
}

static void free_state(void *module)
{
    py_state *state = PyModule_GetState(module);
    Py_XDECREF(state->error_for);
    Py_XDECREF(state->empty);
    Py_XDECREF(state->dtypes);
}

static bool populate(PyObject *module)
{
    py_state *state = PyModule_GetState(module);
    return (state->error_for = import_from("qcc.errors", "error_for")) &&
           (state->empty = import_from("numpy", "empty")) &&
           (state->dtypes = import_from("qcc._arrays", "DTYPES")) &&
           PyModule_AddStringConstant(module, "version", qcc_version()) == 0 &&
           PyModule_AddFunctions(module, py_option_functions) == 0 &&
           PyModule_AddFunctions(module, py_model_functions) == 0 &&
           PyModule_AddFunctions(module, py_program_functions) == 0 &&
           PyModule_AddFunctions(module, py_sequence_functions) == 0 &&
           PyModule_AddFunctions(module, py_observation_functions) == 0 &&
           PyModule_AddFunctions(module, py_accuracy_functions) == 0;
}

PyMODINIT_FUNC PyInit__native(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "qcc._native",
                                     .m_size = sizeof(py_state), .m_free = free_state};
    PyObject *module = PyModule_Create(&definition);
    if (module && !populate(module))
        Py_CLEAR(module);
    return module;
}
