__global__ void k(volatile int *ready,volatile int *abort_,int n){
  if(blockIdx.x==0){ if(threadIdx.x==n) *ready=1; }
  else while(!*ready && !*abort_);
}
__global__ void shutdown(volatile int *abort_){ *abort_=1; }
int main(){ int *r,*a; cudaMalloc(&r,4); cudaMalloc(&a,4); cudaMemset(r,0,4); cudaMemset(a,0,4); k<<<4,32>>>(r,a,32); shutdown<<<1,1>>>(a); cudaDeviceSynchronize(); }
