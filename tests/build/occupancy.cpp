// Prints how many blocks fit on an SM by the toolkit's calculator, for each line of input: a card and a block.
// It prints -1 for a card that the toolkit does not know.
#include <cuda_occupancy.h>

#include <iostream>

int main() {
    cudaOccDeviceProp card;
    cudaOccFuncAttributes kernel;
    cudaOccDeviceState state;
    card.maxThreadsPerBlock = kernel.maxThreadsPerBlock = 1024;
    card.warpSize = 32;
    card.numSms = 1;
    card.sharedMemPerBlock = 48 << 10;
    kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
    int capability, threads;
    size_t shared;
    while (std::cin >> capability >> card.maxThreadsPerMultiprocessor >> card.regsPerMultiprocessor >>
           card.sharedMemPerMultiprocessor >> card.reservedSharedMemPerBlock >> threads >> kernel.numRegs >> shared >>
           kernel.numBlockBarriers) {
        card.computeMajor = capability / 10;
        card.computeMinor = capability % 10;
        card.regsPerBlock = card.regsPerMultiprocessor;
        card.sharedMemPerBlockOptin = card.sharedMemPerMultiprocessor - card.reservedSharedMemPerBlock;
        kernel.maxDynamicSharedSizeBytes = card.sharedMemPerBlockOptin;
        cudaOccResult result;
        const bool failed = cudaOccMaxActiveBlocksPerMultiprocessor(&result, &card, &kernel, &state, threads, shared);
        std::cout << (failed ? -1 : result.activeBlocksPerMultiprocessor) << '\n';
    }
}
