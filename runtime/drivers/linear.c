/* The drivers of linear layers and of convolutions that run as GEMMs; linear.h has the blocking.
 * They choose a scheme by the sizes of the run. With AVX2 and 768 inputs, one row takes `nibble`, 2
 * to 6 rows take `int16`, and more take `grouped`. With VNNI, `vnni` takes every size. */
#include "runtime/drivers/linear.h"

int64_t rt_input_cost(const rt_product *p, int64_t usual)
{
    const int64_t enough_rows = 56, changing_cores = 600;
    return p->rows >= enough_rows * p->workers ? changing_cores : usual;
}

int64_t rt_cut_product(rt_product *p, rt_cutting how)
{
    int64_t tiles = rt_ceil_div(p->rows, how.row_unit);
    int64_t units = rt_ceil_div(p->channels, RT_COLUMN_UNIT);
    p->grid = rt_divide(p->workers, tiles, units, how.preparing / RT_COLUMN_UNIT,
                        how.reading / (double)how.row_unit);
    p->grid.row_parts *= rt_ceil_div(tiles, how.most_rows / how.row_unit * p->grid.row_parts);
    rt_refine(&p->grid, p->workers, units, p->instructions);
    return p->grid.row_parts * p->grid.channel_parts;
}

rt_span rt_rows_of_task(const rt_product *p, int64_t row_unit, int64_t task)
{
    return rt_share(p->rows, row_unit, task / p->grid.channel_parts, p->grid.row_parts);
}

rt_span rt_channels_of_task(const rt_product *p, int64_t task)
{
    return rt_share(p->channels, RT_COLUMN_UNIT, task % p->grid.channel_parts,
                    p->grid.channel_parts);
}

static qcc_status drive(rt_job *job, const rt_image *image)
{
    const rt_linear_args *args = job->args.linear;
    rt_product p = {.job = job, .image = image, .rows = args->rows, .channels = args->channels};
    if (p.rows == 0 || p.channels == 0)
        return QCC_OK;
    int chosen = rt_choose_scheme(job->schemes, p.rows, args->depth, rt_usable_forms(job));
    p.scheme = &job->schemes.items[chosen];
    p.size = (int64_t)rt_dtype_size(job->step->dtype);
    rt_weights weights = rt_weights_of(job);
    RT_TRY(rt_get_form(job, p.scheme->form, &weights, &p.form));
    p.instructions = (double)p.rows * (double)p.channels *
                     (double)(weights.depth + RT_ROUGH_EPILOGUE) / RT_ROUGH_LANES;
    p.workers = rt_workers_for(job, p.instructions);
    rt_note(job, p.scheme->name, p.rows * p.channels * weights.depth * rt_products_in(job));
    return p.scheme->reads_in_place ? rt_multiply_listed_rows(p) : rt_multiply_prepared_rows(p);
}

qcc_status rt_drive_linear(rt_job *job)
{
    return drive(job, NULL);
}

qcc_status rt_drive_conv(rt_job *job)
{
    rt_image image = rt_image_of(job);
    const rt_scheme *winograd;
    RT_TRY(rt_choose_winograd(job, &image, &winograd));
    return winograd ? rt_drive_winograd(job, &image, winograd) : drive(job, &image);
}
