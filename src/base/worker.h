// Child processes that answer requests.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace stoker::os {

using Message = std::vector<std::string>;

/// A running program that calls `serve`. It ends with this object, or with this process.
class Worker {
 public:
  /// `setting` is NAME=VALUE, and overrides this process's environment.
  Worker(const std::string& program, const std::string& setting);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  /// Throws if the program has ended.
  Message ask(const Message& request) const;
  /// Tells the program to end. The destructor does so too, and waits for it.
  void dismiss() const;

 private:
  int socket_ = -1;
  int process_ = 0;
};

/// Answers each request of the Worker that started this program, and returns when that is destroyed.
void serve(const std::function<Message(const Message&)>& answer);

}  // namespace stoker::os
