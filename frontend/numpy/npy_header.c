/* The header of a .npy file: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), } */
#include "frontend/numpy/npy.h"

#include "ir/support/text.h"

#include <inttypes.h>
#include <string.h>

/* The first row with a given dtype is the one that is written. */
static const fe_npy_type types[] = {
    {'f', 4, QCC_F32}, {'f', 8, QCC_F64}, {'i', 1, QCC_I8},   {'u', 1, QCC_U8},
    {'i', 4, QCC_I32}, {'i', 8, QCC_I64}, {'b', 1, QCC_BOOL}, {'f', 2, QCC_F32},
    {'i', 2, QCC_I16}, {'u', 2, QCC_U16}, {'u', 4, QCC_U32},  {'u', 8, QCC_U64},
};

typedef struct parser {
    fe_npy_source *source;
    const char *start, *at;
    fe_npy_header *header;
} parser;

typedef struct word {
    char text[32];
} word;

static void skip_space(parser *p)
{
    p->at += strspn(p->at, " \t\r\n");
}

static bool accept(parser *p, const char *token)
{
    skip_space(p);
    if (strncmp(p->at, token, strlen(token)) != 0)
        return false;
    p->at += strlen(token);
    return true;
}

static qcc_status expected(const parser *p, const char *what)
{
    return fe_npy_fail(p->source, "damaged header: expected %s at character %td", what,
                       p->at - p->start + 1);
}

/* Keeps only what a message can show; no string that means something is longer. */
static qcc_status parse_string(parser *p, word *out)
{
    const char *end = accept(p, "'") || accept(p, "\"") ? strchr(p->at, p->at[-1]) : NULL;
    if (!end)
        return expected(p, "a string");
    *out = (word){""};
    for (size_t i = 0; i < sizeof out->text - 1 && p->at + i < end; i++)
        out->text[i] = (char)(p->at[i] >= ' ' && p->at[i] <= '~' ? p->at[i] : '?');
    p->at = end + 1;
    return QCC_OK;
}

static const char *describe_unsupported(char kind)
{
    switch (kind) {
    case 'O': return "pickled Python objects";
    case 'S':
    case 'U': return "strings";
    case 'c': return "complex numbers";
    case 'm':
    case 'M': return "dates or times";
    case 'V': return "raw bytes";
    default: return "an unsupported type";
    }
}

static qcc_status parse_type(parser *p)
{
    if (accept(p, "["))
        return fe_npy_decline(p->source,
                              "expected real numbers or booleans, found structured records");
    word descr;
    RT_TRY(parse_string(p, &descr));
    const char *code = descr.text + (strspn(descr.text, "<>|=") > 0);
    for (int i = 0; i < RT_COUNT(types); i++) {
        if (code[0] == types[i].kind && code[1] == '0' + (int)types[i].size && !code[2]) {
            p->header->type = types[i];
            p->header->big_endian = descr.text[0] == '>';
            return QCC_OK;
        }
    }
    return fe_npy_decline(p->source, "expected real numbers or booleans, found %s ('%s')",
                          describe_unsupported(code[0]), descr.text);
}

static qcc_status parse_order(parser *p)
{
    p->header->fortran_order = accept(p, "True");
    return p->header->fortran_order || accept(p, "False") ? QCC_OK : expected(p, "True or False");
}

static qcc_status parse_size(parser *p, int64_t *out)
{
    size_t digits = strspn(p->at, "0123456789");
    if (digits == 0)
        return expected(p, "a size of 0 or more");
    for (*out = 0; digits > 0; digits--) {
        *out = *out * 10 + (*p->at++ - '0');
        if (*out > RT_MAX_ELEMENTS)
            return fe_npy_fail(p->source, "the shape is too large: an axis is longer than %" PRId64,
                               RT_MAX_ELEMENTS);
    }
    accept(p, "L"); /* Python 2 marked long integers. */
    return QCC_OK;
}

static qcc_status parse_shape(parser *p)
{
    fe_npy_header *header = p->header;
    if (!accept(p, "("))
        return expected(p, "'('");
    for (header->rank = 0; !accept(p, ")"); header->rank++) {
        if (header->rank == QCC_MAX_RANK)
            return fe_npy_decline(p->source, "expected at most %d axes, found more", QCC_MAX_RANK);
        RT_TRY(parse_size(p, &header->shape[header->rank]));
        if (!accept(p, ",") && *p->at != ')')
            return expected(p, "',' or ')'");
    }
    if (rt_element_count(header->rank, header->shape) < 0)
        return fe_npy_fail(p->source, "the shape is too large: it has over %" PRId64 " elements",
                           RT_MAX_ELEMENTS);
    return QCC_OK;
}

static const struct {
    const char *key;
    qcc_status (*parse)(parser *p);
} fields[] = {{"descr", parse_type}, {"fortran_order", parse_order}, {"shape", parse_shape}};

static qcc_status parse_field(parser *p, bool seen[RT_COUNT(fields)])
{
    word key;
    RT_TRY(parse_string(p, &key));
    if (!accept(p, ":"))
        return expected(p, "':'");
    for (int i = 0; i < RT_COUNT(fields); i++) {
        if (!seen[i] && strcmp(key.text, fields[i].key) == 0) {
            seen[i] = true;
            return fields[i].parse(p);
        }
    }
    return fe_npy_fail(p->source, "damaged header: unknown or repeated key '%s'", key.text);
}

qcc_status fe_npy_parse_header(fe_npy_source *source, const char *text, fe_npy_header *out)
{
    parser p = {source, text, text, out};
    bool seen[RT_COUNT(fields)] = {false};
    if (!accept(&p, "{"))
        return expected(&p, "'{'");
    while (!accept(&p, "}")) {
        RT_TRY(parse_field(&p, seen));
        if (!accept(&p, ",") && *p.at != '}')
            return expected(&p, "',' or '}'");
    }
    skip_space(&p);
    if (*p.at)
        return expected(&p, "its end");
    for (int i = 0; i < RT_COUNT(fields); i++) {
        if (!seen[i])
            return fe_npy_fail(source, "damaged header: '%s' is missing", fields[i].key);
    }
    return QCC_OK;
}

fe_chunk fe_npy_format_header(ir_arena *arena, const qcc_array *array)
{
    enum { DATA_ALIGNMENT = 64 };
    static const char prefix[FE_NPY_MAGIC_SIZE + 4] = FE_NPY_MAGIC "\1\0"; /* Version and length. */
    const fe_npy_type *type = types;
    while (type->dtype != array->dtype)
        type++;

    ir_text text = {arena};
    ir_write(&text, prefix, sizeof prefix);
    ir_printf(&text, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (",
              type->size == 1 ? '|' : '<', type->kind, type->size);
    for (int axis = 0; axis < array->rank; axis++)
        ir_printf(&text, "%s%" PRId64, axis ? ", " : "", array->shape[axis]);
    ir_puts(&text, array->rank == 1 ? ",), }" : "), }");
    while ((text.size + 1) % DATA_ALIGNMENT != 0)
        ir_puts(&text, " ");
    ir_puts(&text, "\n");

    uint16_t length = (uint16_t)(text.size - sizeof prefix);
    memcpy(text.data + sizeof prefix - sizeof length, &length, sizeof length);
    return (fe_chunk){text.data, text.size};
}
