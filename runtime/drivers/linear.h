/* A GEMM of rows and packed weights, followed by an epilogue. In a convolution, a row is the patch
 * of one output pixel.
 *
 * A task has a block of rows, which stays in the second-level cache, and takes the channels a block
 * at a time. Say it has 128 rows of 768 codes, for 3,072 channels. With VNNI, a block of weights is
 * then 64 channels, or 48 KB. It meets the rows in *groups* of 48, 42 and 38. A group's sums, 12 KB
 * at most, stay in the first-level cache until the epilogue has read them.
 *
 * linear.c cuts the work into tasks. listed_rows.c runs them if the scheme reads rows where they
 * lie, as the float and VNNI ones do, and prepared_rows.c if it needs them copied. */
#ifndef QCC_RUNTIME_DRIVERS_LINEAR_H
#define QCC_RUNTIME_DRIVERS_LINEAR_H

#include "runtime/drivers/image.h"
#include "runtime/pack/form.h"

typedef struct rt_product {
    rt_job *job;
    const rt_image *image; /* Where the rows come from in a convolution; else NULL. */
    const rt_scheme *scheme;
    const rt_form *form;
    int64_t rows, channels;
    int64_t size; /* The bytes of an input element. */
    int workers;
    double instructions; /* A rough count, from which the workers and tasks are chosen. */
    rt_grid grid;
} rt_product;

/* How a GEMM may be cut into tasks, and what each way of cutting costs; see rt_divide. */
typedef struct rt_cutting {
    int64_t row_unit, most_rows; /* A task's rows are a multiple of `row_unit`. */
    double preparing, reading;
} rt_cutting;

/* The cost of fetching an input element, in products. With few rows it is `usual`, so workers share
 * out the channels, and each weight comes from memory once. With enough rows to hide that time, it
 * is the far higher cost of a move between cores. Workers then share out the rows, as the steps
 * before and after do, and activations stay in one core's cache. */
int64_t rt_input_cost(const rt_product *p, int64_t usual);
/* Sets the product's grid, and returns the number of tasks. */
int64_t rt_cut_product(rt_product *p, rt_cutting how);
rt_span rt_rows_of_task(const rt_product *p, int64_t row_unit, int64_t task);
rt_span rt_channels_of_task(const rt_product *p, int64_t task);

/* Run the GEMM: for a scheme that reads its rows in place, and for one that needs them copied. */
qcc_status rt_multiply_listed_rows(rt_product product);
qcc_status rt_multiply_prepared_rows(rt_product product);

#endif
