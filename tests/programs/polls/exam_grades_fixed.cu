// Homework 4: histogram of exam scores, merged one warp at a time.
#include <stdio.h>

__global__ void gradeKernel(int* scores, int* hist)
{
	__shared__ int lock;
	__shared__ volatile int bins[4];
	int tid = threadIdx.x, lane = tid % 32;
	if (tid == 0) lock = 0;
	if (tid < 4) bins[tid] = 0;
	__syncthreads();

	int count[4];
	for (int b = 0; b < 4; b++)
		count[b] = __popc(__ballot_sync(0xffffffff, scores[tid] / 25 == b));

	if (lane == 0) {
		while (atomicCAS(&lock, 0, 1) != 0);
		__threadfence_block();
		for (int b = 0; b < 4; b++) bins[b] += count[b];
		__threadfence_block();
	}
	if (lane == 0) atomicExch(&lock, 0);

	__syncthreads();
	if (tid < 4) hist[tid] = bins[tid];
}

int main()
{
	int scores[128], hist[4], *d_scores, *d_hist;
	for (int i = 0; i < 128; i++) scores[i] = i * 13 % 100;
	cudaMalloc(&d_scores, sizeof(scores));
	cudaMalloc(&d_hist, sizeof(hist));
	cudaMemcpy(d_scores, scores, sizeof(scores), cudaMemcpyHostToDevice);
	gradeKernel<<<1, 128>>>(d_scores, d_hist);
	cudaMemcpy(hist, d_hist, sizeof(hist), cudaMemcpyDeviceToHost);
	printf("%d %d %d %d\n", hist[0], hist[1], hist[2], hist[3]);
	return 0;
}
