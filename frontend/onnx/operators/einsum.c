/* Einsum, as one matrix product for each operand after the first. */
#include "frontend/onnx/operators/matmul.h"
#include "frontend/onnx/operators/table.h"
#include "ir/ops/reduce.h"

#include <string.h>

/* Labels are numbered in the order of an implicit result: an ellipsis's axes, A to Z, a to z. */
enum { LETTERS = 26, LABEL_COUNT = QCC_MAX_RANK + 2 * LETTERS };
typedef uint64_t label_set;

typedef struct term {
    ir_value *value;
    int rank;
    int labels[QCC_MAX_RANK];
    label_set set;
} term;

static label_set only(int label)
{
    return (label_set)1 << label;
}

static void add_label(onnx_call *c, term *t, int label)
{
    if (t->rank == QCC_MAX_RANK)
        onnx_refuse(c, "expected terms of at most %d axes", QCC_MAX_RANK);
    else
        t->labels[t->rank++] = label;
    t->set |= only(label);
}

static void add_labels(onnx_call *c, term *t, label_set set)
{
    for (int label = 0; label < LABEL_COUNT; label++)
        if (set & only(label))
            add_label(c, t, label);
}

/* ---- The equation ---- */

static int label_of(char letter)
{
    if (letter >= 'A' && letter <= 'Z')
        return QCC_MAX_RANK + letter - 'A';
    return letter >= 'a' && letter <= 'z' ? QCC_MAX_RANK + LETTERS + letter - 'a' : -1;
}

static label_set ellipsis_labels(int count)
{
    return only(QCC_MAX_RANK) - only(QCC_MAX_RANK - (int)rt_max(count, 0));
}

static term read_term(onnx_call *c, const char *text, size_t length, label_set ellipsis)
{
    term t = {0};
    for (size_t i = 0; i < length; i++) {
        if (label_of(text[i]) >= 0) {
            add_label(c, &t, label_of(text[i]));
        } else if (strncmp(text + i, "...", 3) == 0) {
            add_labels(c, &t, ellipsis);
            i += 2;
        } else if (text[i] != ' ') {
            onnx_invalid(c, "expected letters and '...' in the equation, found '%c'", text[i]);
        }
    }
    return t;
}

static int axis_of(const term *t, int label)
{
    int axis = 0;
    while (t->labels[axis] != label)
        axis++;
    return axis;
}

/* Two axes with one label give way to their diagonal, which becomes the last axis. */
static void take_diagonal(onnx_call *c, term *t, int first, int second)
{
    ir_value *x = ir_move_axis(c->b, ir_move_axis(c->b, t->value, second, -1), first, -1);
    ir_shape shape = onnx_shape(c, x);
    ir_dim n = shape.dims[t->rank - 1];
    shape.dims[t->rank - 2] = n;
    x = onnx_merge_from(c, ir_expect_shape(c->b, x, shape), t->rank - 2);
    ir_value *step = ir_dim_value(c->b, QCC_I64, ir_dim_affine(c->ctx, n, 1, 1));
    term rest = {onnx_select(c, x, IR_BUILD(c->b, mul, onnx_arange(c, n), step), -1)};
    for (int i = 0; i < t->rank; i++)
        if (i != first && i != second)
            add_label(c, &rest, t->labels[i]);
    add_label(c, &rest, t->labels[first]);
    *t = rest;
}

static void take_diagonals(onnx_call *c, term *t)
{
    for (int axis = 0; axis < t->rank && onnx_ok(c); axis++) {
        if (axis_of(t, t->labels[axis]) == axis)
            continue;
        take_diagonal(c, t, axis_of(t, t->labels[axis]), axis);
        axis = 0;
    }
}

