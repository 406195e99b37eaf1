#include "passes/budget/columns.h"

#include "passes/budget/match.h"

#include <float.h>
#include <math.h>

/* A longer axis is sampled evenly. Fewer values give too rough a variance. */
enum { MOST_COLUMNS = 1024, FEWEST_VALUES = 8 };

typedef struct pass_column {
    double first;        /* Subtracted from every value, so that an offset costs no precision. */
    double sum, squares; /* Of the float values, less `first`. */
    double noise;
    int64_t count, nonzero;
} pass_column;

static void add_value(pass_column *column, double exact, double found)
{
    double error = exact - found;
    if (!isfinite(error))
        return;
    if (!column->count++)
        column->first = exact;
    double shifted = exact - column->first;
    column->sum += shifted;
    column->squares += shifted * shifted;
    column->noise += error * error;
    column->nonzero += exact != 0;
}

void pass_add_columns(pass_columns *columns, ir_arena *arena, const qcc_array *exact,
                      const qcc_array *found, int axis)
{
    int64_t count = pass_element_count(exact), size = axis < 0 ? 1 : exact->shape[axis];
    if (!count)
        return;
    int64_t watched = rt_min(size, MOST_COLUMNS);
    if (!columns->sums)
        *columns = (pass_columns){.size = size, .sums = IR_ARRAY(arena, pass_column, watched)};
    columns->is_dropped |= size != columns->size;
    if (columns->is_dropped)
        return;
    /* The arrays are seen as [any, size, inner]. */
    int64_t inner = rt_element_count(exact->rank - axis - 1, exact->shape + (axis + 1));
    for (int64_t start = 0; start < count; start += size * inner) {
        for (int64_t c = 0; c < watched; c++) {
            int64_t first = start + (watched == size ? c : c * size / watched) * inner;
            for (int64_t i = first; i < first + inner; i++)
                add_value(&columns->sums[c], pass_element_at(exact, i), pass_element_at(found, i));
        }
    }
}

/* The sum of squares about the mean; 0 if the column varies by no more than float's rounding. */
static double spread_of(const pass_column *column)
{
    double count = (double)column->count, rounding = FLT_EPSILON * column->first;
    double spread = column->squares - column->sum * column->sum / count;
    return spread > count * rounding * rounding ? spread : 0;
}

double pass_mean_column_noise(const pass_columns *columns)
{
    double total = 0, weights = 0;
    for (int64_t c = 0; !columns->is_dropped && c < rt_min(columns->size, MOST_COLUMNS); c++) {
        const pass_column *column = &columns->sums[c];
        double spread = column->count < FEWEST_VALUES ? 0 : spread_of(column);
        if (spread == 0)
            continue;
        /* A relu that is seldom active has little variance, and must not set the figure. */
        double weight = (double)column->nonzero / (double)column->count;
        total += weight * (column->noise < spread ? column->noise / spread : 1);
        weights += weight;
    }
    return weights > 0 ? total / weights : NAN;
}
