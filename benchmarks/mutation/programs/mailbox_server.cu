// Block 0 serves requests from the other blocks, each of which has a mailbox.
struct Mailbox {
    volatile int request;
    volatile int reply;
};

__global__ void serve(Mailbox *boxes, int *sum) {
    int clients = gridDim.x - 1;  // serves: served
    if (blockIdx.x == 0) {
        int served = 0;  // serves: served reply
        while (served < clients) {  // waits: served
            for (int c = 1; c <= clients; c++) {  // waits: served
                int question = boxes[c].request;  // waits: served
                if (question == 0) continue;  // waits: served
                boxes[c].request = 0;
                boxes[c].reply = question * question;  // serves: reply
                served++;  // serves: served
            }
        }
    } else {
        int me = blockIdx.x;  // serves: served reply
        // return if: me % 2 == 0
        boxes[me].request = me;  // serves: served reply
        while (boxes[me].reply == 0) {}  // waits: reply
        atomicAdd(sum, boxes[me].reply);
    }
}

int main() {
    Mailbox *boxes;
    int *sum;
    cudaMalloc(&boxes, 8 * sizeof(Mailbox));
    cudaMalloc(&sum, sizeof(int));
    cudaMemset(boxes, 0, 8 * sizeof(Mailbox));
    cudaMemset(sum, 0, sizeof(int));
    serve<<<4, 1>>>(boxes, sum);
    int h;
    cudaMemcpy(&h, sum, sizeof h, cudaMemcpyDeviceToHost);
    return h != 14;
}
