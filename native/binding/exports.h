#pragma once

#include <napi.h>

// Each is in the file of that name, and typed in the file of that name in src/base/addon.
namespace hcomd::binding {

void exportProcess(Napi::Object exports);
void exportRuntime(Napi::Object exports);
void exportLeases(Napi::Object exports);
void exportMemory(Napi::Object exports);
void exportSegments(Napi::Object exports);
void exportFloats(Napi::Object exports);
void exportIntegers(Napi::Object exports);
void exportTables(Napi::Object exports);
void exportShards(Napi::Object exports);
void exportSnapshots(Napi::Object exports);
void exportCollectives(Napi::Object exports);
void exportDevice(Napi::Object exports);
void exportDeviceSharing(Napi::Object exports);
void exportHccl(Napi::Object exports);
void exportRemoteAccess(Napi::Object exports);

}  // namespace hcomd::binding
