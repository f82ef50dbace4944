// What a device offers to the planner.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "ir/program.h"
#include "ir/target.h"
#include "plan/answers.h"

namespace stoker::plan {

/// A cudaStream_t. The CPU ignores it, and finishes its work before returning.
using Stream = void*;
/// Device memory, aligned to kMemoryAlignment bytes, and freed with its last owner.
using Memory = std::shared_ptr<void>;
constexpr size_t kMemoryAlignment = 256;

class Externs;

struct Arguments {
  std::span<void* const> slots;  ///< An address for each of the Group's slots.
  std::span<const int64_t> symbols;
  void* workspace = nullptr;  ///< Scratch for this call alone; its content is arbitrary.
  Stream stream = nullptr;
  /// A hint to work from the last position to the first. Steps alternate, so that each starts on the data that the one
  /// before it left in the cache. The result is the same.
  bool backwards = false;
  const Externs* externs = nullptr;  ///< The context's; null during a build.
};

/// A loaded tactic. Several contexts may run it at once, and it copes with an empty domain. What lies at the
/// address of a constant slot does not change while it lives, so it may keep a packed copy.
class Kernel {
 public:
  virtual ~Kernel() = default;
  /// Enough for every value of the symbols.
  virtual size_t workspace_bytes() const { return 0; }
  virtual void run(const Arguments& arguments) const = 0;
  /// Whether a recording of it can be given other addresses. A library's launches cannot.
  virtual bool amendable() const { return false; }
};

/// What a tactic throws when nothing is wrong: its library is not installed, or has no kernel for the Group.
class Declined : public Error {
 public:
  using Error::Error;
};

/// One way to run a Group. Making one is cheap; the work is in `compile` and `load`, and either may throw, which drops
/// the tactic for the next.
class Tactic {
 public:
  virtual ~Tactic() = default;
  /// Unique among the Group's tactics, and the same in every process.
  virtual std::string name() const = 0;
  /// A last resort is neither compiled nor timed, unless every other tactic of the Group has been dropped.
  virtual bool last_resort() const { return false; }
  /// Sees to it that `binaries` holds what `load` needs. It runs beside other compiles, and needs no GPU.
  virtual void compile(Binaries& /*binaries*/) {}
  virtual std::unique_ptr<Kernel> load(Binaries& binaries) = 0;
};

using Tactics = std::vector<std::unique_ptr<Tactic>>;

struct TacticRequest {
  std::span<const int64_t> typical_symbols;  ///< The sizes to be fastest at.
  int effort = 3;  ///< From 0 to 5. A higher effort offers every tactic that a lower one does, and the same one first.
  bool cublas_lt = true;
  bool cudnn = true;
  bool hopper = true;
  bool winograd = true;  ///< It rounds a few times worse than a direct convolution.
};

/// Issues work to a stream.
using StreamWork = std::function<void(Stream)>;

/// Work that was recorded once, to be issued again at less cost.
class Recording {
 public:
  virtual ~Recording() = default;
  virtual void replay(Stream stream) = 0;
  /// Replaces one part in later replays. The work runs the same kernels at the same sizes, and they are all amendable.
  virtual void amend(size_t part, const StreamWork& work) = 0;
};

/// A point in a stream's work, for ordering and timing.
class Event {
 public:
  virtual ~Event() = default;
  /// Moves the event to the end of the work that the stream has been given so far.
  virtual void record(Stream stream) = 0;
  /// Returns when the work before the event is complete.
  virtual void synchronize() const = 0;
  /// Work that the stream is given from now on starts after the event.
  virtual void hold(Stream stream) const = 0;
  /// Both events are complete, and of one device.
  virtual double milliseconds_since(const Event& start) const = 0;
};

class Device {
 public:
  using Work = StreamWork;
  using Allocator = std::function<Memory(size_t bytes)>;

  virtual ~Device() = default;

  virtual const ir::Target& target() const = 0;
  virtual std::string description() const = 0;
  /// False for a target that is not there. Then only `tactics` and `Tactic::compile` work.
  virtual bool present() const { return true; }

  /// The ways to run the Group, the heuristic's favourite first. The Group outlives them and their Kernels. Several
  /// threads may ask at once.
  virtual Tactics tactics(const ir::Group& group, const TacticRequest& request) const = 0;

  virtual Memory allocate(size_t bytes) = 0;
  /// From now on, `allocate` takes its memory from the caller.
  void set_allocator(Allocator allocator) { allocator_ = std::move(allocator); }
  /// False if kernels are known to be unable to use the address.
  virtual bool can_reach(const void* /*address*/) const { return true; }
  /// These two return when the copy is complete.
  virtual void upload(void* to, const void* from, size_t bytes) = 0;
  virtual void download(void* to, const void* from, size_t bytes) = 0;
  virtual void synchronize(Stream stream) = 0;
  /// Does the work on a stream of the device's own, and waits for it.
  virtual void execute(const Work& work) = 0;

  /// The steady time of one repetition of the work, in milliseconds. It may run many times.
  virtual double time(const Work& work) = 0;
  /// Records the parts one after another. Null if recording gains nothing on this device.
  virtual std::unique_ptr<Recording> record(const std::vector<Work>& /*parts*/) { return nullptr; }
  /// Whether the caller is capturing the stream, so that work must be issued to it directly.
  virtual bool is_capturing(Stream /*stream*/) const { return false; }

  /// Calls the user's code, which expects this device to be the thread's current one.
  virtual void as_current(const std::function<void()>& call) const { call(); }

  // For callers that drive runs themselves. The defaults suit a device that works on the calling thread.

  /// A stream that does not wait for the null stream: `get()` is the Stream, which lives as long as its owner.
  virtual std::shared_ptr<void> create_stream();
  virtual std::unique_ptr<Event> create_event();
  /// An event that the host waits for asleep, where it would spin for the others.
  virtual std::unique_ptr<Event> create_blocking_event() { return create_event(); }
  /// Records a cudaEvent_t of the caller's.
  virtual void signal(void* /*event*/, Stream /*stream*/) {}
  /// Host memory that `copy` reads and writes without waiting.
  virtual Memory allocate_pinned(size_t bytes);
  /// Copies in the stream's order. Either address may be the host's or the device's.
  virtual void copy(void* to, const void* from, size_t bytes, Stream stream);

 protected:
  const Allocator& callers_allocator() const { return allocator_; }

 private:
  Allocator allocator_;
};

}  // namespace stoker::plan
