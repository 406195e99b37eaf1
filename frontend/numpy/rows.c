#include "frontend/numpy/rows.h"

#include <string.h>

static qcc_status start_over(fe_rows *rows)
{
    ir_arena_free(rows->stream);
    rows->stream = ir_arena_new(rows->arena);
    rows->next = 0;
    RT_TRY(fe_open_array(rows->stream, rows->file, rows->entry, &rows->source));
    RT_TRY(fe_check_streaming(rows->file, &rows->source, rows->entry->size));
    RT_TRY(fe_npy_read_header(rows->stream, &rows->source, &rows->header));
    return fe_check_reader(rows->file->bytes, rows->file->error);
}

qcc_status fe_open_rows(ir_arena *arena, const fe_array_file *file, const fe_array_entry *entry,
                        fe_rows *out)
{
    *out = (fe_rows){.arena = arena, .file = file, .entry = entry};
    return start_over(out);
}

fe_rows fe_rows_of(ir_arena *arena, const fe_array_file *file, const qcc_array *array)
{
    fe_rows rows = {{.type.dtype = array->dtype, .rank = array->rank}, arena, file};
    memcpy(rows.header.shape, array->shape, (size_t)array->rank * sizeof *array->shape);
    rows.whole = ir_tensor_new(arena, array->dtype, array->rank, array->shape);
    if (rows.whole->count)
        memcpy(rows.whole->data, array->data, rt_tensor_bytes(rows.whole));
    return rows;
}

static fe_npy_header header_of_rows(const fe_rows *rows, int64_t count)
{
    fe_npy_header part = rows->header;
    part.shape[0] = count;
    return part;
}

static qcc_status read_next(ir_arena *arena, fe_rows *rows, int64_t count, rt_tensor **out)
{
    fe_npy_header part = header_of_rows(rows, count);
    uint64_t size = (uint64_t)rt_element_count(part.rank, part.shape) * part.type.size;
    RT_TRY(fe_check_unpacking(rows->file, &rows->source, size, 0));
    qcc_status status = fe_npy_read_elements(arena, &rows->source, &part, out);
    rows->next += count;
    /* libzip would see a change only in a member's checksum, after its last row. */
    RT_TRY(fe_check_reader(rows->file->bytes, rows->file->error));
    return status;
}

/* Neither a compressed stream nor its checksum lets anything be skipped unread. */
static qcc_status move_to(fe_rows *rows, int64_t row)
{
    if (row < rows->next)
        RT_TRY(start_over(rows));
    while (rows->next < row) {
        ir_arena *scratch = ir_arena_new(rows->stream);
        rt_tensor *skipped;
        RT_TRY(read_next(scratch, rows, 1, &skipped));
        ir_arena_free(scratch);
    }
    return QCC_OK;
}

qcc_status fe_read_rows(ir_arena *arena, fe_rows *rows, int64_t first, int64_t count,
                        rt_tensor **out)
{
    if (!rows->whole && !rows->header.fortran_order && rows->header.rank > 0) {
        RT_TRY(move_to(rows, first));
        return read_next(arena, rows, count, out);
    }
    if (!rows->whole)
        RT_TRY(read_next(rows->arena, rows, rows->header.shape[0], &rows->whole));
    fe_npy_header part = header_of_rows(rows, count);
    *out = ir_tensor_new(arena, part.type.dtype, part.rank, part.shape);
    size_t size = rt_tensor_bytes(*out);
    memcpy((*out)->data, (char *)rows->whole->data + size / (size_t)count * (size_t)first, size);
    return QCC_OK;
}
