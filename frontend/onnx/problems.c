#include "frontend/onnx/problems.h"

#include <string.h>

enum { MOST_PLACES = 3 }; /* Shown for one problem. */

typedef struct onnx_problem {
    const char *what;
    onnx_names places;
    ir_table known_places;
} problem;

onnx_problems onnx_no_problems(ir_arena *arena)
{
    return (onnx_problems){arena, .by_text = {arena}, .culprits = {arena}};
}

void onnx_add_problem(onnx_problems *problems, const char *what, const char *place)
{
    ir_arena *arena = problems->arena;
    void **entry = ir_name_place(&problems->by_text, what);
    if (!*entry) {
        problem first = {ir_strdup(arena, what), .known_places = {arena}};
        *entry = ir_copy(arena, &first, 1, sizeof first);
        IR_PUSH(arena, problems->list, *entry);
    }
    problem *p = *entry;
    if (!place || ir_name_find(&p->known_places, place))
        return;
    *ir_name_place(&p->known_places, place) = p;
    IR_PUSH(arena, p->places, place);
}

const char *onnx_culprit(const onnx_problems *problems, const void *part)
{
    return problems ? ir_pointer_find(&problems->culprits, part) : NULL;
}

/* The node's name moves from "Op in 'node': cause" to the places, so that like nodes share a line.
 */
void onnx_add_last_error(onnx_problems *problems, const onnx_model *model, const onnx_node *node)
{
    ir_arena *arena = problems->arena;
    const char *text = ir_cause_of(arena, model->ctx->error);
    const char *start = node ? ir_format(arena, "%s in '%s': ", node->op_type, node->name) : "";
    if (node && strncmp(text, start, strlen(start)) == 0)
        onnx_add_problem(problems, ir_format(arena, "%s: %s", node->op_type, text + strlen(start)),
                         node->name);
    else
        onnx_add_problem(problems, text, NULL);
}

static const char *describe(const onnx_problems *problems, int most_places)
{
    ir_text text = {problems->arena};
    for (int i = 0; i < problems->list.count; i++) {
        const problem *p = problems->list.items[i];
        ir_printf(&text, "\n  %s", p->what);
        for (int j = 0; j < p->places.count && j < most_places; j++)
            ir_printf(&text, "%s'%s'", j ? ", " : ", in ", p->places.items[j]);
        if (most_places && p->places.count > most_places)
            ir_printf(&text, " and %d more", p->places.count - most_places);
    }
    return ir_string(&text);
}

/* Names fewer places if that is what it takes for every problem to fit the message. */
qcc_status onnx_report_problems(const onnx_problems *problems, onnx_model *model)
{
    int most_places = MOST_PLACES;
    while (most_places && strlen(describe(problems, most_places)) > sizeof(qcc_error) * 3 / 4)
        most_places--;
    return onnx_unsupported(model, "the model uses unsupported operators or types:%s",
                            describe(problems, most_places));
}
