/* Finds the regions of an ONNX file that qcc can take from a host, and imports each as a model. */
#ifndef QCC_FRONTEND_ONNX_REGIONS_REGIONS_H
#define QCC_FRONTEND_ONNX_REGIONS_REGIONS_H

#include "frontend/files/files.h"
#include "frontend/onnx/regions/division.h"
#include "ir/module.h"

typedef struct fe_regions {
    ir_arena *arena; /* Holds the division. */
    const char *name;
    fe_chunk contents;
    bool takes_random; /* Otherwise the host keeps the nodes that draw random numbers. */
    onnx_division division;
} fe_regions;

/* Sets the division. The module has the model's inputs, and is good for nothing else. */
qcc_status fe_find_regions(ir_context *ctx, fe_regions *regions, ir_module **out);
qcc_status fe_import_region(ir_context *ctx, const fe_regions *regions, int index, ir_module **out);

#endif
