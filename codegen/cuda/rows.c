/* Formulas with row reductions, such as norms, softmax and dynamic quantization.
 *
 * A *team* of threads shares a row, and takes it a chunk at a time. For a layer norm of 768
 * columns, 64 threads each hold three runs of 4, so the row is one chunk, which is read once and
 * stays in registers through all the passes. A longer row, or one of unknown length, is read and
 * computed again in each pass.
 *
 * For a sum in order, the team lays the chunk's terms out in shared memory, and 16 lanes each walk
 * through those of one partial result. */
#include "codegen/cuda/elements.h"
#include "codegen/cuda/primitives.h"
#include "codegen/cuda/reduce.h"

enum {
    RUN = 4,
    RUNS = 4,            /* The usual number of runs for each thread. */
    MOST_HELD_RUNS = 8,  /* More runs would not fit a thread's registers. */
    LEAST_THREADS = 128, /* Small teams share a block, up to this size. */
    LARGEST_TEAM = 256,
    /* From this length on, a row whose length only a run knows gets the largest team. */
    LONG_ROW = 2048,
    TOTAL_SIZE = 8, /* Room for a total of any type. */
};

typedef struct shape {
    int team, runs;
    bool holds_row;
} shape;

typedef struct emitter {
    gpu_kernel *k;
    shape shape;
    int run, chunk;
    cg_value team, member; /* The team's number in the block, and this thread's in the team. */
    gpu_rows *rows;
    cg_value terms[RT_DTYPE_COUNT]; /* The team's room for a chunk; NULL until it is needed. */
} emitter;

static qcc_dtype dtype_of(const emitter *e, ir_term term)
{
    return ir_term_dtype(&e->rows->segment->kernel.formula, term);
}

static gpu_patch patch_at(const emitter *e, cg_value start)
{
    gpu_comb comb = {.first = gpu_add_scaled(e->k->b, start, e->member, e->run),
                     .stride = e->shape.team * e->run,
                     .count = e->shape.runs,
                     .tile = e->chunk};
    return gpu_patch_new(e->rows, comb, e->run);
}

static cg_value reserve_for_team(const emitter *e, int bytes)
{
    cg_value all = gpu_reserve_shared(e->k, e->k->threads / e->shape.team * bytes);
    return gpu_add_scaled(e->k->b, all, e->team, bytes);
}

static void walk_terms(const emitter *e, ir_term term)
{
    cg_builder *b = e->k->b;
    ir_dim columns = gpu_column_count(e->rows->segment);
    qcc_dtype dtype = dtype_of(e, term);
    int64_t size = (int64_t)rt_dtype_size(dtype);
    cg_value first = gpu_add_scaled(b, e->terms[dtype], gpu_modulo(b, e->member, IR_LANES), size);
    for (int64_t column = 0; column < rt_min(e->chunk, columns->high); column += IR_LANES) {
        cg_value x;
        gpu_read(
            b, (gpu_run){.address = gpu_plus(b, first, column * size), .dtype = dtype, .count = 1},
            &x);
        gpu_add_to_total(e->rows, term, 0, x);
    }
}

static void gather_in_order(const emitter *e, const gpu_patch *patch, ir_term term)
{
    qcc_dtype dtype = dtype_of(e, term);
    const int64_t run_bytes = e->run * (int64_t)rt_dtype_size(dtype);
    cg_builder *b = e->k->b;
    cg_value own = gpu_add_scaled(b, e->terms[dtype], e->member, run_bytes);
    for (int i = 0; i < e->shape.runs; i++) {
        cg_value values[RUN];
        for (int j = 0; j < e->run; j++)
            values[j] = gpu_contribution(patch, term, 0, i * e->run + j);
        gpu_write(b,
                  (gpu_run){.address = gpu_plus(b, own, run_bytes * e->shape.team * i),
                            .dtype = dtype,
                            .count = e->run},
                  values);
    }
    ptx_barrier(b);
    CG_IF (b, gpu_within(b, e->member, gpu_int(b, PTX_WARP)))
        walk_terms(e, term);
    ptx_barrier(b);
}

static void visit(const emitter *e, const gpu_patch *patch, int pass)
{
    GPU_EACH_REDUCTION(term, e->rows, pass)
    {
        if (gpu_is_ordered(e->rows, term))
            gather_in_order(e, patch, term);
        else
            gpu_gather(patch, term);
    }
    gpu_write_patch(patch, pass);
}

/* How many warps of a team have a part of the total. A sum in order is all in the first warp. */
static int warps_with_totals(const emitter *e, ir_term term)
{
    return gpu_is_ordered(e->rows, term) ? 1 : e->shape.team / PTX_WARP;
}

static gpu_run total_at(const emitter *e, ir_term term, cg_value address)
{
    return (gpu_run){.address = address, .dtype = dtype_of(e, term), .count = 1};
}

