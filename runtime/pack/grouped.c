#include "runtime/pack/grouped.h"

#include "runtime/pack/form.h"

#include <stdlib.h>
#include <string.h>

enum {
    DEPTH_BLOCK =
        1024, /* 24 KB in a usual tile's prepared rows, which stay in the first-level cache. */
    MOST_STEPS = 2 * DEPTH_BLOCK / 4,
    LANES = 2 * RT_GROUPED_CHANNELS,
    LIMIT = 128,
    HEAVIEST = 2 * LIMIT,
    HEADER = RT_LARGEST_GROUP * sizeof(uint16_t),
};

/* Loads are eight bytes: for each lane, its positive weights and its negative ones. A group's room
 * starts at 127 under a set top bit, so a step fits if subtracting it clears no top bit. */
static const uint64_t TOP_BITS = 0x8080808080808080U;

typedef struct item {
    rt_grouped_step step;
    uint16_t weight; /* Heavier items are placed first. */
    uint64_t load;
} item;

typedef struct group {
    int size;
    const item *items[RT_LARGEST_GROUP];
} group;

typedef struct bins {
    int item_count, group_count;
    item items[MOST_STEPS];
    const item *order[MOST_STEPS];
    uint64_t rooms[MOST_STEPS];
    group groups[MOST_STEPS];
} bins;

static void add_item(bins *b, const rt_grouped_step *step)
{
    const int8_t *w = step->weights;
    item it = {*step};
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

static void add_quad(bins *b, rt_grouped_step step)
{
    int8_t *w = step.weights;
    bool overflows = false;
    for (int i = 0; i < 2 * LANES; i += 2)
        overflows |= abs(w[i] + w[i + 1]) > LIMIT;
    if (overflows) {
        rt_grouped_step second = step;
        for (int i = 0; i < 2 * LANES; i += 2) {
            int larger = abs(w[i + 1]) > abs(w[i]);
            w[i + larger] = 0;
            second.weights[i + 1 - larger] = 0;
        }
        add_item(b, &second);
    }
    add_item(b, &step);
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
    /* A load of 128 is allowed, but only alone. Top bits with nothing under them admit no more. */
    if (g->size == RT_LARGEST_GROUP || (b->rooms[at] & TOP_BITS) != TOP_BITS)
        b->rooms[at] = TOP_BITS;
}

static char *write_groups(const bins *b, char *stream)
{
    uint16_t ends[RT_LARGEST_GROUP] = {0}, end = HEADER;
    char *places[RT_LARGEST_GROUP];
    for (int i = 0; i < b->group_count; i++)
        ends[b->groups[i].size - 1] += b->groups[i].size * sizeof(rt_grouped_step);
    for (int i = 0; i < RT_LARGEST_GROUP; i++) {
        places[i] = stream + end;
        ends[i] = end += ends[i];
    }
    memcpy(stream, ends, HEADER);
    for (const group *g = b->groups; g < b->groups + b->group_count; g++)
        for (int i = 0; i < g->size; i++) {
            memcpy(places[g->size - 1], &g->items[i]->step, sizeof(rt_grouped_step));
            places[g->size - 1] += sizeof(rt_grouped_step);
        }
    return stream + end;
}

static rt_grouped_step read_quad(const rt_weights *weights, int64_t channel, int64_t k)
{
    rt_grouped_step step = {0};
    for (int64_t c = 0; c < rt_min(RT_GROUPED_CHANNELS, weights->channels - channel); c++) {
        const int8_t *quad = (const int8_t *)weights->data + (channel + c) * weights->depth + k;
        if (k + 4 <= weights->depth)
            memcpy(step.weights + 4 * c, quad, 4);
        else
            memcpy(step.weights + 4 * c, quad, (size_t)(weights->depth - k));
    }
    return step;
}

static char *pack_pair(bins *b, const rt_weights *weights, int64_t channel, rt_span depth,
                       char *stream)
{
    b->item_count = b->group_count = 0;
    for (int64_t k = depth.begin; k < depth.end; k += 4) {
        rt_grouped_step step = read_quad(weights, channel, k);
        step.offset = (uint16_t)((k - depth.begin) * RT_GROUPED_ROWS);
        add_quad(b, step);
    }
    sort_heaviest_first(b);
    for (int i = 0; i < b->item_count; i++)
        place_first_fit(b, b->order[i]);
    return write_groups(b, stream);
}

/* A piece is one block of depth of one panel. Its size is not known until it is packed, so each
 * goes first to a place that is large enough for any. */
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

qcc_status rt_pack_grouped(rt_job *job, const rt_weights *weights, rt_buffer *memory)
{
    packer p = {weights, {rt_ceil_div(weights->channels, RT_PANEL)}};
    p.model.depth = rt_round_up(weights->depth, RT_DEPTH_UNIT);
    p.model.depth_block = rt_even_blocks(p.model.depth, DEPTH_BLOCK);
    int64_t longest_pair = HEADER + p.model.depth_block / 2 * (int64_t)sizeof(rt_grouped_step);
    p.piece_pitch = longest_pair * (RT_PANEL / RT_GROUPED_CHANNELS);
    int64_t count = p.model.panels * rt_max(rt_ceil_div(p.model.depth, p.model.depth_block), 1);
    p.sizes = rt_alloc(job->context->allocator, (size_t)(count * (p.piece_pitch + 8)));
    if (!p.sizes)
        return rt_no_memory(job->error);
    p.pieces = (char *)(p.sizes + count);
    int workers = rt_workers_for(job, 16.0 * (double)weights->channels * (double)weights->depth);
    qcc_status status = rt_launch(job, workers, count, sizeof(bins), pack_piece, &p);
    if (status == QCC_OK)
        status = join_pieces(job, &p, count, memory);
    rt_free(p.sizes);
    return status;
}
