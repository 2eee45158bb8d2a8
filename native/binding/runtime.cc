#include "binding/runtime.h"

#include <dlfcn.h>

#include "binding/calls.h"
#include "binding/exports.h"
#include "binding/values.h"
#include "links/shm/shm_link.h"
#include "links/ucx/environment.h"
#include "memory/free_memory.h"

namespace hcomd::binding {
namespace {

uint64_t machineFreeBytes() {
  // Never destroyed, as the addon's threads may still allocate while the process exits.
  static const FreeMemory& memory = *new FreeMemory();
  return memory.bytes();
}

Napi::Value freeBytes(const Arguments& arguments) { return toNumber(arguments.Env(), machineFreeBytes()); }

Napi::Value createRuntime(const Arguments& arguments) {
  const auto options = arguments[0].As<Napi::Object>();
  const auto jsThread = Addon::of(arguments.Env()).jsThread;
  const auto onMessage = jsThread->retain(options.Get("onMessage").As<Napi::Object>());
  const auto onBroken = jsThread->retain(options.Get("onBroken").As<Napi::Object>());

  auto runtime = std::make_shared<Runtime>();
  LinkHost& host = runtime->host;
  host.rank = toUnsigned(options.Get("rank"));
  host.worldSize = toUnsigned(options.Get("worldSize"));
  host.hostAddress = toString(options.Get("hostAddress"));
  ucx::prepareEnvironment(host.hostAddress);
  host.heap = std::make_shared<Heap>(toUnsigned(options.Get("limitBytes")), machineFreeBytes);
  host.maxMessageBytes = toUnsigned(options.Get("maxMessageBytes"));
  host.onMessage = [jsThread, onMessage](Rank peer, Epoch epoch, IncomingMessage received) {
    jsThread->post([=, message = std::make_shared<IncomingMessage>(std::move(received))](Napi::Env env) {
      onMessage->Value().As<Napi::Function>().Call(
          {toNumber(env, peer), toNumber(env, epoch),
           toBuffer(env, {message->data.get(), message->size}, message)});
    });
  };
  host.onBroken = [jsThread, onBroken](Rank peer, Epoch epoch, const std::string& reason) {
    jsThread->post([=](Napi::Env env) {
      onBroken->Value().As<Napi::Function>().Call(
          {toNumber(env, peer), toNumber(env, epoch), Napi::String::New(env, reason)});
    });
  };
  runtime->connections = std::make_shared<Runtime::Connections>(host.worldSize);
  return wrap(arguments.Env(), runtime);
}

std::unique_ptr<Link> loadUcxLink(const std::string& path, const LinkHost& host) {
  void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  const auto create =
      reinterpret_cast<CreateLink>(module != nullptr ? dlsym(module, kCreateLinkSymbol) : nullptr);
  if (create == nullptr) throw Error(code::kUnsupported, dlerror());
  return std::unique_ptr<Link>(create(host));
}

Napi::Value openLink(const Arguments& arguments) {
  const auto runtime = unwrap<Runtime>(arguments[0]);
  const std::string kind = toString(arguments[1]);
  auto link = kind == "shm" ? std::make_unique<ShmLink>(runtime->host)
                            : loadUcxLink(toString(arguments[2]), runtime->host);
  auto endpoint = Napi::Object::New(arguments.Env());
  endpoint.Set("version", link->version());
  endpoint.Set("address", link->address());
  endpoint.Set("transport", link->transport());
  runtime->links.emplace(kind, std::move(link));
  return endpoint;
}

void replaceConnection(Runtime& runtime, Rank peer, std::shared_ptr<Connection> connection) {
  auto connections = std::make_shared<Runtime::Connections>(*runtime.connections);
  if (connections->at(peer)) connections->at(peer)->close();
  connections->at(peer) = std::move(connection);
  runtime.connections = connections;
  if (runtime.busySignal) runtime.busySignal->speakTo(connections);
  if (runtime.leases) runtime.leases->speakTo(*connections);
}

Napi::Value connect(const Arguments& arguments) {
  const auto runtime = unwrap<Runtime>(arguments[0]);
  const Rank peer = toUnsigned(arguments[1]);
  replaceConnection(*runtime, peer, nullptr);
  Link& link = *runtime->links.at(toString(arguments[2]));
  replaceConnection(*runtime, peer, link.connect(peer, toUnsigned(arguments[3]), toString(arguments[4])));
  return arguments.Env().Undefined();
}

Napi::Value disconnect(const Arguments& arguments) {
  replaceConnection(*unwrap<Runtime>(arguments[0]), toUnsigned(arguments[1]), nullptr);
  return arguments.Env().Undefined();
}

Napi::Value renewGrant(const Arguments& arguments) {
  const auto& connection = unwrap<Runtime>(arguments[0])->connections->at(toUnsigned(arguments[1]));
  if (connection) connection->renewGrant(std::chrono::milliseconds(toUnsigned(arguments[2])));
  return arguments.Env().Undefined();
}

Napi::Value arrivals(const Arguments& arguments) {
  const auto& connection = unwrap<Runtime>(arguments[0])->connections->at(toUnsigned(arguments[1]));
  return toNumber(arguments.Env(), connection ? connection->arrivals() : 0);
}

Napi::Value unsentBytes(const Arguments& arguments) {
  const auto& connection = unwrap<Runtime>(arguments[0])->connections->at(toUnsigned(arguments[1]));
  return toNumber(arguments.Env(), connection ? connection->unsentBytes() : 0);
}

Napi::Value peerDied(const Arguments& arguments) {
  const auto& connection = unwrap<Runtime>(arguments[0])->connections->at(toUnsigned(arguments[1]));
  return Napi::Boolean::New(arguments.Env(), connection && connection->peerDied());
}

Napi::Value startBusySignal(const Arguments& arguments) {
  const auto message = toElements<char>(arguments[1]);
  unwrap<Runtime>(arguments[0])->busySignal = std::make_unique<BusySignal>(
      std::string(message.begin(), message.end()), std::chrono::milliseconds(toUnsigned(arguments[2])),
      std::chrono::milliseconds(toUnsigned(arguments[3])));
  return arguments.Env().Undefined();
}

Napi::Value noteTurn(const Arguments& arguments) {
  unwrap<Runtime>(arguments[0])->busySignal->noteTurn();
  return arguments.Env().Undefined();
}

Napi::Value longestSilenceMs(const Arguments& arguments) {
  const Clock::duration silence = unwrap<Runtime>(arguments[0])->busySignal->longestSilence();
  return toNumber(arguments.Env(), silence / std::chrono::milliseconds(1));
}

Napi::Value send(const Arguments& arguments) {
  const auto head = toElements<char>(arguments[2]);
  OutgoingMessage message{{head.begin(), head.end()}, toBytes(arguments[3]), nullptr};
  if (!message.body.empty())
    message.bodyOwner = Addon::of(arguments.Env()).jsThread->retain(arguments[3].As<Napi::Object>());
  unwrap<Runtime>(arguments[0])->connectionTo(toUnsigned(arguments[1]))->send(std::move(message));
  return arguments.Env().Undefined();
}

}  // namespace

void exportRuntime(Napi::Object exports) {
  define(exports, "createRuntime", createRuntime);
  define(exports, "openLink", openLink);
  define(exports, "connect", connect);
  define(exports, "disconnect", disconnect);
  define(exports, "freeBytes", freeBytes);
  define(exports, "renewGrant", renewGrant);
  define(exports, "arrivals", arrivals);
  define(exports, "unsentBytes", unsentBytes);
  define(exports, "peerDied", peerDied);
  define(exports, "startBusySignal", startBusySignal);
  define(exports, "noteTurn", noteTurn);
  define(exports, "longestSilenceMs", longestSilenceMs);
  define(exports, "send", send);
}

}  // namespace hcomd::binding
