#include "tools/ort/values.h"

#include "tools/ort/options.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* ONNX's field numbers. */
enum { INFO_NAME = 1, INFO_TYPE = 2, TYPE_TENSOR = 1, TYPE_ELEMENT = 1, TYPE_SHAPE = 2 };
enum { SHAPE_DIM = 1, DIM_SIZE = 1, DIM_SYMBOL = 2, ENTRY_KEY = 1, ENTRY_VALUE = 2 };
enum { TENSOR_DIMS = 1, TENSOR_ELEMENT = 2, TENSOR_NAME = 8, TENSOR_RAW = 9 };
enum { TENSOR_EXTERNAL = 13, TENSOR_LOCATION = 14, LOCATION_EXTERNAL = 1 };

typedef struct tensor_type {
    ONNXTensorElementDataType element;
    bool has_shape;
    size_t rank;
    int64_t *sizes;       /* Negative where they are not fixed. */
    const char **symbols; /* Empty where they have no name. */
} tensor_type;

static OrtStatus *read_type(ep_writer *w, const OrtTensorTypeAndShapeInfo *info, tensor_type *t)
{
    t->has_shape = ort->TensorTypeAndShape_HasShape(info);
    EP_TRY(ort->GetTensorElementType(info, &t->element));
    EP_TRY(ort->GetDimensionsCount(info, &t->rank));
    EP_NEW(w->scratch, t->sizes, t->rank);
    EP_NEW(w->scratch, t->symbols, t->rank);
    EP_TRY(ort->GetDimensions(info, t->sizes, t->rank));
    return ort->GetSymbolicDimensions(info, t->symbols, t->rank);
}

/* ---- Declarations ---- */

static void put_shape(ep_wire *wire, const tensor_type *t)
{
    size_t shape = ep_begin(wire, TYPE_SHAPE);
    for (size_t axis = 0; axis < t->rank; axis++) {
        size_t dim = ep_begin(wire, SHAPE_DIM);
        if (t->sizes[axis] >= 0)
            ep_put_integer(wire, DIM_SIZE, t->sizes[axis]);
        else if (t->symbols[axis])
            ep_put_text(wire, DIM_SYMBOL, t->symbols[axis]);
        ep_end(wire, dim);
    }
    ep_end(wire, shape);
}

static OrtStatus *is_only_for_branches(ep_writer *w, const OrtValueInfo *value, bool *result)
{
    ep_nodes readers;
    int64_t *positions; /* Negative for a node whose own graphs read the value. */
    EP_TRY(ort->ValueInfo_GetValueNumConsumers(value, &readers.count));
    EP_NEW(w->scratch, readers.items, readers.count);
    EP_NEW(w->scratch, positions, readers.count);
    EP_TRY(ort->ValueInfo_GetValueConsumers(value, readers.items, positions, readers.count));
    *result = true;
    for (size_t i = 0; i < readers.count && *result; i++) {
        const char *op;
        EP_TRY(ort->Node_GetOperatorType(readers.items[i], &op));
        *result = positions[i] < 0 && strcmp(op, "If") == 0;
    }
    return NULL;
}

/* Callers pass a stub for an input that a run will not read, such as a merged decoder's empty cache
 * in its first step. Past the batch, its sizes then differ from others of the same name. */
static OrtStatus *forget_names_if_optional(ep_writer *w, const OrtValueInfo *value, tensor_type *t)
{
    bool is_input, is_optional = false;
    EP_TRY(ort->ValueInfo_IsRequiredGraphInput(value, &is_input));
    if (is_input)
        EP_TRY(is_only_for_branches(w, value, &is_optional));
    for (size_t axis = 1; is_optional && axis < t->rank; axis++)
        t->symbols[axis] = NULL;
    return NULL;
}

static OrtStatus *put_type(ep_writer *w, const OrtValueInfo *value, const OrtTypeInfo *type)
{
    const OrtTensorTypeAndShapeInfo *info = NULL;
    tensor_type t;
    EP_TRY(ort->CastTypeInfoToTensorInfo(type, &info));
    if (!info)
        return NULL;
    EP_TRY(read_type(w, info, &t));
    EP_TRY(forget_names_if_optional(w, value, &t));
    size_t outer = ep_begin(&w->wire, INFO_TYPE), inner = ep_begin(&w->wire, TYPE_TENSOR);
    ep_put_integer(&w->wire, TYPE_ELEMENT, t.element);
    if (t.has_shape)
        put_shape(&w->wire, &t);
    ep_end(&w->wire, inner);
    ep_end(&w->wire, outer);
    return NULL;
}

