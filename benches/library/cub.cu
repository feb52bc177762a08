// CUB's device-wide algorithms behind a C interface. With a null `scratch`, each only reports its size.
// CUB tunes by the count's type, and sorts keys faster with a 64-bit count than with an int.
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>

namespace {
struct BelowHalf {
    __device__ bool operator()(float value) const { return value < 0.5f; }
};

template <class T> T *as(void *pointer) { return static_cast<T *>(pointer); }
}

#define ENTRY(name) extern "C" int name(void *scratch, size_t *bytes, void **p, int n, cudaStream_t stream)

ENTRY(sum) {
    return cub::DeviceReduce::Sum(scratch, *bytes, as<float>(p[0]), as<float>(p[1]), n, stream);
}

ENTRY(inclusive_sum) {
    return cub::DeviceScan::InclusiveSum(scratch, *bytes, as<float>(p[0]), as<float>(p[1]), n, stream);
}

ENTRY(select_below_half) {
    return cub::DeviceSelect::If(
        scratch, *bytes, as<float>(p[0]), as<float>(p[1]), as<long long>(p[2]), n, BelowHalf{}, stream);
}

// Both sorts give -1 unless the result lies in the first buffer.
ENTRY(sort_keys) {
    cub::DoubleBuffer<unsigned> keys(as<unsigned>(p[0]), as<unsigned>(p[1]));
    int status = cub::DeviceRadixSort::SortKeys(scratch, *bytes, keys, size_t(n), 0, 32, stream);
    return status ? status : -keys.selector;
}

ENTRY(sort_pairs) {
    cub::DoubleBuffer<unsigned> keys(as<unsigned>(p[0]), as<unsigned>(p[1]));
    cub::DoubleBuffer<unsigned> values(as<unsigned>(p[2]), as<unsigned>(p[3]));
    int status = cub::DeviceRadixSort::SortPairs(scratch, *bytes, keys, values, size_t(n), 0, 32, stream);
    return status ? status : -keys.selector;
}
