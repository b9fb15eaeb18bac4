/* Stands in for another plugin. Its arguments are pairs of words:
 *   wait-in-user-init SECONDS, wait-in-task-init SECONDS   as a slow one, or as pyxis while it imports an image
 *   private /tmp                                           each task gets its own, as with job_container/tmpfs; it holds private-sh
 *   set NAME=VALUE                                         in srun, once the step exists
 *   at-task-exit PROGRAM */
#define _GNU_SOURCE
#include <sched.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <time.h>
#include <unistd.h>

#include <slurm/spank.h>

SPANK_PLUGIN(neighbour, 1)

static char *value(int count, char **arguments, const char *key)
{
    for (int i = 0; i + 1 < count; i += 2)
        if (!strcmp(arguments[i], key))
            return arguments[i + 1];
    return NULL;
}

static void wait_for(const char *seconds)
{
    for (time_t end = time(NULL) + atoi(seconds ?: "0"); time(NULL) < end;)
        usleep(100 * 1000);
}

int slurm_spank_local_user_init(spank_t spank, int count, char **arguments)
{
    char *variable = value(count, arguments, "set");

    return variable ? putenv(variable) : 0;
}

int slurm_spank_user_init(spank_t spank, int count, char **arguments)
{
    wait_for(value(count, arguments, "wait-in-user-init"));
    return 0;
}

int slurm_spank_task_init_privileged(spank_t spank, int count, char **arguments)
{
    char *directory = value(count, arguments, "private");

    if (!directory)
        return 0;
    return unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) ||
           mount("tmpfs", directory, "tmpfs", 0, "mode=1777") || symlink("/bin/sh", "/tmp/private-sh");
}

int slurm_spank_task_init(spank_t spank, int count, char **arguments)
{
    wait_for(value(count, arguments, "wait-in-task-init"));
    return 0;
}

int slurm_spank_task_exit(spank_t spank, int count, char **arguments)
{
    char *program = value(count, arguments, "at-task-exit");

    if (program)
        system(program);
    return 0;
}
