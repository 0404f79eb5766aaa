// What each kernel of ../overhead/kernels.cu computes, as one would write it for one core.
#include <algorithm>
#include <cmath>

extern "C" {

void saxpy(const float* x, float* y, int n) {
    for (int i = 0; i < n; ++i) y[i] = 0.5f * x[i] + y[i];
}

void histogram(const float* x, float* y, int n) {
    unsigned bins[256] = {};
    for (int i = 0; i < n; ++i) ++bins[(int)(x[i] * 255.0f)];
    for (int i = 0; i < 256; ++i) y[i] += bins[i];
}

void transpose(const float* x, float* y, int n) {
    for (int top = 0; top < n; top += 32)
        for (int left = 0; left < n; left += 32)
            for (int col = left; col < left + 32; ++col)
                for (int row = top; row < top + 32; ++row) y[col * n + row] = x[row * n + col];
}

static void sums_of(int width, const float* x, float* y, int n) {
    for (int part = 0; part < n / width; ++part) {
        float sum = 0.0f;
        for (int i = 0; i < width; ++i) sum += x[part * width + i];
        y[part] = sum;
    }
}

void tree_sum(const float* x, float* y, int n) { sums_of(256, x, y, n); }

void shuffle_sum(const float* x, float* y, int n) { sums_of(32, x, y, n); }

void tiled_matmul(const float* x, float* y, int n) {
    const float* other = x + n * n;
    std::fill(y, y + n * n, 0.0f);
    for (int row = 0; row < n; ++row)
        for (int k = 0; k < n; ++k) {
            const float factor = x[row * n + k];
            for (int col = 0; col < n; ++col) y[row * n + col] += factor * other[k * n + col];
        }
}

void mandelbrot(const float*, float* y, int n) {
    for (int row = 0; row < n; ++row)
        for (int col = 0; col < n; ++col) {
            float cr = 3.0f * col / n - 2.0f, ci = 3.0f * row / n - 1.5f, zr = 0.0f, zi = 0.0f;
            int steps = 0;
            for (; steps < 1000 && zr * zr + zi * zi < 4.0f; ++steps) {
                float next = zr * zr - zi * zi + cr;
                zi = 2.0f * zr * zi + ci;
                zr = next;
            }
            y[row * n + col] = steps;
        }
}

void nbody(const float* x, float* y, int n) {
    for (int i = 0; i < n; ++i) {
        const float* me = x + 4 * i;
        float pull = 0.0f;
        for (const float* other = x; other < x + 4 * n; other += 4) {
            float dx = other[0] - me[0], dy = other[1] - me[1], dz = other[2] - me[2];
            float r = 1.0f / std::sqrt(dx * dx + dy * dy + dz * dz + 1e-3f);
            pull += other[3] * dx * r * r * r;
        }
        y[i] = pull;
    }
}

void run_length(const float* x, float* y, int n) {
    for (int i = 0; i < n / 4; ++i) {
        int length = 0;
        for (int at = i; x[at] > 0.02f; at = (at + 1) & (n - 1)) ++length;
        y[i] = length;
    }
}

void staged_sum(const float* x, float* y, int n) {
    std::fill(y, y + 64 * 256, 0.0f);
    for (int base = 0; base < n; base += 256) {
        float* sums = y + base / 1024 % 64 * 256;
        for (int i = 0; i < 256; ++i) sums[i] += x[base + i];
    }
}
}
