__global__ void scan(volatile int *ready,volatile int *err,const int *in,int *sum){
  int b=blockIdx.x;
  if(threadIdx.x==0){
    if(in[b]<0){ *err=1; return; }
    if(b>0) while(!ready[b-1] && !*err);
    sum[b]=in[b]+(b?sum[b-1]:0); __threadfence();
    if(in[b]>0) ready[b]=1;
  }
  __syncthreads(); }
int main(){ int *r,*e,*x,*s,B=3000; cudaMalloc(&r,B*4); cudaMalloc(&e,4); cudaMalloc(&s,B*4); cudaMallocManaged(&x,B*4); for(int i=0;i<B;i++)x[i]=i!=5;
 cudaMemset(r,0,B*4); cudaMemset(e,0,4); scan<<<B,256>>>(r,e,x,s); cudaDeviceSynchronize(); }
