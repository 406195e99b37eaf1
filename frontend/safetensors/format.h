/* What reading and writing safetensors files share. */
#ifndef QCC_FRONTEND_SAFETENSORS_FORMAT_H
#define QCC_FRONTEND_SAFETENSORS_FORMAT_H

#include "frontend/safetensors/safetensors.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "tensors are used as they lie in files");

/* The bytes at a file's start that give the length of its header. */
enum { FE_LENGTH_SIZE = 8 };
#define FE_METADATA_KEY "__metadata__"

#define fe_damaged(file, error, ...) rt_fail(error, QCC_BAD_MODEL, (file)->path, __VA_ARGS__)

/* How a file stores a tensor's elements. */
typedef struct fe_element_format {
    const char *name;
    size_t size;
    qcc_dtype dtype; /* The type to read it as, unless its own type is asked for. */
    bool is_signed;
    void (*widen)(const void *source, float *target, int64_t count); /* For 16-bit floats. */
} fe_element_format;

/* The formats of qcc's own types come first, each at the index of its qcc_dtype. */
extern const fe_element_format fe_element_formats[];
/* NULL if there is none of that name. */
const fe_element_format *fe_find_element_format(const char *name);

#endif
