// A square stencil whose radius and weights are known only at run time.

__device__ __forceinline__ void convolve(int radius, int side, const float *__restrict__ x, float *__restrict__ out,
                                         const float *__restrict__ weights) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y * blockDim.y + threadIdx.y;
    if (i >= side || j >= side) return;
    int width = 2 * radius + 1;
    float sum = 0;
    for (int row = 0; row < width; row++)
        for (int column = 0; column < width; column++)
            sum += weights[row * width + column] * x[(j + row) * (side + 2 * radius) + i + column];
    out[j * side + i] = sum;
}

extern "C" __global__ void from_memory(int radius, int side, const float *__restrict__ x, float *__restrict__ out,
                                       const float *__restrict__ weights) {
    convolve(radius, side, x, out, weights);
}

struct Weights {
    float values[64];
};

extern "C" __global__ void from_parameters(int radius, int side, const float *__restrict__ x, float *__restrict__ out,
                                           const __grid_constant__ Weights weights) {
    convolve(radius, side, x, out, weights.values);
}
