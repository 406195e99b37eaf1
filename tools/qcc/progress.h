/* A line on standard error that shows how far long work has come. */
#ifndef QCC_TOOLS_QCC_PROGRESS_H
#define QCC_TOOLS_QCC_PROGRESS_H

#include "errors.h"

/* All zeros to begin with. */
typedef struct progress {
    int width;       /* Of the line that is showing. */
    double shown_at; /* In seconds. */
} progress;

/* Does nothing unless standard error is a terminal. `p` must outlive the use of `options`. */
void watch_progress(progress *p, qcc_options *options);
/* Wipes the line, if one is showing. */
void clear_progress(progress *p);

#endif
