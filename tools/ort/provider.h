/* The provider of one session. The host asks it which nodes it takes (GetCapability), replaces each
 * region of those by one node, and then asks for that node's kernel (Compile). */
#ifndef QCC_TOOLS_ORT_PROVIDER_H
#define QCC_TOOLS_ORT_PROVIDER_H

#include "tools/ort/host.h"

OrtStatus *ep_new_provider(const OrtSessionOptions *session, const OrtLogger *logger, OrtEp **out);
void ep_free_provider(OrtEp *ep);

#endif
