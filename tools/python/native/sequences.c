#include "native.h"

static const char KIND[] = "qcc.sequence";

static int to_sequence(PyObject *capsule, void *out)
{
    return (*(qcc_sequence **)out = py_unwrap(capsule, KIND)) != NULL;
}

static void release(void *sequence)
{
    qcc_sequence_free(sequence);
}

static PyObject *new_sequence(PyObject *module, PyObject *capsule)
{
    qcc_program *program;
    if (!py_to_program(capsule, &program))
        return NULL;
    qcc_sequence *sequence;
    qcc_error error;
    qcc_status status = qcc_sequence_new(program, &sequence, &error);
    return status == QCC_OK ? py_wrap(sequence, KIND, release, capsule)
                            : py_raise(module, status, &error);
}

static PyObject *sequence_length(PyObject *module, PyObject *capsule)
{
    qcc_sequence *sequence;
    return to_sequence(capsule, &sequence) ? PyLong_FromLongLong(qcc_sequence_length(sequence))
                                           : NULL;
}

static PyObject *truncate_sequence(PyObject *module, PyObject *args)
{
    qcc_sequence *sequence;
    long long length;
    if (!PyArg_ParseTuple(args, "O&L", to_sequence, &sequence, &length))
        return NULL;
    qcc_error error;
    return py_outcome(module, qcc_sequence_truncate(sequence, length, &error), &error);
}

static PyObject *set_memory(PyObject *module, PyObject *args)
{
    qcc_sequence *sequence;
    PyObject *values, *names;
    py_views views;
    if (!PyArg_ParseTuple(args, "O&OO", to_sequence, &sequence, &values, &names) ||
        !py_view(values, names, &views))
        return NULL;
    qcc_error error;
    qcc_status status;
    PY_UNLOCKED(status = qcc_sequence_set_memory(sequence, views.arrays, views.count, &error));
    py_release(&views);
    return py_outcome(module, status, &error);
}

/* ---- Feeding ---- */

typedef struct feeding {
    qcc_context *context;
    qcc_sequence **sequences;
    size_t count;
    Py_buffer tokens; /* i64[count, length] */
} feeding;

/* After Ctrl-C, Python's handler runs. If that raises nothing the call starts again, which is safe
 * since a cancelled one changes no sequence. */
static qcc_status feed_interruptibly(const feeding *f, qcc_error *error)
{
    size_t length = f->count ? (size_t)f->tokens.len / sizeof(int64_t) / f->count : 0;
    qcc_status status = QCC_CANCELLED;
    while (status == QCC_CANCELLED && PyErr_CheckSignals() == 0) {
        bool is_watched = py_watch_for_interrupt(f->context);
        PY_UNLOCKED(status =
                        qcc_feed(f->context, f->sequences, f->count, f->tokens.buf, length, error));
        if (is_watched)
            py_stop_watching(f->context);
    }
    return status;
}

/* Gives a copy of each sequence's logits. */
static PyObject *feed_all(PyObject *module, const feeding *f, PyObject *capsules)
{
    for (size_t i = 0; i < f->count; i++)
        if (!to_sequence(PyList_GetItem(capsules, (Py_ssize_t)i), (void *)&f->sequences[i]))
            return NULL;
    qcc_error error;
    qcc_status status = feed_interruptibly(f, &error);
    if (status != QCC_OK)
        return py_raise(module, status, &error);
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < f->count; i++) {
        const qcc_array *logits = qcc_sequence_logits(f->sequences[i]);
        py_append(&list, logits ? py_copy_array(module, logits) : Py_NewRef(Py_None));
    }
    return list;
}

static PyObject *feed(PyObject *module, PyObject *args)
{
    feeding f;
    PyObject *capsules;
    if (!PyArg_ParseTuple(args, "O&O!y*", py_to_context, &f.context, &PyList_Type, &capsules,
                          &f.tokens))
        return NULL;
    f.count = (size_t)PyList_Size(capsules);
    f.sequences = (qcc_sequence **)PyMem_Calloc(f.count, sizeof *f.sequences);
    PyObject *logits = f.sequences ? feed_all(module, &f, capsules) : PyErr_NoMemory();
    PyMem_Free((void *)f.sequences);
    PyBuffer_Release(&f.tokens);
    return logits;
}

PyMethodDef py_sequence_functions[] = {
    {"new_sequence", new_sequence, METH_O},
    {"sequence_length", sequence_length, METH_O},
    {"truncate", truncate_sequence, METH_VARARGS},
    {"set_memory", set_memory, METH_VARARGS},
    {"feed", feed, METH_VARARGS},
    {0},
};
