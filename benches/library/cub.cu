// CUB's device-wide algorithms behind a C interface. With a null `scratch`, each only reports its size.
// CUB tunes by the count's type, so each comes as NAME_int and as NAME_size_t.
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

#define EXPORT(name, Count) \
    extern "C" int name##_##Count(void *scratch, size_t *bytes, void **p, int n, cudaStream_t stream) { \
        return name(scratch, bytes, p, Count(n), stream); \
    }
#define HEAD(name) \
    template <class Count> int name(void *scratch, size_t *bytes, void **p, Count n, cudaStream_t stream)
#define ENTRY(name) HEAD(name); EXPORT(name, int) EXPORT(name, size_t) HEAD(name)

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
    int status = cub::DeviceRadixSort::SortKeys(scratch, *bytes, keys, n, 0, 32, stream);
    return status ? status : -keys.selector;
}

ENTRY(sort_pairs) {
    cub::DoubleBuffer<unsigned> keys(as<unsigned>(p[0]), as<unsigned>(p[1]));
    cub::DoubleBuffer<unsigned> values(as<unsigned>(p[2]), as<unsigned>(p[3]));
    int status = cub::DeviceRadixSort::SortPairs(scratch, *bytes, keys, values, n, 0, 32, stream);
    return status ? status : -keys.selector;
}
