#include "passes/pass.h"

static qcc_status run(pass_context *pc)
{
    ir_remove_dead_nodes(pc->method->graph);
    return QCC_OK;
}

const pass pass_dce = {
    .name = "dce",
    .doc = "Removes nodes that have no effect and whose results are not used.",
    .run = run,
};
