/* ONNX's element types, and the contents of its tensors. */
#ifndef QCC_FRONTEND_ONNX_TENSORS_H
#define QCC_FRONTEND_ONNX_TENSORS_H

#include "frontend/onnx/model.h"

/* Gives the type that elements are computed in, or returns false if there is none. */
bool onnx_dtype(int64_t element, qcc_dtype *dtype);
/* Such as "uint16". */
const char *onnx_element_name(ir_arena *arena, int64_t element);

/* The tensor is held by `arena`. It lies in the file if it can. */
qcc_status onnx_load_tensor(onnx_model *model, const onnx_tensor *tensor, ir_arena *arena,
                            rt_tensor **out);
/* The same, but the result may be lazy; see ir/lazy.h. */
qcc_status onnx_load_initializer(onnx_model *model, const onnx_tensor *tensor, ir_arena *arena,
                                 rt_tensor **out);

#endif
