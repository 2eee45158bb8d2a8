#include "links/ucx/worker.h"

#include <poll.h>
#include <pthread.h>

#include <cstdlib>

#include "links/ucx/network.h"

namespace hcomd::ucx {
namespace {

// How long a job's thread polls, yielding, before it sleeps.
constexpr std::chrono::microseconds kSpinTime{100};
// How long a job's thread may compute between two waits before the worker's own thread steps in.
constexpr std::chrono::milliseconds kDriverPause{1};

thread_local bool insideStep = false;

ucp_context_h createContext(const std::string& hostAddress, std::string& transport) {
  const NetworkDevices devices = devicesAt(hostAddress);

  ucp_config_t* read = nullptr;
  require(ucp_config_read(nullptr, nullptr, &read), "read its UCX_* variables");
  const std::unique_ptr<ucp_config_t, decltype(&ucp_config_release)> config(read, ucp_config_release);
  const auto set = [&](const char* name, const std::string& value) {
    require(ucp_config_modify(read, name, value.c_str()), text("set ", name));
  };
  const char* givenDevices = std::getenv("UCX_NET_DEVICES");
  const char* givenTransports = std::getenv("UCX_TLS");
  const bool rdma = !devices.rdmaPort.empty();
  const std::string ownDevices = rdma ? devices.interface + "," + devices.rdmaPort : devices.interface;
  const std::string ownTransports = rdma || givenDevices != nullptr ? "rc,tcp" : "tcp";
  if (givenDevices == nullptr) set("NET_DEVICES", ownDevices);
  if (givenTransports == nullptr) set("TLS", ownTransports);
  transport = text(givenTransports != nullptr ? givenTransports : ownTransports, " on ",
                   givenDevices != nullptr ? givenDevices : ownDevices);
  set("SOCKADDR_TLS_PRIORITY", "tcp");
  // Frames must stay in order, and UCX must be done with their bytes when a send returns.
  set("MAX_EAGER_RAILS", "1");
  set("ZCOPY_THRESH", "inf");
  set("RNDV_THRESH", "inf");

  ucp_params_t params{};
  params.field_mask = UCP_PARAM_FIELD_FEATURES;
  params.features = UCP_FEATURE_AM | UCP_FEATURE_WAKEUP;
  ucp_context_h context = nullptr;
  require(ucp_init(&params, read, &context), text("start on interface ", devices.interface));
  return context;
}

}  // namespace

void require(ucs_status_t status, const std::string& action) {
  if (status == UCS_OK) return;
  throw Error(code::kEngineError, text("UCX could not ", action, ": ", ucs_status_string(status)));
}

Worker::Worker(const std::string& hostAddress) {
  context_.reset(createContext(hostAddress, transport_));
  ucp_worker_params_t params{};
  params.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE;
  params.thread_mode = UCS_THREAD_MODE_SERIALIZED;
  ucp_worker_h worker = nullptr;
  require(ucp_worker_create(context_.get(), &params, &worker), "create a worker");
  worker_.reset(worker);
  ucp_worker_attr_t attributes{};
  attributes.field_mask = UCP_WORKER_ATTR_FIELD_MAX_AM_HEADER;
  require(ucp_worker_query(worker, &attributes), "tell its limits");
  if (attributes.max_am_header < sizeof(FrameHeader) + kFramePrefixBytes) {
    throw Error(code::kEngineError,
                text("UCX takes headers of only ", attributes.max_am_header, " bytes with ", transport_,
                     "; raise the adapter's MTU to 1024, or set UCX_TLS=tcp"));
  }
  require(ucp_worker_get_efd(worker, &descriptor_), "give a descriptor to sleep on");
}

Worker::Lock Worker::tryLock() { return insideStep ? Lock() : Lock(mutex_, std::try_to_lock); }

void Worker::start(std::function<bool()> service) {
  service_ = std::move(service);
  thread_ = std::thread([this] { run(); });
}

void Worker::stop() {
  {
    const Lock held = lock();
    stopping_ = true;
  }
  wake();
  thread_.join();
}

void Worker::run() {
  pthread_setname_np(pthread_self(), "hcomd-ucx");
  Lock held = lock();
  while (!stopping_) {
    if (drivers_ > 0) {
      handedBack_.wait_for(held, Deadline::kPollInterval);
    } else if (Clock::now() < drivenUntil_) {
      handedBack_.wait_for(held, kDriverPause);
    } else if (step()) {
      // Under steady traffic this is the only gap in which another thread can get the lock.
      held.unlock();
      std::this_thread::yield();
      held.lock();
    } else {
      sleep(held, -1);
    }
  }
}

void Worker::driveUntil(Lock& lock, const std::function<bool()>& done) {
  struct Driving {
    explicit Driving(Worker& worker) : worker(worker) { ++worker.drivers_; }
    ~Driving() {
      --worker.drivers_;
      worker.drivenUntil_ = Clock::now() + kDriverPause;
    }
    Worker& worker;
  };
  if (done()) return;
  const Driving driving(*this);
  Clock::time_point spinUntil = Clock::now() + kSpinTime;
  while (true) {
    const bool moved = step();
    if (done()) return;
    if (moved) {
      spinUntil = Clock::now() + kSpinTime;
    } else if (Clock::now() < spinUntil) {
      lock.unlock();
      std::this_thread::yield();
      lock.lock();
    } else {
      sleep(lock, Deadline::kPollInterval.count());
    }
  }
}

void Worker::handBack() {
  drivenUntil_ = {};
  handedBack_.notify_one();
  // The job's thread may have swallowed the event that the worker's own is still sleeping for.
  wake();
}

bool Worker::step() {
  insideStep = true;
  const bool served = service_();
  const bool progressed = ucp_worker_progress(handle()) > 0;
  insideStep = false;
  return served || progressed;
}

void Worker::sleep(Lock& lock, int timeoutMs) {
  const bool armed = ucp_worker_arm(handle()) == UCS_OK;
  lock.unlock();
  pollfd events{descriptor_, POLLIN, 0};
  if (armed) poll(&events, 1, timeoutMs);
  lock.lock();
}

}  // namespace hcomd::ucx
