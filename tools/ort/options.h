/* From the provider's options, as a session has them, to qcc's. */
#ifndef QCC_TOOLS_ORT_OPTIONS_H
#define QCC_TOOLS_ORT_OPTIONS_H

#include "tools/ort/host.h"

/* The caller frees `*out`, even after a failure. */
OrtStatus *ep_read_options(const OrtSessionOptions *session, qcc_options **out);

#endif
