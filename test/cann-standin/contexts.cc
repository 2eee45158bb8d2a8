// The devices, their two numberings, and contexts.
#include <array>
#include <cstring>
#include <numeric>
#include <vector>

#include "runtime.h"

namespace standin {
namespace {

std::atomic<bool> initialised = false;

// The physical ids, by index.
std::vector<int> visibleDevices() {
  require(initialised, kAclUninitialised, "aclInit has not been called");
  std::vector<int> ids;
  std::istringstream listed(variable("ASCEND_RT_VISIBLE_DEVICES"));
  for (std::string id; std::getline(listed, id, ',');) ids.push_back(std::stoi(id));
  if (!ids.empty()) return ids;
  ids.resize(kDevices);
  std::iota(ids.begin(), ids.end(), 0);
  return ids;
}

int physicalIdOf(uint32_t index) {
  const std::vector<int> ids = visibleDevices();
  require(index < ids.size(), kAclInvalidDevice, "there is no such device");
  return ids[index];
}

struct DefaultContexts {
  DefaultContexts() {
    for (int device = 0; device < kDevices; device++) byDevice[device].device = device;
  }
  std::array<DeviceContext, kDevices> byDevice;
};

}  // namespace

int requireContext() {
  require(Call::current().context != nullptr, kAclNoContext, "the thread has no context");
  return Call::current().device;
}

DeviceContext& defaultContext() { return immortal<DefaultContexts>().byDevice[requireContext()]; }

void enter(DeviceContext& context) {
  Call::current().context = &context;
  Call::current().device = context.device;
}

AclResult aclInit(const char*) { return initialised.exchange(true) ? kAclRepeatedInit : 0; }

const char* aclrtGetSocName() {
  if (isA3()) return "Ascend910_9391";
  if (model() == Model::kA2) return "Ascend910B3";
  return model() == Model::k910 ? "Ascend910A" : "Ascend310P3";
}

AclResult aclsysGetCANNVersion(Package, PackageVersion* version) {
  std::strcpy(version->version, model() == Model::kCann9 ? "9.0 (stand-in)" : "8.1 (stand-in)");
  return 0;
}

AclResult aclrtGetDeviceCount(uint32_t* count) {
  *count = visibleDevices().size();
  return 0;
}

AclResult aclrtGetPhyDevIdByUserDevId(int32_t index, int32_t* physicalId) {
  *physicalId = physicalIdOf(index);
  return 0;
}

AclResult rtGetDevicePhyIdByIndex(uint32_t index, uint32_t* physicalId) {
  *physicalId = physicalIdOf(index);
  return 0;
}

AclResult aclrtSetDevice(int32_t index) {
  enter(immortal<DefaultContexts>().byDevice.at(physicalIdOf(index)));
  return 0;
}

AclResult aclrtCreateContext(Context* context, int32_t index) {
  enter(*new DeviceContext{physicalIdOf(index)});
  return aclrtGetCurrentContext(context);
}

AclResult aclrtGetCurrentContext(Context* context) {
  requireContext();
  *context = Call::current().context;
  return 0;
}

AclResult aclrtSetCurrentContext(Context context) {
  require(context != nullptr, kAclNoContext, "the context is null");
  enter(*static_cast<DeviceContext*>(context));
  return 0;
}

}  // namespace standin
