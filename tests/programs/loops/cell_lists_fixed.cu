// Bins atoms into linked cell lists in each frame and adds up the mass in each cell.
#include <cstdio>

struct Atom { Atom *next; unsigned mass; };

__global__ void bin(Atom *atoms, Atom **head, int cells) {
    Atom *a = atoms + threadIdx.x;
    a->mass = threadIdx.x;
    a->next = (Atom *)atomicExch((unsigned long long *)&head[threadIdx.x % cells], (unsigned long long)a);
}

__global__ void weigh(Atom *const *head, unsigned *mass) {
    unsigned m = 0;
    for (const Atom *a = head[threadIdx.x]; a != nullptr; a = a->next)
        m += a->mass;
    mass[threadIdx.x] = m;
}

int main() {
    Atom *atoms, **head;
    unsigned mass[8], *d_mass;
    cudaMalloc(&atoms, 64 * sizeof(Atom));
    cudaMalloc(&head, 8 * sizeof(Atom *));
    cudaMalloc(&d_mass, sizeof mass);
    for (int frame = 0; frame < 2; frame++) {
        cudaMemset(head, 0, 8 * sizeof(Atom *));
        bin<<<1, 64>>>(atoms, head, 8);
        weigh<<<1, 8>>>(head, d_mass);
    }
    cudaMemcpy(mass, d_mass, sizeof mass, cudaMemcpyDeviceToHost);
    printf("%u %u\n", mass[0], mass[7]);
}
