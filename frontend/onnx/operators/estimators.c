/* scikit-learn's linear models and support vector machines. */
#include "frontend/onnx/operators/table.h"
#include "ir/ops/reduce.h"

/* ---- What they share ---- */

/* The input as [samples, features]. */
static ir_value *samples(onnx_call *c)
{
    onnx_expect_rank(c, 0, 1, 2);
    ir_value *x = ir_cast(c->b, c->x[0], QCC_F32);
    return onnx_rank(x) == 1 ? onnx_unsqueeze(c, x, 0) : x;
}

static ir_value *matrix_attribute(onnx_call *c, const char *name, ir_dim rows)
{
    ir_value *list = onnx_list_attribute(c, name, ONNX_FLOATS);
    if (!onnx_ok(c))
        return NULL;
    ir_dim columns = ir_dim_div(c->ctx, onnx_element_count(c, list), rows);
    return onnx_fold(c->importer, ir_reshape(c->b, list, ONNX_SHAPE(rows, columns)));
}

static ir_value *transformed(onnx_call *c, ir_value *scores)
{
    static const ir_op *const ops[] = {NULL, &ir_op_softmax, &ir_op_sigmoid};
    const ir_op *op = ops[ONNX_CHOICE(c, "post_transform", "NONE", "SOFTMAX", "LOGISTIC")];
    return op ? ir_build(c->b, op, IR_ARGS(scores), IR_NO_ATTRS) : scores;
}

/* frontend/onnx/labels.h has numbered the strings that it could. */
static ir_value *class_labels(onnx_call *c)
{
    if (onnx_has(c, "classlabels_strings"))
        return onnx_refuse(c, "labels that are strings may only go to the model's outputs");
    return onnx_list_attribute(c, "classlabels_ints", ONNX_INTS);
}

/* The map from each class to its score stays a matrix, with a column for each class. */
static ir_value *zip_map(onnx_call *c)
{
    return onnx_rank(c->x[0]) == 1 ? onnx_unsqueeze(c, c->x[0], 0) : c->x[0];
}

/* ---- Linear models ---- */

static ir_value *linear_scores(onnx_call *c, ir_dim count)
{
    ir_value *x = samples(c), *weight = matrix_attribute(c, "coefficients", count);
    bool has_bias = onnx_has(c, "intercepts");
    return IR_BUILD(c->b, linear, x, weight,
                    has_bias ? onnx_list_attribute(c, "intercepts", ONNX_FLOATS) : NULL);
}

static ir_value *linear_regressor(onnx_call *c)
{
    return transformed(c, linear_scores(c, onnx_size(c, onnx_count(c, "targets", 1))));
}

static ir_value *linear_classifier(onnx_call *c)
{
    ir_value *labels = class_labels(c);
    const onnx_attribute *intercepts = onnx_attribute_of(c, "intercepts", ONNX_FLOATS);
    ir_dim classes = onnx_element_count(c, labels);
    if (intercepts && !ir_dim_is(classes, intercepts->reals.count))
        return onnx_refuse(c, "expected an intercept and a row of coefficients for each class");
    ir_value *scores = linear_scores(c, classes);
    c->y[1] = transformed(c, scores);
    return onnx_select(c, labels, onnx_first_greatest(c, scores), 0);
}

/* ---- Support vector machines ---- */

/* `duals` has a row for each score, and a column for each support vector. With a linear kernel the
 * vectors merge into one layer. The other kernel's terms nearly cancel, so they are no layer, and
 * are not quantized. */
static ir_value *kernel_scores(onnx_call *c, ir_value *duals)
{
    ir_builder *b = c->b;
    bool is_radial = ONNX_CHOICE(c, "kernel_type", "LINEAR", "RBF");
    ir_value *x = samples(c), *bias = onnx_list_attribute(c, "rho", ONNX_FLOATS);
    ir_value *vectors = matrix_attribute(c, "support_vectors", onnx_dim(c, duals, 1));
    if (!is_radial)
        return IR_BUILD(b, linear, x, onnx_fold(c->importer, IR_BUILD(b, matmul, duals, vectors)),
                        bias);
    ir_value *gamma = onnx_list_attribute(c, "kernel_params", ONNX_FLOATS);
    gamma = ir_narrow(b, gamma, 0, onnx_size(c, 0), onnx_size(c, 1), 1);
    x = ir_expect_shape(b, x, ONNX_SHAPE(onnx_dim(c, x, 0), onnx_dim(c, vectors, 1)));
    ir_value *apart = IR_BUILD(b, sub, onnx_unsqueeze(c, x, 1), vectors);
    if (!onnx_ok(c))
        return NULL;
    ir_value *distances = ir_dot_rows(b, apart, apart);
    ir_value *kernel = IR_BUILD(b, exp, IR_BUILD(b, mul, distances, IR_BUILD(b, neg, gamma)));
    return IR_BUILD(b, add, ir_dot_rows(b, onnx_unsqueeze(c, kernel, 1), duals), bias);
}

