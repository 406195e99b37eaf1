#include "native.h"

#include <time.h>

static const char PROGRAM[] = "qcc.program", CONTEXT[] = "qcc.context";

int py_to_program(PyObject *capsule, void *out)
{
    return (*(qcc_program **)out = py_unwrap(capsule, PROGRAM)) != NULL;
}

static void release_program(void *program)
{
    qcc_program_free(program);
}

/* Watching for Ctrl-C takes system calls, which a run that is known to be brief does without. */
typedef struct runner {
    qcc_context *context;
    uint64_t brief_shapes;  /* A hash of the inputs' shapes in the last brief run, or 0. */
    bool is_data_dependent; /* Then no run is known to be brief. */
} runner;

static const double BRIEF_SECONDS = 0.01;

static void release_runner(void *handle)
{
    runner *r = handle;
    qcc_context_free(r->context);
    PyMem_Free(r);
}

int py_to_context(PyObject *capsule, void *out)
{
    const runner *r = py_unwrap(capsule, CONTEXT);
    *(qcc_context **)out = r ? r->context : NULL;
    return r != NULL;
}

static PyObject *compile(PyObject *module, PyObject *args)
{
    qcc_model *model;
    qcc_options *options;
    if (!PyArg_ParseTuple(args, "O&O&", py_to_model, &model, py_to_options, &options))
        return NULL;
    qcc_program *program;
    qcc_error error;
    qcc_status status;
    PY_UNLOCKED(status = qcc_compile(model, options, &program, &error));
    if (!py_failed(status)) /* The options hold the host's operators. */
        return py_wrap(program, PROGRAM, release_program, PyTuple_GetItem(args, 1));
    qcc_program_free(program);
    return py_raise(module, status, &error);
}

/* ---- Describing ---- */

static PyObject *describe_port(const qcc_port *port)
{
    PyObject *shape = PyList_New(0);
    for (int axis = 0; shape && axis < port->rank; axis++)
        py_append(&shape, port->dim_names[axis] ? py_text(port->dim_names[axis])
                                                : PyLong_FromLongLong(port->shape[axis]));
    return Py_BuildValue("NiN", py_text(port->name), port->dtype, shape);
}

static PyObject *list_ports(const qcc_program *program,
                            const qcc_port *(*port_at)(const qcc_program *, size_t))
{
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && port_at(program, i); i++)
        py_append(&list, describe_port(port_at(program, i)));
    return list;
}

static PyObject *list_layers(const qcc_program *program)
{
    PyObject *list = PyList_New(0);
    const qcc_layer *layer;
    for (size_t i = 0; list && (layer = qcc_program_layer(program, i)); i++)
        py_append(&list, Py_BuildValue("NsiL", py_text(layer->name), layer->op, layer->weight_dtype,
                                       (long long)layer->weight_count));
    return list;
}

static PyObject *list_kernels(const qcc_program *program)
{
    PyObject *list = PyList_New(0);
    const qcc_kernel *kernel;
    for (size_t i = 0; list && (kernel = qcc_program_kernel(program, i)); i++)
        py_append(&list,
                  Py_BuildValue("NsN", py_text(kernel->name), kernel->kind, py_text(kernel->ops)));
    return list;
}

static PyObject *describe(PyObject *module, PyObject *capsule)
{
    const qcc_program *program = py_unwrap(capsule, PROGRAM);
    if (!program)
        return NULL;
    return Py_BuildValue(
        "NNNNLsN", list_ports(program, qcc_program_input), list_ports(program, qcc_program_output),
        list_layers(program), list_kernels(program), (long long)qcc_program_weight_bytes(program),
        qcc_program_cpu(program), PyBool_FromLong(qcc_program_is_exclusive(program)));
}

static PyObject *device(PyObject *module, PyObject *capsule)
{
    const qcc_program *program = py_unwrap(capsule, PROGRAM);
    return program ? PyUnicode_FromString(qcc_program_device(program)) : NULL;
}

/* ---- Running ---- */

static PyObject *new_context(PyObject *module, PyObject *capsule)
{
    const qcc_program *program = py_unwrap(capsule, PROGRAM);
    if (!program)
        return NULL;
    runner *r = PyMem_Calloc(1, sizeof *r);
    if (!r)
        return PyErr_NoMemory();
    r->is_data_dependent = qcc_program_is_data_dependent(program);
    qcc_error error;
    qcc_status status = qcc_context_new(program, &r->context, &error);
    if (status == QCC_OK)
        return py_wrap(r, CONTEXT, release_runner, capsule);
    PyMem_Free(r);
    return py_raise(module, status, &error);
}

/* The address that `allocate` gives for an output's type and shape. */
static PyObject *new_address(PyObject *allocate, const qcc_array *output, qcc_buffer *memory)
{
    PyObject *address = PyObject_CallFunction(allocate, "iN", output->dtype, py_shape_of(output));
    *memory = (qcc_buffer){NULL, address ? PyLong_AsVoidPtr(address) : NULL,
                           qcc_dtype_size(output->dtype)};
    for (int axis = 0; axis < output->rank; axis++)
        memory->size *= (size_t)output->shape[axis];
    if (PyErr_Occurred())
        Py_CLEAR(address);
    return address;
}

static bool has_known_shape(const qcc_array *output)
{
    for (int axis = 0; axis < output->rank; axis++)
        if (output->shape[axis] < 0)
            return false;
    return true;
}

/* Room for the outputs whose shapes the context holds: from `allocate`, or else in new arrays. One
 * whose shape depends on values gets None, and no buffer. */
