/* Printing QIR. Parsing the text gives the same IR back, unless tensors are elided. */
#ifndef QCC_IR_PRINT_H
#define QCC_IR_PRINT_H

#include "ir/module.h"

enum { IR_FORMAT_VERSION = 1, IR_LARGEST_LITERAL = 16 };

/* By default a tensor is printed by its key in the model's weights file, if it has one, and
 * otherwise in full. */
typedef struct ir_print_options {
    /* Prints "..." for a tensor that has no key and more than IR_LARGEST_LITERAL elements. */
    bool elide;
    /* For a new weights file: its name and any id, and a function that stores each larger tensor
     * there and returns its key. `hint` is a good key, but may have been taken. */
    const char *weights_file, *weights_id;
    const char *(*store)(void *data, rt_tensor *tensor, const char *hint);
    void *data;
} ir_print_options;

/* A whole file. */
void ir_print_module(ir_text *text, const ir_module *module, const ir_print_options *options);
void ir_print_method(ir_text *text, const ir_method *method, const ir_print_options *options);

#endif
