#include "frontend/onnx/survey.h"

#include "frontend/onnx/host.h"
#include "frontend/onnx/operators/table.h"
#include "frontend/onnx/tensors.h"

#include <inttypes.h>
#include <string.h>

enum {
    NUMPY_BROADCASTING = 7, /* The first opset that has it. */
    NEWEST_OPSET = 29,
    MOST_PLACES = 3, /* Shown for one problem. */
};

typedef struct problem {
    const char *what;
    const char *places[MOST_PLACES];
    int count;
} problem;

typedef struct surveyor {
    onnx_model *model;
    ir_arena *arena;
    bool thorough;
    IR_LIST(problem *) problems;
    ir_table problem_index;
    ir_table surveyed; /* The functions. */
} surveyor;

static void survey_graph(surveyor *s, const onnx_graph *graph, const ir_table *opsets);

/* ---- Problems ---- */

static void note(surveyor *s, const char *what, const char *place)
{
    void **entry = ir_name_place(&s->problem_index, what);
    if (!*entry) {
        *entry = ir_copy(s->arena, &(problem){what}, 1, sizeof(problem));
        IR_PUSH(s->arena, s->problems, *entry);
    }
    problem *p = *entry;
    if (p->count < MOST_PLACES)
        p->places[p->count] = place;
    p->count++;
}

static void check_element(surveyor *s, int64_t element, const char *place)
{
    qcc_dtype dtype;
    if (!onnx_dtype(element, &dtype))
        note(s, ir_format(s->arena, "type %s", onnx_element_name(s->arena, element)), place);
}

static const char *describe(const surveyor *s, int most_places)
{
    ir_text text = {s->arena};
    for (int i = 0; i < s->problems.count; i++) {
        const problem *p = s->problems.items[i];
        ir_printf(&text, "\n  %s", p->what);
        for (int j = 0; j < p->count && j < most_places; j++)
            ir_printf(&text, "%s'%s'", j ? ", " : ", in ", p->places[j]);
        if (most_places && p->count > most_places)
            ir_printf(&text, " and %d more", p->count - most_places);
    }
    return ir_string(&text);
}

/* Names fewer places if that is what it takes for every problem to fit the message. */
static qcc_status report(const surveyor *s)
{
    int most_places = MOST_PLACES;
    while (most_places && strlen(describe(s, most_places)) > sizeof(qcc_error) * 3 / 4)
        most_places--;
    return onnx_unsupported(s->model, "the model uses unsupported operators or types:%s",
                            describe(s, most_places));
}

/* ---- Nodes ---- */

static bool broadcasts_along_axis(const onnx_node *node)
{
    return strcmp(node->op_type, "PRelu") == 0 ||
           (onnx_find_attribute(&node->attributes, "broadcast") &&
            onnx_find_attribute(&node->attributes, "axis"));
}

static void check_operator(surveyor *s, const onnx_node *node, const ir_table *opsets)
{
    int64_t version = onnx_opset(s->model, opsets, node->domain);
    if (!onnx_is_if(node) && !onnx_find_operator(node) && !onnx_host_provides(s->model, node))
        note(s,
             ir_format(s->arena, "operator %s%s%s (opset %" PRId64 ")", node->domain,
                       *node->domain ? "." : "", node->op_type, version),
             node->name);
    else if (!*node->domain && (version < 1 || version > NEWEST_OPSET))
        note(s, ir_format(s->arena, "opset %" PRId64 " (expected 1 to %d)", version, NEWEST_OPSET),
             node->name);
    else if (!*node->domain && version < NUMPY_BROADCASTING && broadcasts_along_axis(node))
        note(s, ir_format(s->arena, "operator %s as in opset %" PRId64, node->op_type, version),
             node->name);
}

static void check_attribute(surveyor *s, const onnx_node *node, const onnx_attribute *attribute)
{
    bool names_type =
        strcmp(attribute->name, "to") == 0 || strcmp(attribute->name, "output_dtype") == 0;
    if (attribute->tensor)
        check_element(s, attribute->tensor->element, node->name);
    else if (names_type && !*node->domain && attribute->integer)
        check_element(s, attribute->integer, node->name);
}

static void survey_node(surveyor *s, const onnx_node *node, const ir_table *opsets)
{
    for (int i = 0; i < node->attributes.count; i++) {
        const onnx_attribute *attribute = &node->attributes.items[i];
        check_attribute(s, node, attribute);
        if (attribute->graph && (s->thorough || !onnx_is_if(node)))
            survey_graph(s, attribute->graph, opsets);
    }
    const onnx_function *function = onnx_callee(s->model, node);
    if (!function) {
        check_operator(s, node, opsets);
    } else if (!ir_pointer_find(&s->surveyed, function)) {
        *ir_pointer_place(&s->surveyed, function) = s;
        survey_graph(s, &function->body, &function->opsets);
    }
}

/* ---- Graphs ---- */

static void check_data(surveyor *s, const onnx_graph *graph)
{
    for (int i = 0; graph == s->model->graph && i < graph->inputs.count; i++) {
        const onnx_port *input = &graph->inputs.items[i];
        if (((const onnx_slot *)ir_name_find(&graph->slots, input->name))->initializer)
            continue;
        if (input->is_tensor)
            check_element(s, input->element, input->name);
        else
            note(s, "an input that is not a tensor", input->name);
    }
    for (int i = 0; i < graph->initializers.count; i++) {
        const onnx_tensor *tensor = graph->initializers.items[i];
        const onnx_slot *slot = ir_name_find(&graph->slots, tensor->name);
        if (!slot->reader_count && !s->thorough)
            continue;
        check_element(s, tensor->element, tensor->name);
        if (tensor->is_sparse)
            note(s, "a sparse initializer", tensor->name);
    }
}

static void survey_graph(surveyor *s, const onnx_graph *graph, const ir_table *opsets)
{
    for (int i = 0; i < graph->nodes.count; i++)
        if (graph->nodes.items[i]->is_needed || s->thorough)
            survey_node(s, graph->nodes.items[i], opsets);
    check_data(s, graph);
}

qcc_status onnx_survey(onnx_model *model, const onnx_graph *graph, const ir_table *opsets)
{
    ir_arena *arena = ir_arena_new(model->arena);
    surveyor s = {model, arena, .problem_index = {arena}, .surveyed = {arena}};
    survey_graph(&s, graph, opsets);
    if (s.problems.count) {
        s = (surveyor){model, arena, true, .problem_index = {arena}, .surveyed = {arena}};
        survey_graph(&s, graph, opsets);
        return report(&s);
    }
    ir_arena_free(arena);
    return QCC_OK;
}