/* Returns the result's term. */
static term read_equation(onnx_call *c, const char *text, term *inputs)
{
    label_set seen = 0, repeated = 0;
    for (int i = 0; i < c->input_count; i++) {
        size_t length = strcspn(text, ",-");
        int spare = onnx_rank(c->x[i]) - read_term(c, text, length, 0).rank;
        inputs[i] = read_term(c, text, length, ellipsis_labels(spare));
        inputs[i].value = c->x[i];
        onnx_expect_rank(c, i, inputs[i].rank, inputs[i].rank);
        for (int axis = 0; axis < inputs[i].rank; axis++) {
            repeated |= seen & only(inputs[i].labels[axis]);
            seen |= only(inputs[i].labels[axis]);
        }
        take_diagonals(c, &inputs[i]);
        text += length;
        if ((*text == ',') != (i + 1 < c->input_count))
            onnx_invalid(c, "expected %d terms in the equation", c->input_count);
        text += *text == ',';
    }
    term result = {0};
    label_set ellipsis = seen & ellipsis_labels(QCC_MAX_RANK);
    if (strncmp(text, "->", 2) == 0)
        result = read_term(c, text + 2, strlen(text + 2), ellipsis);
    else
        add_labels(c, &result, ellipsis | (seen & ~repeated));
    if (__builtin_popcountll(result.set) != result.rank)
        onnx_invalid(c, "expected the labels of the result to differ");
    if (result.set & ~seen)
        onnx_invalid(c, "expected each label of the result to be in an input");
    return result;
}

/* ---- Products ---- */

/* The value of `t` with the labels of `order`, summed over the rest. */
static ir_value *arrange(onnx_call *c, const term *t, const term *order)
{
    if (!onnx_ok(c))
        return NULL;
    term kept = {0};
    unsigned summed = 0;
    for (int i = 0; i < t->rank; i++) {
        if (order->set & only(t->labels[i]))
            add_label(c, &kept, t->labels[i]);
        else
            summed |= 1U << i;
    }
    int64_t axes[QCC_MAX_RANK];
    for (int i = 0; i < order->rank; i++)
        axes[i] = axis_of(&kept, order->labels[i]);
    return ir_permute(c->b, ir_reduce_axes(c->b, &ir_op_sum, t->value, summed, false), axes);
}

static term ordered(onnx_call *c, label_set batch, label_set rows, label_set columns)
{
    term t = {0};
    add_labels(c, &t, batch);
    add_labels(c, &t, rows);
    add_labels(c, &t, columns);
    return t;
}

static ir_value *as_matrices(onnx_call *c, const term *t, label_set batch, label_set rows,
                             label_set columns)
{
    term order = ordered(c, batch, rows, columns);
    ir_value *x = arrange(c, t, &order);
    if (!onnx_ok(c))
        return NULL;
    int first_row = __builtin_popcountll(batch), first_column = __builtin_popcountll(batch | rows);
    ir_shape old = onnx_shape(c, x), shape = onnx_shape_from(c, old.dims, first_row);
    onnx_append(c, &shape, ir_dim_product(c->ctx, old.dims + first_row, first_column - first_row));
    onnx_append(c, &shape,
                ir_dim_product(c->ctx, old.dims + first_column, old.rank - first_column));
    return ir_reshape(c->b, x, shape);
}

static term multiply(onnx_call *c, const term *a, const term *b, label_set needed)
{
    label_set batch = a->set & b->set & needed, depth = a->set & b->set & ~needed;
    label_set rows = a->set & ~b->set & needed, columns = b->set & ~a->set & needed;
    ir_value *left = as_matrices(c, a, batch, rows, depth);
    ir_value *right = onnx_fold(c->importer, as_matrices(c, b, batch, depth, columns));
    ir_value *y = onnx_matmul(c, left, right);
    term product = ordered(c, batch, rows, columns);
    ir_shape shape = onnx_shape(c, y);
    shape.rank = product.rank;
    for (int i = __builtin_popcountll(batch); i < product.rank; i++) {
        const term *owner = rows & only(product.labels[i]) ? a : b;
        shape.dims[i] = onnx_dim(c, owner->value, axis_of(owner, product.labels[i]));
    }
    product.value = ir_reshape(c->b, y, shape);
    return product;
}

static ir_value *einsum(onnx_call *c)
{
    const onnx_attribute *equation = onnx_required(c, "equation", ONNX_A_STRING);
    if (!equation)
        return NULL;
    term *inputs = IR_ARRAY(c->arena, term, c->input_count);
    term result = read_equation(c, equation->text, inputs), total = inputs[0];
    label_set *later = IR_ARRAY(c->arena, label_set, c->input_count);
    for (int i = c->input_count - 1; i > 0; i--)
        later[i - 1] = later[i] | inputs[i].set;
    for (int i = 1; i < c->input_count && onnx_ok(c); i++)
        total = multiply(c, &total, &inputs[i], result.set | later[i]);
    return arrange(c, &total, &result);
}

const onnx_operator onnx_einsum_operators[] = {
    {"Einsum", einsum, 1, ONNX_ANY_NUMBER},
    {0},
};
