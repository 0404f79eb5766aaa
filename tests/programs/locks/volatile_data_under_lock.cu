struct Bucket { int lock, n, keys[4]; };
__device__ bool insert(Bucket *b, int key) {
  while (atomicCAS(&b->lock, 0, 1)) ;
  __threadfence();
  volatile Bucket *v = b;
  if (v->n == 4) return false;
  v->keys[v->n] = key; v->n = v->n + 1;
  __threadfence();
  atomicExch(&b->lock, 0);
  return true;
}
__global__ void fill(Bucket *t, int *fails) { int k = blockIdx.x*blockDim.x+threadIdx.x; if (!insert(&t[(k*2654435761u)>>28], k)) atomicAdd(fails,1); }
int main(){ Bucket *t; int *f; cudaMalloc(&t,16*sizeof(Bucket)); cudaMemset(t,0,16*sizeof(Bucket)); cudaMalloc(&f,4); fill<<<2,64>>>(t,f); cudaDeviceSynchronize(); }
