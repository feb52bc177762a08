// SHA-256 as in sha256.rs, which fills in the two lists of constants.

__constant__ unsigned rounds[64] = {ROUNDS};

__device__ unsigned rotate(unsigned x, int by) { return __funnelshift_r(x, x, by); }

__device__ __forceinline__ void compress(unsigned* state, unsigned* words) {
    unsigned a = state[0], b = state[1], c = state[2], d = state[3];
    unsigned e = state[4], f = state[5], g = state[6], h = state[7];
#pragma unroll
    for (int round = 0; round < 64; round++) {
        if (round >= 16) {
            unsigned early = words[(round + 1) % 16], late = words[(round + 14) % 16];
            words[round % 16] += (rotate(early, 7) ^ rotate(early, 18) ^ early >> 3) + words[(round + 9) % 16] +
                                 (rotate(late, 17) ^ rotate(late, 19) ^ late >> 10);
        }
        unsigned first = h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + (e & f ^ ~e & g) + rounds[round] +
                         words[round % 16];
        unsigned second = (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + (a & b ^ a & c ^ b & c);
        h = g, g = f, f = e, e = d + first, d = c, c = b, b = a, a = first + second;
    }
    state[0] += a, state[1] += b, state[2] += c, state[3] += d;
    state[4] += e, state[5] += f, state[6] += g, state[7] += h;
}

extern "C" __global__ void hash(int len, int count, const unsigned char* __restrict__ messages,
                                unsigned char* __restrict__ digests) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    const unsigned char* message = messages + (size_t)i * len;
    unsigned state[8] = {START};
    int blocks = (len + 72) / 64;
    for (int block = 0; block < blocks; block++) {
        const unsigned char* rest = message + 64 * block;
        int left = len - 64 * block;
        unsigned words[16] = {};
        if (left >= 64) {
#pragma unroll
            for (int index = 0; index < 64; index++) words[index / 4] = words[index / 4] << 8 | rest[index];
        } else {
#pragma unroll
            for (int index = 0; index < 64; index++)
                words[index / 4] = words[index / 4] << 8 | (index < left ? rest[index] : index == left ? 0x80 : 0);
        }
        if (block + 1 == blocks) words[14] = len >> 29, words[15] = len << 3;
        compress(state, words);
    }
#pragma unroll
    for (int index = 0; index < 32; index++) digests[(size_t)i * 32 + index] = state[index / 4] >> (24 - 8 * (index % 4));
}