OrtStatus *ep_put_declaration(ep_writer *w, int field, const OrtValueInfo *value)
{
    const char *name;
    const OrtTypeInfo *type = NULL;
    EP_TRY(ort->GetValueInfoName(value, &name));
    ort->ReleaseStatus(ort->GetValueInfoTypeInfo(value, &type)); /* It fails if there is none. */
    size_t start = ep_begin(&w->wire, field);
    ep_put_text(&w->wire, INFO_NAME, name);
    if (type)
        EP_TRY(put_type(w, value, type));
    ep_end(&w->wire, start);
    return NULL;
}

/* ---- Constants ---- */

static OrtStatus *put_tensor_type(ep_writer *w, const OrtValue *tensor, tensor_type *t)
{
    OrtTensorTypeAndShapeInfo *info;
    EP_TRY(ort->GetTensorTypeAndShape(tensor, &info));
    OrtStatus *status = read_type(w, info, t);
    ort->ReleaseTensorTypeAndShapeInfo(info);
    EP_TRY(status);
    for (size_t axis = 0; axis < t->rank; axis++)
        ep_put_integer(&w->wire, TENSOR_DIMS, t->sizes[axis]);
    ep_put_integer(&w->wire, TENSOR_ELEMENT, t->element);
    return NULL;
}

/* Strings are left out, since qcc takes no node that reads them. */
static OrtStatus *put_type_and_elements(ep_writer *w, const OrtValue *tensor)
{
    tensor_type t;
    const void *data;
    size_t size;
    EP_TRY(put_tensor_type(w, tensor, &t));
    if (t.element == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING)
        return NULL;
    EP_TRY(ort->GetTensorData(tensor, &data));
    EP_TRY(ort->GetTensorSizeInBytes(tensor, &size));
    ep_put_bytes(&w->wire, TENSOR_RAW, data, size);
    return NULL;
}

OrtStatus *ep_put_tensor(ep_writer *w, int field, const OrtValue *tensor)
{
    size_t start = ep_begin(&w->wire, field);
    EP_TRY(put_type_and_elements(w, tensor));
    ep_end(&w->wire, start);
    return NULL;
}

static void put_external_entry(ep_wire *wire, const char *key, const char *value)
{
    size_t start = ep_begin(wire, TENSOR_EXTERNAL);
    ep_put_text(wire, ENTRY_KEY, key);
    ep_put_text(wire, ENTRY_VALUE, value);
    ep_end(wire, start);
}

static void put_external_place(ep_wire *wire, const OrtExternalInitializerInfo *place)
{
    char offset[sizeof "-9223372036854775808"];
    snprintf(offset, sizeof offset, "%" PRId64, ort->ExternalInitializerInfo_GetFileOffset(place));
    put_external_entry(wire, "location", ort->ExternalInitializerInfo_GetFilePath(place));
    put_external_entry(wire, "offset", offset);
    ep_put_integer(wire, TENSOR_LOCATION, LOCATION_EXTERNAL);
}

static OrtStatus *refuse_if_replaced(const ep_writer *w, const char *name)
{
    bool is_replaced = false;
    EP_TRY(ep_is_replaced(w->session, name, &is_replaced));
    if (!is_replaced)
        return NULL;
    return ep_fail(ORT_NOT_IMPLEMENTED,
                   "qcc leaves the whole model, since it cannot see the '%s' that AddInitializer "
                   "gave; it can see those of AddExternalInitializers",
                   name);
}

OrtStatus *ep_put_initializer(ep_writer *w, int field, const OrtValueInfo *value)
{
    const char *name;
    const OrtValue *tensor;
    OrtExternalInitializerInfo *place = NULL;
    EP_TRY(ort->GetValueInfoName(value, &name));
    EP_TRY(refuse_if_replaced(w, name));
    EP_TRY(ort->ValueInfo_GetInitializerValue(value, &tensor));
    if (w->has_path)
        EP_TRY(ort->ValueInfo_GetExternalInitializerInfo(value, &place));
    size_t start = ep_begin(&w->wire, field);
    ep_put_text(&w->wire, TENSOR_NAME, name);
    if (place) {
        put_external_place(&w->wire, place);
        ort->ReleaseExternalInitializerInfo(place);
    }
    EP_TRY(place ? put_tensor_type(w, tensor, &(tensor_type){0})
                 : put_type_and_elements(w, tensor));
    ep_end(&w->wire, start);
    return NULL;
}
