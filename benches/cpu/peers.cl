// The kernels of kernels.rs that have barriers, in OpenCL C.

#define TILE 16
#define GROUP 256

kernel void matmul(global const float *restrict a, global const float *restrict b, global float *restrict c,
                   ulong n) {
    local float left[TILE][TILE], right[TILE][TILE];
    size_t x = get_local_id(0), y = get_local_id(1), column = get_global_id(0), row = get_global_id(1);
    float sum = 0.0f;
    for (size_t tile = 0; tile < n / TILE; tile++) {
        left[y][x] = a[row * n + tile * TILE + x];
        right[y][x] = b[(tile * TILE + y) * n + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (size_t k = 0; k < TILE; k++) {
            sum += left[y][k] * right[k][x];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * n + column] = sum;
}

kernel void reduce(global const float *restrict x, global float *restrict sums) {
    local float partial[GROUP];
    size_t t = get_local_id(0);
    partial[t] = x[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (size_t stride = GROUP / 2; stride > 0; stride /= 2) {
        if (t < stride) {
            partial[t] += partial[t + stride];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (t == 0) {
        sums[get_group_id(0)] = partial[0];
    }
}
