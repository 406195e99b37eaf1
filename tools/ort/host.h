/* What every part of the provider needs from its host, ONNX Runtime: the API, statuses and logs. */
#ifndef QCC_TOOLS_ORT_HOST_H
#define QCC_TOOLS_ORT_HOST_H

#include <onnxruntime_c_api.h>
#include <qcc.h>

/* ONNX Runtime 1.24 is the first whose API has all that the provider calls. */
enum { EP_API_VERSION = 24 };
_Static_assert(ORT_API_VERSION >= EP_API_VERSION, "ONNX Runtime's headers are too old");

#define EP_NAME "QccExecutionProvider"

/* Set once, when the host loads the library. */
extern const OrtApi *ort;
extern long ep_host_version; /* 24 for ONNX Runtime 1.24. */

/* Returns from the caller if the status, which is NULL on success, is a failure. */
#define EP_TRY(call)                 \
    do {                             \
        OrtStatus *failure = (call); \
        if (failure)                 \
            return failure;          \
    } while (0)

/* The host's form of one of qcc's statuses. */
OrtStatus *ep_status(qcc_status status, const qcc_error *error);
__attribute__((format(printf, 2, 3))) OrtStatus *ep_fail(OrtErrorCode code, const char *format,
                                                         ...);
__attribute__((format(printf, 3, 4))) void ep_log(const OrtLogger *logger, OrtLoggingLevel level,
                                                  const char *format, ...);

/* Owns memory that is freed all at once, so that EP_TRY may return at any point. Start one as 0. */
typedef struct ep_scratch {
    struct ep_allocation *last;
} ep_scratch;

/* Sets the pointer at `out` to a zeroed array. */
OrtStatus *ep_allocate(ep_scratch *scratch, size_t count, size_t size, void *out);
void ep_free_scratch(ep_scratch *scratch);

#define EP_NEW(scratch, pointer, count) \
    EP_TRY(ep_allocate(scratch, count, sizeof(__typeof__(*(pointer))), (void *)&(pointer)))

/* Fills `list`, a structure of `items` and `count`, through one of the host's pairs of functions:
 * EP_LIST(s, nodes, Graph, Nodes, graph) calls Graph_GetNumNodes and Graph_GetNodes. */
#define EP_LIST(scratch, list, Owner, Items, owner)           \
    EP_TRY(ort->Owner##_GetNum##Items(owner, &(list).count)); \
    EP_NEW(scratch, (list).items, (list).count);              \
    EP_TRY(ort->Owner##_Get##Items(owner, (list).items, (list).count))

typedef struct ep_nodes {
    const OrtNode **items;
    size_t count;
} ep_nodes;

/* An item is NULL where a node leaves out an optional input or output. */
typedef struct ep_values {
    const OrtValueInfo **items;
    size_t count;
} ep_values;

#endif
