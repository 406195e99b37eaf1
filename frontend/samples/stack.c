#include "frontend/samples/stack.h"

#include "ir/support/text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* The array for one input, and how it divides into samples. */
typedef struct fe_column {
    const fe_input *input;
    fe_rows rows;
    int64_t row_count;
    int64_t step;  /* The rows in a sample. */
    int64_t count; /* 0 for a scalar, which serves every sample. */
} column;

#define refuse(c, ...) \
    fe_input_fail((c)->rows.file->error, (c)->rows.file->path, (c)->input, __VA_ARGS__)

/* ---- Finding each input's array. ---- */

/* By name. Of several with one name, the first counts. */
static ir_table index_entries(ir_arena *arena, const fe_array_file *file)
{
    ir_table entries = {arena};
    for (int i = file->entries.count - 1; i >= 0; i--)
        if (file->entries.items[i].name)
            *ir_name_place(&entries, file->entries.items[i].name) = &file->entries.items[i];
    return entries;
}

static const char *list_names(ir_arena *arena, const fe_array_file *file)
{
    enum { MOST_NAMES = 16 };
    ir_text text = {arena};
    for (int i = 0; i < rt_min(file->entries.count, MOST_NAMES); i++)
        ir_printf(&text, "%s'%.100s'", i ? ", " : "", file->entries.items[i].name);
    ir_puts(&text, file->entries.count > MOST_NAMES ? " and more" : "");
    return file->entries.count ? ir_string(&text) : "no arrays";
}

/* As numpy.savez names it. */
static const char *positional_name(ir_arena *arena, int index)
{
    return ir_format(arena, "arr_%d", index);
}

static qcc_status entry_for_input(const ir_table *entries, const fe_stack *stack, int index,
                                  const fe_array_entry **out)
{
    const fe_array_file *file = &stack->file;
    const fe_input *input = &stack->inputs.items[index];
    *out = ir_name_find(entries, input->name);
    if (!*out)
        *out = ir_name_find(entries, positional_name(entries->arena, index));
    if (*out)
        return QCC_OK;
    return fe_input_fail(file->error, file->path, input, "expected an array of this name, found %s",
                         list_names(entries->arena, file));
}

static qcc_status choose_entry(const ir_table *entries, const fe_stack *stack, int index,
                               const fe_array_entry **out)
{
    const fe_array_file *file = &stack->file;
    if (file->archive)
        return entry_for_input(entries, stack, index, out);
    *out = file->entries.items;
    if (index == 0)
        return QCC_OK;
    return fe_input_fail(file->error, file->path, &stack->inputs.items[index],
                         "a .npy file holds one array, but the model has %d inputs; use .npz",
                         stack->inputs.count);
}

/* ---- Dividing arrays into samples. ---- */

/* Whether the array's last axes match the input's axes from `first` on. */
static bool tail_fits(const column *c, int first)
{
    const fe_npy_header *header = &c->rows.header;
    for (int axis = first; axis < c->input->rank; axis++) {
        int64_t expected = c->input->dims[axis];
        if (expected != FE_FREE_SIZE &&
            expected != header->shape[axis + header->rank - c->input->rank])
            return false;
    }
    return true;
}

/* The rows in a sample, or 0 if the array does not fit. */
static int64_t choose_step(const column *c, bool may_be_whole)
{
    const fe_input *input = c->input;
    int extra_axes = c->rows.header.rank - input->rank;
    if (extra_axes == 1 || input->rank == 0)
        return extra_axes <= 1 && tail_fits(c, 0);
    if (extra_axes < -1 || extra_axes > 1 || !tail_fits(c, 1))
        return 0;
    int64_t batch = input->dims[0];
    /* The one axis of a vector is hardly a batch that may be filled up. */
    if (batch == 0 || (input->rank == 1 && batch > 1 && c->row_count % batch != 0))
        return 0;
    if (extra_axes == -1 || (batch == FE_FREE_SIZE && may_be_whole))
        return rt_max(c->row_count, 1);
    return rt_max(batch, 1);
}

static qcc_status divide(column *c, bool may_be_whole)
{
    const fe_npy_header *header = &c->rows.header;
    rt_short_text found = rt_describe_shape(header->type.dtype, header->rank, header->shape);
    c->row_count = header->rank > 0 ? header->shape[0] : 1;
    c->step = choose_step(c, may_be_whole);
    bool converts = rt_dtype_is_float(c->input->dtype) || !rt_dtype_is_float(header->type.dtype);
    if (c->step == 0 || !converts)
        return refuse(c, "expected samples for %s, stacked on axis 0, found %s",
                      c->input->type_text, found.text);
    if (c->row_count == 0)
        return refuse(c, "expected at least one sample, found %s", found.text);
    c->count = header->rank > 0 ? rt_ceil_div(c->row_count, c->step) : 0;
    return QCC_OK;
}

static qcc_status check_same_count(const column *c, const column *first)
{
    bool by_rows = c->step == first->step;
    int64_t expected = by_rows ? first->row_count : first->count;
    int64_t found = by_rows ? c->row_count : c->count;
    if (found == expected)
        return QCC_OK;
    return refuse(c, "expected as many samples as '%s' has, %" PRId64 ", found %" PRId64,
                  first->input->name, expected, found);
}

static qcc_status count_samples(fe_stack *stack)
{
    const column *first = NULL;
    bool has_values = false;
    for (const column *c = stack->columns; c < stack->columns + stack->inputs.count; c++) {
        if (c->count == 0)
            continue;
        first = first ? first : c;
        RT_TRY(check_same_count(c, first));
        /* One input may well be empty, as a decoder's past is. */
        has_values |= rt_element_count(c->rows.header.rank, c->rows.header.shape) > 0;
    }
    stack->count = first ? first->count : 1;
    return first && !has_values ? refuse(first, "the samples are empty") : QCC_OK;
}

