/* Holds each task until its step has come this far on every node. The lab's nodes share a few cores, so a launch on 64
 * of them is spread over a second or more, where nodes with cores of their own start together. */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include <slurm/spank.h>

SPANK_PLUGIN(together, 1)

/* The argument is a directory that all nodes share. Each task adds a byte to its job's file there. */
int slurm_spank_task_init(spank_t spank, int count, char **arguments)
{
    uint32_t job, tasks;
    struct stat arrived;
    char path[4096];
    int file;

    if (count != 1 || spank_get_item(spank, S_JOB_ID, &job) || spank_get_item(spank, S_JOB_TOTAL_TASK_COUNT, &tasks))
        return -1;
    snprintf(path, sizeof path, "%s/arrived.%u", arguments[0], job);
    file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (file < 0 || write(file, "x", 1) != 1)
        return -1;
    while (fstat(file, &arrived) == 0 && arrived.st_size < tasks)
        usleep(20000);
    return close(file);
}
