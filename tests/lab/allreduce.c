/* The smallest job that needs its ranks to reach each other, with short messages and with long ones. */
#include <mpi.h>
#include <stdio.h>
#include <sys/resource.h>

enum { COUNT = 1 << 16 };
static int mine[COUNT], sums[COUNT];

int main(int argc, char **argv)
{
    int rank, size, sum;
    struct rlimit files;

    if (argc > 1)
        return puts("usage") < 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int i = 0; i < COUNT; i++)
        mine[i] = rank + 1;
    MPI_Allreduce(mine, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Allreduce(mine, sums, COUNT, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    getrlimit(RLIMIT_NOFILE, &files);
    if (rank == 0)
        printf("ALLREDUCE %s n=%d files=%lu\n", sum == size * (size + 1) / 2 && sums[COUNT - 1] == sum ? "OK" : "WRONG",
               size, (unsigned long)files.rlim_cur);
    fflush(stdout);
    MPI_Finalize();
    return 0;
}
