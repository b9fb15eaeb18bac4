/* holder SECONDS MAPPINGS SOCKETS STUCK: a task that is linked to MPI, and holds so many mappings of its own file and
 * connected sockets. With STUCK, rank 0 keeps calling an address of the lab's network that no node has. */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static void hold_mappings(int count)
{
    int file = open("/proc/self/exe", O_RDONLY);

    while (count-- > 0)
        if (mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, file, 0) == MAP_FAILED)
            err(1, "mmap");
}

static void hold_sockets(int count)
{
    struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    struct sockaddr *own = (struct sockaddr *)&address;
    socklen_t length = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);

    if (bind(listener, own, length) || listen(listener, 1) || getsockname(listener, own, &length))
        err(1, "listen");
    for (; count > 0; count -= 2)
        if (connect(socket(AF_INET, SOCK_STREAM, 0), own, length) || accept(listener, NULL, NULL) < 0)
            err(1, "connect");
}

static void call_nobody(void)
{
    struct sockaddr_in address = { AF_INET, htons(80), { inet_addr("10.77.0.250") } };
    int caller = socket(AF_INET, SOCK_STREAM, 0);

    if (connect(caller, (struct sockaddr *)&address, sizeof address) == 0)
        errx(1, "it has answered");
    close(caller);
}

int main(int count, char **words)
{
    time_t end = time(NULL) + atoi(words[1]);
    int is_first = atoi(getenv("SLURM_PROCID")) == 0;

    hold_mappings(atoi(words[2]));
    hold_sockets(atoi(words[3]));
    while (time(NULL) < end) {
        if (is_first && atoi(words[4]))
            call_nobody();
        else
            sleep(end - time(NULL));
    }
    if (is_first)
        puts("held");
    return 0;
}
