#include "codegen/cuda/matrix.h"

/* ---- Operands ---- */

static int piece_along(ir_context *ctx, const gpu_operand *operand, int axis, ir_dim length)
{
    const ir_view *view = &operand->view;
    int piece = (int)rt_min(operand->alignment, PTX_CHUNK / (int)rt_dtype_size(operand->dtype));
    if (!ir_dim_is(view->strides[axis], 1))
        return 1;
    for (int i = 0; i < view->shape.rank; i++)
        while (!ir_dim_is(view->shape.dims[i], 1) &&
               !gpu_is_multiple(ctx, i == axis ? length : view->strides[i], piece))
            piece /= 2;
    return ir_dim_is(length, 1) ? 1 : piece;
}

int gpu_piece_of(ir_context *ctx, const gpu_operand *operand)
{
    const ir_shape *shape = &operand->view.shape;
    return piece_along(ctx, operand, shape->rank - 1, shape->dims[shape->rank - 1]);
}

static gpu_matrix matrix_of(gpu_kernel *k, const gpu_operand *operand)
{
    ir_view view = operand->view;
    ir_view_as_matrix(k->ctx, &view);
    return (gpu_matrix){.k = k,
                        .dtype = operand->dtype,
                        .base = gpu_argument(k, operand->argument),
                        .lines = view.shape.dims[0],
                        .length = view.shape.dims[1],
                        .line_stride = view.strides[0],
                        .element_stride = ir_dim_const(k->ctx, 1),
                        .piece = gpu_piece_of(k->ctx, operand),
                        .fill = gpu_int(k->b, 0)};
}

gpu_matrix gpu_input_matrix(gpu_kernel *k, const gpu_work *work)
{
    gpu_matrix m = matrix_of(k, &work->left);
    if (work->has_window) {
        m.window = &work->window;
        m.image = work->left.view.shape.dims;
        m.lines = ir_dim_product(k->ctx, work->result.dims, 3);
        m.length = ir_dim_mul(k->ctx, ir_dim_product(k->ctx, m.window->kernel, 2), m.length);
    }
    return m;
}

gpu_matrix gpu_weight_matrix(gpu_kernel *k, const gpu_work *work)
{
    return matrix_of(k, &work->right);
}

gpu_matrix gpu_stacked_matrix(gpu_kernel *k, const gpu_operand *stack, const ir_shape *batch,
                              cg_value index, bool by_columns)
{
    cg_builder *b = k->b;
    ir_view view = stack->view;
    int across = view.shape.rank - 2 + by_columns, along = view.shape.rank - 1 - by_columns;
    gpu_matrix m = {.k = k,
                    .dtype = stack->dtype,
                    .lines = view.shape.dims[across],
                    .length = view.shape.dims[along],
                    .line_stride = view.strides[across],
                    .element_stride = view.strides[along],
                    .piece = piece_along(k->ctx, stack, along, view.shape.dims[along]),
                    .fill = gpu_int(b, 0)};
    view.shape.rank -= 2;
    ir_view_broadcast(k->ctx, &view, batch);
    cg_value offset = gpu_int(b, 0);
    for (int axis = batch->rank - 1; axis >= 0; axis--) {
        cg_value at = axis ? gpu_split_off(b, &index, gpu_size(k, batch->dims[axis])) : index;
        offset = cg_add(b, offset, cg_mul(b, at, gpu_size(k, view.strides[axis])));
    }
    m.base = gpu_element_at(b, gpu_argument(k, stack->argument), m.dtype, offset);
    return m;
}

void gpu_pad_with_zero_point(gpu_matrix *m, const gpu_work *work)
{
    cg_builder *b = m->k->b;
    if (work->zero_point.argument < 0)
        return;
    gpu_read(b,
             (gpu_run){.address = gpu_argument(m->k, work->zero_point.argument),
                       .dtype = QCC_I32,
                       .count = 1},
             &m->fill);
    m->fill = ptx_pick_bytes(b, m->fill, m->fill, 0);
}

/* ---- Places ---- */

