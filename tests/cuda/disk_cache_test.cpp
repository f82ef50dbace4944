#include "cuda/runtime/disk_cache.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <thread>

#include "base/error.h"

namespace stoker::cuda {
namespace {

namespace fs = std::filesystem;

constexpr size_t kEntryBytes = 50'000;

Hash key(int number) { return hash_of(std::to_string(number)); }
Bytes content(int number) { return Bytes::adopt(std::string(kEntryBytes, static_cast<char>(number))); }
bool is_kept(int number) { return disk_cache::find(key(number)).value_or(Bytes()).text() == content(number).text(); }

class DiskCache : public testing::Test {
 protected:
  void SetUp() override { setenv("STOKER_CACHE_DIR", root_.c_str(), 1); }
  void TearDown() override {
    unsetenv("STOKER_CACHE_DIR");
    unsetenv("STOKER_KERNEL_CACHE_MIB");
    fs::remove_all(root_);
  }

  fs::path root_ = fmt::format("{}stoker-{}-{}", testing::TempDir(), getpid(),
                               testing::UnitTest::GetInstance()->current_test_info()->name());
  fs::path folder_ = root_ / "kernels";
};

TEST_F(DiskCache, StaysUnderItsLimitAndKeepsWhatIsUsed) {
  setenv("STOKER_KERNEL_CACHE_MIB", "1", 1);
  for (int number = 0; number < 60; ++number) {
    disk_cache::insert(key(number), content(number));
    uintmax_t bytes = 0;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
      bytes += entry.file_size();
      fs::last_write_time(entry, entry.last_write_time() - std::chrono::minutes(1));
    }
    ASSERT_LE(bytes, 1 << 20);
    ASSERT_TRUE(is_kept(0));
  }
  EXPECT_FALSE(is_kept(1));
  EXPECT_TRUE(is_kept(50));
}

TEST_F(DiskCache, RefusesALimitThatIsNoNumber) {
  setenv("STOKER_KERNEL_CACHE_MIB", "2G", 1);
  EXPECT_THROW(disk_cache::insert(key(0), content(0)), Error);
}

TEST_F(DiskCache, IsPrivateOrIsNotUsed) {
  disk_cache::insert(key(0), content(0));
  EXPECT_EQ(fs::status(folder_).permissions(), fs::perms::owner_all);
  fs::permissions(folder_, fs::perms::others_write, fs::perm_options::add);
  EXPECT_FALSE(is_kept(0));
  disk_cache::insert(key(1), content(1));
  fs::permissions(folder_, fs::perms::owner_all);
  EXPECT_TRUE(is_kept(0));
  EXPECT_FALSE(is_kept(1));
}

TEST_F(DiskCache, MayBeMoved) {
  disk_cache::insert(key(0), content(0));
  fs::create_directory(root_ / "moved");
  fs::rename(folder_, root_ / "moved/kernels");
  setenv("STOKER_CACHE_DIR", (root_ / "moved").c_str(), 1);
  EXPECT_TRUE(is_kept(0));
}

TEST_F(DiskCache, AnEntryStaysWholeWhileOthersWriteIt) {
  std::vector<std::jthread> writers;
  for (int writer = 0; writer < 4; ++writer)
    writers.emplace_back([] {
      for (int turn = 0; turn < 50; ++turn) {
        disk_cache::insert(key(0), content(0));
        EXPECT_TRUE(is_kept(0));
      }
    });
}

}  // namespace
}  // namespace stoker::cuda
