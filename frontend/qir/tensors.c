/* Parsing tensors: literals, keys in the weights file, and packed weights. */
#include "frontend/qir/parser.h"
#include "frontend/qir/qir.h"
#include "frontend/qir/spelling.h"
#include "ir/ops/quantize.h"

#include <inttypes.h>
#include <string.h>

/* ---- Syntax ---- */

/* What a literal's first items have settled, and the others must agree with. */
typedef struct outline {
    qir_tensor *tensor;
    bool has_rank, has_size[QCC_MAX_RANK], has_elements;
} outline;

static void outline_element(qir_lexer *in, outline *o)
{
    qcc_dtype dtype = qir_skip_scalar(in);
    if (!o->has_elements || dtype == QCC_F32)
        o->tensor->dtype = dtype;
    o->has_elements = true;
}

static void outline_item(qir_lexer *in, outline *o, int axis)
{
    qir_tensor *t = o->tensor;
    ir_loc loc = in->token.loc;
    if (o->has_rank ? axis == t->rank : !qir_at(in, "[")) {
        o->has_rank = true;
        outline_element(in, o);
        return;
    }
    if (axis == QCC_MAX_RANK) {
        qir_fail_as(in, QCC_UNSUPPORTED, loc, "expected at most %d axes, found more", QCC_MAX_RANK);
        return;
    }
    t->rank = (int)rt_max(t->rank, axis + 1);
    qir_expect(in, "[");
    int64_t size = 0;
    for (; qir_next_item(in, size, "]"); size++)
        outline_item(in, o, axis + 1);
    if (o->has_size[axis] && size != t->dims[axis])
        qir_fail(in, loc, "expected %" PRId64 " items as in the lists before, found %" PRId64,
                 t->dims[axis], size);
    t->dims[axis] = size;
    o->has_rank = o->has_size[axis] = true;
}

static qir_tensor parse_plain_tensor(qir_lexer *in)
{
    qir_tensor tensor = {in->token};
    if (qir_accept(in, "weights")) {
        qir_expect(in, "(");
        tensor.key = ir_strdup(in->ctx->arena, qir_read_string(in));
        qir_expect(in, ")");
    } else if (qir_at(in, "...")) {
        qir_fail(in, in->token.loc,
                 "expected a tensor, found '...', which stands for one left out");
    } else if (qir_at(in, "[") || qir_at_scalar(in)) {
        outline_item(in, &(outline){&tensor}, 0);
    } else {
        qir_expected(in, "a tensor such as 1.5, [1, 2] or weights(\"key\")");
    }
    return tensor;
}

qir_tensor qir_parse_tensor(qir_lexer *in)
{
    qir_tensor tensor = {in->token};
    if (!qir_accept(in, "packed"))
        return parse_plain_tensor(in);
    tensor.parts = IR_ARRAY(in->arena, qir_tensor, RT_PART_COUNT);
    for (int i = 0; i < RT_PART_COUNT; i++) {
        qir_expect(in, i ? "," : "(");
        tensor.parts[i] = parse_plain_tensor(in);
    }
    qir_expect(in, ")");
    return tensor;
}

/* ---- Literals ---- */

static const ir_type *static_type(ir_context *ctx, qcc_dtype dtype, int rank, const int64_t *dims)
{
    return ir_tensor_type(ctx, dtype, ir_static_shape(ctx, rank, dims));
}

/* The outline has checked the punctuation. */
static void read_elements(qir_lexer *in, qir_token start, rt_tensor *tensor)
{
    qir_token resume = in->token;
    qir_seek(in, start);
    for (int64_t i = 0; qir_ok(in) && i < tensor->count; i++) {
        while (qir_at(in, "[") || qir_at(in, "]") || qir_at(in, ","))
            qir_advance(in);
        if (rt_dtype_is_float(tensor->dtype))
            rt_set_real(tensor, i, qir_read_real(in, tensor->dtype));
        else
            rt_set_integer(tensor, i, qir_read_integer(in, tensor->dtype));
    }
    qir_seek(in, resume);
}

static rt_tensor *make_literal(qir_lexer *in, const qir_tensor *literal, const ir_type *type)
{
    const ir_type *found = static_type(in->ctx, literal->dtype, literal->rank, literal->dims);
    type = type ? type : found;
    int64_t dims[QCC_MAX_RANK];
    for (int i = 0; i < type->shape.rank; i++)
        dims[i] = type->shape.dims[i]->constant;
    bool both_empty = literal->rank == 1 && literal->dims[0] == 0 &&
                      rt_element_count(type->shape.rank, dims) == 0;
    if (!both_empty && !ir_same_shape(&type->shape, &found->shape)) {
        qir_fail(in, literal->start.loc, "expected %s, found %s", ir_type_text(in->ctx, type),
                 rt_describe_shape(type->dtype, literal->rank, literal->dims).text);
        return NULL;
    }
    rt_tensor *tensor = ir_tensor_new(in->arena, type->dtype, type->shape.rank, dims);
    read_elements(in, literal->start, tensor);
    return tensor;
}

/* ---- The weights file ---- */

