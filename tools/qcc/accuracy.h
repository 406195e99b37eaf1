/* Comparing the quantized model with float, wherever there is real data. */
#ifndef QCC_TOOLS_QCC_ACCURACY_H
#define QCC_TOOLS_QCC_ACCURACY_H

#include "inputs.h"

/* Measures, warns of poor outputs, and writes --report. Gives the findings as JSON or as text,
 * whichever the command prints; or NULL if there is no real data, or nothing was quantized. */
qcc_status measure_program(const arguments *args, const qcc_program *program, const inputs *in,
                           qcc_quantization done, const char **findings);
/* measure_program for a model that is to be written and not run. */
qcc_status measure_model(const arguments *args, qcc_model *model, const char **findings);

bool has_bundled_inputs(const arguments *args, qcc_model *model);
/* Says what --report or --min-sqnr needs. */
qcc_status fail_for_lack_of_data(const arguments *args);

#endif
