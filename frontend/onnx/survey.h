/* Finding the operators and types that qcc lacks, which takes no knowledge of any value. */
#ifndef QCC_FRONTEND_ONNX_SURVEY_H
#define QCC_FRONTEND_ONNX_SURVEY_H

#include "frontend/onnx/problems.h"

/* Checks the needed nodes of a graph and of the functions that it calls, but not the branches of an
 * If, which are checked once they are taken. */
qcc_status onnx_survey(onnx_model *model, const onnx_graph *graph, const ir_table *opsets);
/* Lists what it finds in the whole model, branches included. */
void onnx_survey_all(onnx_model *model, onnx_problems *problems);

#endif
