#include "frontend/onnx/survey.h"

#include "frontend/onnx/cut.h"
#include "frontend/onnx/file/tensors.h"
#include "frontend/onnx/host.h"
#include "frontend/onnx/operators/table.h"

#include <inttypes.h>
#include <string.h>

enum {
    NUMPY_BROADCASTING = 7, /* The first opset that has it. */
    NEWEST_OPSET = 29,
};

typedef struct surveyor {
    onnx_model *model;
    onnx_problems *problems;
    bool enters_branches;
    ir_arena *arena;
    ir_table surveyed; /* The functions. */
} surveyor;

static void survey_graph(surveyor *s, const onnx_graph *graph, const ir_table *opsets);

/* `culprit` is the node, initializer or input that `place` names. */
static void note(surveyor *s, const char *what, const void *culprit, const char *place)
{
    onnx_add_problem(s->problems, what, place);
    *ir_pointer_place(&s->problems->culprits, culprit) = (void *)what;
}

static void check_element(surveyor *s, int64_t element, const void *culprit, const char *place)
{
    qcc_dtype dtype;
    if (!onnx_dtype(element, &dtype))
        note(s, ir_format(s->arena, "type %s", onnx_element_name(s->arena, element)), culprit,
             place);
}

/* ---- Nodes ---- */

static bool broadcasts_along_axis(const onnx_node *node)
{
    return strcmp(node->op_type, "PRelu") == 0 ||
           (onnx_find_attribute(&node->attributes, "broadcast") &&
            onnx_find_attribute(&node->attributes, "axis"));
}

/* Operators that are left out on purpose are told apart from those that are merely missing. */
static const char *describe_unknown(const surveyor *s, const onnx_node *node, int64_t version)
{
    if (strcmp(node->domain, "com.microsoft.nchwc") == 0)
        return "the NCHWc layout, which ONNX Runtime made for one CPU (use the original file, or "
               "optimize it with ORT_ENABLE_EXTENDED)";
    bool is_tree = strncmp(node->op_type, "TreeEnsemble", strlen("TreeEnsemble")) == 0;
    return ir_format(s->arena, "operator %s%s%s (opset %" PRId64 "%s)", node->domain,
                     *node->domain ? "." : "", node->op_type, version,
                     is_tree ? "; qcc does not compile decision trees" : "");
}

/* NULL if qcc or the host has the operator. */
static const char *what_is_missing(const surveyor *s, const onnx_node *node, int64_t version)
{
    if (!onnx_is_if(node) && !onnx_find_operator(node) && !onnx_host_provides(s->model, node))
        return describe_unknown(s, node, version);
    if (!*node->domain && (version < 1 || version > NEWEST_OPSET))
        return ir_format(s->arena, "opset %" PRId64 " (expected 1 to %d)", version, NEWEST_OPSET);
    if (!*node->domain && version < NUMPY_BROADCASTING && broadcasts_along_axis(node))
        return ir_format(s->arena, "operator %s as in opset %" PRId64, node->op_type, version);
    return NULL;
}

static void check_attribute(surveyor *s, const onnx_node *node, const onnx_attribute *attribute)
{
    bool names_type =
        strcmp(attribute->name, "to") == 0 || strcmp(attribute->name, "output_dtype") == 0;
    if (attribute->tensor)
        check_element(s, attribute->tensor->element, node, node->name);
    else if (names_type && !*node->domain && attribute->integer)
        check_element(s, attribute->integer, node, node->name);
}

static void survey_node(surveyor *s, const onnx_node *node, const ir_table *opsets)
{
    for (int i = 0; i < node->attributes.count; i++) {
        const onnx_attribute *attribute = &node->attributes.items[i];
        check_attribute(s, node, attribute);
        if (attribute->graph && (s->enters_branches || !onnx_is_if(node)))
            survey_graph(s, attribute->graph, opsets);
    }
    const onnx_function *function = onnx_callee(s->model, node);
    if (!function) {
        const char *missing = what_is_missing(s, node, onnx_opset(s->model, opsets, node->domain));
        if (missing)
            note(s, missing, node, node->name);
    } else if (!ir_pointer_find(&s->surveyed, function)) {
        *ir_pointer_place(&s->surveyed, function) = s;
        survey_graph(s, &function->body, &function->opsets);
    }
}

/* ---- Graphs ---- */

static void check_input(surveyor *s, const onnx_port *input)
{
    int rank = input->dimensions.count;
    if (!input->is_tensor) {
        note(s, "an input that is not a tensor", input, input->name);
        return;
    }
    check_element(s, input->element, input, input->name);
    if (!input->has_shape)
        note(s, "an input that fails to declare its rank", input, input->name);
    else if (rank > QCC_MAX_RANK)
        note(s,
             ir_format(s->arena, "an input's rank (expected at most %d axes, found %d)",
                       QCC_MAX_RANK, rank),
             input, input->name);
}

static void check_data(surveyor *s, const onnx_graph *graph)
{
    for (int i = 0; graph == s->model->graph && i < graph->inputs.count; i++)
        if (onnx_is_param(s->model, &graph->inputs.items[i]))
            check_input(s, &graph->inputs.items[i]);
    for (int i = 0; i < graph->initializers.count; i++) {
        const onnx_tensor *tensor = graph->initializers.items[i];
        const onnx_edge *edge = ir_name_find(&graph->edges, tensor->name);
        if (!edge->reader_count)
            continue;
        check_element(s, tensor->element, tensor, tensor->name);
        if (tensor->is_sparse)
            note(s, "a sparse initializer", tensor, tensor->name);
    }
}

static void survey_graph(surveyor *s, const onnx_graph *graph, const ir_table *opsets)
{
    for (int i = 0; i < graph->nodes.count; i++)
        if (graph->nodes.items[i]->is_needed)
            survey_node(s, graph->nodes.items[i], opsets);
    check_data(s, graph);
}

qcc_status onnx_survey(onnx_model *model, const onnx_graph *graph, const ir_table *opsets)
{
    ir_arena *arena = ir_arena_new(model->arena);
    onnx_problems problems = onnx_no_problems(arena);
    survey_graph(&(surveyor){model, &problems, false, arena, {arena}}, graph, opsets);
    qcc_status status = problems.list.count ? onnx_report_problems(&problems, model) : QCC_OK;
    ir_arena_free(arena);
    return status;
}

void onnx_survey_all(onnx_model *model, onnx_problems *problems)
{
    surveyor s = {model, problems, true, problems->arena, {problems->arena}};
    survey_graph(&s, model->graph, &model->opsets);
}
