/* Quantizing a model in several ways, until its noise is within a limit. Every attempt is an
 * ordinary quantization with more qconfigs, so a file of those gives the same model to the bit. */
#ifndef QCC_TOOLS_LIBQCC_ACCURACY_ATTEMPTS_H
#define QCC_TOOLS_LIBQCC_ACCURACY_ATTEMPTS_H

#include "tools/libqcc/accuracy/effects.h"

typedef struct api_attempt {
    qcc_model *model;       /* The model's arena holds the other fields' memory. */
    pass_qconfigs qconfigs; /* The options' own qconfigs come first. */
    double *noise, worst;   /* The noise of each output, and the greatest. */
    int float_layers;       /* How many layers the search kept in float. */
} api_attempt;

/* The caller fills in the first group, and opens the lab. */
typedef struct api_attempts {
    api_lab lab;
    double limit;
    api_selection selection;
    double (*noise_of)(const api_lab *lab, int output, const pass_match *match);
    double search_work; /* In multiply-adds. */
    bool keeps_named;   /* Layers that a pattern names stay as it says. */

    /* The last attempt within the limit, or else the one with the least noise. */
    api_attempt best;
    pass_survey survey; /* This field and the next are of the last search. */
    api_effects effects;
} api_attempts;

static inline bool api_is_met(const api_attempts *a)
{
    return a->best.model && a->best.worst <= a->limit;
}

/* Measures a model that was quantized with `attempt->qconfigs`, and fills in its noise. */
qcc_status api_judge(api_attempts *a, api_attempt *attempt);
/* Quantizes a copy with `qconfigs`, and keeps it if it is the best so far. */
qcc_status api_try(api_attempts *a, pass_qconfigs qconfigs);
/* Starts from the best attempt, and tries keeping layers in float; never all of them. */
qcc_status api_search_layers(api_attempts *a);
/* Adds a choice of float for each layer that the last search could have chosen. */
pass_qconfigs api_all_in_float(const api_attempts *a, pass_qconfigs qconfigs);
/* api_all_in_float for only the 16-bit layers, which a search leaves alone. */
pass_qconfigs api_without_int16(const api_attempts *a, pass_qconfigs qconfigs);
/* Gives `model` the best attempt's module. `goal` heads the added lines of its qconfig text. */
void api_adopt_best(api_attempts *a, qcc_model *model, const char *goal);

#endif