static ir_value *svm_regressor(onnx_call *c)
{
    onnx_refuse_flags(c, "one_class");
    if (!onnx_int(c, "n_supports", 0))
        return onnx_refuse(c, "expected support vectors");
    return transformed(c, kernel_scores(c, matrix_attribute(c, "coefficients", onnx_size(c, 1))));
}

/* A classifier holds a contest for each pair of classes, in the order (0, 1), (0, 2), ... (1, 2).
 */
typedef struct contests {
    int64_t classes, count;
    const int64_t *starts;     /* Of each class's support vectors, and then their number. */
    const float *coefficients; /* A row for each opponent, and a column for each vector. */
} contests;

static bool read_contests(onnx_call *c, int64_t classes, contests *out)
{
    const onnx_attribute *counts = onnx_required(c, "vectors_per_class", ONNX_INTS);
    const onnx_attribute *coefficients = onnx_required(c, "coefficients", ONNX_FLOATS);
    const onnx_attribute *biases = onnx_required(c, "rho", ONNX_FLOATS);
    if (!onnx_ok(c))
        return false;
    int64_t *starts = IR_ARRAY(c->arena, int64_t, classes + 1);
    *out = (contests){classes, classes * (classes - 1) / 2, starts, coefficients->reals.items};
    bool fits =
        classes > 1 && counts->integers.count == classes && biases->reals.count == out->count;
    for (int64_t i = 0; fits && i < classes; i++) {
        int64_t count = counts->integers.items[i];
        fits = count > 0 && count <= coefficients->reals.count;
        starts[i + 1] = starts[i] + (fits ? count : 0);
    }
    if (!fits || starts[classes] * (classes - 1) != coefficients->reals.count)
        onnx_invalid(c, "expected vectors for each class, and coefficients for each pair of them");
    return onnx_ok(c);
}

static ir_value *duals_by_contest(onnx_call *c, const contests *k)
{
    int64_t vectors = k->starts[k->classes];
    float *duals = IR_ARRAY(c->arena, float, k->count *vectors), *row = duals;
    for (int64_t i = 0; i < k->classes; i++)
        for (int64_t j = i + 1; j < k->classes; j++, row += vectors) {
            for (int64_t v = k->starts[i]; v < k->starts[i + 1]; v++)
                row[v] = k->coefficients[(j - 1) * vectors + v];
            for (int64_t v = k->starts[j]; v < k->starts[j + 1]; v++)
                row[v] = k->coefficients[i * vectors + v];
        }
    return onnx_literal(c, QCC_F32, 2, (int64_t[]){k->count, vectors}, duals);
}

/* The first class of a pair wins if the score is positive. */
static ir_value *votes(onnx_call *c, const contests *k, ir_value *scores)
{
    int64_t *firsts = IR_ARRAY(c->arena, int64_t, k->count);
    int64_t *seconds = IR_ARRAY(c->arena, int64_t, k->count);
    for (int64_t i = 0, n = 0; i < k->classes; i++)
        for (int64_t j = i + 1; j < k->classes; j++, n++) {
            firsts[n] = i;
            seconds[n] = j;
        }
    ir_value *is_positive = IR_BUILD(c->b, gt, scores, onnx_like(c, scores, 0));
    ir_value *first = onnx_literal(c, QCC_I64, 1, &k->count, firsts);
    ir_value *winners =
        IR_BUILD(c->b, where, is_positive, first, onnx_literal(c, QCC_I64, 1, &k->count, seconds));
    ir_value *classes = onnx_unsqueeze(c, onnx_arange(c, onnx_size(c, k->classes)), 1);
    ir_value *wins = IR_BUILD(c->b, eq, onnx_unsqueeze(c, winners, 1), classes);
    return ir_reduce_axes(c->b, &ir_op_sum, ir_cast(c->b, wins, QCC_F32), 1U << 2, false);
}

/* The one score of two classes is given with both signs. */
static ir_value *svm_classifier(onnx_call *c)
{
    const onnx_attribute *slopes = onnx_attribute_of(c, "prob_a", ONNX_FLOATS);
    if (slopes && slopes->reals.count)
        return onnx_refuse(c, "probabilities are unsupported; use CalibratedClassifierCV");
    ONNX_CHOICE(c, "post_transform", "NONE");
    ir_value *labels = class_labels(c);
    contests k;
    if (!read_contests(c, onnx_element_count(c, labels)->constant, &k))
        return NULL;
    ir_value *scores = c->y[1] = kernel_scores(c, duals_by_contest(c, &k));
    if (k.count == 1)
        c->y[1] = onnx_cat(c, IR_ARGS(IR_BUILD(c->b, neg, scores), scores), 1);
    return onnx_select(c, labels, onnx_first_greatest(c, votes(c, &k, scores)), 0);
}

const onnx_operator onnx_estimator_operators[] = {
    {ONNX_ML "LinearClassifier", linear_classifier, 1, 1},
    {ONNX_ML "LinearRegressor", linear_regressor, 1, 1},
    {ONNX_ML "SVMClassifier", svm_classifier, 1, 1},
    {ONNX_ML "SVMRegressor", svm_regressor, 1, 1},
    {ONNX_ML "ZipMap", zip_map, 1, 1},
    {0},
};
