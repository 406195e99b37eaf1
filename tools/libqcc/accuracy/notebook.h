/* What observers have seen of one set of calibration data, so that quantizing a model in another
 * way need not run it on that data again.
 *
 * Calibration runs in float, and an observer changes nothing. So what one sees depends only on how
 * its value is computed, and entries are filed under a digest of that. They are therefore exactly
 * what calibrating would give. */
#ifndef QCC_TOOLS_LIBQCC_ACCURACY_NOTEBOOK_H
#define QCC_TOOLS_LIBQCC_ACCURACY_NOTEBOOK_H

#include "tools/libqcc/handles.h"

/* An empty notebook, which lives in `arena`. */
api_notebook *api_new_notebook(ir_arena *arena);

/* Gives the method's observers their state from the options' notebook, if it has every observer.
 * Otherwise calls `observe`, and notes the observers' new state. */
qcc_status api_recall_or_observe(qcc_model *model, const ir_method *method,
                                 const qcc_options *options,
                                 qcc_status (*observe)(qcc_model *model, const ir_method *method,
                                                       const qcc_options *options));

#endif
