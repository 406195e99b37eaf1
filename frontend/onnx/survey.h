/* Finding everything that qcc cannot import before it starts, so that one error lists it all. */
#ifndef QCC_FRONTEND_ONNX_SURVEY_H
#define QCC_FRONTEND_ONNX_SURVEY_H

#include "frontend/onnx/model.h"

/* Checks the needed nodes of a graph and of the functions that it calls. A branch is checked only
 * once it is taken, but a failure lists what is wrong in branches and unneeded nodes too. */
qcc_status onnx_survey(onnx_model *model, const onnx_graph *graph, const ir_table *opsets);

#endif
