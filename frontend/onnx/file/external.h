/* Tensors whose elements lie in other files, which must be in the model's folder. */
#ifndef QCC_FRONTEND_ONNX_FILE_EXTERNAL_H
#define QCC_FRONTEND_ONNX_FILE_EXTERNAL_H

#include "frontend/onnx/file/model.h"

typedef struct onnx_region {
    fe_reader *file;
    size_t offset;
} onnx_region;

/* Finds the `size` bytes of a tensor, opening its file if that has not been done yet. */
qcc_status onnx_find_external(onnx_model *model, const onnx_tensor *tensor, size_t size,
                              onnx_region *region);

#endif
