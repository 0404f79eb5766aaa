__global__ void k(volatile int *ready,const int *keys,int *o){
  if(threadIdx.x==0){
    if(blockIdx.x==gridDim.x/2 && blockIdx.y==gridDim.y/2 && blockIdx.z==gridDim.z/2) *ready=1;
    while(!*ready);
  } __syncthreads(); }
int main(){ int *r; cudaMalloc(&r,4); cudaMemset(r,0,4); k<<<dim3(32,32,32),256>>>(r,0,0); cudaDeviceSynchronize(); }
