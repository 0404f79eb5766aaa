__global__ void k(volatile int *flags,int n){
  int b=blockIdx.x;
  if(threadIdx.x==0){
    if(n%2) flags[b]=1;
    else flags[b+1]=1;
    while(!flags[0]);
  } }
int main(){ int *h; cudaMalloc(&h,400); cudaMemset(h,0,400); k<<<8,32>>>(h,64); cudaDeviceSynchronize(); }
