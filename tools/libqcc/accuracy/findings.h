/* What qcc_measure finds, and the ways of writing it. */
#ifndef QCC_TOOLS_LIBQCC_ACCURACY_FINDINGS_H
#define QCC_TOOLS_LIBQCC_ACCURACY_FINDINGS_H

#include "runtime/statistics.h"
#include "tools/libqcc/accuracy/lab.h"

enum { API_SHOWN_BINS = 128 };

typedef struct api_output_finding {
    qcc_output_accuracy public;
    qcc_dtype dtype;
    double differing;  /* A share of the elements. */
    int64_t misshapen; /* Samples in which its shape is not float's. */
} api_output_finding;

/* A number that was not measured is NaN. */
typedef struct api_layer_finding {
    qcc_layer_accuracy public;
    const char *op;
    int rank; /* From 1, for the lowest output_sqnr; 0 if it has none. */
    double multiply_adds, seconds;
    /* Of its input: */
    rt_range seen, chosen; /* Either may be empty. */
    double clipped, erased;
    float counts[API_SHOWN_BINS];
} api_layer_finding;

struct qcc_accuracy {
    ir_arena *arena;
    const char *model, *data;
    int64_t available; /* Samples. */
    api_selection for_outputs, for_layers;
    IR_LIST(api_output_finding) outputs;
    IR_LIST(api_layer_finding) layers;
    ir_sources sources; /* Of the model, which saving this must not replace. */
};

qcc_status api_measure_layers(api_lab *lab, const qcc_program *program, qcc_accuracy *accuracy);

void api_put_text(ir_text *text, const qcc_accuracy *accuracy);
void api_put_json(ir_text *text, const qcc_accuracy *accuracy);

/* With that many decimals after a point, in any locale; or "inf", "-inf" or "-" for NaN. */
const char *api_fixed(ir_arena *arena, double number, int decimals);

#endif
