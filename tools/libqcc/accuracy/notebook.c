#include "tools/libqcc/accuracy/notebook.h"

#include "frontend/cache/digest.h"
#include "ir/lazy.h"
#include "ir/ops/custom.h"
#include "passes/quantize/observe/observers.h"

#include <string.h>

struct api_notebook {
    ir_table tensors; /* By digest; the table's arena holds the tensors. */
    int64_t samples;
};

/* An attribute of an activation's observer. */
typedef struct entry {
    fe_digest key;
    rt_slot *slot;
} entry;

typedef IR_LIST(entry) entries;

api_notebook *api_new_notebook(ir_arena *arena)
{
    return ir_copy(arena, &(api_notebook){{arena}}, 1, sizeof(api_notebook));
}

/* ---- Digests of values ---- */

static bool names_submodule(const ir_node *n)
{
    return n->op == &ir_op_get_attr && !ir_attribute_of(n);
}

/* Whether its results follow from its op, attributes and operands alone. */
static bool is_pure(const ir_node *n)
{
    if (n->constant)
        return !(*n->constant)->parts[0];
    return !n->regions[0] && !n->body && !ir_is_on_host(n) && !ir_has(n, IR_STATEFUL);
}

/* `values` has the digests of the operands, by id. */
static fe_digest digest_node(const ir_node *n, const fe_digest *values, ir_arena *parent)
{
    ir_arena *arena = ir_arena_new(parent);
    ir_text text = {arena};
    ir_puts(&text, n->op->name);
    for (int i = 0; i < ir_attr_count(n->op); i++) {
        ir_puts(&text, ";");
        ir_put_attr_value(&text, &n->attrs[i]);
    }
    for (int i = 0; i < n->results.count; i++)
        ir_put_type(&text, ir_result(n, i)->type);
    fe_digest digest = {0};
    fe_mix_text(&digest, ir_string(&text));
    for (int i = 0; i < n->arg_count; i++)
        fe_mix(&digest, &values[ir_arg(n, i)->id], sizeof digest);
    if (n->constant) {
        const rt_tensor *tensor = ir_read_tensor(n->graph->ctx, arena, *n->constant);
        fe_mix(&digest, tensor->data, rt_tensor_bytes(tensor));
    }
    ir_arena_free(arena);
    return digest;
}

/* Every kind of observer keeps an attribute of one name alike, but for one that averages. */
static void add_entries(const ir_module *observer, fe_digest value, ir_arena *arena, entries *out)
{
    bool averages = strcmp(observer->observer, "MovingAverage") == 0;
    for (int i = 0; i < observer->attributes.count; i++) {
        entry e = {value, observer->attributes.items[i]->slot};
        fe_mix(&e.key, &averages, sizeof averages);
        fe_mix_text(&e.key, observer->attributes.items[i]->name);
        IR_PUSH(arena, *out, e);
    }
}

/* None if the graph has state, regions or nodes for the host. */
static entries list_entries(const ir_graph *graph, ir_arena *arena)
{
    entries all = {0};
    fe_digest *values = IR_ARRAY(arena, fe_digest, graph->value_count);
    for (int i = 0; i < graph->params.count; i++)
        fe_mix(&values[graph->params.items[i]->id], &i, sizeof i);
    for (const ir_node *n = graph->first; n != graph->last; n = n->next) {
        if (pass_observer_of(n)) {
            values[ir_result(n, 0)->id] = values[ir_arg(n, 1)->id];
            if (!pass_layer_weighted_by(n))
                add_entries(pass_observer_of(n), values[ir_arg(n, 1)->id], arena, &all);
        } else if (is_pure(n)) {
            fe_digest digest = digest_node(n, values, arena);
            for (int i = 0; i < n->results.count; i++) {
                fe_mix(&digest, &i, sizeof i);
                values[ir_result(n, i)->id] = digest;
            }
        } else if (!names_submodule(n)) {
            return (entries){0};
        }
    }
    return all;
}

/* ---- Reading and writing ---- */

static rt_tensor *look_up(const api_notebook *book, const entry *e)
{
    return ir_table_find(&book->tensors, &e->key, sizeof e->key);
}

static bool recall(const api_notebook *book, entries all)
{
    bool has_all = all.count > 0;
    for (int i = 0; has_all && i < all.count; i++)
        has_all = look_up(book, &all.items[i]) != NULL;
    for (int i = 0; has_all && i < all.count; i++)
        rt_slot_store(all.items[i].slot, look_up(book, &all.items[i]));
    return has_all;
}

static void note(api_notebook *book, entries all)
{
    IR_EACH_ITEM (e, all) {
        if (look_up(book, e))
            continue;
        rt_tensor_assign(ir_tensor_holder(book->tensors.arena), e->slot->tensor);
        *ir_table_place(&book->tensors, &e->key, sizeof e->key) = e->slot->tensor;
    }
}

qcc_status api_recall_or_observe(qcc_model *model, const ir_method *method,
                                 const qcc_options *options,
                                 qcc_status (*observe)(qcc_model *model, const ir_method *method,
                                                       const qcc_options *options))
{
    api_notebook *book = options->notebook;
    ir_arena *scratch = ir_arena_new(model->arena);
    entries all = list_entries(method->graph, scratch);
    if (recall(book, all)) {
        model->quantization.samples = book->samples;
    } else {
        RT_TRY(observe(model, method, options));
        note(book, all);
        book->samples = model->quantization.samples;
    }
    ir_arena_free(scratch);
    return QCC_OK;
}
