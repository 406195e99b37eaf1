/* Writes the host's values as ONNX's messages: their types, and the contents of constants. */
#ifndef QCC_TOOLS_ORT_VALUES_H
#define QCC_TOOLS_ORT_VALUES_H

#include "tools/ort/host.h"
#include "tools/ort/wire.h"

typedef struct ep_writer {
    ep_wire wire;
    ep_scratch *scratch;
    const OrtSessionOptions *session;
    bool has_path; /* The model came from a file, beside which external weights can be found. */
} ep_writer;

/* A ValueInfoProto. What is no tensor gets only its name. */
OrtStatus *ep_put_declaration(ep_writer *w, int field, const OrtValueInfo *value);
/* A TensorProto. */
OrtStatus *ep_put_tensor(ep_writer *w, int field, const OrtValue *tensor);
/* A TensorProto with a name. External data is referred to, not copied. Fails if the session
 * replaces the tensor, since the host shows a provider only the file's. */
OrtStatus *ep_put_initializer(ep_writer *w, int field, const OrtValueInfo *value);

#endif
