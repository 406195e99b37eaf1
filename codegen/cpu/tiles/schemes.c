/* Which GEMM schemes a CPU gets, and which of their tiles a model needs. Tiles take most of LLVM's
 * time, so only those that some run can call are emitted: a layer that always has 2 rows gets the
 * tiles for 1 and 2 rows of one scheme. */
#include "codegen/cpu/tiles/tiles.h"

/* The fewest rows from which each scheme is chosen over the more general ones before it. */
enum {
    AMX_ROWS = 8,     /* Half of a register's 16 rows. */
    INT16_ROWS = 2,   /* Rows can then share the widening of the weights. */
    XOR_ROWS = 3,     /* Most of a tile's 4 rows. */
    GROUPED_ROWS = 7, /* Most of a vector's 8 lanes, which are rows. */
};

static void add(cg_schemes *schemes, cg_scheme scheme, int least_rows)
{
    int index = schemes->count++;
    scheme.scheme.least_rows = least_rows;
    schemes->items[index] = scheme;
    schemes->planned[index] = scheme.scheme;
}

cg_schemes cg_choose_schemes(const cg_level *level, qcc_dtype dtype, int optimize)
{
    cg_schemes schemes = {0};
    if (dtype == QCC_F32) {
        add(&schemes, cg_is_arm(level) ? cg_arm_float_scheme(level) : cg_float_scheme(level), 1);
    } else if (cg_is_arm(level)) {
        add(&schemes, cg_arm_scheme(level), 1);
    } else if (level->products == CG_VNNI) {
        add(&schemes, cg_vnni_scheme(level), 1);
    } else if (level->products == CG_AMX) {
        cg_scheme amx = cg_amx_scheme(), vnni = cg_vnni_scheme(level);
        /* One form serves both schemes, so weights are packed once. */
        vnni.scheme.form = amx.scheme.form;
        add(&schemes, vnni, 1);
        add(&schemes, amx, AMX_ROWS);
    } else if (level->products == CG_MADDUBS && optimize >= 2) {
        add(&schemes, cg_input_nibble_scheme(), 1);
        add(&schemes, cg_int16_scheme(level), INT16_ROWS);
        add(&schemes, cg_grouped_quads_scheme(), GROUPED_ROWS);
        add(&schemes, cg_xor_scheme(), XOR_ROWS);
    } else {
        add(&schemes, cg_int16_scheme(level), 1);
    }
    return schemes;
}

rt_function cg_begin_tile(cg_builder *b, const char *name)
{
    return cg_export(b, cg_begin_function(b, name, NULL, 1));
}

static void require_helper(cg_builder *b, const cg_scheme *s, const char *role,
                           void (*emit)(cg_builder *b), rt_function *function)
{
    if (!emit || *function)
        return;
    *function = cg_begin_tile(b, ir_format(b->arena, "%s.%s", s->scheme.name, role));
    emit(b);
    cg_return(b, NULL);
}

static void require(cg_builder *b, cg_schemes *schemes, int index, int64_t rows)
{
    const cg_scheme *s = &schemes->items[index];
    rt_scheme *planned = &schemes->planned[index];
    int units = (int)rt_ceil_div(rows, planned->row_unit);
    require_helper(b, s, "prepare", s->prepare, &planned->prepare);
    require_helper(b, s, "finish", s->finish, &planned->finish);
    if (planned->multiply[units - 1])
        return;
    planned->multiply[units - 1] = cg_begin_tile(
        b, ir_format(b->arena, "%s.multiply%d", planned->name, units * planned->row_unit));
    s->multiply(b, units * planned->row_unit);
    cg_return(b, NULL);
}

static void require_for_rows(cg_builder *b, cg_schemes *schemes, int64_t rows, ir_dim depth)
{
    for (int end = 0; end < 2; end++) {
        int index = rt_choose_scheme((rt_schemes){schemes->planned, schemes->count}, rows,
                                     end ? depth->high : depth->low, RT_ANY_FORM);
        /* Threads may cut the rows anywhere, so any smaller tile can come up. */
        for (int64_t count = 1; count <= rt_min(rows, schemes->planned[index].tile_rows); count++)
            require(b, schemes, index, count);
    }
}

void cg_require_tiles(cg_builder *b, cg_schemes *schemes, ir_dim rows, ir_dim depth)
{
    /* A standalone object has each weight in one form, so that form's scheme may get any number of
     * rows. */
    for (int i = 0; schemes->any_rows && i < schemes->count; i++)
        for (int64_t count = 1; count <= schemes->planned[i].tile_rows; count++)
            require(b, schemes, i, count);
    /* A scheme needs the most tiles at the number of rows just before the next scheme takes
     * over. */
    require_for_rows(b, schemes, rows->high, depth);
    for (int i = 0; i < schemes->count; i++) {
        int64_t count = schemes->planned[i].least_rows - 1;
        if (count >= rows->low && count < rows->high)
            require_for_rows(b, schemes, count, depth);
    }
}