static PyObject *new_outputs(PyObject *module, const qcc_context *context, PyObject *allocate,
                             qcc_buffer *buffers, size_t *count)
{
    PyObject *outputs = PyList_New(0);
    const qcc_array *output;
    for (size_t i = 0; outputs && (output = qcc_context_output(context, i)); i++) {
        if (!has_known_shape(output)) {
            py_append(&outputs, Py_NewRef(Py_None));
            continue;
        }
        qcc_buffer *buffer = &buffers[(*count)++];
        py_append(&outputs, allocate ? new_address(allocate, output, buffer)
                                     : py_new_array(module, output, buffer));
        buffer->name = output->name;
    }
    return outputs;
}

/* Puts a copy in the place of each None. */
static PyObject *complete_outputs(PyObject *module, const qcc_context *context, PyObject *outputs)
{
    for (Py_ssize_t i = 0; outputs && i < PyList_Size(outputs); i++) {
        if (PyList_GetItem(outputs, i) != Py_None)
            continue;
        PyObject *copy = py_copy_array(module, qcc_context_output(context, (size_t)i));
        if (!copy || PyList_SetItem(outputs, i, copy) < 0)
            Py_CLEAR(outputs);
    }
    return outputs;
}

/* FNV-1a, on whole sizes. */
static uint64_t hash_of_shapes(const py_views *inputs)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < inputs->count; i++)
        for (int axis = 0; axis < inputs->arrays[i].rank; axis++)
            hash = (hash ^ (uint64_t)inputs->arrays[i].shape[axis]) * 0x100000001b3;
    return hash;
}

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* After Ctrl-C, Python's handler runs. If that raises nothing the run starts again, which is safe
 * since a cancelled run writes no attribute. */
static qcc_status run_interruptibly(runner *r, const py_views *inputs, const qcc_buffer *outputs,
                                    size_t count, qcc_error *error)
{
    uint64_t shapes = hash_of_shapes(inputs);
    qcc_status status = QCC_CANCELLED;
    while (status == QCC_CANCELLED && PyErr_CheckSignals() == 0) {
        double start = seconds_now();
        bool is_watched = shapes != r->brief_shapes && py_watch_for_interrupt(r->context);
        PY_UNLOCKED(status = qcc_run_into(r->context, inputs->arrays, inputs->count, outputs, count,
                                          error));
        if (is_watched)
            py_stop_watching(r->context);
        if (status == QCC_OK && !r->is_data_dependent && seconds_now() < start + BRIEF_SECONDS)
            r->brief_shapes = shapes;
    }
    return status;
}

static PyObject *run_on(PyObject *module, runner *r, const py_views *inputs, PyObject *allocate)
{
    qcc_context *context = r->context;
    qcc_error error;
    qcc_status status = qcc_infer_shapes(context, inputs->arrays, inputs->count, &error);
    if (status != QCC_OK)
        return py_raise(module, status, &error);
    size_t count = 0, given = 0;
    while (qcc_context_output(context, count))
        count++;
    qcc_buffer *buffers = PyMem_Calloc(count, sizeof *buffers);
    PyObject *outputs =
        buffers ? new_outputs(module, context, allocate, buffers, &given) : PyErr_NoMemory();
    if (outputs)
        status = run_interruptibly(r, inputs, buffers, given, &error);
    PyMem_Free(buffers);
    if (status == QCC_OK)
        return complete_outputs(module, context, outputs);
    Py_DECREF(outputs);
    return py_raise(module, status, &error);
}

static PyObject *run(PyObject *module, PyObject *args)
{
    PyObject *capsule, *values, *names;
    if (!PyArg_ParseTuple(args, "OOO", &capsule, &values, &names))
        return NULL;
    runner *r = py_unwrap(capsule, CONTEXT);
    py_views inputs;
    if (!r || !py_view(values, names, &inputs))
        return NULL;
    PyObject *outputs = run_on(module, r, &inputs, NULL);
    py_release(&inputs);
    return outputs;
}

/* From a tuple of an element type, a shape and an address. */
static bool read_place(PyObject *place, qcc_array *out)
{
    int dtype;
    PyObject *shape, *address;
    if (!PyArg_ParseTuple(place, "iO!O", &dtype, &PyTuple_Type, &shape, &address))
        return false;
    *out = (qcc_array){NULL, (qcc_dtype)dtype, (int)PyTuple_Size(shape),
                       .data = PyLong_AsVoidPtr(address)};
    for (int axis = 0; axis < out->rank && axis < QCC_MAX_RANK; axis++)
        out->shape[axis] = PyLong_AsLongLong(PyTuple_GetItem(shape, axis));
    return !PyErr_Occurred();
}

/* Runs on memory that is given by its address, as a GPU's is. */
static PyObject *run_at(PyObject *module, PyObject *args)
{
    PyObject *capsule, *places, *allocate;
    if (!PyArg_ParseTuple(args, "OO!O", &capsule, &PyList_Type, &places, &allocate))
        return NULL;
    runner *r = py_unwrap(capsule, CONTEXT);
    if (!r)
        return NULL;
    size_t count = (size_t)PyList_Size(places);
    py_views inputs = {0, PyMem_Calloc(count, sizeof(qcc_array))};
    if (!inputs.arrays)
        return PyErr_NoMemory();
    while (inputs.count < count && read_place(PyList_GetItem(places, (Py_ssize_t)inputs.count),
                                              &inputs.arrays[inputs.count]))
        inputs.count++;
    PyObject *addresses = inputs.count == count ? run_on(module, r, &inputs, allocate) : NULL;
    PyMem_Free(inputs.arrays);
    return addresses;
}

PyMethodDef py_program_functions[] = {
    {"compile", compile, METH_VARARGS},
    {"describe", describe, METH_O},
    {"device", device, METH_O},
    {"run_at", run_at, METH_VARARGS},
    {"new_context", new_context, METH_O},
    {"run", run, METH_VARARGS},
    {0},
};
