// Usage: mpi_collectives OP BYTES RUNS REWRITE. Prints the median time in ms; fails on a wrong element.
// BYTES is the longer of the input and the output. Float32, out of place, with the root at rank 0.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kWarmUpRuns = 5 };

static const char* op;
static int rank, size, count;

static int is(const char* name) { return strcmp(op, name) == 0; }

static float valueOf(int member, long at, int seed) { return (float)((at + 7 * member + seed) % 61); }

static float expectedAt(long at, int seed) {
  const long position = at % count + (is("reducescatter") || is("alltoall") ? (long)rank * count : 0);
  if (!is("allreduce") && !is("reducescatter")) return valueOf((int)(at / count), position, seed);
  float sum = 0;
  for (int member = 0; member < size; member++) sum += valueOf(member, position, seed);
  return sum;
}

// MPI's broadcast has one buffer, so its root makes no copy for itself.
static void run(float* input, float* output) {
  if (is("allreduce")) MPI_Allreduce(input, output, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  if (is("broadcast")) MPI_Bcast(rank == 0 ? input : output, count, MPI_FLOAT, 0, MPI_COMM_WORLD);
  if (is("allgather")) MPI_Allgather(input, count, MPI_FLOAT, output, count, MPI_FLOAT, MPI_COMM_WORLD);
  if (is("reducescatter")) MPI_Reduce_scatter_block(input, output, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  if (is("alltoall")) MPI_Alltoall(input, count, MPI_FLOAT, output, count, MPI_FLOAT, MPI_COMM_WORLD);
}

static int compare(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  op = argv[1];
  const int runs = atoi(argv[3]);
  const int rewrite = atoi(argv[4]);
  const int inputBlocks = is("reducescatter") || is("alltoall") ? size : 1;
  const int outputBlocks = is("allgather") || is("alltoall") ? size : 1;
  count = (int)(atol(argv[2]) / sizeof(float) / (inputBlocks > outputBlocks ? inputBlocks : outputBlocks));
  float* input = calloc((size_t)count * inputBlocks, sizeof(float));
  float* output = calloc((size_t)count * outputBlocks, sizeof(float));
  double* times = calloc(runs, sizeof(double));

  int seed = 0;
  for (int turn = -kWarmUpRuns; turn < runs; turn++) {
    if (turn == -kWarmUpRuns || turn == 0 || rewrite) {
      seed++;
      for (long at = 0; at < (long)count * inputBlocks; at++) input[at] = valueOf(rank, at, seed);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    double taken = MPI_Wtime();
    run(input, output);
    taken = MPI_Wtime() - taken;
    // A collective is done when its slowest rank is.
    MPI_Allreduce(MPI_IN_PLACE, &taken, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    if (turn >= 0) times[turn] = taken;
  }

  const float* result = is("broadcast") && rank == 0 ? input : output;
  for (long at = 0; at < (long)count * outputBlocks; at++) {
    if (result[at] == expectedAt(at, seed)) continue;
    fprintf(stderr, "rank %d has a wrong element at %ld\n", rank, at);
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  qsort(times, runs, sizeof(double), compare);
  if (rank == 0) printf("%f\n", times[runs / 2] * 1000);
  return MPI_Finalize();
}
