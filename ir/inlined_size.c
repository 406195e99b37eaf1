#include "ir/inlined_size.h"

#include "ir/infer.h"
#include "ir/region.h"

#include <string.h>

typedef struct inlined_size {
    int64_t nodes, bulk;
    int depth; /* Of regions. */
} inlined_size;

typedef struct measurer {
    ir_table *sizes; /* By method. */
    const ir_method *method;
    int64_t path_length; /* Of its module, after which `inline` names each node. */
    int depth;           /* Of the regions around the node in hand. */
    inlined_size total;
} measurer;

static int64_t length_of(const char *text)
{
    return text ? (int64_t)strlen(text) : 0;
}

static int64_t bulk_of_attrs(const ir_attr *attrs, int count)
{
    int64_t bulk = 0;
    for (const ir_attr *attr = attrs; attr < attrs + count; attr++) {
        bulk += length_of(attr->text) + attr->count * (int64_t)sizeof(int64_t);
        if (attr->kind == IR_ATTR_RECORD && attr->count)
            bulk += bulk_of_attrs(attr->fields, attr->count);
    }
    return bulk;
}

/* About what a copy of the node costs beyond a fixed amount. Tensors are shared, not copied. */
static int64_t bulk_of(const ir_node *n)
{
    const int64_t per_value = 32;
    int64_t bulk = per_value * (n->arg_count + n->results.count) + length_of(n->name);
    for (int i = 0; i < n->results.count; i++)
        bulk += length_of(ir_result(n, i)->name);
    return bulk + bulk_of_attrs(n->attrs, ir_attr_count(n->op));
}

static qcc_status add(measurer *m, const ir_node *n, inlined_size more)
{
    m->total.nodes += more.nodes;
    m->total.bulk += more.bulk;
    m->total.depth = (int)rt_max(m->total.depth, m->depth + more.depth);
    if (m->total.depth > IR_MAX_REGION_DEPTH)
        ir_node_report(n, "expected branches and loops to nest at most %d deep, found more",
                       IR_MAX_REGION_DEPTH);
    else if (m->total.nodes > IR_MAX_NODES)
        ir_node_report(
            n,
            "expected at most %d nodes in @%s once calls are inlined, but it grows past that here",
            IR_MAX_NODES, m->method->name);
    else if (m->total.bulk > IR_MAX_BULK)
        ir_node_report(n,
                       "expected at most %d MiB of operands, attributes and names in @%s once "
                       "calls are inlined, but it grows past that here",
                       IR_MAX_BULK >> 20, m->method->name);
    else
        return QCC_OK;
    return QCC_UNSUPPORTED;
}

static qcc_status measure_method(ir_table *sizes, const ir_method *method, inlined_size *out);

static qcc_status measure_graph(measurer *m, const ir_graph *graph)
{
    IR_EACH_NODE (n, graph) {
        inlined_size callee = {0};
        if (n->op == &ir_op_call_method)
            RT_TRY(measure_method(m->sizes, ir_callee_of(n), &callee));
        RT_TRY(add(m, n,
                   (inlined_size){callee.nodes + 1, callee.bulk + bulk_of(n) + m->path_length,
                                  callee.depth}));
        if (n->body)
            RT_TRY(measure_graph(m, n->body));
        m->depth++;
        for (int i = 0; i < ir_region_count(n); i++)
            RT_TRY(measure_graph(m, n->regions[i]));
        m->depth--;
    }
    return QCC_OK;
}

/* The readers have seen to it that calls nest at most IR_MAX_NESTING deep. */
static qcc_status measure_method(ir_table *sizes, const ir_method *method, inlined_size *out)
{
    void **known = ir_pointer_place(sizes, method);
    if (!*known) {
        measurer m = {sizes, method};
        for (const ir_module *module = method->owner; module->parent; module = module->parent)
            m.path_length += length_of(module->name) + 1;
        RT_TRY(measure_graph(&m, method->graph));
        *known = ir_copy(sizes->arena, &m.total, 1, sizeof m.total);
    }
    *out = *(const inlined_size *)*known;
    return QCC_OK;
}

qcc_status ir_check_inlined_sizes(const ir_module *module)
{
    ir_table sizes = {ir_arena_new(module->ctx->arena)};
    ir_method_list methods = ir_all_methods(sizes.arena, module);
    qcc_status status = QCC_OK;
    for (int i = 0; i < methods.count && status == QCC_OK; i++)
        status = measure_method(&sizes, methods.items[i], &(inlined_size){0});
    ir_arena_free(sizes.arena);
    return status;
}
