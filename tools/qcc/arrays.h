/* Elements and shapes of arrays. */
#ifndef QCC_TOOLS_QCC_ARRAYS_H
#define QCC_TOOLS_QCC_ARRAYS_H

#include "errors.h"

bool is_float(qcc_dtype dtype);
/* SIZE_MAX on overflow. */
size_t element_count(const qcc_array *array);

/* Any element reads as a real; integers are for integer and bool arrays. */
double get_real(const qcc_array *array, size_t index);
int64_t get_integer(const qcc_array *array, size_t index);
/* For a float type. Returns the value as it was rounded. */
double set_real(qcc_dtype dtype, void *data, size_t index, double value);
/* For an integer or bool type. Returns false if the type does not have that value. */
bool set_integer(qcc_dtype dtype, void *data, size_t index, int64_t value);
/* An element as text, a real one with so many significant digits. */
const char *element_text(const qcc_array *array, size_t index, int digits);

/* Changes the element type. The only loss allowed is rounding f64 to f32; an error names `path`. */
qcc_status convert_array(qcc_array *array, qcc_dtype dtype, const char *path);

/* Such as "f32[7, 64]" and "f32[batch, 64]". */
const char *array_type(const qcc_array *array);
const char *port_type(const qcc_port *port);

#endif