/* The offset of a pixel, or the distance to it. It may wrap if the pixel is in the padding. */
static cg_value pixel_offset(const gpu_matrix *m, cg_value y, cg_value x)
{
    cg_builder *b = m->k->b;
    cg_value pixel = cg_add(b, cg_mul(b, y, gpu_size(m->k, m->image[2])), x);
    return cg_mul(b, pixel, gpu_size(m->k, m->line_stride));
}

static gpu_offset corner_of_patch(const gpu_matrix *m, cg_value pixel)
{
    gpu_kernel *k = m->k;
    cg_builder *b = k->b;
    cg_value corner[2];
    for (int axis = 1; axis >= 0; axis--) {
        cg_value at = gpu_split_off(b, &pixel, gpu_size(k, m->window->size[axis]));
        corner[axis] = cg_sub(b, cg_scale(b, at, m->window->stride[axis]),
                              gpu_size(k, m->window->before[axis]));
    }
    cg_value y = cg_add(b, cg_mul(b, pixel, gpu_size(k, m->image[1])), corner[0]);
    return (gpu_offset){.elements = pixel_offset(m, y, corner[1]), .y = corner[0], .x = corner[1]};
}

gpu_offset gpu_line_at(const gpu_matrix *m, cg_value line, int tile)
{
    cg_builder *b = m->k->b;
    cg_value inside = gpu_is_inside(m->k, line, m->lines, tile);
    if (inside && !m->fills_lines)
        line = gpu_min(b, line, gpu_plus(b, gpu_size(m->k, m->lines), -1));
    if (m->window)
        return corner_of_patch(m, line);
    return (gpu_offset){.elements = cg_mul(b, line, gpu_size(m->k, m->line_stride)),
                        .inside = m->fills_lines ? inside : NULL};
}

gpu_offset gpu_tap_at(const gpu_matrix *m, cg_value row, cg_value column, cg_value channel)
{
    cg_builder *b = m->k->b;
    cg_value y = cg_scale(b, row, m->window->dilation[0]);
    cg_value x = cg_scale(b, column, m->window->dilation[1]);
    return (gpu_offset){.elements = cg_add(b, pixel_offset(m, y, x), channel), .y = y, .x = x};
}

gpu_offset gpu_position_at(const gpu_matrix *m, cg_value position, int tile)
{
    gpu_kernel *k = m->k;
    cg_value inside = gpu_is_inside(k, position, m->length, tile);
    if (!m->window)
        return (gpu_offset){.elements = cg_mul(k->b, position, gpu_size(k, m->element_stride)),
                            .inside = inside};
    cg_value channel = gpu_split_off(k->b, &position, gpu_size(k, m->image[3]));
    cg_value column = gpu_split_off(k->b, &position, gpu_size(k, m->window->kernel[1]));
    gpu_offset tap = gpu_tap_at(m, position, column, channel);
    tap.inside = inside;
    return tap;
}

/* Whether the coordinate is in the image; NULL if no window reaches past it along this axis. */
static cg_value is_in_image(const gpu_matrix *m, int axis, cg_value corner, cg_value tap)
{
    ir_context *ctx = m->k->ctx;
    const ir_window *w = m->window;
    ir_dim reach = ir_window_reach(ctx, w, axis);
    if (ir_dim_is(w->before[axis], 0) &&
        ir_dim_compare(ctx, reach, RT_AT_MOST, m->image[1 + axis]) == IR_ALWAYS)
        return NULL;
    return gpu_within(m->k->b, cg_add(m->k->b, corner, tap), gpu_size(m->k, m->image[1 + axis]));
}

gpu_run gpu_locate(const gpu_matrix *m, gpu_offset line, gpu_offset position, int count)
{
    cg_builder *b = m->k->b;
    cg_value inside = gpu_both(b, line.inside, position.inside);
    if (m->window) {
        inside = gpu_both(b, inside, is_in_image(m, 0, line.y, position.y));
        inside = gpu_both(b, inside, is_in_image(m, 1, line.x, position.x));
    }
    cg_value address =
        gpu_element_at(b, m->base, m->dtype, cg_add(b, line.elements, position.elements));
    return (gpu_run){
        .address = address, .dtype = m->dtype, .count = count, .when = inside, .fill = m->fill};
}
