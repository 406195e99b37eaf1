#include "ir/type.h"

#include "ir/module.h"

static const ir_type *intern(ir_context *ctx, ir_type type)
{
    uintptr_t key[5 + QCC_MAX_RANK] = {type.kind, type.dtype, type.granularity,
                                       (uintptr_t)type.axis, (uintptr_t)type.module};
    size_t length = 5;
    for (int i = 0; i < type.shape.rank; i++)
        key[length++] = (uintptr_t)type.shape.dims[i];
    void **place = ir_table_place(&ctx->types, key, length * sizeof *key);
    if (!*place)
        *place = ir_copy(ctx->arena, &type, 1, sizeof type);
    return *place;
}

const ir_type *ir_tensor_type(ir_context *ctx, qcc_dtype dtype, ir_shape shape)
{
    return intern(ctx, (ir_type){IR_TENSOR, dtype, shape});
}

const ir_type *ir_quantized_type(ir_context *ctx, qcc_dtype dtype, ir_shape shape,
                                 ir_granularity granularity, int axis)
{
    axis = granularity == IR_PER_AXIS ? axis : 0;
    return intern(ctx, (ir_type){IR_TENSOR, dtype, shape, granularity, axis});
}

const ir_type *ir_packed_type(ir_context *ctx, ir_shape shape)
{
    return intern(ctx, (ir_type){IR_PACKED, QCC_I8, shape});
}

const ir_type *ir_module_type(ir_context *ctx, ir_module *module)
{
    return intern(ctx, (ir_type){IR_MODULE, .module = module});
}

const ir_type *ir_type_of_tensor(ir_context *ctx, const rt_tensor *tensor)
{
    ir_shape shape = ir_static_shape(ctx, tensor->rank, tensor->dims);
    return tensor->parts[0] ? ir_packed_type(ctx, shape)
                            : ir_tensor_type(ctx, tensor->dtype, shape);
}

const ir_type *ir_part_type(ir_context *ctx, const ir_type *packed, rt_part part)
{
    if (part == RT_CODES)
        return ir_tensor_type(ctx, QCC_I8, packed->shape);
    ir_shape channels = {1, {packed->shape.dims[0]}};
    return ir_tensor_type(ctx, part == RT_ZERO_POINT ? QCC_I32 : QCC_F32, channels);
}

const ir_type *ir_type_substitute(ir_context *ctx, const ir_type *type, const ir_table *bindings)
{
    ir_type result = *type;
    for (int i = 0; i < result.shape.rank; i++)
        result.shape.dims[i] = ir_dim_substitute(ctx, type->shape.dims[i], bindings);
    return intern(ctx, result);
}

bool ir_same_storage(const ir_type *a, const ir_type *b)
{
    return a->kind == b->kind && a->dtype == b->dtype && a->module == b->module &&
           ir_same_shape(&a->shape, &b->shape);
}

ir_shape ir_static_shape(ir_context *ctx, int rank, const int64_t *dims)
{
    ir_shape shape = {rank};
    for (int i = 0; i < rank; i++)
        shape.dims[i] = ir_dim_const(ctx, dims[i]);
    return shape;
}

bool ir_same_shape(const ir_shape *a, const ir_shape *b)
{
    bool same = a->rank == b->rank;
    for (int i = 0; same && i < a->rank; i++)
        same = a->dims[i] == b->dims[i];
    return same;
}

bool ir_shape_is_static(const ir_shape *shape)
{
    for (int i = 0; i < shape->rank; i++)
        if (!ir_dim_is_const(shape->dims[i]))
            return false;
    return true;
}

ir_dim ir_shape_count(ir_context *ctx, const ir_shape *shape)
{
    return ir_dim_product(ctx, shape->dims, shape->rank);
}

ir_dim ir_type_bytes(ir_context *ctx, const ir_type *tensor)
{
    int64_t size = (int64_t)rt_dtype_size(tensor->dtype);
    return ir_dim_affine(ctx, ir_shape_count(ctx, &tensor->shape), size, 0);
}

ir_dim ir_last_dim(ir_context *ctx, const ir_shape *shape)
{
    return shape->rank ? shape->dims[shape->rank - 1] : ir_dim_const(ctx, 1);
}

void ir_put_type(ir_text *text, const ir_type *type)
{
    if (type->kind == IR_MODULE) {
        ir_puts(text, "module @");
        ir_put_name(text, type->module->name);
        return;
    }
    ir_puts(text, type->granularity == IR_PLAIN ? "" : "q");
    ir_puts(text, type->kind == IR_PACKED ? "packed" : rt_dtype_name(type->dtype));
    if (type->granularity == IR_PER_ROW)
        ir_puts(text, "<per_row>");
    if (type->granularity == IR_PER_AXIS)
        ir_printf(text, "<axis = %d>", type->axis);
    ir_puts(text, "[");
    for (int i = 0; i < type->shape.rank; i++) {
        ir_puts(text, i ? ", " : "");
        ir_put_dim(text, type->shape.dims[i]);
    }
    ir_puts(text, "]");
}

const char *ir_type_text(ir_context *ctx, const ir_type *type)
{
    ir_text text = {ctx->arena};
    ir_put_type(&text, type);
    return ir_string(&text);
}