/* Reports a fault in the weights file at the place in the text that met it. */
static void blame(qir_parser *p, qcc_status status, ir_loc loc, const qcc_error *cause)
{
    static const char label[] = "error: ";
    const char *at = strstr(cause->message, label);
    if (!at)
        at = cause->message + strlen(cause->message);
    qir_fail_as(p->in, status, loc, "%.*s%s", (int)(at - cause->message), cause->message,
                *at ? at + strlen(label) : "");
}

static void check_weights_id(qir_parser *p)
{
    const char *found = ir_name_find(&p->weights->metadata, FE_WEIGHTS_ID_KEY);
    if (p->weights_id && (!found || strcmp(found, p->weights_id) != 0))
        qir_fail(p->in, p->weights_loc,
                 "expected %s to have the id %s, found %s; it was not saved with this text",
                 p->weights->path, p->weights_id, found ? found : "none");
}

static bool open_weights(qir_parser *p, ir_loc user)
{
    qir_lexer *in = p->in;
    if (!p->weights_file) {
        qir_fail(in, user,
                 "expected a line such as 'weights \"model.safetensors\"' before the "
                 "module, to say where this tensor is");
    } else if (!p->weights) {
        qcc_error cause;
        const char *path = fe_path_beside(in->arena, user.file ? user.file : "", p->weights_file);
        qcc_status status = fe_open_safetensors(in->arena, path, &p->weights, &cause);
        if (status != QCC_OK) {
            blame(p, status, p->weights_loc, &cause);
            return false;
        }
        p->weights->lends_tensors = in->ctx->maps_weights;
        p->weights->open_files = in->ctx->open_files;
        check_weights_id(p);
        ir_note_weights_file(in->ctx, p->weights_file);
    }
    return p->weights != NULL;
}

static void refuse_key(qir_parser *p, const char *key, ir_loc loc)
{
    qir_speller speller = {key};
    for (int i = 0; i < p->weights->tensors.count; i++)
        qir_consider(&speller, p->weights->tensors.items[i].key);
    qir_fail(p->in, loc, "expected the key of a tensor in %s, found '%s'%s", p->weights->path, key,
             qir_suggestion(p->in->arena, &speller, ""));
}

static rt_tensor *load_weights(qir_parser *p, const qir_tensor *text, const ir_type *type)
{
    const char *key = text->key;
    ir_loc loc = text->start.loc;
    ir_context *ctx = p->in->ctx;
    if (!open_weights(p, loc))
        return NULL;
    fe_stored_tensor *stored = ir_name_find(&p->weights->index, key);
    if (!stored) {
        refuse_key(p, key, loc);
        return NULL;
    }
    const ir_type *found = static_type(ctx, stored->dtype, stored->rank, stored->dims);
    type = type ? type : found;
    if (!ir_same_shape(&type->shape, &found->shape)) {
        qir_fail(p->in, loc, "expected %s, found %s for '%s' in %s", ir_type_text(ctx, type),
                 ir_type_text(ctx, found), key, p->weights->path);
        return NULL;
    }
    bool may_be_lazy = text->is_constant && type->dtype == QCC_F32;
    rt_tensor *tensor = may_be_lazy ? fe_lazy_tensor(p->weights, stored) : NULL;
    if (tensor)
        return tensor;
    qcc_error cause;
    qcc_status status = fe_load_tensor(p->weights, stored, type->dtype, &tensor, &cause);
    if (status != QCC_OK)
        blame(p, status, loc, &cause);
    return tensor;
}

/* ---- Packed weights ---- */

static rt_tensor *make_packed(qir_parser *p, const qir_tensor *packed, const ir_type *type)
{
    qir_lexer *in = p->in;
    rt_tensor *parts[RT_PART_COUNT];
    for (rt_part i = 0; i < RT_PART_COUNT; i++)
        parts[i] = qir_make_tensor(p, &packed->parts[i], ir_part_type(in->ctx, type, i));
    const char *fault =
        qir_ok(in) ? ir_packed_qparams_fault(parts[RT_SCALE], parts[RT_ZERO_POINT]) : NULL;
    if (fault)
        qir_fail(in, packed->start.loc, "%s", fault);
    if (!qir_ok(in))
        return NULL;
    rt_tensor **holder = ir_tensor_holder(in->arena);
    *holder = rt_tensor_bundle(parts);
    return ir_require(in->arena, *holder);
}

rt_tensor *qir_make_tensor(qir_parser *p, const qir_tensor *tensor, const ir_type *type)
{
    qir_lexer *in = p->in;
    ir_loc loc = tensor->start.loc;
    if (type && !ir_shape_is_static(&type->shape))
        qir_fail(in, loc, "expected fixed sizes for a tensor, found %s",
                 ir_type_text(in->ctx, type));
    if (tensor->parts && (!type || type->kind != IR_PACKED))
        qir_fail(in, loc, "expected packed(...) to have a type such as packed[128, 64]");
    if (!tensor->parts && type && type->kind == IR_PACKED)
        qir_fail(in, loc, "expected packed(codes, scale, zero_point, bias) for %s",
                 ir_type_text(in->ctx, type));
    if (!qir_ok(in))
        return NULL;
    rt_tensor *made = tensor->parts ? make_packed(p, tensor, type)
                      : tensor->key ? load_weights(p, tensor, type)
                                    : make_literal(in, tensor, type);
    return qir_ok(in) ? made : NULL;
}
