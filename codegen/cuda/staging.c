#include "codegen/cuda/staging.h"

enum { BANK_ROW_BYTES = 128 }; /* The bytes that cover all 32 banks of shared memory once. */

/* ---- Panels ---- */

int gpu_panel_pitch(gpu_panel panel)
{
    return panel.line_bytes + (panel.layout == GPU_PADDED ? PTX_CHUNK : 0);
}

int gpu_panel_bytes(gpu_panel panel)
{
    return panel.lines * gpu_panel_pitch(panel);
}

cg_value gpu_chunk_in_panel(cg_builder *b, gpu_panel panel, cg_value line, cg_value chunk)
{
    if (panel.layout == GPU_SWIZZLED) {
        cg_value bank_row = gpu_over(b, line, BANK_ROW_BYTES / panel.line_bytes);
        chunk =
            LLVMBuildXor(b->ir, chunk, gpu_modulo(b, bank_row, panel.line_bytes / PTX_CHUNK), "");
    }
    return gpu_add_scaled(b, cg_scale(b, line, gpu_panel_pitch(panel)), chunk, PTX_CHUNK);
}

/* The tensor cores give lane q of a quad the columns 8j + 2q and 8j + 2q + 1, for each j. With a
 * run of 4, lines 0 1 2 3 4 5 6 7 8 9 ... of the panel so hold channels 0 1 4 5 8 9 12 13 2 3 ...
 */
static cg_value source_line(cg_builder *b, gpu_panel panel, cg_value line)
{
    if (panel.run <= 2)
        return line;
    cg_value within = gpu_modulo(b, line, 4 * panel.run), source = cg_sub(b, line, within);
    source = gpu_add_scaled(b, source, gpu_modulo(b, gpu_over(b, within, 2), 4), panel.run);
    source = gpu_add_scaled(b, source, gpu_over(b, within, 8), 2);
    return cg_add(b, source, gpu_modulo(b, within, 2));
}

/* ---- Copying ---- */

static int lines_in_sweep(const gpu_loader *l)
{
    return l->matrix.k->threads / (l->panel.line_bytes / PTX_CHUNK);
}

static int elements_in(const gpu_loader *l, int bytes)
{
    return bytes / (int)rt_dtype_size(l->matrix.dtype);
}

gpu_loader gpu_loader_new(gpu_matrix matrix, gpu_panel panel, cg_value first_line)
{
    cg_builder *b = matrix.k->b;
    gpu_loader l = {.matrix = matrix, .panel = panel, .line = matrix.k->thread};
    l.chunk = gpu_split_off(b, &l.line, gpu_int(b, panel.line_bytes / PTX_CHUNK));
    l.sweeps = (int)rt_ceil_div(panel.lines, lines_in_sweep(&l));
    l.lines = IR_ARRAY(b->arena, gpu_offset, l.sweeps);
    for (int64_t i = 0; i < l.sweeps; i++) {
        cg_value line = source_line(b, panel, gpu_plus(b, l.line, i * lines_in_sweep(&l)));
        l.lines[i] = gpu_line_at(&matrix, cg_add(b, first_line, line), panel.lines);
    }
    return l;
}

/* Copies a chunk through registers, since its pieces are shorter than any asynchronous copy. */
static void gather_chunk(const gpu_matrix *m, gpu_offset line, const gpu_offset *pieces,
                         cg_value target)
{
    cg_value bytes[PTX_CHUNK];
    for (int i = 0; i < PTX_CHUNK; i += m->piece)
        gpu_read(m->k->b, gpu_locate(m, line, pieces[i / m->piece], m->piece), bytes + i);
    gpu_write(m->k->b, (gpu_run){.address = target, .dtype = m->dtype, .count = PTX_CHUNK}, bytes);
}

static void start_chunk(const gpu_matrix *m, gpu_offset line, const gpu_offset *pieces,
                        cg_value target)
{
    int bytes = m->piece * (int)rt_dtype_size(m->dtype);
    if (bytes < 4) {
        gather_chunk(m, line, pieces, target);
        return;
    }
    for (int at = 0; at < PTX_CHUNK; at += bytes) {
        gpu_run source = gpu_locate(m, line, pieces[at / bytes], m->piece);
        ptx_start_copy(m->k->b, gpu_plus(m->k->b, target, at), source.address, bytes, source.when,
                       m->fill);
    }
}

