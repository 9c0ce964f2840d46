#include <gtest/gtest.h>

#include "core/os.h"
#include "support/surroundings.h"

namespace anydnn::test {
namespace {

using Files = std::initializer_list<std::pair<const char*, const char*>>;

// `files` lie below /sys/fs/cgroup.
std::optional<int> cores(std::string_view groups, Files files) {
  const TemporaryFolder root;
  root.write("proc/self/cgroup", groups);
  for (const auto& [name, contents] : files) root.write(std::string("sys/fs/cgroup/") + name, contents);
  return os::cgroup_cores(root.path());
}

TEST(Cgroup, ReadsVersion2AndRoundsUp) {
  EXPECT_EQ(cores("0::/\n", {{"cpu.max", "200000 100000\n"}}), 2);
  EXPECT_EQ(cores("0::/\n", {{"cpu.max", "250000 100000\n"}}), 3);
  EXPECT_EQ(cores("0::/\n", {{"cpu.max", "1000 100000\n"}}), 1);
}

TEST(Cgroup, ReadsVersion1) {
  const Files files = {{"cpu/job/cpu.cfs_quota_us", "400000\n"}, {"cpu/job/cpu.cfs_period_us", "100000\n"}};
  EXPECT_EQ(cores("5:memory:/other\n3:cpu,cpuacct:/job\n", files), 4);
  EXPECT_EQ(cores("3:cpuset:/job\n", files), std::nullopt);
}

TEST(Cgroup, TakesTheTightestAncestor) {
  EXPECT_EQ(cores("0::/a/b/c\n",
                  {{"a/cpu.max", "800 100\n"}, {"a/b/cpu.max", "300 100\n"}, {"a/b/c/cpu.max", "max 100\n"}}),
            3);
}

TEST(Cgroup, FindsAContainersQuotaAtTheMountPoint) {
  EXPECT_EQ(cores("0::/docker/4f2a\n", {{"cpu.max", "200000 100000\n"}}), 2);
}

TEST(Cgroup, HasNoQuotaWhereNoneIsStated) {
  EXPECT_EQ(os::cgroup_cores(TemporaryFolder().path()), std::nullopt);
  for (const char* contents : {"max 100000\n", "", "nonsense", "100000 0\n", "-1 100000\n"}) {
    EXPECT_EQ(cores("0::/\n", {{"cpu.max", contents}}), std::nullopt) << contents;
  }
  EXPECT_EQ(cores("3:cpu:/\n", {{"cpu/cpu.cfs_quota_us", "-1\n"}, {"cpu/cpu.cfs_period_us", "100000\n"}}),
            std::nullopt);
}

}  // namespace
}  // namespace anydnn::test
