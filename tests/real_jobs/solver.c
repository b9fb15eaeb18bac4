/* A hybrid of MPI and OpenMP. Each macro adds one thing that real programs do, and MISHAP names one that befalls it. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static int meets(const char *mishap) { return !strcmp(getenv("MISHAP") ?: "", mishap); }

static void save(const char *directory)
{
    static char block[1 << 20];
    char path[256];

    snprintf(path, sizeof path, "%s/checkpoint", directory);
    FILE *file = fopen(path, "w");
    if (!file || fwrite(block, sizeof block, 1, file) != 1 || fclose(file)) {
        fprintf(stderr, "solver: cannot write '%s': %m\n", path);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

int main(int argc, char **argv)
{
    int rank, size, level, ranks, one = 1;
    long sum = 0;

#ifdef SETS
    setenv("OMPI_MCA_btl_tcp_if_include", "eth0", 1);
    setenv("UCX_NET_DEVICES", "eth0", 0);
#endif
#ifdef CHILD
    /* As a driver, it never starts its own MPI. */
    if (argc > 1)
        return system(argv[1]) != 0;
#endif
    /* It needs no MPI for this, which lasts long enough to be watched. */
    if (argc > 1 && !strcmp(argv[1], "--convert")) {
        sleep(3);
        return puts("RESULT converted") < 0;
    }
    if (argc > 1)
        return puts("RESULT usage") < 0;
    /* A rank that waits spins, and must not starve the other clusters. */
    nice(19);
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
#pragma omp parallel for reduction(+ : sum) num_threads(2)
    for (int i = 0; i < 1000; i++)
        sum += i;
    MPI_Barrier(MPI_COMM_WORLD);
#ifdef WINDOW
    MPI_Win window;
    MPI_Comm node;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Win_create(&one, sizeof one, sizeof one, MPI_INFO_NULL, node, &window);
    MPI_Win_fence(0, window);
    MPI_Get(&level, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
#endif
    if (rank == size - 1 && meets("kill")) {
        sleep(2);
        raise(SIGKILL);
    }
    if (rank == size - 1 && meets("stop")) {
        sleep(2);
        raise(SIGSTOP);
    }
    if (rank == size - 1 && meets("cut")) {
        fclose(fopen("/run/scratch/cut", "w"));
        sleep(2);
    }
    if (meets("toil")) {
        time_t end = time(NULL) + 80;
#pragma omp parallel
        while (time(NULL) < end)
            ;
    }
    if (rank == 0 && getenv("RESULTS"))
        save(getenv("RESULTS"));
    MPI_Allreduce(&one, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%c\xff\xfe%ld\nRESULT n=%d\n", 0, sum, ranks);
    fflush(stdout);
    /* allreduce.c says why. */
    usleep(500 * 1000);
    return MPI_Finalize();
}
