/* ONNX's element types. A *narrow* one has no type of its own in qcc, and is held in a wider one:
 * floats of 4 to 16 bits as f32, and integers of 2 or 4 bits as bytes. */
#ifndef QCC_FRONTEND_ONNX_FILE_FORMATS_H
#define QCC_FRONTEND_ONNX_FILE_FORMATS_H

#include "frontend/onnx/file/model.h"

/* Which codes of a float of up to 8 bits stand for no number. */
typedef enum onnx_specials {
    ONNX_ALL_FINITE,
    ONNX_AS_IEEE,      /* The greatest exponent is for infinity and NaN. */
    ONNX_LAST_IS_NAN,  /* Only the greatest code of each sign is NaN. */
    ONNX_NO_MINUS_ZERO /* The code of -0 is NaN. */
} onnx_specials;

typedef struct onnx_format {
    const char *name;
    int bits; /* 0 if qcc cannot compute with the type. */
    qcc_dtype dtype;

    /* For a float of up to 8 bits. With no fraction it has no sign either, and no 0. */
    int fraction_bits, bias;
    double greatest;
    onnx_specials specials;
} onnx_format;

/* One with no name and no bits, if ONNX has no such type. */
const onnx_format *onnx_format_of(int64_t element);
/* Gives the type in which qcc computes an ONNX element type; false if there is none. */
bool onnx_dtype(int64_t element, qcc_dtype *dtype);
/* ONNX's number for one of qcc's own types. */
int onnx_element_for(qcc_dtype dtype);
const char *onnx_element_name(ir_arena *arena, int64_t element);
bool onnx_is_narrow(int64_t element);
/* Whether it is narrow, and held in this type. */
bool onnx_is_held_as(int64_t element, qcc_dtype dtype);

/* The bytes that a file takes for `count` elements. */
size_t onnx_stored_size(int64_t element, int64_t count);
/* One of the packed elements of a type of up to 8 bits. */
double onnx_narrow_element(const onnx_format *format, const uint8_t *data, int64_t index);

#endif
