#include "cpu/interpreter/routine.h"
#include "cpu/tactics.h"

namespace stoker::cpu {
namespace {

class InterpretedKernel : public plan::Kernel {
 public:
  explicit InterpretedKernel(const ir::Group& plain) : routine_(compile_routine(plain)) {}

  void run(const plan::Arguments& arguments) const override {
    run_routine(routine_, arguments.slots, arguments.symbols);
  }

 private:
  Routine routine_;
};

}  // namespace

std::unique_ptr<plan::Kernel> load_interpreted(const ir::Group& group) {
  return std::make_unique<InterpretedKernel>(group.plain() ? group : ir::with_call_inlined(group));
}

}  // namespace stoker::cpu
