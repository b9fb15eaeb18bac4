/* stuckfs DIRECTORY: mount a FUSE file system that takes each request and never answers, as a hung client of CVMFS, s3fs
 * or sshfs does. No signal ends a process that waits on it; the end of this server does. It prints who has asked. */
#include <fcntl.h>
#include <linux/fuse.h>
#include <stdio.h>
#include <sys/mount.h>
#include <unistd.h>

static union {
    struct fuse_in_header header;
    char bytes[1 << 21];
} request;

/* Without FUSE_PARALLEL_DIROPS, all but the first to ask would wait for a lock and never be heard of. */
static int greet(int device)
{
    struct {
        struct fuse_out_header header;
        struct fuse_init_out init;
    } reply = {
        .header = { .len = sizeof reply, .unique = request.header.unique },
        .init = { .major = 7, .minor = 26, .flags = FUSE_PARALLEL_DIROPS },
    };
    return write(device, &reply, sizeof reply) == sizeof reply;
}

static void report(const char *directory)
{
    const char *name = request.header.opcode == FUSE_LOOKUP ? request.bytes + sizeof request.header : "";

    printf("stuck: process %u waits on %s/%s\n", request.header.pid, directory, name);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    char options[128];
    int device = open("/dev/fuse", O_RDWR);

    if (argc != 2 || device < 0)
        return fputs("usage: stuckfs DIRECTORY, with access to /dev/fuse\n", stderr), 1;
    snprintf(options, sizeof options, "fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other", device);
    if (mount("stuck", argv[1], "fuse", 0, options) || read(device, &request, sizeof request) < 0 || !greet(device))
        return perror(argv[1]), 1;
    /* Standard output stays, and whoever started this may be waiting for the others. */
    close(STDIN_FILENO);
    close(STDERR_FILENO);
    if (daemon(0, 1))
        return 1;
    while (read(device, &request, sizeof request) > 0)
        if (request.header.opcode != FUSE_INTERRUPT)
            report(argv[1]);
    return 0;
}
