#include "tools/ort/kernel.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* For each of a program's inputs or outputs, its position among the node's. */
typedef struct positions {
    size_t *items, count;
} positions;

/* What one run needs to itself. */
typedef struct runner {
    struct runner *next_idle;
    qcc_context *context;
    qcc_array *inputs;
    qcc_buffer *outputs;
} runner;

typedef struct kernel {
    OrtNodeComputeInfo info; /* First, so that its address is the kernel's. */
    qcc_program *program;
    positions inputs, outputs;
    pthread_mutex_t exclusion; /* Held throughout a run, if the program's runs must not overlap. */
    pthread_mutex_t lock;      /* Over the rest. */
    runner *idle;
    ep_scratch memory;
} kernel;

/* ---- Threads ---- */

/* The call of the host's that this thread is serving, if any. */
static _Thread_local const OrtKernelContext *present_call;

typedef struct job {
    qcc_work_fn work;
    void *data;
} job;

static void do_share(void *data, size_t index)
{
    const job *j = data;
    j->work(j->data, (int)index);
}

void ep_use_host_threads(void *user, int count, qcc_work_fn work, void *data)
{
    for (int i = 0; !present_call && i < count; i++)
        work(data, i);
    if (present_call) /* It fails only if the work throws. */
        ort->ReleaseStatus(ort->KernelContext_ParallelFor(present_call, do_share, (size_t)count, 0,
                                                          &(job){work, data}));
}

/* ---- Running ---- */

static OrtStatus *read_shape(const OrtTensorTypeAndShapeInfo *info, qcc_array *array)
{
    size_t rank;
    EP_TRY(ort->GetDimensionsCount(info, &rank));
    if (rank > QCC_MAX_RANK)
        return ep_fail(ORT_INVALID_ARGUMENT, "qcc: expected '%s' to have at most %d axes",
                       array->name, QCC_MAX_RANK);
    array->rank = (int)rank;
    return ort->GetDimensions(info, array->shape, rank);
}

static OrtStatus *read_input(const OrtKernelContext *call, size_t position, qcc_array *array)
{
    const OrtValue *value;
    OrtTensorTypeAndShapeInfo *info;
    EP_TRY(ort->KernelContext_GetInput(call, position, &value));
    EP_TRY(ort->GetTensorData(value, &array->data));
    EP_TRY(ort->GetTensorTypeAndShape(value, &info));
    OrtStatus *status = read_shape(info, array);
    ort->ReleaseTensorTypeAndShapeInfo(info);
    return status;
}

/* Has the host make room for each output, in the shapes that the context gives. */
static OrtStatus *place_outputs(const kernel *k, runner *r, OrtKernelContext *call)
{
    for (size_t i = 0; i < k->outputs.count; i++) {
        const qcc_array *y = qcc_context_output(r->context, i);
        OrtValue *value;
        EP_TRY(ort->KernelContext_GetOutput(call, k->outputs.items[i], y->shape, (size_t)y->rank,
                                            &value));
        EP_TRY(ort->GetTensorMutableData(value, &r->outputs[i].data));
        EP_TRY(ort->GetTensorSizeInBytes(value, &r->outputs[i].size));
    }
    return NULL;
}

/* For outputs whose shapes are known only afterwards, or whose memory qcc cannot write to. */
static OrtStatus *run_and_copy(const kernel *k, runner *r, OrtKernelContext *call)
{
    qcc_error error;
    EP_TRY(ep_status(qcc_run(r->context, r->inputs, k->inputs.count, &error), &error));
    EP_TRY(place_outputs(k, r, call));
    for (size_t i = 0; i < k->outputs.count; i++)
        if (r->outputs[i].size)
            memcpy(r->outputs[i].data, qcc_context_output(r->context, i)->data, r->outputs[i].size);
    return NULL;
}

/* qcc refuses, before it runs anything, an output that the caller has bound over an input. */
static OrtStatus *run_in_place(const kernel *k, runner *r, OrtKernelContext *call)
{
    qcc_error error;
    EP_TRY(ep_status(qcc_infer_shapes(r->context, r->inputs, k->inputs.count, &error), &error));
    EP_TRY(place_outputs(k, r, call));
    qcc_status status =
        qcc_run_into(r->context, r->inputs, k->inputs.count, r->outputs, k->outputs.count, &error);
    return status == QCC_BAD_USAGE ? run_and_copy(k, r, call) : ep_status(status, &error);
}

