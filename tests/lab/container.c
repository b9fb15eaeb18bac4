/* Stands in for pyxis: with --container-image=DIRECTORY, its task_init moves the task into that root, which has no way
 * to munge. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

#include <slurm/spank.h>

SPANK_PLUGIN(pyxis, 1)

static char *image;

static int take_image(int value, const char *argument, int remote)
{
    image = strdup(argument);
    return 0;
}

int slurm_spank_init(spank_t spank, int count, char **arguments)
{
    static struct spank_option option = {"container-image", "DIRECTORY", "", 1, 0, take_image};

    return spank_option_register(spank, &option);
}

int slurm_spank_task_init(spank_t spank, int count, char **arguments)
{
    const char *shared[] = {"/usr", "/etc", "/dev", "/proc", "/sys", "/tmp"};
    char place[4096];

    if (!image)
        return 0;
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS))
        return -1;
    for (size_t i = 0; i < sizeof shared / sizeof *shared; i++) {
        snprintf(place, sizeof place, "%s%s", image, shared[i]);
        if (mount(shared[i], place, NULL, MS_BIND | MS_REC, NULL))
            return -1;
    }
    return chroot(image) || chdir("/") ? -1 : 0;
}
