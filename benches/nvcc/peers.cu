// The algorithms of kernels.rs, as one would write them in CUDA C++.

constexpr int TILE = 16;
constexpr int BLOCK = 256;

extern "C" __global__ void saxpy(float a, const float* __restrict__ x, float* __restrict__ y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + y[i];
}

extern "C" __global__ void transpose(const float* __restrict__ input, float* __restrict__ output, int rows, int cols) {
    __shared__ float tile[TILE][TILE + 1];
    int tx = threadIdx.x, ty = threadIdx.y;
    int top = blockIdx.y * TILE, left = blockIdx.x * TILE;
    if (top + ty < rows && left + tx < cols) tile[ty][tx] = input[(top + ty) * cols + left + tx];
    __syncthreads();
    if (left + ty < cols && top + tx < rows) output[(left + ty) * rows + top + tx] = tile[tx][ty];
}

extern "C" __global__ void naive_matmul(const float* __restrict__ a, const float* __restrict__ b,
                                        float* __restrict__ c, int n) {
    int row = blockIdx.y * blockDim.y + threadIdx.y, col = blockIdx.x * blockDim.x + threadIdx.x;
    if (row < n && col < n) {
        float sum = 0.0f;
        for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + col];
        c[row * n + col] = sum;
    }
}

extern "C" __global__ void tiled_matmul(const float* __restrict__ a, const float* __restrict__ b,
                                        float* __restrict__ c, int n) {
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    int tx = threadIdx.x, ty = threadIdx.y;
    int row = blockIdx.y * TILE + ty, col = blockIdx.x * TILE + tx;
    float sum = 0.0f;
    for (int start = 0; start < n; start += TILE) {
        a_tile[ty][tx] = row < n && start + tx < n ? a[row * n + start + tx] : 0.0f;
        b_tile[ty][tx] = start + ty < n && col < n ? b[(start + ty) * n + col] : 0.0f;
        __syncthreads();
#pragma unroll
        for (int k = 0; k < TILE; k++) sum += a_tile[ty][k] * b_tile[k][tx];
        __syncthreads();
    }
    if (row < n && col < n) c[row * n + col] = sum;
}

extern "C" __global__ void reduction(const float* __restrict__ x, float* __restrict__ sums, int n) {
    __shared__ float partial[BLOCK];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    partial[t] = i < n ? x[i] : 0.0f;
    __syncthreads();
    for (int stride = BLOCK / 2; stride > 0; stride /= 2) {
        if (t < stride) partial[t] += partial[t + stride];
        __syncthreads();
    }
    if (t == 0) sums[blockIdx.x] = partial[0];
}

extern "C" __global__ void stencil(const float* __restrict__ input, float* __restrict__ output, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    int i = y * width + x;
    if (x > 0 && y > 0 && x + 1 < width && y + 1 < height) {
        float around = input[i - 1] + input[i + 1] + input[i - width] + input[i + width];
        output[i] = 0.125f * around + 0.5f * input[i];
    } else {
        output[i] = input[i];
    }
}

struct Body {
    float x, y, z, mass;
};

extern "C" __global__ void n_body(const Body* __restrict__ bodies, float* __restrict__ pulls, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    Body own = bodies[i];
    float ax = 0.0f, ay = 0.0f, az = 0.0f;
    for (int j = 0; j < n; j++) {
        Body other = bodies[j];
        float dx = other.x - own.x, dy = other.y - own.y, dz = other.z - own.z;
        float squared = dx * dx + (dy * dy + (dz * dz + 0.01f));
        float scale = other.mass / (squared * sqrtf(squared));
        ax += dx * scale;
        ay += dy * scale;
        az += dz * scale;
    }
    pulls[3 * i] = ax;
    pulls[3 * i + 1] = ay;
    pulls[3 * i + 2] = az;
}

extern "C" __global__ void mandelbrot(unsigned* __restrict__ counts, int width, int height, float left, float top,
                                      float step, unsigned limit) {
    int px = blockIdx.x * blockDim.x + threadIdx.x, py = blockIdx.y * blockDim.y + threadIdx.y;
    if (px >= width || py >= height) return;
    float cx = px * step + left, cy = py * step + top, x = 0.0f, y = 0.0f;
    unsigned count = 0;
    while (count < limit && x * x + y * y <= 4.0f) {
        float next = x * x - y * y + cx;
        y = 2.0f * x * y + cy;
        x = next;
        count++;
    }
    counts[py * width + px] = count;
}

extern "C" __global__ void histogram(const unsigned* __restrict__ words, unsigned* __restrict__ counts, int n) {
    __shared__ unsigned bins[BLOCK];
    int t = threadIdx.x;
    bins[t] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + t; i < n; i += gridDim.x * blockDim.x) {
        unsigned word = words[i];
        for (int byte = 0; byte < 4; byte++) atomicAdd(&bins[(word >> (8 * byte)) & 0xff], 1);
    }
    __syncthreads();
    atomicAdd(&counts[t], bins[t]);
}

__device__ float warp_sum(float value) {
    for (int distance = 16; distance > 0; distance /= 2) value += __shfl_down_sync(~0u, value, distance);
    return value;
}

extern "C" __global__ void warp_reduction(const float* __restrict__ x, float* __restrict__ sums, int n) {
    __shared__ float partial[BLOCK / 32];
    unsigned lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = warp_sum(i < n ? x[i] : 0.0f);
    if (lane == 0) partial[warp] = sum;
    __syncthreads();
    if (warp == 0) {
        sum = warp_sum(lane < BLOCK / 32 ? partial[lane] : 0.0f);
        if (lane == 0) sums[blockIdx.x] = sum;
    }
}
