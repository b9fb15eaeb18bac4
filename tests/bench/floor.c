/* The least that a plugin can do for the routine repair: it looks at nothing. */
#include <stdint.h>
#include <sys/resource.h>

#include <slurm/spank.h>

SPANK_PLUGIN(floor, 1);

int slurm_spank_task_init(spank_t spank, int count, char **words)
{
    struct rlimit limit;

    getrlimit(RLIMIT_MEMLOCK, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_MEMLOCK, &limit);
    spank_unsetenv(spank, "SLURM_RLIMIT_MEMLOCK");
    spank_setenv(spank, "FLOOR_REPAIRED", "memlock-limit", 1);
    return 0;
}
