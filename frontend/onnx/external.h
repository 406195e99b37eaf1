/* Tensors whose elements lie in other files, which must be in the model's folder. */
#ifndef QCC_FRONTEND_ONNX_EXTERNAL_H
#define QCC_FRONTEND_ONNX_EXTERNAL_H

#include "frontend/onnx/model.h"

typedef struct onnx_region {
    rt_mapping *file; /* NULL if the data is in an arena. */
    const uint8_t *data;
} onnx_region;

/* Finds the `size` bytes of a tensor, mapping its file if that has not been done yet. */
qcc_status onnx_find_external(onnx_model *model, const onnx_tensor *tensor, size_t size,
                              onnx_region *region);

#endif