static qcc_status blame(qcc_status status, const column *c)
{
    if (status != QCC_OK)
        rt_append(c->rows.file->error, " (for input '%s')", c->input->name);
    return status;
}

static fe_stack *new_stack(ir_arena *arena, fe_inputs inputs)
{
    fe_stack *stack = IR_NEW(arena, fe_stack);
    stack->inputs = inputs;
    stack->columns = IR_ARRAY(arena, column, inputs.count);
    for (int i = 0; i < inputs.count; i++)
        stack->columns[i].input = &inputs.items[i];
    return stack;
}

qcc_status fe_open_stack(ir_arena *arena, const char *path, fe_inputs inputs, bool in_folder,
                         fe_stack **out, qcc_error *error)
{
    fe_stack *stack = *out = new_stack(arena, inputs);
    RT_TRY(fe_open_array_file(arena, path, &stack->file, error));
    ir_table entries = index_entries(arena, &stack->file);
    for (int i = 0; i < inputs.count; i++) {
        column *c = &stack->columns[i];
        const fe_array_entry *entry;
        stack->is_for_another_use = true;
        RT_TRY(choose_entry(&entries, stack, i, &entry));
        qcc_status status = blame(fe_open_rows(arena, &stack->file, entry, &c->rows), c);
        stack->is_for_another_use = status == QCC_OK || c->rows.source.is_unrepresentable;
        RT_TRY(status);
        RT_TRY(divide(c, in_folder && !inputs.items[0].names_batch));
    }
    stack->is_for_another_use = false;
    return count_samples(stack);
}

qcc_status fe_stack_of(ir_arena *arena, const char *name, fe_arrays arrays, fe_inputs inputs,
                       fe_stack **out, qcc_error *error)
{
    fe_stack *stack = *out = new_stack(arena, inputs);
    stack->file = (fe_array_file){name, error};
    for (int i = 0; i < arrays.count; i++) {
        const char *key = arrays.items[i].name;
        IR_PUSH(arena, stack->file.entries,
                (fe_array_entry){key ? key : positional_name(arena, i), .member = (uint64_t)i});
    }
    ir_table entries = index_entries(arena, &stack->file);
    for (int i = 0; i < inputs.count; i++) {
        column *c = &stack->columns[i];
        const fe_array_entry *entry;
        RT_TRY(entry_for_input(&entries, stack, i, &entry));
        const qcc_array *array = &arrays.items[entry->member];
        if (rt_array_flaw(array))
            return fe_input_fail(error, name, c->input, "it has %s", rt_array_flaw(array));
        c->rows = fe_rows_of(arena, &stack->file, array);
        RT_TRY(divide(c, true));
    }
    return count_samples(stack);
}

/* ---- Reading. ---- */

/* Infinities pass: an attention mask may hold them. */
static qcc_status convert_reals(const column *c, int64_t sample, const rt_tensor *from,
                                rt_tensor *to)
{
    for (int64_t i = 0; i < from->count; i++) {
        double value = rt_get_real(from, i);
        rt_set_real(to, i, value);
        if (isnan(value) || (isinf(rt_get_real(to, i)) && !isinf(value)))
            return refuse(c, "element %" PRId64 " of sample %" PRId64 " is %s", i, sample,
                          isnan(value) ? "NaN" : "too large for f32");
    }
    return QCC_OK;
}

static qcc_status convert_integers(const column *c, int64_t sample, const rt_tensor *from,
                                   rt_tensor *to)
{
    int64_t low = rt_dtype_min(to->dtype), high = rt_dtype_max(to->dtype);
    for (int64_t i = 0; i < from->count; i++) {
        int64_t value = rt_get_integer(from, i);
        bool is_huge = from->dtype == QCC_U64 && value < 0;
        if (is_huge && to->dtype != QCC_U64)
            return refuse(c, "element %" PRId64 " of sample %" PRId64 " is too large for %s", i,
                          sample, rt_dtype_name(to->dtype));
        if (!is_huge && (value < low || value > high))
            return refuse(
                c, "element %" PRId64 " of sample %" PRId64 " is %" PRId64 ", which %s cannot hold",
                i, sample, value, rt_dtype_name(to->dtype));
        rt_set_integer(to, i, value);
    }
    return QCC_OK;
}

static qcc_status read_column(ir_arena *arena, column *c, int64_t sample, qcc_array *out)
{
    int64_t first = c->count ? sample * c->step : 0;
    rt_tensor *stored;
    RT_TRY(blame(
        fe_read_rows(arena, &c->rows, first, rt_min(c->step, c->row_count - first), &stored), c));

    int dropped = stored->rank > c->input->rank;
    rt_tensor *data =
        ir_tensor_new(arena, c->input->dtype, stored->rank - dropped, stored->dims + dropped);
    RT_TRY(rt_dtype_is_float(data->dtype) ? convert_reals(c, sample, stored, data)
                                          : convert_integers(c, sample, stored, data));
    *out = fe_fill_input(arena, c->input, rt_tensor_array(data, NULL));
    return QCC_OK;
}

qcc_status fe_read_stack(ir_arena *arena, fe_stack *stack, int64_t index, qcc_array *out)
{
    for (int i = 0; i < stack->inputs.count; i++)
        RT_TRY(read_column(arena, &stack->columns[i], index, &out[i]));
    return QCC_OK;
}
