/* Modules: a tree that holds a model's state and its methods. */
#ifndef QCC_IR_MODULE_H
#define QCC_IR_MODULE_H

#include "ir/graph.h"

typedef struct ir_attribute {
    const char *name;
    ir_module *owner;
    const ir_type *type; /* A tensor or packed type with a static shape. */
    rt_slot *slot;
    const char *key; /* The attribute's name in the weights file; may be NULL. */
} ir_attribute;

typedef struct ir_method {
    const char *name;
    ir_module *owner;
    ir_graph *graph; /* The first parameter is the owner. Symbols are local to the graph. */
    IR_LIST(const char *) result_names; /* Empty, or one for each result. */
    ir_loc loc;
} ir_method;

/* Attributes, submodules and methods share one set of names. */
struct ir_module {
    ir_context *ctx;
    const char *name;
    const char *observer; /* Such as "MinMax", if this is an observer; else NULL. */
    ir_module *parent;
    IR_LIST(ir_attribute *) attributes;
    IR_LIST(ir_module *) modules;
    IR_LIST(ir_method *) methods;
    ir_table attribute_index, module_index, method_index;

    ir_loc loc;
    const char *weights_file; /* In the root: the file that keys refer to, as the model names it. */
    const char *weights_id; /* In the root: the id that the weights file must have; may be NULL. */
};

/* A new member's name must be free; see ir_has_member. `parent` is NULL for a root. */
ir_module *ir_module_new(ir_context *ctx, ir_module *parent, const char *name);
/* Takes a reference to `tensor`, which is NULL for an attribute that has no value yet. */
ir_attribute *ir_add_attribute(ir_module *module, const char *name, const ir_type *type,
                               rt_tensor *tensor);
/* The new method's graph starts with the parameter %self and no nodes. */
ir_method *ir_add_method(ir_module *module, const char *name);

/* Removes the members for which `doomed` is true, and releases the values of such attributes.
 * It is given the address of each attribute, submodule and method. */
void ir_remove_members(ir_module *module, bool (*doomed)(const void *member, void *data),
                       void *data);

ir_attribute *ir_find_attribute(const ir_module *module, const char *name);
ir_module *ir_find_module(const ir_module *module, const char *name);
ir_method *ir_find_method(const ir_module *module, const char *name);
bool ir_has_member(const ir_module *module, const char *name);
/* `stem`, or if that is taken `stem_1`, `stem_2` and so on. */
const char *ir_free_member_name(const ir_module *module, const char *stem);

/* The dotted path of a member from the root, such as "encoder.fc1.weight". With no `member`, the
 * path of the module itself, which is NULL for the root. */
const char *ir_member_path(ir_arena *arena, const ir_module *module, const char *member);
ir_module *ir_root_of(ir_module *module);

/* What a get_attr or set_attr refers to, or NULL if that is a submodule. */
ir_attribute *ir_attribute_of(const ir_node *n);
/* Whether a set_attr stores an empty tensor in an attribute of another type. */
bool ir_releases_attribute(const ir_node *n);
/* What a call_method calls. */
ir_method *ir_callee_of(const ir_node *n);
/* The name of a result: as declared, else "output" or "output0", "output1" and so on. */
const char *ir_result_name(ir_arena *arena, const ir_method *method, int index);

typedef IR_LIST(ir_method *) ir_method_list;
/* The methods of a module and of all below it. */
ir_method_list ir_all_methods(ir_arena *arena, const ir_module *module);
/* The attributes, by address, that some node of kind `op` in the module's tree refers to. */
ir_table ir_attributes_used_by(ir_arena *arena, ir_module *module, const ir_op *op);

/* Binds each symbol that stands alone in a parameter's shape to the argument's size there. */
void ir_bind_symbols(ir_table *bindings, const ir_shape *param, const ir_shape *arg);
/* The bindings with which a call_method enters its callee. */
ir_table ir_call_bindings(ir_arena *arena, const ir_method *callee, ir_values args);

#endif
