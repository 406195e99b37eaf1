/* The orders in which the passes run. */
#ifndef QCC_PASSES_PIPELINES_H
#define QCC_PASSES_PIPELINES_H

#include "passes/pass.h"

/* Makes a method one flat, simple graph. Every pass that changes rounding in a float model is here,
 * and runs at every level of optimization, so that the level never changes a result. */
extern const pass *const pass_prepare[];
/* Quantizing has two halves; calibration runs the model between them. */
extern const pass *const pass_observe[];
extern const pass *const pass_convert[];
/* In place of both: gives integer kernels to a model that is quantized already. */
extern const pass *const pass_adopt[];
/* pass_adopt, after fake quantization has been made real. */
extern const pass *const pass_adopt_trained[];
/* In place of pass_observe and pass_convert: adds the methods with which a device quantizes the
 * model itself. */
extern const pass *const pass_on_device[];
/* Makes a method one flat graph, with static layers in the form that ONNX has for them. */
extern const pass *const pass_export[];
/* Comes before lowering or interpreting: leaves a method that means all that a run must do. */
extern const pass *const pass_complete[];
/* Follows that for a decoder that is to keep sequences. */
extern const pass *const pass_for_sequences[];
/* Leaves kernels, views and buffers, as the code generator wants them. */
const pass *const *pass_lowering(int optimize, bool for_gpu);

#endif