static OrtStatus *run(const kernel *k, runner *r, OrtKernelContext *call)
{
    for (size_t i = 0; i < k->inputs.count; i++) {
        const qcc_port *port = qcc_program_input(k->program, i);
        r->inputs[i] = (qcc_array){port->name, port->dtype};
        EP_TRY(read_input(call, k->inputs.items[i], &r->inputs[i]));
    }
    return qcc_program_is_data_dependent(k->program) ? run_and_copy(k, r, call)
                                                     : run_in_place(k, r, call);
}

static OrtStatus *add_runner(kernel *k)
{
    qcc_error error;
    runner *r;
    EP_NEW(&k->memory, r, 1);
    EP_NEW(&k->memory, r->inputs, k->inputs.count);
    EP_NEW(&k->memory, r->outputs, k->outputs.count);
    EP_TRY(ep_status(qcc_context_new(k->program, &r->context, &error), &error));
    k->idle = r;
    return NULL;
}

static OrtStatus *run_with_idle_runner(kernel *k, OrtKernelContext *call)
{
    pthread_mutex_lock(&k->lock);
    OrtStatus *status = k->idle ? NULL : add_runner(k);
    runner *r = k->idle;
    k->idle = r ? r->next_idle : NULL;
    pthread_mutex_unlock(&k->lock);
    if (!r)
        return status;
    present_call = call;
    status = run(k, r, call);
    present_call = NULL;
    pthread_mutex_lock(&k->lock);
    r->next_idle = k->idle;
    k->idle = r;
    pthread_mutex_unlock(&k->lock);
    return status;
}

static OrtStatus *compute(OrtNodeComputeInfo *info, void *state, OrtKernelContext *call)
{
    kernel *k = (kernel *)info;
    if (!qcc_program_is_exclusive(k->program))
        return run_with_idle_runner(k, call);
    pthread_mutex_lock(&k->exclusion);
    OrtStatus *status = run_with_idle_runner(k, call);
    pthread_mutex_unlock(&k->exclusion);
    return status;
}

/* ---- Making ---- */

/* The host asks for both of these, but the kernel is all the state that there is. */
static OrtStatus *create_state(OrtNodeComputeInfo *info, OrtNodeComputeContext *node, void **state)
{
    *state = info;
    return NULL;
}

static void release_state(OrtNodeComputeInfo *info, void *state)
{
}

static OrtStatus *find_position(ep_values values, const char *name, size_t *position)
{
    for (*position = 0; *position < values.count; ++*position) {
        const char *candidate;
        EP_TRY(ort->GetValueInfoName(values.items[*position], &candidate));
        if (strcmp(candidate, name) == 0)
            return NULL;
    }
    return ep_fail(ORT_EP_FAIL, "qcc: a region needs '%s', which the session does not have", name);
}

typedef const qcc_port *(*port_fn)(const qcc_program *program, size_t index);

static OrtStatus *match_ports(kernel *k, port_fn port_at, ep_values values, positions *out)
{
    while (port_at(k->program, out->count))
        out->count++;
    EP_NEW(&k->memory, out->items, out->count);
    for (size_t i = 0; i < out->count; i++)
        EP_TRY(find_position(values, port_at(k->program, i)->name, &out->items[i]));
    return NULL;
}

static OrtStatus *match_node(kernel *k, const OrtNode *node)
{
    ep_values inputs, outputs;
    EP_LIST(&k->memory, inputs, Node, Inputs, node);
    EP_LIST(&k->memory, outputs, Node, Outputs, node);
    EP_TRY(match_ports(k, qcc_program_input, inputs, &k->inputs));
    return match_ports(k, qcc_program_output, outputs, &k->outputs);
}

OrtStatus *ep_new_kernel(qcc_program *program, const OrtNode *node, OrtNodeComputeInfo **out)
{
    kernel *k = malloc(sizeof *k);
    if (!k) {
        qcc_program_free(program);
        return ep_fail(ORT_FAIL, "qcc: out of memory");
    }
    *k = (kernel){.info = {.ort_version_supported = EP_API_VERSION,
                           .CreateState = create_state,
                           .Compute = compute,
                           .ReleaseState = release_state},
                  .program = program,
                  .exclusion = PTHREAD_MUTEX_INITIALIZER,
                  .lock = PTHREAD_MUTEX_INITIALIZER};
    OrtStatus *status = match_node(k, node);
    if (status)
        ep_free_kernel(&k->info);
    else
        *out = &k->info;
    return status;
}

void ep_free_kernel(OrtNodeComputeInfo *info)
{
    kernel *k = (kernel *)info;
    if (!k)
        return;
    for (runner *r = k->idle; r; r = r->next_idle)
        qcc_context_free(r->context);
    qcc_program_free(k->program);
    ep_free_scratch(&k->memory);
    free(k);
}
