/* Packs RT_FORM_GROUPED_QUADS, which grouped_quads.h describes. Forming the groups is bin packing:
 * each quad is an item, each group is a bin, and the method is first fit decreasing. A pair of
 * channels with 1,024 inputs has 256 quads, or up to 512 if all must be split. */
#include "runtime/pack/grouped_quads.h"

#include "runtime/pack/form.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* A usual tile's 24 prepared rows then take 24 KB, and stay in the first-level cache. */
    DEPTH_BLOCK = 1024,
    MOST_QUADS = 2 * DEPTH_BLOCK / RT_QUAD, /* If every quad is split in two. */
    LANES = 2 * RT_GROUPED_CHANNELS,
    LIMIT = 128, /* 255 times this fits a 16-bit lane. */
    HEAVIEST = 2 * LIMIT,
    HEADER = RT_LARGEST_GROUP * sizeof(uint16_t),
    PACKING_COST = 16, /* Roughly, the instructions to pack one weight. */
};

/* An item's *load* is eight bytes: for each 16-bit lane, the sum of its positive weights and that
 * of its negative ones. Each byte of a group's room starts at 127 under a set top bit, so an item
 * fits if subtracting its load clears no top bit. */
static const uint64_t TOP_BITS = 0x8080808080808080U;

typedef struct item {
    rt_grouped_quad quad;
    uint16_t weight; /* Heavier items are placed first. */
    uint64_t load;
} item;

typedef struct group {
    int size;
    const item *items[RT_LARGEST_GROUP];
} group;

typedef struct bins {
    int item_count, group_count;
    item items[MOST_QUADS];
    const item *order[MOST_QUADS];
    uint64_t rooms[MOST_QUADS];
    group groups[MOST_QUADS];
} bins;

static void add_item(bins *b, const rt_grouped_quad *quad)
{
    const int8_t *w = quad->weights;
    item it = {*quad};
    int64_t total = 0, most = 0;
    for (int lane = 0; lane < LANES; lane++, w += 2) {
        int64_t positive = rt_max(w[0], 0) + rt_max(w[1], 0), negative = positive - w[0] - w[1];
        it.load |= (uint64_t)(positive | negative << 8) << 16 * lane;
        total += positive + negative;
        most = rt_max(most, rt_max(positive, negative));
    }
    it.weight = (uint16_t)(most + total / 8);
    if (it.load)
        b->items[b->item_count++] = it;
}

static void add_quad(bins *b, rt_grouped_quad quad)
{
    int8_t *w = quad.weights;
    bool overflows = false;
    for (int i = 0; i < 2 * LANES; i += 2)
        overflows |= abs(w[i] + w[i + 1]) > LIMIT;
    if (overflows) {
        rt_grouped_quad second = quad;
        for (int i = 0; i < 2 * LANES; i += 2) {
            int larger = abs(w[i + 1]) > abs(w[i]);
            w[i + larger] = 0;
            second.weights[i + 1 - larger] = 0;
        }
        add_item(b, &second);
    }
    add_item(b, &quad);
}

static void sort_heaviest_first(bins *b)
{
    uint16_t starts[HEAVIEST + 2] = {0};
    for (int i = 0; i < b->item_count; i++)
        starts[HEAVIEST - b->items[i].weight + 1]++;
    for (int i = 1; i <= HEAVIEST; i++)
        starts[i] += starts[i - 1];
    for (int i = 0; i < b->item_count; i++)
        b->order[starts[HEAVIEST - b->items[i].weight]++] = &b->items[i];
}

static void place_first_fit(bins *b, const item *it)
{
    int at = 0;
    while (at < b->group_count && ((b->rooms[at] - it->load) & TOP_BITS) != TOP_BITS)
        at++;
    if (at == b->group_count) {
        b->rooms[b->group_count++] = UINT64_MAX;
        b->groups[at].size = 0;
    }
    group *g = &b->groups[at];
    g->items[g->size++] = it;
    b->rooms[at] -= it->load;
    /* A full group is closed, and so is one whose only item has a load of 128. */
    if (g->size == RT_LARGEST_GROUP || (b->rooms[at] & TOP_BITS) != TOP_BITS)
        b->rooms[at] = TOP_BITS;
}

