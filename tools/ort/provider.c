#include "tools/ort/provider.h"

#include "tools/ort/kernel.h"
#include "tools/ort/model.h"
#include "tools/ort/options.h"

#include <stdint.h>
#include <stdlib.h>

#define UNCLAIMED SIZE_MAX

typedef struct provider {
    OrtEp ep; /* First, so that its address is the provider's. */
    const OrtLogger *logger;
    OrtSessionOptions *session; /* A copy, since the caller may free its own. */
    qcc_options *options;

    /* From GetCapability to Compile: */
    OrtStatus *bad_option; /* If set, there are no regions. */
    qcc_regions *regions;
    size_t *first_node_ids; /* By region, or UNCLAIMED. */
    size_t region_count;
    ep_scratch scratch;
} provider;

static const char *get_name(const OrtEp *ep)
{
    return EP_NAME;
}

static void forget_regions(provider *p)
{
    ort->ReleaseStatus(p->bad_option);
    p->bad_option = NULL;
    qcc_regions_free(p->regions);
    p->regions = NULL;
    p->region_count = 0;
    ep_free_scratch(&p->scratch);
}

/* ---- Which nodes qcc takes ---- */

static OrtStatus *find_regions(provider *p, const OrtGraph *graph)
{
    qcc_error error;
    const char *path;
    EP_TRY(ort->Graph_GetModelPath(graph, &path));
    ep_writer w = {.scratch = &p->scratch, .session = p->session, .has_path = *path};
    OrtStatus *status = ep_put_model(&w, graph);
    if (!status)
        status = ep_status(qcc_regions_find(w.wire.bytes, w.wire.size, *path ? path : "model",
                                            p->options, &p->regions, &error),
                           &error);
    free(w.wire.bytes);
    return status;
}

/* Earlier hosts do not pass a region those values that only its branches and loops read. */
enum { FIRST_TO_PASS_IMPLICIT_INPUTS = 27 };

static bool has_value(ep_values values, const OrtValueInfo *value)
{
    for (size_t i = 0; i < values.count; i++)
        if (values.items[i] == value)
            return true;
    return false;
}

/* Whether the value is a constant, or an ordinary input or output of one of the nodes. */
static OrtStatus *is_at_hand(provider *p, ep_nodes nodes, const OrtValueInfo *value, bool *result)
{
    EP_TRY(ort->ValueInfo_IsConstantInitializer(value, result));
    for (size_t i = 0; i < nodes.count && !*result; i++) {
        ep_values inputs, outputs;
        EP_LIST(&p->scratch, inputs, Node, Inputs, nodes.items[i]);
        EP_LIST(&p->scratch, outputs, Node, Outputs, nodes.items[i]);
        *result = has_value(inputs, value) || has_value(outputs, value);
    }
    return NULL;
}

static OrtStatus *would_get_all_inputs(provider *p, ep_nodes nodes, bool *result)
{
    *result = true;
    for (size_t i = 0; i < nodes.count && ep_host_version < FIRST_TO_PASS_IMPLICIT_INPUTS; i++) {
        ep_values implicit;
        EP_LIST(&p->scratch, implicit, Node, ImplicitInputs, nodes.items[i]);
        for (size_t j = 0; j < implicit.count && *result; j++)
            EP_TRY(is_at_hand(p, nodes, implicit.items[j], result));
    }
    return NULL;
}

static OrtStatus *claim_region(provider *p, size_t index, ep_nodes all,
                               OrtEpGraphSupportInfo *claims)
{
    const qcc_region *region = qcc_regions_get(p->regions, index);
    const OrtNodeFusionOptions fusion = {.ort_version_supported = EP_API_VERSION,
                                         .drop_constant_initializers = true};
    const OrtNode **nodes;
    EP_NEW(&p->scratch, nodes, region->node_count);
    for (size_t i = 0; i < region->node_count; i++)
        nodes[i] = all.items[region->nodes[i]];
    bool is_possible;
    EP_TRY(would_get_all_inputs(p, (ep_nodes){nodes, region->node_count}, &is_possible));
    if (!is_possible) {
        p->first_node_ids[index] = UNCLAIMED;
        ep_log(p->logger, ORT_LOGGING_LEVEL_WARNING,
               "qcc leaves a region with a branch or a loop, which needs ONNX Runtime 1.%d",
               FIRST_TO_PASS_IMPLICIT_INPUTS);
        return NULL;
    }
    EP_TRY(ort->Node_GetId(nodes[0], &p->first_node_ids[index]));
    return ort->GetEpApi()->EpGraphSupportInfo_AddNodesToFuse(claims, nodes, region->node_count,
                                                              &fusion);
}

