// Copies and fills.
#include <cstring>

#include "memory.h"
#include "stream.h"

using namespace standin;

namespace {

// A real driver also copies pageable memory, but may block to do it, and a Go slice may be gone
// by the time a graph replays the copy.
CUresult checkRange(Region::Kind kind, uintptr_t address, size_t bytes, Access access) {
  const Region* region = allocationNear(address);
  if (!region || region->kind != kind) {
    const char* wanted = kind == Region::device ? "device" : "pinned";
    return misuse(CUDA_ERROR_INVALID_VALUE, format("%#lx is not %s memory", address, wanted));
  }
  if (!region->holds(address, bytes)) {
    return misuse(CUDA_ERROR_INVALID_VALUE, outOfBounds(region, address, bytes, access));
  }
  return CUDA_SUCCESS;
}

Work copyWork(const char* name, uintptr_t to, uintptr_t from, size_t bytes) {
  auto run = [=] {
    if (touchRange(from, bytes, Access::read, Unwritten::tolerate) &&
        touchRange(to, bytes, Access::write, Unwritten::tolerate)) {
      memcpy(reinterpret_cast<void*>(to), reinterpret_cast<const void*>(from), bytes);
    }
  };
  return {name, run};
}

}  // namespace

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* host, size_t bytes, CUstream stream) {
  ENTER(context);
  auto from = reinterpret_cast<uintptr_t>(host);
  RETURN_IF_ERROR(checkRange(Region::pinned, from, bytes, Access::read));
  RETURN_IF_ERROR(checkRange(Region::device, to, bytes, Access::write));
  Work work = copyWork("copy to the device", to, from, bytes);
  work.borrowed = {static_cast<const char*>(host), bytes};
  return enqueue(stream, work);
}

CUresult cuMemcpyDtoHAsync(void* host, CUdeviceptr from, size_t bytes, CUstream stream) {
  ENTER(context);
  auto to = reinterpret_cast<uintptr_t>(host);
  RETURN_IF_ERROR(checkRange(Region::device, from, bytes, Access::read));
  RETURN_IF_ERROR(checkRange(Region::pinned, to, bytes, Access::write));
  return enqueue(stream, copyWork("copy to the host", to, from, bytes));
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  ENTER(context);
  RETURN_IF_ERROR(checkRange(Region::device, from, bytes, Access::read));
  RETURN_IF_ERROR(checkRange(Region::device, to, bytes, Access::write));
  if (to < from + bytes && from < to + bytes) return misuse(CUDA_ERROR_INVALID_VALUE, "the ranges overlap");
  return enqueue(stream, copyWork("copy on the device", to, from, bytes));
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t words, CUstream stream) {
  ENTER(context);
  size_t bytes = words * sizeof value;
  if (to % sizeof value != 0) return misuse(CUDA_ERROR_INVALID_VALUE, "the address is misaligned");
  RETURN_IF_ERROR(checkRange(Region::device, to, bytes, Access::write));
  auto run = [=] {
    if (touchRange(to, bytes, Access::write, Unwritten::tolerate)) {
      std::fill_n(reinterpret_cast<unsigned*>(to), words, value);
    }
  };
  return enqueue(stream, {"fill", run});
}
