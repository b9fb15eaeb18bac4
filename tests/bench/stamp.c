/* Listed first and last in the plugin stack, this adds up the time of whatever stands between. Built with -DTASK, it
 * is the task that prints the sums. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static double now(clockid_t clock)
{
    struct timespec time;

    clock_gettime(clock, &time);
    return time.tv_sec * 1e6 + time.tv_nsec / 1e3;
}

#ifdef TASK
int main(void)
{
    double start = now(CLOCK_MONOTONIC);

    printf("%s to_main=%.1f\n", getenv("STAMP_SUMS"), start - atof(getenv("STAMP_END")));
    return 0;
}
#else
#include <fcntl.h>
#include <pthread.h>
#include <slurm/spank.h>
#include <sys/resource.h>
SPANK_PLUGIN(stamp, 1);

static double loaded, wall, cpu, began, cpu_began;
static pid_t client, stepd;
static char looks[80];

__attribute__((constructor)) static void on_load(void) { loaded = now(CLOCK_MONOTONIC); }

/* Not in srun's watcher process. */
__attribute__((destructor)) static void on_exit_of_client(void)
{
    if (client == getpid())
        dprintf(STDOUT_FILENO, "client=%.1f\n", wall);
}

/* The last line has an argument. */
static int stamp(int last)
{
    if (last) {
        wall += now(CLOCK_MONOTONIC) - began;
    } else {
        began = now(CLOCK_MONOTONIC);
    }
    return 0;
}

int slurm_spank_init(spank_t spank, int last, char **words)
{
    if (!last) {
        /* Slurm loads the whole stack before it calls any of it. */
        wall = now(CLOCK_MONOTONIC) - loaded;
        client = spank_remote(spank) ? 0 : getpid();
    }
    return stamp(last);
}

/* Each look begins with a fork by the watching thread. Until a task ends, slurmstepd has reaped only the looks, so the
 * time of that thread and of all children so far is that of the earlier looks. */
static void before_a_fork(void)
{
    struct rusage children;
    int file;

    if (getpid() != stepd || gettid() == stepd)
        return;
    getrusage(RUSAGE_CHILDREN, &children);
    file = open(looks, O_WRONLY | O_CREAT | O_APPEND, 0644);
    dprintf(file, "%.0f\n", now(CLOCK_THREAD_CPUTIME_ID) + (children.ru_utime.tv_sec + children.ru_stime.tv_sec) * 1e6 +
            children.ru_utime.tv_usec + children.ru_stime.tv_usec);
    close(file);
}

int slurm_spank_init_post_opt(spank_t spank, int last, char **words)
{
    if (!last && spank_getenv(spank, "STAMP_LOOKS", looks, sizeof looks) == ESPANK_SUCCESS) {
        stepd = getpid();
        pthread_atfork(before_a_fork, NULL, NULL);
    }
    return stamp(last);
}

int slurm_spank_local_user_init(spank_t spank, int last, char **words)
{
    if (!getenv("STAMP_STOP"))
        return stamp(last);
    /* The nodes are only names, so nothing may be sent to them. A refusal does not come back here. */
    if (last)
        _exit(0);
    /* srun builds its table at the first use, with or without us. */
    ((char *(*)(const char *))dlsym(RTLD_DEFAULT, "slurm_conf_get_hostname"))("good1");
    dprintf(STDOUT_FILENO, "%.0f\n", now(CLOCK_REALTIME));
    return 0;
}

static void stamp_task(int last)
{
    if (last) {
        stamp(last);
        cpu += now(CLOCK_THREAD_CPUTIME_ID) - cpu_began;
    } else {
        cpu_began = now(CLOCK_THREAD_CPUTIME_ID);
        stamp(last);
    }
}

int slurm_spank_task_init_privileged(spank_t spank, int last, char **words)
{
    stamp_task(last);
    return 0;
}

int slurm_spank_task_init(spank_t spank, int last, char **words)
{
    char text[80];

    stamp_task(last);
    if (last) {
        snprintf(text, sizeof text, "node=%.1f task_cpu=%.1f", wall, cpu);
        spank_setenv(spank, "STAMP_SUMS", text, 1);
        snprintf(text, sizeof text, "%.1f", now(CLOCK_MONOTONIC));
        spank_setenv(spank, "STAMP_END", text, 1);
    }
    return 0;
}
#endif
