__global__ void clear(int *f){ f[threadIdx.x]=0; }
__global__ void finish(int *f){ f[threadIdx.x]=2; }
__global__ void k(volatile int *f,int n){ if(threadIdx.x) return; int b=blockIdx.x;
  if(b) while(f[b-1]==0);
  if(b<n) f[b]=1; }
int main(){ int *a; cudaMalloc(&a,64); clear<<<1,16>>>(a); k<<<16,32>>>(a,8); finish<<<1,16>>>(a); cudaDeviceSynchronize(); }
