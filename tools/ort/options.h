/* Reads what a session's options mean for qcc. */
#ifndef QCC_TOOLS_ORT_OPTIONS_H
#define QCC_TOOLS_ORT_OPTIONS_H

#include "tools/ort/host.h"

/* The caller frees `*out`, even after a failure. */
OrtStatus *ep_read_options(const OrtSessionOptions *session, qcc_options **out);

/* Whether AddInitializer has given the session its own tensor in place of the model's `name`. */
OrtStatus *ep_is_replaced(const OrtSessionOptions *session, const char *name, bool *result);

#endif
