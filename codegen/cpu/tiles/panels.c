/* The loops around a GEMM microkernel: over panels, over tiles of rows, over a row's pieces, and
 * along k. A *piece* is a part of a row that is contiguous in memory: all of it in a linear layer,
 * and usually one line of the window in a convolution. With VNNI on AVX-512, a call for 12 rows and
 * 7 panels runs two tiles of 6 x 64, and then two of 6 x 48. */
#include "codegen/cpu/tiles/panels.h"

static cg_value sum_address(const cg_tile *t, const cg_value *targets, int row, int vector)
{
    return cg_offset_by(t->b, targets[row], (int64_t)vector * t->lanes * RT_CELL);
}

static void begin_sums(cg_tile *t, const cg_microkernel *micro, const cg_value *panels,
                       const cg_value *targets)
{
    cg_builder *b = t->b;
    cg_type type = cg_vector(micro->weight_size == 4 ? b->f32 : b->i32, t->lanes);
    for (int v = 0, per_panel = RT_PANEL / t->lanes; v < t->vectors; v++) {
        int64_t offset = (int64_t)(v % per_panel) * t->lanes * RT_CELL;
        cg_value start = micro->has_starts
                             ? cg_load(b, type, cg_offset_by(b, panels[v / per_panel], offset))
                             : LLVMConstNull(type);
        for (int r = 0; r < t->rows; r++)
            t->sums[r][v] = cg_var_new(b, start);
    }
    CG_IF (b, cg_compare(b, LLVMIntNE, CG_TILE(b, i64, accumulate), cg_i64(b, 0))) {
        for (int r = 0; r < t->rows; r++)
            for (int v = 0; v < t->vectors; v++) {
                cg_value so_far = cg_load(b, type, sum_address(t, targets, r, v));
                if (micro->has_starts)
                    cg_add_to(t, r, v, so_far);
                else
                    cg_set(b, t->sums[r][v], so_far);
            }
        if (micro->reorder)
            micro->reorder(t);
    }
}

static void end_sums(const cg_tile *t, const cg_microkernel *micro, const cg_value *targets)
{
    if (micro->reorder)
        micro->reorder(t);
    for (int r = 0; r < t->rows; r++)
        for (int v = 0; v < t->vectors; v++) {
            cg_value address = sum_address(t, targets, r, v);
            cg_store(t->b, cg_get(t->b, t->sums[r][v]), address);
        }
}

static void locate_targets(const cg_tile *t, cg_value row, cg_value panel, cg_value *targets)
{
    cg_builder *b = t->b;
    cg_value target = CG_TILE(b, pointer, target), pitch = CG_TILE(b, i64, target_pitch);
    target = cg_offset(b, target, cg_scale(b, panel, RT_LINE_SIZE));
    target = cg_offset(b, target, cg_mul(b, row, pitch));
    for (int r = 0; r < t->rows; r++)
        targets[r] = r ? cg_offset(b, targets[r - 1], pitch) : target;
}

/* The addresses from which a tile reads its inputs and weights, at k = 0. */
typedef struct cursor {
    cg_value inputs[CG_MOST_ROWS];
    cg_value panels[CG_MOST_VECTORS];
    cg_var upcoming; /* For rows in place: the next weights to prefetch. */
    cg_value pace;   /* For rows in place: rt_tile.upcoming_pace. */
} cursor;

/* Emits `count` updates in a row, from depth `k` on. */
static void emit_updates(cg_tile *t, const cg_microkernel *micro, const cursor *at, cg_value k,
                         int count)
{
    cg_builder *b = t->b;
    int per_panel = RT_PANEL / t->lanes;
    int64_t k_bytes = (int64_t)RT_PANEL * micro->weight_size;
    cg_value into_panel = cg_scale(b, k, k_bytes), into_row = cg_scale(b, k, micro->input_size);
    if (micro->in_place) {
        cg_value upcoming = cg_get(b, at->upcoming);
        cg_prefetch_far(b, upcoming);
        int64_t quads = (int64_t)count * micro->depth * micro->input_size / RT_QUAD;
        cg_set(b, at->upcoming, cg_offset(b, upcoming, cg_scale(b, at->pace, quads)));
    }
    for (int64_t further = 0; further < (int64_t)count * micro->depth; further += micro->depth) {
        for (int r = 0; r < t->rows; r++)
            t->inputs[r] =
                cg_offset_by(b, cg_offset(b, at->inputs[r], into_row), further * micro->input_size);
        for (int v = 0; v < t->vectors; v++)
            t->weights[v] =
                cg_offset_by(b, cg_offset(b, at->panels[v / per_panel], into_panel),
                             further * k_bytes + (int64_t)(v % per_panel) * t->lanes * RT_CELL);
        micro->update(t);
    }
}

