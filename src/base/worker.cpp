#include "base/worker.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <optional>
#include <system_error>

#include "base/error.h"

namespace stoker::os {
namespace {

/// Repeats `call` until it has moved every byte. False if the other end is gone.
template <class Call, class Byte>
bool transfer(const Call& call, int socket, Byte* data, size_t size) {
  while (size != 0) {
    const ssize_t moved = TEMP_FAILURE_RETRY(call(socket, data, size, MSG_NOSIGNAL));
    if (moved <= 0) return false;
    data += moved;
    size -= moved;
  }
  return true;
}

bool send_message(int socket, const Message& message) {
  std::string packed;
  const auto append = [&](size_t size) { packed.append(reinterpret_cast<const char*>(&size), sizeof size); };
  append(message.size());
  for (const std::string& part : message) {
    append(part.size());
    packed += part;
  }
  return transfer(send, socket, packed.data(), packed.size());
}

std::optional<Message> receive_message(int socket) {
  size_t size = 0;
  const auto receive_size = [&] { return transfer(recv, socket, reinterpret_cast<char*>(&size), sizeof size); };
  if (!receive_size()) return std::nullopt;
  Message message(size);
  for (std::string& part : message) {
    if (!receive_size()) return std::nullopt;
    part.resize(size);
    if (!transfer(recv, socket, part.data(), size)) return std::nullopt;
  }
  return message;
}

/// Returns an error number, or 0.
int spawn(int& process, std::string program, std::string setting, int input) {
  const std::array<char*, 2> words{program.data()};
  std::vector<char*> environment{setting.data()};  // the first of two settings counts
  for (char** inherited = environ; *inherited != nullptr; ++inherited) environment.push_back(*inherited);
  environment.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  const int error = posix_spawn(&process, program.c_str(), &actions, nullptr, words.data(), environment.data());
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

}  // namespace

Worker::Worker(const std::string& program, const std::string& setting) {
  std::array<int, 2> ends{-1, -1};
  const int error = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0
                        ? errno
                        : spawn(process_, program, setting, ends[1]);
  close(ends[1]);
  if (error != 0) close(ends[0]);
  STOKER_CHECK(error == 0, "cannot start '{}': {}", program, std::generic_category().message(error));
  socket_ = ends[0];
}

Worker::~Worker() {
  dismiss();
  close(socket_);
  TEMP_FAILURE_RETRY(waitpid(process_, nullptr, 0));
}

// Closing would not do if a fork of this process held the socket too.
void Worker::dismiss() const { shutdown(socket_, SHUT_RDWR); }

Message Worker::ask(const Message& request) const {
  std::optional<Message> reply = send_message(socket_, request) ? receive_message(socket_) : std::nullopt;
  if (!reply) fail("a worker process ended without answering");
  return *std::move(reply);
}

void serve(const std::function<Message(const Message&)>& answer) {
  while (const auto request = receive_message(STDIN_FILENO))
    if (!send_message(STDIN_FILENO, answer(*request))) return;
}

}  // namespace stoker::os
