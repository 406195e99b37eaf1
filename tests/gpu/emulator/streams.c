/* Streams, and the graphs that are captured from them. */
#include "tests/gpu/emulator/commands.h"
#include "tests/gpu/emulator/device.h"
#include "tests/gpu/emulator/handles.h"

#include <stdlib.h>

struct cu_graph {
    emu_command *commands;
    size_t count, capacity;
};

struct cu_stream {
    cu_graph *capture; /* NULL unless the stream is being captured */
};

/* NULL is the default stream. */
static bool is_stream(const cu_stream *stream)
{
    return !stream || emu_is_live(EMU_STREAM, stream);
}

static void append(cu_graph *graph, const emu_command *command)
{
    if (graph->count == graph->capacity) {
        graph->capacity = 2 * graph->capacity + 4;
        graph->commands = emu_must(reallocarray(graph->commands, graph->capacity, sizeof *command));
    }
    graph->commands[graph->count++] = *command;
}

static cu_result destroy_graph(emu_kind kind, cu_graph *graph)
{
    if (emu_is_live(kind, graph))
        free(graph->commands);
    return emu_free_handle(kind, graph);
}

cu_result emu_submit(cu_stream *stream, const emu_command *command)
{
    if (!is_stream(stream))
        return CU_INVALID_HANDLE;
    if (!stream || !stream->capture)
        return emu_perform(command);
    if (command->kind != EMU_RECORD || command->is_external)
        append(stream->capture, command);
    return CU_SUCCESS;
}

static cu_result create_stream(cu_stream **stream)
{
    *stream = emu_new_handle(EMU_STREAM, sizeof **stream);
    return CU_SUCCESS;
}

cu_result cuStreamCreate(cu_stream **stream, unsigned flags)
{
    return EMU_IN_CONTEXT(create_stream(stream));
}

static cu_result destroy_stream(cu_stream *stream)
{
    if (emu_is_live(EMU_STREAM, stream) && stream->capture)
        destroy_graph(EMU_GRAPH, stream->capture);
    return emu_free_handle(EMU_STREAM, stream);
}

cu_result cuStreamDestroy_v2(cu_stream *stream)
{
    return EMU_IN_CONTEXT(destroy_stream(stream));
}

static cu_result synchronize(const cu_stream *stream)
{
    if (!is_stream(stream))
        return CU_INVALID_HANDLE;
    if (stream && stream->capture)
        return CU_CAPTURE_UNSUPPORTED;
    return emu_take_fault() ? CU_ILLEGAL_ADDRESS : CU_SUCCESS;
}

cu_result cuStreamSynchronize(cu_stream *stream)
{
    return EMU_IN_CONTEXT(synchronize(stream));
}

static cu_result begin_capture(cu_stream *stream)
{
    if (!is_stream(stream))
        return CU_INVALID_HANDLE;
    if (!stream)
        return CU_CAPTURE_UNSUPPORTED;
    if (stream->capture)
        return CU_ILLEGAL_STATE;
    stream->capture = emu_new_handle(EMU_GRAPH, sizeof(cu_graph));
    return CU_SUCCESS;
}

cu_result cuStreamBeginCapture_v2(cu_stream *stream, int mode)
{
    return EMU_IN_CONTEXT(begin_capture(stream));
}

static cu_result end_capture(cu_stream *stream, cu_graph **graph)
{
    if (!is_stream(stream))
        return CU_INVALID_HANDLE;
    if (!stream || !stream->capture)
        return CU_ILLEGAL_STATE;
    *graph = stream->capture;
    stream->capture = NULL;
    return CU_SUCCESS;
}

cu_result cuStreamEndCapture(cu_stream *stream, cu_graph **graph)
{
    return EMU_IN_CONTEXT(end_capture(stream, graph));
}

static cu_result instantiate(cu_graph **executable, const cu_graph *graph)
{
    if (!emu_is_live(EMU_GRAPH, graph))
        return CU_INVALID_HANDLE;
    *executable = emu_new_handle(EMU_EXECUTABLE_GRAPH, sizeof **executable);
    for (size_t i = 0; i < graph->count; i++)
        append(*executable, &graph->commands[i]);
    return CU_SUCCESS;
}

cu_result cuGraphInstantiateWithFlags(cu_graph **executable, cu_graph *graph,
                                      unsigned long long flags)
{
    return EMU_IN_CONTEXT(instantiate(executable, graph));
}

static cu_result launch_graph(const cu_graph *executable, cu_stream *stream)
{
    if (!emu_is_live(EMU_EXECUTABLE_GRAPH, executable))
        return CU_INVALID_HANDLE;
    emu_counts.graph_launches++;
    cu_result result = CU_SUCCESS;
    for (size_t i = 0; i < executable->count && !result; i++)
        result = emu_submit(stream, &executable->commands[i]);
    return result;
}

cu_result cuGraphLaunch(cu_graph *executable, cu_stream *stream)
{
    return EMU_IN_CONTEXT(launch_graph(executable, stream));
}

cu_result cuGraphDestroy(cu_graph *graph)
{
    return EMU_IN_CONTEXT(destroy_graph(EMU_GRAPH, graph));
}

cu_result cuGraphExecDestroy(cu_graph *executable)
{
    return EMU_IN_CONTEXT(destroy_graph(EMU_EXECUTABLE_GRAPH, executable));
}