/* Each warp leaves its total in shared memory, and every thread then combines them all. */
static void join_warps(const emitter *e, int pass)
{
    cg_builder *b = e->k->b;
    const ir_formula *f = &e->rows->segment->kernel.formula;
    cg_value *results = e->rows->items[0].values,
             *places = IR_ARRAY(b->arena, cg_value, f->terms.count);
    bool any = false;
    GPU_EACH_REDUCTION(term, e->rows, pass)
    {
        places[term] = reserve_for_team(e, e->shape.team / PTX_WARP * TOTAL_SIZE);
        gpu_run own = total_at(
            e, term, gpu_add_scaled(b, places[term], gpu_over(b, e->member, PTX_WARP), TOTAL_SIZE));
        own.when = gpu_is_zero(b, gpu_modulo(b, e->member, PTX_WARP));
        gpu_write(b, own, &results[term]);
        any = true;
    }
    if (any)
        ptx_barrier(b);
    GPU_EACH_REDUCTION(term, e->rows, pass)
    for (int64_t warp = 0; warp < warps_with_totals(e, term); warp++) {
        cg_value x;
        gpu_read(b, total_at(e, term, gpu_plus(b, places[term], warp * TOTAL_SIZE)), &x);
        results[term] = warp ? gpu_combine(b, &f->terms.items[term], results[term], x) : x;
    }
}

static void end_reductions(const emitter *e, int pass)
{
    GPU_EACH_REDUCTION(term, e->rows, pass)
    {
        int lanes = gpu_is_ordered(e->rows, term) ? IR_LANES : (int)rt_min(e->shape.team, PTX_WARP);
        e->rows->items[0].values[term] = gpu_fold_lanes(e->rows, term, 0, lanes, 1);
    }
    if (e->shape.team > PTX_WARP)
        join_warps(e, pass);
}

static void emit_pass(emitter *e, const gpu_patch *held, int pass)
{
    cg_builder *b = e->k->b;
    gpu_begin_pass(e->rows, pass, gpu_is_zero(b, e->member));
    gpu_begin_reductions(e->rows, pass, true);
    GPU_EACH_REDUCTION(term, e->rows, pass)
    {
        qcc_dtype dtype = dtype_of(e, term);
        if (gpu_is_ordered(e->rows, term) && !e->terms[dtype])
            e->terms[dtype] = reserve_for_team(e, e->chunk * (int)rt_dtype_size(dtype));
    }
    if (held)
        visit(e, held, pass);
    else if (gpu_visits_columns(e->rows, pass))
        CG_FOR (b, start, gpu_int(b, 0), gpu_size(e->k, gpu_column_count(e->rows->segment)),
                e->chunk) {
            gpu_patch patch = patch_at(e, start.index);
            gpu_load_early(&patch, false);
            gpu_reach_column(e->rows, pass, start.index);
            visit(e, &patch, pass);
        }
    end_reductions(e, pass);
}

static void emit_rows(gpu_kernel *k, const gpu_work *work, const void *tile)
{
    cg_builder *b = k->b;
    const gpu_segment *segment = work->segments;
    emitter e = {.k = k, .shape = *(const shape *)tile, .run = gpu_dividing_run(segment, RUN)};
    int teams = (int)rt_max(LEAST_THREADS / e.shape.team, 1);
    gpu_begin_kernel(k, teams * e.shape.team, GPU_RESIDENT_BLOCKS);
    k->blocks = gpu_tiles(k->ctx, gpu_row_count(segment), teams);
    e.chunk = e.shape.team * e.shape.runs * e.run;
    e.team = gpu_over(b, k->thread, e.shape.team);
    e.member = gpu_modulo(b, k->thread, e.shape.team);
    gpu_comb row = {.first = gpu_add_scaled(b, e.team, k->block, teams), .count = 1, .tile = teams};
    e.rows = gpu_rows_new(k, segment, row, gpu_row_count(segment), NULL);
    gpu_patch whole = patch_at(&e, gpu_int(b, 0));
    gpu_await_inputs(k);
    if (e.shape.holds_row)
        gpu_load_early(&whole, true);
    for (int pass = 0; pass < segment->kernel.passes; pass++)
        emit_pass(&e, e.shape.holds_row ? &whole : NULL, pass);
}

static shape shape_for(int64_t runs)
{
    int team = IR_LANES;
    while (team < LARGEST_TEAM && (int64_t)team * RUNS < runs)
        team *= 2;
    int64_t each = rt_ceil_div(runs, team);
    return each > 0 && each <= MOST_HELD_RUNS
               ? (shape){.team = team, .runs = (int)each, .holds_row = true}
               : (shape){team, RUNS};
}

void gpu_offer_rows(gpu_menu *menu)
{
    const gpu_segment *segment = menu->work->segments;
    ir_dim columns = gpu_column_count(segment);
    if (ir_dim_is_const(columns)) {
        shape fitted = shape_for(columns->constant / gpu_dividing_run(segment, RUN));
        gpu_offer(menu, NULL, emit_rows, &fitted, fitted.holds_row ? "held rows" : "long rows");
    }
    gpu_offer(menu, gpu_at_least(menu->ctx, columns, LONG_ROW), emit_rows,
              &(shape){LARGEST_TEAM, RUNS}, "long rows");
    gpu_offer(menu, NULL, emit_rows, &(shape){PTX_WARP, RUNS}, "short rows");
}
