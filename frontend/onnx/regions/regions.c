#include "frontend/onnx/regions/regions.h"

#include "frontend/onnx/file/growth.h"
#include "frontend/onnx/file/schedule.h"
#include "frontend/onnx/import.h"
#include "frontend/onnx/survey.h"

/* A host does not insist that axes of one name are equal. One that names two axes of an input, such
 * as an image's height and width, more often means "any size", so each gets a symbol of its own. */
static void forget_doubtful_names(onnx_model *model)
{
    const onnx_ports *inputs = &model->graph->inputs;
    ir_table last_owners = {model->arena}, doubtful = {model->arena};
    IR_EACH_ITEM (input, *inputs)
        for (int axis = 0; axis < input->dimensions.count; axis++) {
            const char *name = input->dimensions.items[axis].symbol;
            if (ir_name_find(&last_owners, name) == input)
                *ir_name_place(&doubtful, name) = input;
            *ir_name_place(&last_owners, name) = input;
        }
    IR_EACH_ITEM (input, *inputs)
        for (int axis = 0; axis < input->dimensions.count; axis++)
            if (ir_name_find(&doubtful, input->dimensions.items[axis].symbol))
                input->dimensions.items[axis].symbol = "";
}

static qcc_status divide(onnx_model *model, fe_regions *regions, ir_module **out)
{
    RT_TRY(onnx_schedule(model));
    RT_TRY(onnx_check_growth(model));
    forget_doubtful_names(model);
    onnx_problems problems = onnx_no_problems(model->arena);
    onnx_survey_all(model, &problems);
    onnx_verdicts verdicts = onnx_no_verdicts(regions->arena, model->graph, regions->takes_random);
    const qcc_error *error = ir_divert_errors(model->ctx, model->arena);
    qcc_status status = onnx_walk_leniently(model, &problems, &verdicts, out);
    if (status == QCC_OK)
        regions->division = onnx_divide(model, &verdicts);
    else
        ir_pass_on_error(error);
    return status;
}

qcc_status fe_find_regions(ir_context *ctx, fe_regions *regions, ir_module **out)
{
    onnx_model model;
    qcc_status status = onnx_open(ctx, regions->name, &regions->contents, &model);
    if (status == QCC_OK)
        status = divide(&model, regions, out);
    ir_arena_free(model.arena);
    return status;
}

qcc_status fe_import_region(ir_context *ctx, const fe_regions *regions, int index, ir_module **out)
{
    onnx_model model;
    qcc_status status = onnx_open(ctx, regions->name, &regions->contents, &model);
    if (status == QCC_OK) {
        onnx_keep_region(&model, &regions->division.regions.items[index]);
        status = onnx_import(&model, out);
    }
    ir_arena_free(model.arena);
    return status;
}