void gpu_start_panel(const gpu_loader *l, cg_value start, cg_value shared)
{
    const gpu_matrix *m = &l->matrix;
    cg_builder *b = m->k->b;
    gpu_offset pieces[PTX_CHUNK] = {0};
    start = gpu_add_scaled(b, start, l->chunk, elements_in(l, PTX_CHUNK));
    for (int i = 0; i < elements_in(l, PTX_CHUNK); i += m->piece)
        pieces[i / m->piece] =
            gpu_position_at(m, gpu_plus(b, start, i), elements_in(l, l->panel.line_bytes));
    /* A swizzled sweep is a multiple of 8 lines, so every sweep has the first one's swizzle. */
    cg_value first = cg_add(b, shared, gpu_chunk_in_panel(b, l->panel, l->line, l->chunk));
    for (int i = 0; i < l->sweeps; i++) {
        int64_t skipped = (int64_t)i * lines_in_sweep(l), rest = l->panel.lines - skipped;
        cg_value target = gpu_plus(b, first, skipped * gpu_panel_pitch(l->panel));
        if (rest >= lines_in_sweep(l))
            start_chunk(m, l->lines[i], pieces, target);
        else
            CG_IF (b, gpu_within(b, l->line, gpu_int(b, rest)))
                start_chunk(m, l->lines[i], pieces, target);
    }
}

/* ---- The pipeline ---- */

static int stage_depth(const gpu_pipeline *p)
{
    return elements_in(&p->left, p->left.panel.line_bytes);
}

static int stage_bytes(const gpu_pipeline *p)
{
    return gpu_panel_bytes(p->left.panel) + gpu_panel_bytes(p->right.panel);
}

static ir_dim stages_needed(const gpu_pipeline *p)
{
    return gpu_tiles(p->left.matrix.k->ctx, p->left.matrix.length, stage_depth(p));
}

/* Whether shared memory has room for all the product's stages at once. */
static bool holds_all(const gpu_pipeline *p)
{
    return ir_dim_is_const(stages_needed(p)) && stages_needed(p)->constant <= p->stages;
}

static int stages_held(const gpu_pipeline *p)
{
    return holds_all(p) ? (int)stages_needed(p)->constant : p->stages;
}

int gpu_pipeline_bytes(const gpu_pipeline *p)
{
    return stages_held(p) * stage_bytes(p);
}

static cg_value memory_of(const gpu_pipeline *p, cg_value stage)
{
    cg_builder *b = p->left.matrix.k->b;
    return gpu_add_scaled(b, p->memory, gpu_modulo(b, stage, p->stages), stage_bytes(p));
}

static void start_right(const gpu_pipeline *p, cg_value start, cg_value shared)
{
    gpu_loader loader =
        p->first_column ? gpu_loader_new(p->right.matrix, p->right.panel, start) : p->right;
    gpu_start_panel(&loader, p->first_column ? p->first_column : start, shared);
}

/* Even a stage past the end makes a group of copies, so that waiting can count groups. */
static void start_stage(const gpu_pipeline *p, cg_value stage)
{
    gpu_kernel *k = p->left.matrix.k;
    cg_builder *b = k->b;
    CG_IF (b, gpu_within(b, stage, gpu_size(k, stages_needed(p)))) {
        cg_value left = memory_of(p, stage), start = cg_scale(b, stage, stage_depth(p));
        start_right(p, start, gpu_plus(b, left, gpu_panel_bytes(p->left.panel)));
        gpu_start_panel(&p->left, start, left);
    }
    ptx_commit_copies(b);
}

void gpu_prime_pipeline(const gpu_pipeline *p)
{
    cg_builder *b = p->left.matrix.k->b;
    CG_FOR (b, stage, gpu_int(b, 0), gpu_int(b, stages_held(p) - !holds_all(p)), 1)
        start_stage(p, stage.index);
}

static void await_stage(const gpu_pipeline *p, int pending)
{
    cg_builder *b = p->left.matrix.k->b;
    ptx_await_copies(b, pending);
    if (p->await_product)
        ptx_publish_to_wide_multiplies(b);
    ptx_barrier(b);
}

void gpu_run_pipeline(const gpu_pipeline *p, gpu_multiply_fn multiply, const void *data)
{
    gpu_kernel *k = p->left.matrix.k;
    cg_builder *b = k->b;
    if (holds_all(p))
        await_stage(p, 0);
    CG_FOR (b, stage, gpu_int(b, 0), gpu_size(k, stages_needed(p)), 1) {
        /* If it is unrolled, loads move up from later stages, and spill. */
        stage.stays_rolled = true;
        /* The barrier also says that every thread is done with the stage before, whose room the
         * next copies take. */
        if (!holds_all(p))
            await_stage(p, p->stages - 2);
        cg_value left = memory_of(p, stage.index), next = gpu_plus(b, stage.index, p->stages - 1);
        if (!holds_all(p) && !p->await_product)
            start_stage(p, next);
        multiply(data, left, gpu_plus(b, left, gpu_panel_bytes(p->left.panel)),
                 cg_scale(b, stage.index, stage_depth(p)));
        if (!holds_all(p) && p->await_product)
            start_stage(p, next);
        if (p->await_product)
            p->await_product(data);
    }
}
