/* Writes the host's graph as an ONNX file, which is the form in which qcc reads it. */
#ifndef QCC_TOOLS_ORT_MODEL_H
#define QCC_TOOLS_ORT_MODEL_H

#include "tools/ort/values.h"

/* The nodes come in the order of Graph_GetNodes, and each value has the type that the host has
 * inferred. An initializer that a run may override is written as an input. */
OrtStatus *ep_put_model(ep_writer *w, const OrtGraph *graph);

#endif