static void emit_depth(cg_tile *t, const cg_microkernel *micro, const cursor *at)
{
    cg_builder *b = t->b;
    cg_value done = cg_i64(b, 0), depth = CG_TILE(b, i64, depth);
    if (micro->unrolled) {
        done = LLVMBuildAnd(b->ir, depth, cg_i64(b, -(int64_t)micro->depth * micro->unrolled), "");
        CG_FOR (b, k, cg_i64(b, 0), done, (int64_t)micro->depth * micro->unrolled)
            emit_updates(t, micro, at, k.index, micro->unrolled);
    }
    CG_FOR (b, k, done, depth, micro->depth)
        emit_updates(t, micro, at, k.index, 1);
}

/* The loop along k, for rows that are `source_pitch` apart. */
static void emit_dense_rows(cg_tile *t, const cg_microkernel *micro, cursor at)
{
    cg_builder *b = t->b;
    cg_value source = CG_TILE(b, pointer, source), pitch = CG_TILE(b, i64, source_pitch);
    for (int r = 0; r < t->rows; r++)
        at.inputs[r] = cg_offset(b, source, cg_scale(b, pitch, r));
    for (int p = 0; micro->has_starts && p < t->vectors * t->lanes / RT_PANEL; p++)
        at.panels[p] = cg_offset_by(b, at.panels[p], RT_LINE_SIZE);
    emit_depth(t, micro, &at);
}

/* The loop along k, for rows whose pieces are listed in a table of addresses. */
static void emit_pieces(cg_tile *t, const cg_microkernel *micro, cursor at, cg_value row)
{
    cg_builder *b = t->b;
    cg_value count = CG_TILE(b, i64, pieces);
    CG_FOR (b, piece, cg_i64(b, 0), count, 1) {
        cg_value table = CG_TILE(b, pointer, source), skip = CG_TILE(b, i64, skip);
        table = cg_offset(b, table, cg_mul(b, piece.index, CG_TILE(b, i64, source_pitch)));
        table = cg_offset(b, table, cg_scale(b, row, sizeof(rt_word)));
        for (int64_t r = 0; r < t->rows; r++) {
            cg_value entry = cg_offset_by(b, table, r * (int64_t)sizeof(rt_word));
            at.inputs[r] = cg_offset(b, cg_load(b, b->pointer, entry), skip);
        }
        cg_value earlier = cg_mul(b, piece.index, CG_TILE(b, i64, depth));
        earlier = cg_scale(b, earlier, (int64_t)RT_PANEL * micro->weight_size);
        for (int p = 0; p < t->vectors * t->lanes / RT_PANEL; p++)
            at.panels[p] = cg_offset(b, at.panels[p], earlier);
        emit_depth(t, micro, &at);
    }
}

static void emit_tile(cg_tile t, const cg_microkernel *micro, const cursor *at, cg_value row,
                      cg_value panel)
{
    cg_value targets[CG_MOST_ROWS] = {0};
    locate_targets(&t, row, panel, targets);
    begin_sums(&t, micro, at->panels, targets);
    if (micro->in_place)
        emit_pieces(&t, micro, *at, row);
    else
        emit_dense_rows(&t, micro, *at);
    /* Finding the targets again keeps them out of registers during the loop along k. */
    locate_targets(&t, row, panel, targets);
    end_sums(&t, micro, targets);
}

static void emit_panels(cg_builder *b, const cg_microkernel *micro, cursor at, int rows, int count,
                        cg_value first)
{
    int lanes = b->target->level->lanes;
    cg_tile t = {.b = b, .rows = rows, .vectors = count * RT_PANEL / lanes, .lanes = lanes};
    cg_value weights = CG_TILE(b, pointer, panels), pitch = CG_TILE(b, i64, panel_pitch);
    for (int p = 0; p < count; p++)
        at.panels[p] = cg_offset(b, weights, cg_mul(b, cg_add(b, first, cg_i64(b, p)), pitch));
    if (!micro->in_place) {
        emit_tile(t, micro, &at, cg_i64(b, 0), first);
        return;
    }
    cg_value end = CG_TILE(b, i64, rows);
    CG_FOR (b, row, cg_i64(b, 0), end, rows)
        emit_tile(t, micro, &at, row.index, first);
}

void cg_emit_multiply(cg_builder *b, const cg_microkernel *micro, int rows)
{
    cursor at = {0};
    if (micro->in_place) {
        at.upcoming = cg_var_new(b, CG_TILE(b, pointer, upcoming));
        at.pace = CG_TILE(b, i64, upcoming_pace);
    }
    cg_value count = CG_TILE(b, i64, panel_count), done = cg_i64(b, 0);
    for (int wide = cg_widest_tile(b->target->level, micro, rows); wide > 0;
         wide = cg_narrower_tile(wide, rows)) {
        cg_value rest = LLVMBuildURem(b->ir, cg_sub(b, count, done), cg_i64(b, wide), "");
        cg_value end = cg_sub(b, count, rest);
        CG_FOR (b, panel, done, end, wide)
            emit_panels(b, micro, at, rows, wide, panel.index);
        done = end;
    }
}