static char *write_groups(const bins *b, char *stream)
{
    uint16_t ends[RT_LARGEST_GROUP] = {0}, end = HEADER;
    char *places[RT_LARGEST_GROUP];
    for (int i = 0; i < b->group_count; i++)
        ends[b->groups[i].size - 1] += b->groups[i].size * sizeof(rt_grouped_quad);
    for (int i = 0; i < RT_LARGEST_GROUP; i++) {
        places[i] = stream + end;
        ends[i] = end += ends[i];
    }
    memcpy(stream, ends, HEADER);
    for (const group *g = b->groups; g < b->groups + b->group_count; g++)
        for (int i = 0; i < g->size; i++) {
            memcpy(places[g->size - 1], &g->items[i]->quad, sizeof(rt_grouped_quad));
            places[g->size - 1] += sizeof(rt_grouped_quad);
        }
    return stream + end;
}

static rt_grouped_quad read_quad(const rt_weights *weights, int64_t channel, int64_t k)
{
    rt_grouped_quad quad = {0};
    for (int64_t c = 0; c < rt_min(RT_GROUPED_CHANNELS, weights->channels - channel); c++) {
        const int8_t *from = (const int8_t *)weights->data + (channel + c) * weights->depth + k;
        if (k + 4 <= weights->depth)
            memcpy(quad.weights + 4 * c, from, 4);
        else
            memcpy(quad.weights + 4 * c, from, (size_t)(weights->depth - k));
    }
    return quad;
}

static char *pack_pair(bins *b, const rt_weights *weights, int64_t channel, rt_span depth,
                       char *stream)
{
    b->item_count = b->group_count = 0;
    for (int64_t k = depth.begin; k < depth.end; k += 4) {
        rt_grouped_quad quad = read_quad(weights, channel, k);
        quad.offset = (uint16_t)((k - depth.begin) * RT_GROUPED_ROWS);
        add_quad(b, quad);
    }
    sort_heaviest_first(b);
    for (int i = 0; i < b->item_count; i++)
        place_first_fit(b, b->order[i]);
    return write_groups(b, stream);
}

/* A *piece* is one block of depth of one panel. Its size is unknown until it is packed, so each
 * piece goes first to a place that is large enough for any, and join_pieces closes the gaps. */
typedef struct packer {
    const rt_weights *weights;
    rt_form model;
    int64_t piece_pitch;
    int64_t *sizes;
    char *pieces;
} packer;

static void pack_piece(const void *data, int64_t piece, char *workspace)
{
    const packer *p = data;
    int64_t first = piece % p->model.panels * RT_PANEL,
            k = piece / p->model.panels * p->model.depth_block;
    rt_span depth = {k, rt_min(k + p->model.depth_block, p->weights->depth)};
    char *start = p->pieces + piece * p->piece_pitch, *stream = start;
    for (int64_t channel = first; channel < first + RT_PANEL; channel += RT_GROUPED_CHANNELS)
        stream = pack_pair((bins *)workspace, p->weights, channel, depth, stream);
    p->sizes[piece] = stream - start;
}

static qcc_status join_pieces(rt_job *job, const packer *p, int64_t count, rt_buffer *memory)
{
    int64_t size = 0;
    for (int64_t i = 0; i < count; i++)
        size += p->sizes[i];
    RT_TRY(rt_new_form(job, p->weights, p->model, count, size, memory));
    const rt_form *form = (const rt_form *)memory->data;
    for (int64_t i = 0, offset = 0; i < count; offset += p->sizes[i++]) {
        form->offsets[i] = offset;
        memcpy(form->data + offset, p->pieces + i * p->piece_pitch, (size_t)p->sizes[i]);
    }
    return QCC_OK;
}

qcc_status rt_pack_grouped_quads(rt_job *job, const rt_weights *weights, rt_buffer *memory)
{
    packer p = {weights, {rt_ceil_div(weights->channels, RT_PANEL)}};
    p.model.depth = rt_round_up(weights->depth, RT_DEPTH_UNIT);
    p.model.depth_block = rt_even_blocks(p.model.depth, DEPTH_BLOCK);
    int64_t longest_pair = HEADER + p.model.depth_block / 2 * (int64_t)sizeof(rt_grouped_quad);
    p.piece_pitch = longest_pair * (RT_PANEL / RT_GROUPED_CHANNELS);
    int64_t count = p.model.panels * rt_max(rt_ceil_div(p.model.depth, p.model.depth_block), 1);
    p.sizes = rt_alloc(job->context->allocator, (size_t)(count * (p.piece_pitch + 8)));
    if (!p.sizes)
        return rt_no_memory(job->error);
    p.pieces = (char *)(p.sizes + count);
    int workers =
        rt_workers_for(job, PACKING_COST * (double)weights->channels * (double)weights->depth);
    qcc_status status = rt_launch(job, workers, count, sizeof(bins), pack_piece, &p);
    if (status == QCC_OK)
        status = join_pieces(job, &p, count, memory);
    rt_free(p.sizes);
    return status;
}
