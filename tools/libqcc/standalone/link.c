/* A shared library is an object and the runtime, which the user's C compiler builds from source. So
 * any target that has a compiler will do. */
#include "frontend/files/interrupts.h"
#include "ir/support/text.h"
#include "tools/libqcc/standalone/standalone.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LONGEST_COMPLAINT = 3000 };

typedef struct build {
    ir_arena *arena;
    const char *path, *folder; /* Of the result; and for the work. */
    IR_LIST(const char *) command;
    qcc_error *error;
    sigset_t *signals; /* The caller's mask. Interrupts wait for as long as the folder exists. */
} build;

/* ---- The folder ---- */

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *position)
{
    remove(path);
    return 0;
}

static void remove_folder(void *path)
{
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static qcc_status make_folder(build *b)
{
    const char *parent = getenv("TMPDIR");
    parent = parent && *parent ? parent : "/tmp";
    char *path = ir_format(b->arena, "%s/qcc-XXXXXX", parent);
    b->signals = IR_NEW(b->arena, sigset_t);
    void **held = ir_arena_defer(b->arena, fe_release_interrupts);
    *b->signals = fe_hold_interrupts();
    *held = b->signals;
    void **folder = ir_arena_defer(b->arena, remove_folder);
    b->folder = *folder = mkdtemp(path);
    if (b->folder)
        return QCC_OK;
    return rt_fail(b->error, QCC_IO_ERROR, parent, "cannot make a folder for linking: %s",
                   strerror(errno));
}

static const char *in_folder(const build *b, const char *name)
{
    return ir_format(b->arena, "%s/%s", b->folder, name);
}

static qcc_status add_file(build *b, const char *name, fe_chunk contents)
{
    const char *path = in_folder(b, name);
    fe_make_folders(b->arena, path);
    if (fe_has_extension(name, ".c") || fe_has_extension(name, ".o"))
        IR_PUSH(b->arena, b->command, path);
    return fe_write_scratch_file(path, &contents, 1, b->error);
}

/* ---- The command ---- */

static void add_words(build *b, const char *line)
{
    for (line += strspn(line, " \t"); *line; line += strspn(line, " \t")) {
        size_t length = strcspn(line, " \t");
        IR_PUSH(b->arena, b->command, ir_strndup(b->arena, line, length));
        line += length;
    }
}

static const char *default_compiler(ir_arena *arena, const cg_object_file *object)
{
    const char *triple = object->triple;
    bool android = strstr(triple, "-android") != NULL;
    if (object->is_native && !android)
        return "cc";
    return ir_format(arena, "%.*s%s-%s", (int)strcspn(triple, "-"), triple,
                     strstr(triple, "-linux"), android ? "clang" : "gcc");
}

static qcc_status compose_command(build *b, const cg_object_file *object)
{
    const char *compiler = getenv("CC");
    add_words(b, compiler ? compiler : "");
    if (!b->command.count)
        add_words(b, default_compiler(b->arena, object));
    add_words(b, "-shared -fPIC -O2 -std=c11 -ffp-contract=off -fno-math-errno -fvisibility=hidden "
                 "-ffunction-sections -fdata-sections -Wl,--gc-sections -Wl,-z,defs");
    const char *words[] = {"-I",       b->folder, "-o",       in_folder(b, "out"),
                           "-Xlinker", "-soname", "-Xlinker", fe_base_name(b->path)};
    for (int i = 0; i < RT_COUNT(words); i++)
        IR_PUSH(b->arena, b->command, words[i]);
    RT_TRY(add_file(b, "model.o", (fe_chunk){object->data, object->size}));
    for (const api_source *s = api_sources; s->path; s++)
        if (strncmp(s->path, "runtime/", strlen("runtime/")) == 0)
            RT_TRY(add_file(b, s->path, (fe_chunk){s->text, strlen(s->text)}));
    add_words(b, "-lm -ldl -pthread");
    IR_PUSH(b->arena, b->command, NULL);
    return QCC_OK;
}

/* The command gets the caller's signal mask, so that Ctrl-C ends it. Returns 0 or an errno. */
static int spawn(const build *b, const posix_spawn_file_actions_t *actions, pid_t *child)
{
    posix_spawnattr_t attributes;
    int problem = posix_spawnattr_init(&attributes);
    if (problem)
        return problem;
    posix_spawnattr_setsigmask(&attributes, b->signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    problem = posix_spawnp(child, b->command.items[0], actions, &attributes,
                           (char *const *)b->command.items, environ);
    posix_spawnattr_destroy(&attributes);
    return problem;
}

/* Returns 0, or why the command could not start. What it prints goes to `log`. */
static int start(const build *b, const char *log, pid_t *child)
{
    posix_spawn_file_actions_t actions;
    int problem = posix_spawn_file_actions_init(&actions);
    if (problem)
        return problem;
    problem = posix_spawn_file_actions_addopen(&actions, 1, log, O_WRONLY | O_CREAT, 0600);
    if (!problem)
        problem = posix_spawn_file_actions_adddup2(&actions, 1, 2);
    if (!problem)
        problem = spawn(b, &actions, child);
    posix_spawn_file_actions_destroy(&actions);
    return problem;
}

static qcc_status report_failure(const build *b, const char *log)
{
    fe_reader *file;
    char said[LONGEST_COMPLAINT];
    RT_TRY(fe_open_reader(b->arena, log, &file, b->error));
    int size = (int)rt_min((int64_t)file->size, LONGEST_COMPLAINT);
    RT_TRY(fe_read_part(file, 0, said, (size_t)size, b->error));
    size -= size && said[size - 1] == '\n';
    return rt_fail(b->error, QCC_IO_ERROR, b->path, "the C compiler '%s' failed to link%s%.*s",
                   b->command.items[0], size ? ":\n" : "", size, said);
}

static qcc_status run_command(const build *b)
{
    const char *log = in_folder(b, "log");
    pid_t child;
    int problem = start(b, log, &child), status = 0;
    if (problem)
        return rt_fail(b->error, QCC_UNSUPPORTED, b->path,
                       "cannot run the C compiler '%s': %s; install it, or name another in CC",
                       b->command.items[0], strerror(problem));
    /* In a host that ignores SIGCHLD this waits and then fails, which leaves the file to tell. */
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return status == 0 && access(in_folder(b, "out"), F_OK) == 0 ? QCC_OK : report_failure(b, log);
}

/* The library's mapping belongs to `keep`, and outlasts its file. */
static qcc_status link_in_folder(build *b, const cg_object_file *object, ir_arena *keep,
                                 fe_chunk *out)
{
    fe_reader *library;
    RT_TRY(make_folder(b));
    RT_TRY(compose_command(b, object));
    RT_TRY(run_command(b));
    RT_TRY(fe_open_reader(keep, in_folder(b, "out"), &library, b->error));
    RT_TRY(fe_map_reader(library, b->error));
    *out = (fe_chunk){library->mapping->data, library->size};
    return QCC_OK;
}

qcc_status api_link_shared(ir_arena *arena, const cg_object_file *object, const char *path,
                           fe_chunk *out, qcc_error *error)
{
    build b = {ir_arena_new(arena), path, .error = error};
    qcc_status status = link_in_folder(&b, object, arena, out);
    ir_arena_free(b.arena);
    return status;
}
