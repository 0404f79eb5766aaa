__device__ int count, gen;
__global__ void k(float *x){ x[blockIdx.x]+=1; __syncthreads();
  if(!threadIdx.x){ int g=atomicAdd(&gen,0);
    if(atomicAdd(&count,1)==gridDim.x-1){ count=0; __threadfence(); atomicAdd(&gen,1); }
    else while(atomicCAS(&gen,g,g)==g);
  } __syncthreads(); }
int main(){ float *x; cudaMalloc(&x,40000); k<<<2000,512>>>(x); cudaDeviceSynchronize(); }
