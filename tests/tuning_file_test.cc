// The tuning file: what plans make of it, and what becomes of it under rival writers, kills and damage.

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <map>
#include <thread>

#include <fmt/core.h>

#include "anydnn/anydnn.h"
#include "support/refusal.h"
#include "support/surroundings.h"

namespace anydnn::test {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view layer =
    "conv x=16x64x14x14 w=64x64x3x3 pad=1x1 layout=nhwc dtype=f32 pass=backward_filter";

Problem tiny(int number) { return {Matmul{.a = {1, 2}, .b = {2, number + 1}}}; }

bool is_tuned(const Plan& plan) { return plan.candidates().front().measured_seconds > 0; }

std::string property(const std::string& name) {
  const auto properties = Context().properties();
  return std::map(properties.begin(), properties.end()).at(name);
}

std::string entry(std::string_view times, const std::string& name = property("name"),
                  const std::string& simd = property("simd")) {
  return fmt::format("{} | {} | standard | none | {} | {}\n", name, simd, layer, times);
}

std::string file_of(std::string_view entries) {
  return fmt::format("anydnn tuning file, version 1\n{}end\n", entries);
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != text.npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

pid_t start_process(const std::function<void()>& work) {
  const pid_t child = fork();
  if (child != 0) return child;
  try {
    work();
  } catch (const Error&) {
    _exit(1);
  }
  _exit(0);
}

int status_of(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

// The system cuts short the write that would take a file past this size, and signals on the next.
void interrupt_writes_at(size_t bytes, void (*handler)(int)) {
  static_cast<void>(std::signal(SIGXFSZ, handler));
  const rlimit limit{bytes, bytes};
  setrlimit(RLIMIT_FSIZE, &limit);
}

class TuningFile : public testing::Test {
 protected:
  Context open() const { return Context({.threads = 1, .tuning_file = path}); }
  Plan plan_layer(const PlanOptions& options = {}) const { return {open(), parse_problem(layer), options}; }
  void write(std::string_view text) const { folder.write(path.filename(), text); }
  std::string contents() const {
    std::ifstream file(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }
  ptrdiff_t files_in_folder() const { return std::distance(fs::directory_iterator(folder.path()), {}); }

  const TemporaryFolder folder;
  const fs::path path = folder.path() / "tuning.txt";
};

TEST_F(TuningFile, IsMadeByTuningAndServesLaterContexts) {
  EXPECT_FALSE(is_tuned(plan_layer()));
  EXPECT_FALSE(fs::exists(path));
  const Problem problem = parse_problem("conv x=1x3x2x2 w=8x3x3x3 pad=1");
  tune(open(), problem, {.workspace_limit = 0});
  tune(open(), problem);
  const Candidate best = tune(open(), problem).front();

  const Plan plan(Context({.threads = 2, .tuning_file = path}), problem);
  EXPECT_EQ(plan.algorithm(), best.name);
  EXPECT_NEAR(plan.candidates().front().measured_seconds / best.measured_seconds, 1, 1e-3);
  EXPECT_EQ(std::ranges::count(contents(), '\n'), 2 + 2) << "one entry for each limit";
}

TEST_F(TuningFile, CanMakeAnyCandidateTheChoiceButYieldsToANamedOne) {
  const Plan untuned = plan_layer();
  for (const Candidate& candidate : untuned.candidates()) {
    write(file_of(entry(fmt::format("unheard_of 0.001, {} 0.002", candidate.name))));
    EXPECT_EQ(plan_layer().algorithm(), candidate.declined.empty() ? candidate.name : untuned.algorithm());
    EXPECT_EQ(plan_layer().explain().find("2.00 ms") != std::string::npos, candidate.declined.empty());
    EXPECT_EQ(plan_layer({.algorithm = "implicit_gemm"}).algorithm(), "implicit_gemm");
  }
}

TEST_F(TuningFile, YieldsToTheWorkspaceLimit) {
  const Plan frugal = plan_layer({.workspace_limit = 0});
  const std::span<const Candidate> candidates = frugal.candidates();
  const auto greedy = std::ranges::find_if(candidates, [](const Candidate& other) {
    return other.declined.find("workspace") != std::string::npos;
  });
  ASSERT_NE(greedy, candidates.end());
  write(file_of(entry(greedy->name + " 0.001, implicit_gemm 0.002")));
  EXPECT_EQ(plan_layer().algorithm(), greedy->name);
  EXPECT_EQ(plan_layer({.workspace_limit = 0}).algorithm(), "implicit_gemm");
}

TEST_F(TuningFile, KeepsButIgnoresOtherMachines) {
  const std::string others = entry("implicit_gemm 0.001", "Another CPU") +
                             entry("implicit_gemm 0.002", property("name"), "another_simd");
  write(file_of(others));
  EXPECT_FALSE(is_tuned(plan_layer()));
  tune(open(), parse_problem(layer));
  EXPECT_NE(contents().find(others), std::string::npos) << contents();
}

TEST_F(TuningFile, ReadsTheSameHoweverItWasSaved) {
  const std::string text = file_of(entry("unheard_of 2, implicit_gemm 0.5"));
  for (const std::string& saved :
       {"\xef\xbb\xbf" + text, replaced(text, "\n", "\r\n"), replaced(text, "\n", "\r"),
        replaced(text, "\n", " \n\n\t"), replaced(text, " ", " \t "), replaced(text, " | ", "|"),
        text.substr(0, text.size() - 1)}) {
    write(saved);
    EXPECT_EQ(plan_layer().candidates().front().measured_seconds, 0.5) << saved;
  }
}

TEST_F(TuningFile, IsRefusedAndLeftAloneIfDamagedOrNewer) {
  const std::string good = entry("implicit_gemm 0.5");
  const auto with = [&](std::string_view from, std::string_view to) {
    return file_of(good + replaced(good, from, to));
  };
  const std::pair<std::string, std::string_view> cases[] = {
      {"anydnn tuning file, version 2\nanything", "version 2 from a newer anydnn"},
      {"my notes\n", "starts with 'my notes'"},
      {std::string(64, '\0'), "starts with '\\x00"},
      {replaced(file_of(good), "end\n", ""), "cut short"},
      {file_of(good) + file_of(good), "line 3"},
      {with(" | none", ""), "6 fields"},
      {with("standard", "sloppy"), "math 'sloppy'"},
      {with("none", "-1"), "limit '-1'"},
      {with("pad=", "padding="), "no field 'padding'"},
      {with("gemm 0.5", "gemm 0,5"), "line 3"},
      {with("gemm 0.5", "gemm nan"), "'implicit_gemm nan'"},
      {file_of(good) + std::string(4 << 20, '\n'), "the limit is 4.0 MiB"},
  };
  const Context opened_earlier = open();
  for (const auto& [text, cause] : cases) {
    write(text);
    EXPECT_TRUE(is_refused([&] { open(); }, {path.string(), cause}));
    EXPECT_TRUE(is_refused([&] { tune(opened_earlier, tiny(0)); }, {path.string(), cause}));
    EXPECT_TRUE(contents() == text) << cause;
  }
}

TEST_F(TuningFile, IsNotGrownPastWhatCanBeRead) {
  const std::string name((size_t{4} << 20) - file_of(entry("a 1", "")).size(), 'x');
  const std::string full = file_of(entry("a 1", name));
  write(full);
  const Context context = open();
  EXPECT_TRUE(is_refused([&] { tune(context, tiny(0)); }, {"full", "4.0 MiB"}));
  EXPECT_TRUE(contents() == full);
}

TEST_F(TuningFile, MustBeARegularFileInAFolderThatExists) {
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  EXPECT_TRUE(is_refused([&] { open(); }, {"not a regular file"}));
  EXPECT_TRUE(is_refused([&] { Context({.tuning_file = folder.path()}); }, {"not a regular file"}));
  const Context astray({.tuning_file = folder.path() / "absent/tuning.txt"});
  EXPECT_TRUE(is_refused([&] { tune(astray, tiny(0)); }, {"absent/tuning.txt", "cannot write"}));
}

TEST_F(TuningFile, MayBeNamedByTheVariableUnlessTheCallerNamesOne) {
  const ScopedVariable variable("ANYDNN_TUNING_FILE", path.c_str());
  tune(Context(), tiny(0));
  EXPECT_TRUE(is_tuned(Plan(Context(), tiny(0))));
  EXPECT_FALSE(is_tuned(Plan(Context({.tuning_file = folder.path() / "other.txt"}), tiny(0))));
}

TEST_F(TuningFile, NamedByTheVariableOnlyWarnsOnceOfDamage) {
  const std::string damaged = file_of(entry("implicit_gemm 0.5") + "scribble\n");
  write(damaged);
  const ScopedVariable variable("ANYDNN_TUNING_FILE", path.c_str());
  testing::internal::CaptureStderr();
  const Context context;
  EXPECT_FALSE(is_tuned(Plan(Context(), parse_problem(layer))));
  tune(context, tiny(0));
  const std::string warning = testing::internal::GetCapturedStderr();
  EXPECT_NE(warning.find("tuning.txt: line 3"), std::string::npos) << warning;
  EXPECT_EQ(std::ranges::count(warning, '\n'), 1) << warning;
  EXPECT_TRUE(is_tuned(Plan(context, tiny(0))));
  EXPECT_EQ(contents(), damaged);
}

TEST_F(TuningFile, KeepsItsLinkAndPermissions) {
  const fs::path target = folder.path() / "target.txt";
  fs::create_symlink("target.txt", path);
  tune(open(), tiny(0));
  fs::permissions(target, static_cast<fs::perms>(0664));
  tune(open(), tiny(1));
  EXPECT_TRUE(fs::is_symlink(path));
  EXPECT_EQ(fs::status(target).permissions(), static_cast<fs::perms>(0664));
  for (const int number : {0, 1}) EXPECT_TRUE(is_tuned(Plan(Context({.tuning_file = target}), tiny(number))));
}

TEST_F(TuningFile, StaysWhereItWasWhenTheProgramChangesItsFolder) {
  const fs::path home = fs::current_path();
  fs::current_path(folder.path());
  const Context context({.tuning_file = path.filename()});
  fs::current_path(home);
  tune(context, tiny(0));
  EXPECT_TRUE(is_tuned(Plan(open(), tiny(0))));
}

TEST_F(TuningFile, LosesNothingToRivalProcessesAndThreads) {
  constexpr int processes = 4, threads = 4, each = 20;
  const Context shared = open();
  const auto write_share = [&](int writer) {
    for (int i = 0; i < each; ++i) tune(i % 2 == 0 ? shared : open(), tiny(writer * each + i));
  };
  std::array<pid_t, processes> children{};
  for (int i = 0; i < processes; ++i) children[i] = start_process([&] { write_share(i); });
  std::array<std::thread, threads> rivals;
  for (int i = 0; i < threads; ++i) rivals[i] = std::thread(write_share, processes + i);
  for (std::thread& rival : rivals) rival.join();
  for (const pid_t child : children) EXPECT_EQ(status_of(child), 0);

  const Context context = open();
  for (int i = 0; i < (processes + threads) * each; ++i) EXPECT_TRUE(is_tuned(Plan(context, tiny(i)))) << i;
  EXPECT_EQ(files_in_folder(), 1);
}

TEST_F(TuningFile, SurvivesAKillInMidWrite) {
  tune(open(), tiny(0));
  const std::string before = contents();
  for (const size_t written : {size_t{0}, before.size() / 2, before.size()}) {
    const int status = status_of(start_process([&] {
      interrupt_writes_at(written, [](int) { static_cast<void>(std::raise(SIGKILL)); });
      tune(open(), tiny(1));
    }));
    EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) << status;
    EXPECT_EQ(contents(), before);
  }
  tune(open(), tiny(2));  // the dead leave no lock behind, and their draft is cleared away
  EXPECT_TRUE(is_tuned(Plan(open(), tiny(0))) && is_tuned(Plan(open(), tiny(2))));
  EXPECT_EQ(files_in_folder(), 1);
}

TEST_F(TuningFile, SurvivesAFailedWrite) {
  tune(open(), tiny(0));
  const std::string before = contents();
  const int status = status_of(start_process([&] {
    interrupt_writes_at(10, SIG_IGN);
    tune(open(), tiny(1));
  }));
  EXPECT_TRUE(WIFEXITED(status) && WEXITSTATUS(status) == 1) << status;
  EXPECT_EQ(contents(), before);
  EXPECT_EQ(files_in_folder(), 1);
}

}  // namespace
}  // namespace anydnn::test
