// Box office: each warp handles one request, first come, first served.
#include <stdio.h>

struct BoxOffice { unsigned next_ticket, now_serving; int owner[20], sold, refused; };
__device__ BoxOffice office;

#define TAKE_TURN(o) do { unsigned t_ = atomicAdd(&(o)->next_ticket, 1u); \
    while (*(volatile unsigned *)&(o)->now_serving != t_) __nanosleep(40); __threadfence(); } while (0)
#define END_TURN(o) do { __threadfence(); atomicAdd(&(o)->now_serving, 1u); } while (0)

__global__ void book(int seats)
{
    const int request = blockIdx.x * blockDim.y + threadIdx.y;
    const int seat = request * 7 % seats;
    volatile BoxOffice *v = &office;
    if (threadIdx.x != 0) goto out;

    TAKE_TURN(&office);
    if (v->owner[seat]) {
        v->refused += 1;
        goto out;
    }
    v->owner[seat] = request + 1;
    v->sold += 1;

    END_TURN(&office);
out:
    return;
}

int main(void)
{
    BoxOffice h;
    book<<<6, dim3(32, 4)>>>(20);
    cudaMemcpyFromSymbol(&h, office, sizeof h);
    printf("sold %d, refused %d\n", h.sold, h.refused);
    return 0;
}
