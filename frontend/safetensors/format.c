#include "frontend/safetensors/format.h"

#include "frontend/half.h"

#include <string.h>

const fe_element_format fe_element_formats[] = {
    [QCC_F32] = {.name = "F32", .size = 4, .dtype = QCC_F32},
    [QCC_I8] = {.name = "I8", .size = 1, .dtype = QCC_I8, .is_signed = true},
    [QCC_U8] = {.name = "U8", .size = 1, .dtype = QCC_U8},
    [QCC_I32] = {.name = "I32", .size = 4, .dtype = QCC_I32, .is_signed = true},
    [QCC_I64] = {.name = "I64", .size = 8, .dtype = QCC_I64, .is_signed = true},
    [QCC_BOOL] = {.name = "BOOL", .size = 1, .dtype = QCC_BOOL},
    [QCC_F64] = {.name = "F64", .size = 8, .dtype = QCC_F32},
    [QCC_I16] = {.name = "I16", .size = 2, .dtype = QCC_I32, .is_signed = true},
    [QCC_U16] = {.name = "U16", .size = 2, .dtype = QCC_I32},
    [QCC_U32] = {.name = "U32", .size = 4, .dtype = QCC_I64},
    [QCC_U64] = {.name = "U64", .size = 8, .dtype = QCC_I64},
    {.name = "F16", .size = 2, .dtype = QCC_F32, .widen = fe_widen_f16},
    {.name = "BF16", .size = 2, .dtype = QCC_F32, .widen = fe_widen_bf16},
};

const fe_element_format *fe_find_element_format(const char *name)
{
    for (int i = 0; i < RT_COUNT(fe_element_formats); i++)
        if (strcmp(fe_element_formats[i].name, name) == 0)
            return &fe_element_formats[i];
    return NULL;
}