static OrtStatus *log_what_is_left(const provider *p, ep_nodes nodes)
{
    size_t taken = 0, regions = 0;
    for (size_t i = 0; i < p->region_count; i++)
        if (p->first_node_ids[i] != UNCLAIMED) {
            taken += qcc_regions_get(p->regions, i)->node_count;
            regions++;
        }
    for (size_t i = 0; i < nodes.count; i++) {
        const char *reason = qcc_regions_reason(p->regions, i), *name, *op;
        if (!reason)
            continue;
        EP_TRY(ort->Node_GetName(nodes.items[i], &name));
        EP_TRY(ort->Node_GetOperatorType(nodes.items[i], &op));
        ep_log(p->logger, ORT_LOGGING_LEVEL_INFO, "qcc leaves %s '%s': %s", op, name, reason);
    }
    ep_log(p->logger, taken ? ORT_LOGGING_LEVEL_INFO : ORT_LOGGING_LEVEL_WARNING,
           "qcc takes %zu of %zu nodes, in %zu region%s", taken, nodes.count, regions,
           regions == 1 ? "" : "s");
    return NULL;
}

/* The host only logs a failure of GetCapability, and runs the graph itself. That suits a graph that
 * qcc cannot read. But a mistaken option must stop the session, so it is left for Compile to tell.
 */
static OrtStatus *put_off_if_callers_fault(provider *p, OrtStatus *failure, ep_nodes nodes,
                                           OrtEpGraphSupportInfo *claims)
{
    if (ort->GetErrorCode(failure) != ORT_INVALID_ARGUMENT)
        return failure;
    p->bad_option = failure;
    return ort->GetEpApi()->EpGraphSupportInfo_AddNodesToFuse(claims, nodes.items, nodes.count,
                                                              NULL);
}

/* The host offers the bodies of branches and loops first. qcc waits for the graph that owns them,
 * so as to take them whole. */
static OrtStatus *get_capability(OrtEp *ep, const OrtGraph *graph, OrtEpGraphSupportInfo *claims)
{
    provider *p = (provider *)ep;
    const OrtNode *parent;
    ep_nodes nodes;
    EP_TRY(ort->Graph_GetParentNode(graph, &parent));
    if (parent)
        return NULL;
    forget_regions(p);
    EP_LIST(&p->scratch, nodes, Graph, Nodes, graph);
    OrtStatus *status = find_regions(p, graph);
    if (status)
        return put_off_if_callers_fault(p, status, nodes, claims);
    while (qcc_regions_get(p->regions, p->region_count))
        p->region_count++;
    EP_NEW(&p->scratch, p->first_node_ids, p->region_count);
    for (size_t i = 0; i < p->region_count; i++)
        EP_TRY(claim_region(p, i, nodes, claims));
    return log_what_is_left(p, nodes);
}

/* ---- Their kernels ---- */

static OrtStatus *identify_region(provider *p, const OrtGraph *graph, size_t *index)
{
    ep_nodes nodes;
    EP_LIST(&p->scratch, nodes, Graph, Nodes, graph);
    for (size_t i = 0, id; i < nodes.count; i++) {
        EP_TRY(ort->Node_GetId(nodes.items[i], &id));
        for (*index = 0; *index < p->region_count; ++*index)
            if (p->first_node_ids[*index] == id)
                return NULL;
    }
    return ep_fail(ORT_EP_FAIL, "qcc: was asked to compile nodes that it did not take");
}

static OrtStatus *compile_region(provider *p, const OrtGraph *graph, const OrtNode *node,
                                 OrtNodeComputeInfo **kernel)
{
    qcc_error error;
    qcc_program *program;
    size_t index = 0;
    EP_TRY(identify_region(p, graph, &index));
    EP_TRY(ep_status(qcc_regions_compile(p->regions, index, p->options, &program, &error), &error));
    return ep_new_kernel(program, node, kernel);
}

static void release_kernels(OrtEp *ep, OrtNodeComputeInfo **kernels, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        ep_free_kernel(kernels[i]);
        kernels[i] = NULL;
    }
}

static OrtStatus *compile(OrtEp *ep, const OrtGraph **graphs, const OrtNode **nodes, size_t count,
                          OrtNodeComputeInfo **kernels, OrtNode **saved_forms)
{
    provider *p = (provider *)ep;
    OrtStatus *status = p->bad_option;
    p->bad_option = NULL;
    for (size_t i = 0; i < count && !status; i++) {
        status = compile_region(p, graphs[i], nodes[i], &kernels[i]);
        if (status)
            release_kernels(ep, kernels, i);
    }
    forget_regions(p);
    return status;
}

/* ---- The provider ---- */

OrtStatus *ep_new_provider(const OrtSessionOptions *session, const OrtLogger *logger, OrtEp **out)
{
    provider *p = malloc(sizeof *p);
    if (!p)
        return ep_fail(ORT_FAIL, "qcc: out of memory");
    *p = (provider){.ep = {.ort_version_supported = EP_API_VERSION,
                           .GetName = get_name,
                           .GetCapability = get_capability,
                           .Compile = compile,
                           .ReleaseNodeComputeInfos = release_kernels},
                    .logger = logger};
    OrtStatus *status = ep_read_options(session, &p->options);
    if (!status)
        status = ort->CloneSessionOptions(session, &p->session);
    if (status) {
        ep_free_provider(&p->ep);
        return status;
    }
    qcc_options_set_thread_pool(p->options, ep_use_host_threads, NULL);
    *out = &p->ep;
    return NULL;
}

void ep_free_provider(OrtEp *ep)
{
    provider *p = (provider *)ep;
    forget_regions(p);
    qcc_options_free(p->options);
    ort->ReleaseSessionOptions(p->session);
    free(p);
}
