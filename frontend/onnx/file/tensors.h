/* The contents of ONNX's tensors. */
#ifndef QCC_FRONTEND_ONNX_FILE_TENSORS_H
#define QCC_FRONTEND_ONNX_FILE_TENSORS_H

#include "frontend/onnx/file/formats.h"

/* The tensor is held by `arena`. It lies in the file if it can. */
qcc_status onnx_load_tensor(onnx_model *model, const onnx_tensor *tensor, ir_arena *arena,
                            rt_tensor **out);
/* onnx_load_tensor, but the result may be lazy; see ir/lazy.h. */
qcc_status onnx_load_initializer(onnx_model *model, const onnx_tensor *tensor, ir_arena *arena,
                                 rt_tensor **out);

#endif
