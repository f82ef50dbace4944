// Writing files so that a kill, a full disk or another writer never leaves a part of one.
#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace stoker::os {

enum class Durability {
  synced,    ///< The content is on the disk before it has its name.
  unsynced,  ///< A power cut may damage it, so readers must check it.
};

/// Writes a file, and any folders above it. What was there stays whole until the new file takes its name and its
/// permissions. A link is followed.
void replace_file(const std::string& path, std::span<const std::byte> content,
                  Durability durability = Durability::synced);

/// Makes a folder for this user alone, if it is missing. Throws unless only this user, or root, can change its content.
void require_private_folder(const std::string& path);

/// Makes the file the newest for `trim_folder`, if that is allowed.
void mark_used(const std::string& path);

/// Deletes a folder's oldest files until the rest take at most this much.
void trim_folder(const std::string& path, uint64_t most_bytes);

}  // namespace stoker::os
