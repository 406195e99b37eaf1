/* How large a model is once its functions are inlined, which can multiply it at each level. */
#ifndef QCC_FRONTEND_ONNX_FILE_GROWTH_H
#define QCC_FRONTEND_ONNX_FILE_GROWTH_H

#include "frontend/onnx/file/model.h"

/* Refuses a model that recurses, nests too deep or grows too large. Every node counts, whether or
 * not it is needed and in whichever branch it lies, so any later walk is bounded too. */
qcc_status onnx_check_growth(onnx_model *model);

#endif
