#include "tools/sim/address_space.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <iterator>

#include "absl/strings/str_cat.h"

namespace lockstep::sim {
namespace {

// Linux leaves this range alone, so a host that dereferences a device pointer crashes.
constexpr uint64_t kFirstAddress = uint64_t{0x10} << 40;
constexpr uint64_t kLastAddress = uint64_t{0x50} << 40;
// A lost carry moves an address by 4 GiB; it must not land in a neighbour.
constexpr uint64_t kGap = uint64_t{5} << 30;
constexpr uint64_t kAlignment = 4096;

// Linux allows a process about 65,000 mappings.
constexpr uint64_t kMostSharedCopies = 8192;

}  // namespace

absl::Status Region::FillRepeating(std::span<const uint8_t> pattern) const {
  if (pattern.empty()) return absl::InvalidArgumentError("the pattern is empty");
  const uint64_t copies = std::min(size / pattern.size(), kMostSharedCopies);
  uint64_t filled = 0;
  if (copies > 2 && pattern.size() % getpagesize() == 0) {
    const int file = memfd_create("pattern", MFD_CLOEXEC);
    bool mapped = write(file, pattern.data(), pattern.size()) == std::ssize(pattern);
    for (; mapped && filled < copies * pattern.size(); filled += pattern.size()) {
      mapped = mmap(data + filled, pattern.size(), PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, file, 0) != MAP_FAILED;
    }
    close(file);
    if (!mapped) return absl::ResourceExhaustedError("the host cannot map the pattern");
  }
  for (; filled < size; filled += pattern.size()) {
    std::copy_n(pattern.data(), std::min<uint64_t>(pattern.size(), size - filled), data + filled);
  }
  return absl::OkStatus();
}

AddressSpace::~AddressSpace() {
  for (const auto& [address, region] : regions_) munmap(region.data, region.size);
}

absl::StatusOr<Region> AddressSpace::Allocate(uint64_t bytes) {
  // Addresses are reused only after the whole range has been, so that a stale pointer faults.
  for (const uint64_t start : {kFirstAddress + cursor_, kFirstAddress}) {
    uint64_t address = start;
    for (const auto& [first, region] : regions_) {
      if (first >= address && first - address >= bytes + kGap) break;
      address = std::max(address, (first + region.size + kGap) / kAlignment * kAlignment);
    }
    if (address >= kLastAddress || bytes > kLastAddress - address) continue;
    cursor_ = ((address + bytes + kGap) / kAlignment * kAlignment) - kFirstAddress;
    return AllocateAt(address, bytes);
  }
  return absl::ResourceExhaustedError(absl::StrCat("no room for ", bytes, " bytes"));
}

absl::StatusOr<Region> AddressSpace::AllocateAt(uint64_t address, uint64_t bytes) {
  if (address == 0 || bytes == 0 || address + bytes < address) {
    return absl::InvalidArgumentError("an allocation needs an address and a size");
  }
  const auto after = regions_.lower_bound(address + bytes);
  if (after != regions_.begin()) {
    const Region& before = std::prev(after)->second;
    if (before.address + before.size > address) {
      return absl::AlreadyExistsError(absl::StrCat("0x", absl::Hex(address), " is in use"));
    }
  }
  void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (data == MAP_FAILED) {
    return absl::ResourceExhaustedError(absl::StrCat("the host cannot map ", bytes, " bytes"));
  }
  // Huge pages would turn scattered writes into gigabytes.
  madvise(data, bytes, MADV_NOHUGEPAGE);
  return regions_[address] = {
             .address = address, .size = bytes, .data = static_cast<uint8_t*>(data)};
}

bool AddressSpace::Free(uint64_t address) {
  const auto node = regions_.extract(address);
  if (node) munmap(node.mapped().data, node.mapped().size);
  return !node.empty();
}

const Region* AddressSpace::Find(uint64_t address, uint64_t bytes) const {
  const auto after = regions_.upper_bound(address);
  if (after == regions_.begin()) return nullptr;
  const Region& region = std::prev(after)->second;
  return region.Contains(address, bytes) ? &region : nullptr;
}

std::string AddressSpace::DescribeMiss(uint64_t address, uint64_t bytes) const {
  std::string relation = "are in no allocation";
  uint64_t nearest = kGap / 2;
  for (const auto& [first, region] : regions_) {
    const bool before = address < first;
    const uint64_t distance = before ? first - address : address + bytes - (first + region.size);
    if (distance >= nearest) continue;
    nearest = distance;
    relation =
        absl::StrCat(before ? "start " : "end ", distance, before ? " bytes before" : " bytes past",
                     " the allocation of ", region.size, " bytes at 0x", absl::Hex(first));
  }
  return absl::StrCat(bytes, " bytes at 0x", absl::Hex(address), " ", relation);
}

}  // namespace lockstep::sim
