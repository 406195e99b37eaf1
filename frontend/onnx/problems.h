/* The list of what qcc lacks to import a model, which becomes one error. */
#ifndef QCC_FRONTEND_ONNX_PROBLEMS_H
#define QCC_FRONTEND_ONNX_PROBLEMS_H

#include "frontend/onnx/file/model.h"

typedef struct onnx_problems {
    ir_arena *arena;
    IR_LIST(struct onnx_problem *) list;
    ir_table by_text;
    ir_table culprits; /* From each node, initializer or input that the survey lists, to why. */
} onnx_problems;

onnx_problems onnx_no_problems(ir_arena *arena);
/* `place` names a node or a value, and may be NULL. Saying the same again adds nothing. */
void onnx_add_problem(onnx_problems *problems, const char *what, const char *place);
/* What qcc lacks for a node, an initializer or an input. NULL for nothing, or for no `problems`. */
const char *onnx_culprit(const onnx_problems *problems, const void *part);
/* Adds the error that was reported last, which may be the refusal of `node`. */
void onnx_add_last_error(onnx_problems *problems, const onnx_model *model, const onnx_node *node);
/* Fails with QCC_UNSUPPORTED. */
qcc_status onnx_report_problems(const onnx_problems *problems, onnx_model *model);

#endif
